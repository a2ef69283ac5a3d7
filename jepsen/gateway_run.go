package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cain42/cain/internal/config/yamlfile"
	"github.com/cain42/cain/internal/util/watch"
	"github.com/cain42/cain/linearizability"
)

// The workloads.
const (
	workloadMissions = "missions"
	workloadGateway  = "gateway"
)

const (
	defaultGatewayFaults = "kill-leader,kill-gateway,drop-replies"
	spendFile            = "spend.json"
)

// gatewayNodeFlags keep a busy machine from causing elections and timeouts in the round that is to have no faults.
var gatewayNodeFlags = []string{"--heartbeat-timeout", "1s", "--request-timeout", "5s"}

// faultsFor returns the faults of a run of that workload. The gateway's leaves out of "all" those that it cannot run.
func faultsFor(workload string, named []fault) ([]fault, error) {
	unfit := func(f fault) bool { return isDamage(f) || isUpgrade(f) || isFork(f) }
	hasKillGateway := slices.Contains(faultNames(named), killGatewayFault.name)
	switch {
	case workload != workloadGateway && hasKillGateway:
		return nil, errors.New("the fault kill-gateway needs the workload gateway")
	case workload != workloadGateway:
		return named, nil
	case len(named) == 0:
		return parseFaults(defaultGatewayFaults)
	case len(named) >= len(allFaults):
		if named = slices.DeleteFunc(slices.Clone(named), unfit); !hasKillGateway {
			named = append(named, killGatewayFault)
		}
	case slices.ContainsFunc(named, unfit):
		return nil, errors.New("the workload gateway runs without damage, upgrade and fork")
	}
	return named, nil
}

// exerciseGateways spends one budget without faults, and then one after another under faults.
func (r *run) exerciseGateways(ctx context.Context) {
	w := &gatewayWorkload{cluster: r.cluster, seed: r.seed}
	r.gateways, r.now = w, w.now
	defer func() {
		w.close()
		r.spend.Faults, r.spend.Samples, r.spend.Calls = r.history.Faults, w.samples, w.callsSoFar()
	}()
	if r.failOn(ctx, checkProgress, w.open(ctx, r.cainctl)) || r.failOn(ctx, checkProgress, w.spend(ctx, false)) {
		return
	}
	var healed atomic.Bool
	var rounds sync.WaitGroup
	rounds.Go(func() {
		for !r.failOn(ctx, checkProgress, w.spend(ctx, true)) && !healed.Load() {
			continue
		}
	})
	r.runGatewayNemesis(ctx)
	healed.Store(true)
	rounds.Wait()
	for _, round := range w.rounds {
		result, err := w.finish(ctx, round)
		if r.failOn(ctx, checkBlocked, err) {
			return
		}
		if r.spend.Rounds = append(r.spend.Rounds, result); r.failOn(ctx, checkBlocked, w.resume(ctx, round)) {
			return
		}
	}
	if r.failOn(ctx, checkProgress, w.drain(ctx)) {
		return
	}
	if entries := r.audit(ctx, nil); entries != nil {
		r.spend.Charges = chargesOf(entries)
	}
}

// runGatewayNemesis injects faults until the time is up and each has fired. A round ends with few
// calls in flight, so until its coverage is met it then repeats, at a busy moment, the fault that has hit the fewest.
func (r *run) runGatewayNemesis(ctx context.Context) {
	w, plan, remaining := r.gateways, newSchedule(r.seed, r.faults), faultNames(r.faults)
	plan.remaining = nil // it begins with a snapshot only if that was asked for
	take := func(next step, calls int64) {
		// The pause lets callers come back, and moves the faults through the stages of a round.
		watch.Sleep(ctx, between(plan.random, 0, time.Second))
		if !r.failOn(ctx, checkProgress, await(ctx, "calls at the provider", func() bool { return w.forwarded() >= calls })) {
			r.inject(ctx, next)
		}
		remaining = slices.DeleteFunc(remaining, next.has)
	}
	for end := r.now() + r.duration; ctx.Err() == nil && (len(remaining) > 0 || r.now() < end); {
		take(plan.next(), 1)
	}
	for deadline := time.Now().Add(coverageTimeout); ctx.Err() == nil && time.Now().Before(deadline); {
		soFar := w.historySoFar(r.history.Faults)
		if soFar.coverageGap() == "" {
			return
		}
		hits := soFar.hits()
		rarest := slices.MinFunc(r.faults, func(a, b fault) int { return hits[a.name] - hits[b.name] })
		take(step{{rarest, plan.random.Uint64()}}, 2*gatewayCount*minHits)
	}
}

// historySoFar has enough to tell a history's coverage.
func (w *gatewayWorkload) historySoFar(faults []linearizability.Fault) *spendHistory {
	h := &spendHistory{Faults: faults, Calls: w.callsSoFar()}
	w.mu.Lock()
	defer w.mu.Unlock()
	h.Samples = slices.Clone(w.samples)
	for _, round := range w.rounds {
		h.Rounds = append(h.Rounds, roundResult{Faulty: round.faulty})
	}
	return h
}

// concludeGateways makes the checks that need no cluster, and writes the report.
func (r *run) concludeGateways() (err error) {
	if r.gateways == nil {
		return nil // the cluster never started
	}
	for _, g := range r.gateways.gateways {
		err = errors.Join(err, auditLog(r.violations, g.log.Name(), false))
	}
	r.spend.audit(r.violations)
	plotted := linearizability.History{Faults: r.spend.Faults}
	for _, c := range r.spend.Calls {
		code := map[ending]string{broken: linearizability.Unknown, unavailable: linearizability.Unavailable}[c.Ending]
		plotted.Operations = append(plotted.Operations, linearizability.Operation{Call: c.Sent, Return: c.Ended, Code: code})
	}
	return errors.Join(err,
		writeFile(filepath.Join(r.dir, spendFile), func(w io.Writer) error { return json.NewEncoder(w).Encode(r.spend) }),
		writeFile(filepath.Join(r.dir, "latency.svg"), func(w io.Writer) error { return plotLatency(w, &plotted) }))
}

// recheckSpend checks a saved run of the gateway workload.
func recheckSpend(out io.Writer, text []byte) error {
	var h spendHistory
	if err := json.Unmarshal(text, &h); err != nil {
		return fmt.Errorf("%s: %w", spendFile, err)
	}
	found := &violations{}
	h.audit(found)
	fmt.Fprintln(out, &h)
	if printViolations(out, found.all()); len(found.all()) > 0 {
		return errors.New("the history fails its checks")
	}
	return nil
}

func (h *spendHistory) String() string {
	unsettled := 0
	for _, c := range h.Charges {
		if c.Status == "" {
			unsettled++
		}
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%d faults, %d calls (%d billed, %d hung up in mid-stream, %d cut by a killed gateway), %d holds never settled, %d readings of the ledger",
		len(h.Faults), len(h.Calls), h.countCalls(func(c call) bool { return c.Billed > 0 }), h.countCalls(call.hungUpInStream),
		h.hits()[killGatewayFault.name], unsettled, len(h.Samples))
	for _, r := range h.Rounds {
		fmt.Fprintf(&text, "\n  %s: bill %s, ledger %s, cap %s", r.Mission, yamlfile.FormatMoney(r.Bill), yamlfile.FormatMoney(r.Ledger), yamlfile.FormatMoney(capMicros))
		if !r.Faulty {
			text.WriteString(", without faults")
		}
	}
	return text.String()
}
