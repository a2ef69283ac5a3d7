package server

import (
	"slices"
	"testing"
	"time"

	"github.com/cain42/cain/api"
)

func ordinary(tenant string) *proposal {
	return &proposal{tenant: tenant, bytes: 100, done: make(chan struct{})}
}

func urgent(tenant string) *proposal {
	p := ordinary(tenant)
	p.urgent = true
	return p
}

func costing(tenant string, work time.Duration) *proposal {
	p := ordinary(tenant)
	p.work = work
	return p
}

type testQueue struct{ *queue }

func newTestQueue(limit int) testQueue { return testQueue{newQueue(limit, func(string) {})} }

func (q testQueue) send(proposals ...*proposal) { q.add(proposals) }

func (q testQueue) entry() []*proposal {
	return q.take(func(p *proposal) time.Duration { return p.work })
}

func TestQueue(t *testing.T) {
	q := newTestQueue(3)
	first, behindFirst, abandoned, tooMany, cancellation := ordinary("a"), urgent("a"), ordinary("a"), ordinary("a"), urgent("a")
	q.send(first, behindFirst)
	q.send(abandoned, tooMany)
	q.send(cancellation)
	abandoned.claimed.Store(true)
	if r := tooMany.outcome.refusal; r == nil || r.Code != api.CodeRateLimited {
		t.Errorf("a command past the limit got %v", r)
	}
	if !slices.Equal(q.entry(), []*proposal{cancellation, first, behindFirst}) {
		t.Error("want the urgent command, then each caller's in order, and not the abandoned one")
	}
}

func TestAnEntryIsBoundedByCommandsBytesAndWork(t *testing.T) {
	for want, edit := range map[int]func(*proposal){
		maxEntryCommands: func(*proposal) {},
		4:                func(p *proposal) { p.bytes = maxEntryBytes / 4 },
		3:                func(p *proposal) { p.work = maxEntryWork / 3 },
		1:                func(p *proposal) { p.work, p.bytes = 10*maxEntryWork, 2*maxEntryBytes },
	} {
		q := newTestQueue(2 * maxEntryCommands)
		for range want + 1 {
			p := ordinary("a")
			edit(p)
			q.send(p)
		}
		if a, b := len(q.entry()), len(q.entry()); a != want || b != 1 || q.normal.bytes != 0 || len(q.normal.tenants) != 0 {
			t.Errorf("entries of %d and %d commands, want %d and 1; %+v is left", a, b, want, q.normal)
		}
	}
}

func TestWorkIsEstimatedOnTheStateThatACommandWillMeet(t *testing.T) {
	q, install, other := newTestQueue(10), ordinary("a"), ordinary("b")
	install.changesWork = true
	q.send(install, ordinary("a"), ordinary("a"))
	q.send(other)
	if !slices.Equal(q.entry(), []*proposal{install, other}) {
		t.Error("a command shared an entry with the contract that decides its cost")
	}
	if got := len(q.take(func(*proposal) time.Duration { return maxEntryWork })); got != 1 {
		t.Errorf("%d commands were packed by their old estimates", got)
	}
}

func TestTenantsShareEntriesByWork(t *testing.T) {
	for _, backlog := range []int{1, 100} { // it sends again after each reply, or all at once
		q := newTestQueue(4096)
		for range backlog {
			q.send(costing("heavy", maxEntryWork))
		}
		for range 5 * maxEntryCommands {
			q.send(costing("light", maxEntryWork/maxEntryCommands))
		}
		served := map[string]int{}
		for range 8 {
			for _, p := range q.entry() {
				if served[p.tenant]++; p.tenant == "heavy" {
					q.send(costing("heavy", maxEntryWork))
				}
			}
		}
		if served["heavy"] != 4 || served["light"] < 3*maxEntryCommands {
			t.Errorf("with a backlog of %d, eight entries held %v", backlog, served)
		}
	}
}

func TestAFullQueueHasRoomForAnotherTenant(t *testing.T) {
	for _, propose := range []func(string) *proposal{ordinary, urgent} {
		q, late := newTestQueue(8), propose("late")
		for range 100 {
			q.send(propose("a"), propose("b"))
		}
		full := q.depth()
		if q.send(late); full > 16 || !slices.Contains(q.entry()[:3], late) {
			t.Errorf("behind %d commands, another tenant's got %v", full, late.outcome.refusal)
		}
	}
}

func TestABatchKeepsItsOrderAcrossTenants(t *testing.T) {
	q, batch := newTestQueue(10), []*proposal{ordinary("a"), ordinary("a"), ordinary("b"), ordinary("a"), ordinary("c")}
	q.send(batch...)
	if !slices.Equal(q.entry(), batch) {
		t.Error("the order changed")
	}
}

func TestACostlyCommandWaitsOneEntryForUrgentOnes(t *testing.T) {
	q, cheap, costly, first, second := newTestQueue(10), ordinary("a"), costing("a", 5*maxWorkBesideUrgent), urgent("b"), urgent("b")
	q.send(cheap, costly)
	q.send(first)
	if !slices.Equal(q.entry(), []*proposal{first, cheap}) {
		t.Error("want the urgent command and the cheap one")
	}
	q.send(second)
	if !slices.Equal(q.entry(), []*proposal{second, costly}) {
		t.Error("want the costly command in the next entry, though another urgent one came")
	}
}
