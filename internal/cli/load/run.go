// Package load drives a cluster with a closed loop of callers, and measures it.
package load

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const progressEvery = 200 * time.Millisecond

// An Operation is one call. n counts all callers' calls from 0.
type Operation func(ctx context.Context, n int64) error

// A Plan ends at Duration or at Count, whichever is set and comes first.
type Plan struct {
	Callers  int
	Duration time.Duration
	Count    int64
	// Progress, if set, is called several times a second.
	Progress func(done int64, elapsed time.Duration)
}

// A Result counts only the operations that succeeded.
type Result struct {
	Elapsed time.Duration
	*Histogram
}

// PerSecond returns the throughput.
func (r Result) PerSecond() float64 { return float64(r.Count()) / r.Elapsed.Seconds() }

// Run has each caller make one call after another. Calls in progress at the end
// are waited for. The first failure ends the run, since figures that mix in
// refusals mean nothing.
func Run(ctx context.Context, plan Plan, operation Operation) (Result, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	result, began := Result{Histogram: new(Histogram)}, time.Now()
	var next atomic.Int64
	var callers sync.WaitGroup
	for range plan.Callers {
		callers.Go(func() {
			for ctx.Err() == nil {
				n, start := next.Add(1)-1, time.Now()
				if plan.Count > 0 && n >= plan.Count || plan.Duration > 0 && start.Sub(began) >= plan.Duration {
					return
				}
				if err := operation(ctx, n); err != nil {
					fail(err)
					return
				}
				result.Add(time.Since(start))
			}
		})
	}
	done := make(chan struct{})
	go func() {
		callers.Wait()
		close(done)
	}()
	for tick := time.Tick(progressEvery); ; {
		select {
		case <-done:
			result.Elapsed = time.Since(began)
			return result, context.Cause(ctx)
		case <-tick:
			if plan.Progress != nil {
				plan.Progress(result.Count(), time.Since(began))
			}
		}
	}
}
