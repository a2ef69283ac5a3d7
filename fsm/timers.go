package fsm

import (
	"cmp"
	"container/heap"

	"github.com/cain42/cain/api"
)

type timerKind int

const (
	timerMission timerKind = iota
	timerDelegation
	timerAction
	timerRequest
	timerProposal
	timerOverlap
	timerRetention
)

// A timerID names the thing whose deadline it is. Timers are derived from those
// things, so snapshots leave them out.
type timerID struct {
	tenant, mission string
	kind            timerKind
	name            string // of a delegation, request or identity
	index           int64  // of an action
}

type timer struct {
	timerID
	at       int64
	position int // in the queue, or notQueued
}

const notQueued = -1

// compare is a total order, so that replicas fire equal deadlines in the same order.
func (a *timer) compare(b *timer) int {
	switch {
	case a.at != b.at:
		return cmp.Compare(a.at, b.at)
	case a.tenant != b.tenant:
		return cmp.Compare(a.tenant, b.tenant)
	case a.mission != b.mission:
		return cmp.Compare(a.mission, b.mission)
	case a.kind != b.kind:
		return cmp.Compare(a.kind, b.kind)
	case a.name != b.name:
		return cmp.Compare(a.name, b.name)
	}
	return cmp.Compare(a.index, b.index)
}

// timers is a heap from which a timer can be removed, so that it contains live
// deadlines only.
type timers struct {
	queue []*timer
	// byID leaves out the timers of actions, which are many. Each action holds its own.
	byID map[timerID]*timer
}

func (ts *timers) Len() int           { return len(ts.queue) }
func (ts *timers) Less(i, j int) bool { return ts.queue[i].compare(ts.queue[j]) < 0 }

func (ts *timers) Swap(i, j int) {
	ts.queue[i], ts.queue[j] = ts.queue[j], ts.queue[i]
	ts.queue[i].position, ts.queue[j].position = i, j
}

func (ts *timers) Push(x any) {
	t := x.(*timer)
	t.position = len(ts.queue)
	ts.queue = append(ts.queue, t)
}

func (ts *timers) Pop() any {
	last := len(ts.queue) - 1
	t := ts.queue[last]
	ts.queue[last], ts.queue = nil, ts.queue[:last]
	t.position = notQueued
	return t
}

func newTimer(id timerID) *timer { return &timer{timerID: id, position: notQueued} }

func (ts *timers) schedule(t *timer, at int64) {
	if t.at = at; t.position == notQueued {
		heap.Push(ts, t)
	} else {
		heap.Fix(ts, t.position)
	}
}

func (ts *timers) remove(t *timer) {
	if t == nil || t.position == notQueued {
		return
	}
	if heap.Remove(ts, t.position); t.kind != timerAction {
		delete(ts.byID, t.timerID)
	}
}

func (ts *timers) set(id timerID, at int64) {
	if ts.byID == nil {
		ts.byID = map[timerID]*timer{}
	}
	if ts.byID[id] == nil {
		ts.byID[id] = newTimer(id)
	}
	ts.schedule(ts.byID[id], at)
}

func (ts *timers) stop(id timerID) { ts.remove(ts.byID[id]) }

// NextDeadline returns the time at which an item would next make something expire, or retire a mission.
func (s *State) NextDeadline() (int64, bool) {
	if s.retiring.Len() > 0 {
		return s.now, true
	}
	if s.timers.Len() == 0 {
		return 0, false
	}
	return s.timers.queue[0].at, true
}

// advance moves log time forward to at, and journals what thereby expires.
func (s *State) advance(at int64, out *Applied) {
	if at <= s.now {
		return
	}
	if at/1000 != s.now/1000 {
		s.nonces.forget(at)
	}
	s.now = at
	var tx *txn
	var retentions []*tenant
	for s.timers.Len() > 0 && s.timers.queue[0].at <= at {
		id := s.timers.queue[0].timerID
		s.timers.remove(s.timers.queue[0])
		if id.kind == timerOverlap { // it needs no record, since the rotation's says when it ends
			t := s.tenants[id.tenant]
			s.endOverlap(t, t.Registry.Identities[id.name])
			continue
		}
		if id.kind == timerRetention {
			retentions = append(retentions, s.tenants[id.tenant])
			continue
		}
		if tx != nil && tx.tenant.Name != id.tenant {
			tx.commit()
			tx = nil
		}
		if tx == nil {
			tx = s.begin(s.tenants[id.tenant], api.KindExpiry, out)
		}
		tx.expire(id)
	}
	if tx != nil {
		tx.commit()
	}
	for _, t := range retentions {
		s.eraseExpired(t, out)
	}
}

const causeExpired = "EXPIRED"

func (tx *txn) expire(id timerID) {
	switch m := tx.tenant.Missions[id.mission]; id.kind {
	case timerMission:
		tx.expireMission(m)
	case timerDelegation:
		tx.endDelegation(m, m.Delegations[id.name], causeExpired)
	case timerAction:
		tx.expireAction(m, m.Actions[id.index])
	case timerRequest:
		tx.closeRequest(m, id.name, causeExpired)
	case timerProposal:
		tx.dropProposal(id.mission)
		tx.event(api.Event{Type: api.EventProposalExpired, MissionID: id.mission})
	}
}
