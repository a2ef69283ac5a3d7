package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/signing/tlogproof"
	"github.com/cain42/cain/linearizability"
)

// forkFault starts an older copy of a folder while every node that saw it further on is down, which no
// check can prevent. It must be named, and follows the run's audit, since the cluster is of no use after it.
var forkFault = fault{name: "fork"}

func isFork(f fault) bool { return f.name == forkFault.name }

// minForkRefusals is how many actions must be refused after a fork is reported.
const minForkRefusals = 20

// auditNoFork fails a run in which a node knows of a fork.
func (r *run) auditNoFork(ctx context.Context) {
	for _, m := range r.cluster.members() {
		if m.status(ctx).Forked {
			r.violations.addf(checkFork, "%s reports a fork", m)
		}
	}
}

// fork starts the stopped cluster and forks it. Then the older copy must have been refused, or no
// acknowledged record be lost, or the fork be reported and nothing be admitted any more.
func (r *run) fork(ctx context.Context) error {
	c, members := r.cluster, r.cluster.members()
	in := &injection{ctx: ctx, cluster: c, random: rand.New(rand.NewPCG(r.seed, 3)), leader: members[0], followers: members[1:]}
	v := in.divide()
	r.forked = true
	defer func() { r.logf("fork: %v lag, %v are away; %s", v.lagging, v.holders, in.detail) }()
	if err := errors.Join(startAll(members), c.awaitCaughtUp(ctx)); err != nil {
		return err
	}
	kill(v.lagging...)
	if err := copyFolders(v.victims); err != nil {
		return err
	}
	first, err := r.load(ctx, 1, (*workload).expectProgress)
	powerCut := in.random.IntN(2) == 0
	if err := errors.Join(err, in.stop(slices.Concat(v.victims, v.holders), powerCut)); err != nil {
		return err
	}
	seen, err := tlogproof.Parse(first.latest.Load().Proof)
	if err != nil {
		return err
	}
	if err := errors.Join(in.startDamaged(olderFolder, v.victims), startAll(v.lagging)); err != nil {
		return err
	}
	second, refused := slices.Concat(v.victims, v.lagging), allStopped(v.victims)
	if err := await(ctx, "the older copies to be refused or ready", func() bool {
		return refused() || !slices.ContainsFunc(second, func(m *member) bool { return m.running() && !m.status(ctx).Ready })
	}); err != nil {
		return err
	}
	// The second history is shorter than the first, or about as long, or longer.
	for i := range in.random.IntN(3) {
		if _, err := r.load(ctx, 2+i, func(w *workload) func() bool {
			decided := w.expectProgress()
			return func() bool { return refused() || decided() }
		}); err != nil {
			return err
		}
	}
	for _, m := range v.holders {
		m.mayLackCertificate.Store(powerCut)
	}
	if err := startAll(v.holders); err != nil {
		return err
	}
	var open *api.ReportedFork
	if within(ctx, waitTimeout, func() bool {
		// A power cut may erase every node's certificate of so short a history. Only a client can then show one.
		if powerCut && !refused() {
			_, _ = v.lagging[0].admin.ReportCheckpoint(ctx, seen.Note)
		}
		open, _ = v.lagging[0].admin.Fork(ctx)
		return open != nil || refused()
	}) && open != nil {
		r.forkResult = "reported"
		in.notef("reported in record %d", open.Index)
		return r.checkReported(ctx, v.lagging[0], open)
	}
	if r.forkResult = "not reported"; refused() {
		r.forkResult = "refused"
	}
	in.notef("%s", r.forkResult)
	return r.checkNothingLost(ctx, first)
}

// load runs new clients, on missions of their own, until a condition holds. Their history is not checked.
func (r *run) load(ctx context.Context, number int, until func(*workload) func() bool) (*workload, error) {
	w, err := newWorkload(r.cluster, r.seed+uint64(number), r.pace)
	if err != nil {
		return nil, err
	}
	w.missions, w.violations = 1_000_000*number, &violations{abort: func() {}}
	done := until(w)
	loadCtx, cancel := context.WithCancel(ctx)
	w.start(loadCtx)
	err = await(ctx, "the clients' commands to be answered", done)
	cancel()
	w.stop()
	return w, err
}

func (r *run) checkReported(ctx context.Context, m *member, open *api.ReportedFork) error {
	trust, err := m.admin.Rosters(ctx)
	if err != nil {
		return err
	}
	if _, _, err := open.Fork.Verify(trust.Current(), open.Index); err != nil {
		return fmt.Errorf("the proof of the fork is wrong: %w", err)
	}
	count := func(w *workload, code string) (n int) {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, o := range w.operations {
			if kind := o.Request.Kind; o.Code == code && (kind == linearizability.Admit || kind == linearizability.Invoke || kind == linearizability.Dispatch) {
				n++
			}
		}
		return n
	}
	w, err := r.load(ctx, 9, func(w *workload) func() bool {
		return func() bool {
			return count(w, string(api.CodeForkDetected)) >= minForkRefusals || count(w, linearizability.OK) > 0
		}
	})
	if err == nil && count(w, linearizability.OK) > 0 {
		return errors.New("an action was admitted after the fork was reported")
	}
	return err
}

// checkNothingLost looks for w's receipts in the journal of each node that still runs.
func (r *run) checkNothingLost(ctx context.Context, w *workload) error {
	c := r.cluster
	c.mu.Lock()
	c.slots = slices.DeleteFunc(c.slots, func(m *member) bool { return !m.running() })
	c.mu.Unlock()
	size, err := c.awaitOneRoot(ctx)
	if err != nil {
		return fmt.Errorf("no fork is reported: %w", err)
	}
	kill(c.members()...)
	entries, err := c.readJournals(size)
	if err == nil {
		auditReceipts(r.violations, entries, w.commands)
	}
	return err
}
