package budget

import (
	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
)

// A Meter caps what is used in each window of time. A hold belongs to no
// window: it counts against each, until it is spent in one.
type Meter struct {
	Limit     api.Limit          `json:"limit"`
	Dimension contract.Dimension `json:"dimension"`
	Held      int64              `json:"held"`
	// Used belongs to the window that starts at Start, and covers the actions
	// dispatched from record Since on.
	Used      int64 `json:"used"`
	Start     int64 `json:"start"`
	Since     int64 `json:"since"`
	Overdrawn bool  `json:"overdrawn,omitzero"` // in that window
	// Unsettled is the part of Used that executors may still give back.
	Unsettled int64 `json:"unsettled,omitzero"`
}

func newMeter(limit api.Limit, now Moment) Meter {
	m := Meter{Limit: limit, Since: now.Seq}
	m.Dimension, _ = contract.ParseDimension(limit.Dimension)
	m.Start, _ = window(&limit, now.At)
	return m
}

func (m *Meter) view(now int64) api.LimitView {
	start, end := window(&m.Limit, now)
	view := api.LimitView{Limit: m.Limit, Held: m.Held, ResetsAt: end}
	if start == m.Start {
		view.Used, view.Overdrawn = m.Used, m.Overdrawn
	}
	return view
}

// Use returns the use in the window that contains now, and the part of it that is unsettled.
func (m *Meter) Use(now int64) (view api.LimitView, unsettled int64) {
	return m.view(now), m.unsettled(now)
}

// Meters are the limits of a mission, an agent or a tenant.
type Meters []Meter

// Replace returns meters for new limits. One with the dimension and window of an old one takes
// over its use, so that setting the same limit again does not reset it. The caller has
// released every hold.
func (ms Meters) Replace(limits []api.Limit, now Moment) Meters {
	var next Meters
	for _, limit := range limits {
		m := newMeter(limit, now)
		for _, old := range ms {
			if old.Dimension == m.Dimension && old.Limit.WindowMS == limit.WindowMS && old.Start == m.Start {
				m.Used, m.Since, m.Overdrawn = old.Used, old.Since, old.Overdrawn && old.Used > limit.Amount
				m.Unsettled = old.Unsettled
			}
		}
		next = append(next, m)
	}
	return next
}

// View returns each limit with its use in the window that contains now.
func (ms Meters) View(now int64) []api.LimitView {
	views := make([]api.LimitView, len(ms))
	for i := range ms {
		views[i] = ms[i].view(now)
	}
	return views
}

func (ms Meters) shortfall(want *Amounts, now int64) *api.Details {
	for i := range ms {
		view, amount := ms[i].view(now), want[ms[i].Dimension]
		usage := api.Usage{Limit: view.Amount, Used: view.Used, Held: view.Held}
		if fits(usage, amount) && !failedTooOften(ms[i].Dimension, usage) {
			continue
		}
		details := &api.Details{Field: ms[i].Dimension.String(), Limit: new(view.Limit), Usage: new(usage), Requested: amount,
			Unsettled: ms[i].unsettled(now)}
		if amount <= view.Amount {
			details.RetryAt = view.ResetsAt
		}
		return details
	}
	return nil
}

func (ms Meters) room(d contract.Dimension, now int64) int64 {
	least := contract.Unlimited
	for i := range ms {
		if ms[i].Dimension == d {
			view := ms[i].view(now)
			least = min(least, room(api.Usage{Limit: view.Amount, Used: view.Used, Held: view.Held}))
		}
	}
	return least
}

func (ms Meters) hold(amounts *Amounts, sign int64) {
	for i := range ms {
		ms[i].Held = max(Add(ms[i].Held, sign*amounts[ms[i].Dimension]), 0)
	}
}

func (ms Meters) use(change *Amounts, spentSeq int64, now Moment) {
	for i := range ms {
		m := &ms[i]
		if start, _ := window(&m.Limit, now.At); start != m.Start {
			m.Start, m.Since, m.Used, m.Unsettled, m.Overdrawn = start, now.Seq, 0, 0, false
		}
		// A refund for an earlier window must not make room in this one.
		if amount := change[m.Dimension]; amount > 0 || spentSeq >= m.Since {
			m.Used = adjust(m.Used, amount)
		}
	}
}
