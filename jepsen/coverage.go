package main

import (
	"context"
	"fmt"
	"time"

	lin "github.com/cain42/cain/linearizability"
)

// A history that is nearly empty is linearizable, and proves nothing.
const (
	// minSuccesses is how many commands must succeed for each fault, on average.
	minSuccesses = 25
	// minLateDispatches is how often a run must try to dispatch after a cancellation.
	minLateDispatches = 10
	// coverageTimeout is how long a run may go on for the sake of its coverage.
	coverageTimeout = 5 * time.Minute
)

var coveredWrites = []lin.Kind{lin.Install, lin.Admit, lin.Invoke, lin.Dispatch, lin.Outcome, lin.Approve, lin.Delegate, lin.Cancel}

// goOnUntil keeps the clients working while gap says that too little has happened, as it may on a busy machine.
func (r *run) goOnUntil(ctx context.Context, gap func(faults int) string) {
	for deadline := time.Now().Add(coverageTimeout); ctx.Err() == nil; r.workload.failWithoutProgress(ctx) {
		missing := gap(len(r.history.Faults))
		if missing == "" {
			return
		} else if time.Now().After(deadline) {
			r.violations.fatalf(checkCoverage, "%s", missing)
		}
	}
}

// successGap says so if too few commands have succeeded for that many faults.
func (w *workload) successGap(faults int) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	writes := 0
	for _, kind := range coveredWrites {
		writes += w.successes[kind]
	}
	if need := minSuccesses * max(faults, 1); writes < need {
		return fmt.Sprintf("%d commands succeeded, and %d faults need %d", writes, faults, need)
	}
	return ""
}

// coverageGap says why the run could not end yet, if it could not.
func (w *workload) coverageGap(faults int) string {
	if gap := w.successGap(faults); gap != "" {
		return gap
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, kind := range append([]lin.Kind{lin.Read}, coveredWrites...) {
		if w.successes[kind] == 0 {
			return fmt.Sprintf("no %s succeeded", kind)
		}
	}
	if count := w.lateDispatches.Load(); count < minLateDispatches {
		return fmt.Sprintf("%d dispatches followed a cancellation, and %d must", count, minLateDispatches)
	}
	if w.refusedCharges.Load() == 0 {
		return "no charge was refused for its limit"
	}
	return ""
}
