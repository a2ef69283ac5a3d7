package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/testkit/previous"
	"github.com/cain42/cain/linearizability"
	"github.com/cain42/cain/quorum"
)

// upgradeFault is not injected itself. A run that has it starts on the previous release,
// and takes the steps of planUpgrade between those of its other faults.
var upgradeFault = fault{name: "upgrade"}

func isUpgrade(f fault) bool { return f.name == upgradeFault.name }

const raiseName = "raise"

// planUpgrade moves every slot to this version, with one or two moves back on the way, and then raises the rules version.
func planUpgrade(seed uint64, size int) (plan []fault) {
	random := rand.New(rand.NewPCG(seed, 2))
	old, upgraded := random.Perm(size), []int{}
	move := func(from, to *[]int, name string, back bool) {
		i := random.IntN(len(*from))
		slot := (*from)[i]
		*from, *to = slices.Delete(*from, i, i+1), append(*to, slot)
		plan = append(plan, fault{name, classExclusive, func(in *injection) error { return in.roll(slot, back) }})
	}
	for backs := 1 + random.IntN(2); len(old) > 0 || backs > 0; {
		if backs > 0 && len(upgraded) > 0 && (len(old) == 0 || random.IntN(4) == 0) {
			move(&upgraded, &old, "roll-back", true)
			backs--
		} else {
			move(&old, &upgraded, "roll-forward", false)
		}
	}
	return append(plan, fault{raiseName, classExclusive, (*injection).raise})
}

// roll restarts a node on this version, or on the previous release.
func (in *injection) roll(slot int, back bool) error {
	m, signal := in.cluster.members()[slot], pick(in.random, syscall.SIGTERM, syscall.SIGKILL)
	in.describef("%s, %v", m, signal)
	if m.allowExit(true); !m.signal(signal) {
		return errNotRunning
	}
	if err := await(in.ctx, m.ID+" to exit", func() bool { return !m.running() }); err != nil {
		return err
	}
	m.old.Store(back)
	if err := m.start(false); err != nil {
		return err
	}
	want := int64(fsm.Rules)
	if back {
		want = previous.Rules
	}
	err := await(in.ctx, fmt.Sprintf("%s to be ready, and support rules version %d", m, want), func() bool {
		s := m.status(in.ctx)
		return s.Ready && max(s.SupportedRules, 1) == want
	})
	if err != nil || !slices.ContainsFunc(in.allMembers(), func(m *member) bool { return m.old.Load() }) {
		return err
	}
	return retry(in.ctx, "the refusal of a raise that comes too early", func() error {
		switch _, err := m.admin.UpgradeCluster(in.ctx, fsm.Rules); client.CodeOf(err) {
		case api.CodeUpgradeNotReady, api.CodeUnknownOp:
			return nil
		case api.CodeOK:
			in.cluster.violations.fatalf(checkUpgrade, "the rules version was raised while a member ran the previous release")
			return nil
		default:
			return err
		}
	})
}

func (in *injection) raise() error {
	m := in.targetOrder()[0]
	in.describef("to rules version %d, through %s", fsm.Rules, m)
	return retry(in.ctx, "the raise", func() error {
		_, err := m.admin.UpgradeCluster(in.ctx, fsm.Rules)
		return err
	})
}

// checkRules fails a run whose cluster does not follow that rules version.
func (r *run) checkRules(ctx context.Context, want int64) {
	admin, err := r.cluster.client("admin")
	if r.failOn(ctx, checkUpgrade, err) {
		return
	}
	defer admin.Close()
	r.failOn(ctx, checkUpgrade, retry(ctx, fmt.Sprint("rules version ", want), func() (err error) {
		for _, s := range admin.Status(ctx) {
			if got := max(s.Status.Rules, 1); s.Err != nil || got != want {
				err = errors.Join(err, s.Err, fmt.Errorf("%s follows version %d", s.Endpoint, got))
			}
		}
		return err
	}))
}

// recordModelChange explains a dispatch that met a leader of the other release. The releases have
// different tables of programs, so it voids the admission. One with no answer may have done so too.
func (k *worker) recordModelChange(mission string, ticket int, call time.Duration, code string, proof *quorum.Receipt) {
	if proof != nil && strings.Contains(proof.Record, `"cause":"MODEL_SET_CHANGED"`) {
		code = linearizability.OK
	} else if code != linearizability.Unknown {
		return
	}
	k.record(linearizability.Operation{Mission: mission, Call: call, Request: linearizability.Request{Kind: linearizability.Void, Ticket: ticket}, Code: code})
}

// addRaise tells the model of each mission when it came under the newest rules: at the raise, which
// also voids its admissions and approvals, or else just before its first operation.
func (r *run) addRaise() {
	h := &r.history
	var raise linearizability.Fault
	if i := slices.IndexFunc(h.Faults, func(f linearizability.Fault) bool { return f.Name == raiseName }); i >= 0 {
		raise = h.Faults[i]
	} else if r.oldBinary != "" {
		return // the run has failed before it
	}
	// From the raise on, every leader has the same model set.
	h.Operations = slices.DeleteFunc(h.Operations, func(o linearizability.Operation) bool {
		return o.Request.Kind == linearizability.Void && o.Call > raise.End
	})
	first, last, unusedClient := map[string]time.Duration{}, map[string]time.Duration{}, 0
	for _, o := range h.Operations {
		if call, seen := first[o.Mission]; !seen || o.Call < call {
			first[o.Mission] = o.Call
		}
		last[o.Mission], unusedClient = max(last[o.Mission], o.Return), max(unusedClient, o.Client+1)
	}
	for _, mission := range slices.Sorted(maps.Keys(first)) {
		o := linearizability.Operation{Client: unusedClient, Mission: mission, Call: raise.Start, Return: raise.End,
			Request: linearizability.Request{Kind: linearizability.Raise}, Code: linearizability.OK}
		if before := first[mission] - 1; before > raise.End {
			o.Call, o.Return = before, before
		}
		if last[mission] >= raise.Start {
			h.Operations = append(h.Operations, o)
		}
	}
}

// sentByClient is false for the operations that addRaise and recordModelChange add.
func sentByClient(o *linearizability.Operation) bool {
	return o.Request.Kind != linearizability.Raise && o.Request.Kind != linearizability.Void
}
