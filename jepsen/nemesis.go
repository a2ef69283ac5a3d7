package main

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/cain42/cain/linearizability"
)

// torment injects faults until the time is up, and until each that was asked for by name has fired.
func (r *run) torment(ctx context.Context) {
	chosen, owed := r.faults, faultNames(r.faults)
	if len(chosen) == 0 {
		chosen = faults
	}
	plan := newSchedule(r.seed, chosen)
	for first := true; ctx.Err() == nil && (first || r.workload.now() < r.duration || len(owed) > 0); first = false {
		next := plan.next()
		r.inject(ctx, next)
		owed = slices.DeleteFunc(owed, func(name string) bool {
			return slices.ContainsFunc(next, func(f seeded) bool { return f.name == name })
		})
		// Only a majority must be back: the next fault may well find a node that lags.
		r.failOn(ctx, checkProgress, r.workload.awaitProgress(ctx))
	}
}

func (r *run) inject(ctx context.Context, next step) {
	members := r.cluster.members()
	leader, err := r.cluster.leader(ctx, members)
	if r.failOn(ctx, checkProgress, err) {
		return
	}
	spans := make([]linearizability.Fault, len(next))
	var turns sync.WaitGroup
	for i, f := range next {
		t := &turn{ctx: ctx, cluster: r.cluster, random: rand.New(rand.NewPCG(f.seed, 0)), leader: leader}
		t.followers = slices.DeleteFunc(slices.Clone(members), func(m *member) bool { return m == leader })
		t.random.Shuffle(len(t.followers), func(i, j int) { t.followers[i], t.followers[j] = t.followers[j], t.followers[i] })
		t.hold = between(t.random, 300*time.Millisecond, 1500*time.Millisecond)
		turns.Go(func() {
			start := r.workload.now()
			err := f.inject(t)
			spans[i] = linearizability.Fault{Name: f.name, Detail: t.detail, Start: start, End: r.workload.now()}
			r.notef("%s for %.1fs: %s", f.name, (spans[i].End - start).Seconds(), t.detail)
			if err != nil && ctx.Err() == nil {
				r.findings.fatalf(checkFault, "%s (%s): %v", f.name, t.detail, err)
			}
		})
	}
	turns.Wait()
	r.history.Faults = append(r.history.Faults, spans...)
}
