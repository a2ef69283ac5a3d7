package replay

import (
	"cmp"
	"container/heap"
	"maps"
	"slices"

	"github.com/cain42/cain/verify/internal/failure"
)

type event struct {
	Type    string `json:"type"`
	Mission string `json:"mission_id"`
	ID      string `json:"id"`
	Status  string `json:"status"`
	Cause   string `json:"cause"`
}

var eventTypes = []string{"MISSION_STATUS", "ADMISSION_VOID", "ADMISSION_EXPIRED", "LEASE_LAPSED", "WRITTEN_OFF",
	"REQUEST_OPENED", "REQUEST_CLOSED", "DELEGATION_ENDED", "QUARANTINED", "PROPOSAL_EXPIRED"}

// expectEvent records a consequence that the replay has applied, and that the journal must report.
func (t *Tenant) expectEvent(kind string, m *missionState, id string) {
	t.expectedEvents[event{Type: kind, Mission: m.id, ID: id}] = true
}

func (t *Tenant) checkNoMissingEvents() error {
	if len(t.expectedEvents) == 0 {
		return nil
	}
	e := slices.MinFunc(slices.Collect(maps.Keys(t.expectedEvents)), func(a, b event) int {
		return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.Mission, b.Mission), cmp.Compare(a.ID, b.ID))
	})
	return failure.Event.Errorf("the rules require %s %s in mission %s, which the journal does not report", e.Type, e.ID+e.Status, e.Mission)
}

// matchEvent matches an event with an expected one. Of other events it accepts only those that
// end something live, since they can allow nothing.
func (t *Tenant) matchEvent(e event) error {
	e.Cause = ""
	if e.Type == "ADMISSION_EXPIRED" { // two deadlines of one EXPIRY may each end an admission
		e.Type = "ADMISSION_VOID"
	}
	if m := t.missions[e.Mission]; m != nil && !t.expectedEvents[e] {
		switch a := m.actions[e.ID]; {
		case e.Type == "ADMISSION_VOID" && m.admitted[e.ID] != nil:
			t.void(a)
		case e.Type == "WRITTEN_OFF" && a != nil && a.state == unknown && a.call == nil:
			t.forget(a)
			return nil
		case e.Type == "REQUEST_CLOSED" && m.requests[e.ID] != nil:
			t.closeRequest(m, e.ID)
		}
	}
	if !t.expectedEvents[e] && e.Type != "PROPOSAL_EXPIRED" {
		return failure.Event.Errorf("no rule accounts for the event %s %s in mission %s", e.Type, e.ID+e.Status, e.Mission)
	}
	delete(t.expectedEvents, e)
	return nil
}

// A deadline calls fire when log time reaches at, unless it is cleared first.
type deadline struct {
	at       int64
	fire     func()
	position int // in the heap, from 1; 0 if it is not set
}

type deadlines []*deadline

func (h deadlines) Len() int           { return len(h) }
func (h deadlines) Less(i, j int) bool { return h[i].at < h[j].at }

func (h deadlines) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].position, h[j].position = i+1, j+1
}

func (h *deadlines) Push(d any) {
	*h = append(*h, d.(*deadline))
	d.(*deadline).position = len(*h)
}

func (h *deadlines) Pop() any {
	last := len(*h) - 1
	d := (*h)[last]
	*h, d.position = slices.Delete(*h, last, last+1), 0
	return d
}

func (h *deadlines) set(d *deadline, at int64, fire func()) {
	h.clear(d)
	d.at, d.fire = at, fire
	heap.Push(h, d)
}

func (h *deadlines) clear(d *deadline) {
	if d.position > 0 {
		heap.Remove(h, d.position-1)
	}
}

func (t *Tenant) advance(now int64) {
	t.now = now
	for len(t.deadlines) > 0 && t.deadlines[0].at <= now {
		heap.Pop(&t.deadlines).(*deadline).fire()
	}
}
