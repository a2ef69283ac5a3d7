package main

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/testkit/previous"
	"github.com/cain42/cain/linearizability"
)

// runNemesis injects faults until the time is up, until each that was asked for by name has fired,
// and until an upgrade is complete.
func (r *run) runNemesis(ctx context.Context) {
	chosen := slices.DeleteFunc(slices.Clone(r.faults), func(f fault) bool { return f.inject == nil })
	remaining := faultNames(chosen)
	if len(r.faults) == 0 {
		chosen = faults
	} else if len(chosen) == 0 {
		chosen = faults[:1]
	}
	plan := newSchedule(r.seed, chosen)
	take := func(next step) {
		// The previous release cannot tell that it has lost data, nor that a peer has.
		if slices.ContainsFunc(r.cluster.members(), func(m *member) bool { return m.old.Load() }) {
			next = slices.DeleteFunc(next, func(f seededFault) bool { return isDamage(f.fault) })
		}
		if ctx.Err() != nil || len(next) == 0 {
			return
		}
		r.inject(ctx, next)
		remaining = slices.DeleteFunc(remaining, next.has)
		// Only a majority must be back: the next fault may well find a node that lags.
		r.workload.failWithoutProgress(ctx)
		r.goOnUntil(ctx, r.workload.successGap)
	}
	if r.oldBinary != "" {
		r.checkRules(ctx, previous.Rules)
		upgrade := planUpgrade(r.seed, r.nodes)
		for _, f := range upgrade {
			// A step takes about a second, so the raise comes about halfway through a long run.
			for range max(1, int(r.duration.Seconds())/(2*len(upgrade))-1) {
				take(plan.next())
			}
			take(plan.around(f))
		}
		if len(r.faults) == 0 { // so that even a short run has damage
			take(plan.around(damageFaults[r.seed%uint64(len(damageFaults))]))
		}
	}
	take(plan.next())
	for ctx.Err() == nil && (r.workload.now() < r.duration || len(remaining) > 0) {
		take(plan.next())
	}
	r.checkRules(ctx, fsm.Rules)
}

func (r *run) inject(ctx context.Context, next step) {
	members := r.cluster.members()
	leader, err := r.cluster.leader(ctx, members)
	if r.failOn(ctx, checkProgress, err) {
		return
	}
	spans := make([]linearizability.Fault, len(next))
	var injections sync.WaitGroup
	for i, f := range next {
		in := &injection{ctx: ctx, cluster: r.cluster, workload: r.workload, random: rand.New(rand.NewPCG(f.seed, 0)), leader: leader}
		in.followers = slices.DeleteFunc(slices.Clone(members), func(m *member) bool { return m == leader })
		in.random.Shuffle(len(in.followers), func(i, j int) { in.followers[i], in.followers[j] = in.followers[j], in.followers[i] })
		in.duration = between(in.random, 300*time.Millisecond, 1500*time.Millisecond)
		if r.gateways != nil {
			in.gateways, in.duration = r.gateways.gateways, 2*in.duration // to outlast the longer heartbeat timeout
		}
		injections.Go(func() {
			start := r.now()
			err := f.inject(in)
			spans[i] = linearizability.Fault{Name: f.name, Detail: in.detail, Start: start, End: r.now()}
			r.logf("%s for %.1fs: %s", f.name, (spans[i].End - start).Seconds(), in.detail)
			if err != nil && ctx.Err() == nil {
				r.violations.fatalf(checkFault, "%s (%s): %v", f.name, in.detail, err)
			}
		})
	}
	injections.Wait()
	r.history.Faults = append(r.history.Faults, spans...)
}
