package budget

import (
	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
)

// A ledger is overdrawn in a dimension from when a reported cost takes its use above the
// limit, until the use fits again. Use that is above a limit because the limit was lowered
// is not an overdraft.

const causeOverdrawn = "OVERDRAWN"

// A dimensionSet has a bit for each dimension.
type dimensionSet int64

func (s dimensionSet) has(d contract.Dimension) bool { return s&(1<<d) != 0 }

// MarkOverdrafts follows the Adjust for a report.
func (c Chain) MarkOverdrafts(change *Amounts) {
	for _, link := range c {
		link.Ledger.markOverdrafts(change)
	}
}

// MarkExcess treats any use above a limit on a cost as an overdraft. It is for ledgers that
// were kept under rules that did not record how their use got there.
func MarkExcess(l Ledger) {
	var reported Amounts
	for d := range reported {
		reported[d] = 1
	}
	l.markOverdrafts(&reported)
}

// Overdraft describes the first overdraft that stops the actions of a mission, or returns nil.
// The limits of a grant or tenant are shared, and stop only a mission that has used that dimension.
func (c Chain) Overdraft(mission *Account, now int64) *api.Details {
	return c.first(func(l Ledger) *api.Details { return l.overdraft(&mission.Used, now) })
}

// Overrun describes the first limit that spending a hold would pass. The hold fitted
// when it was placed, but costs may have been reported since.
func (c Chain) Overrun(held *Amounts, now int64) *api.Details {
	return c.first(func(l Ledger) *api.Details { return l.overrun(held, now) })
}

// SetLimit changes the limits. What is used stays used.
func (a *Account) SetLimit(limit Amounts) {
	a.Limit = limit
	a.clearOverdrafts()
}

// OverdrawnNames lists the dimensions in which the account is overdrawn.
func (a *Account) OverdrawnNames() (names []string) {
	for d := range contract.Dimensions {
		if a.Overdrawn.has(d) {
			names = append(names, d.String())
		}
	}
	return names
}

func (a *Account) markOverdrafts(change *Amounts) {
	for d := range contract.Dimensions {
		if d.IsCost() && change[d] > 0 {
			a.Overdrawn |= 1 << d
		}
	}
	a.clearOverdrafts()
}

func (a *Account) clearOverdrafts() {
	for d := range contract.Dimensions {
		if a.Used[d] <= a.Limit[d] {
			a.Overdrawn &^= 1 << d
		}
	}
}

func (a *Account) overdraft(*Amounts, int64) *api.Details {
	for d := range contract.Dimensions {
		if a.Overdrawn.has(d) {
			return &api.Details{Field: d.String(), Usage: new(a.Usage(d)), Unsettled: a.Unsettled[d], Cause: causeOverdrawn}
		}
	}
	return nil
}

func (a *Account) overrun(held *Amounts, _ int64) *api.Details {
	for d := range contract.Dimensions {
		if usage := (api.Usage{Limit: a.Limit[d], Used: a.Used[d]}); d.IsCost() && !fits(usage, held[d]) {
			return &api.Details{Field: d.String(), Usage: new(usage), Requested: held[d], Unsettled: a.Unsettled[d]}
		}
	}
	return nil
}

func (ms Meters) markOverdrafts(change *Amounts) {
	for i := range ms {
		m := &ms[i]
		m.Overdrawn = m.Used > m.Limit.Amount && (m.Overdrawn || m.Dimension.IsCost() && change[m.Dimension] > 0)
	}
}

func (ms Meters) overdraft(missionUsed *Amounts, now int64) *api.Details {
	for i := range ms {
		if m := &ms[i]; m.Overdrawn && missionUsed[m.Dimension] > 0 {
			if view := m.view(now); view.Overdrawn {
				return &api.Details{Field: m.Dimension.String(), Limit: new(view.Limit), Cause: causeOverdrawn, RetryAt: view.ResetsAt,
					Usage: &api.Usage{Limit: view.Amount, Used: view.Used, Held: view.Held}, Unsettled: m.unsettled(now)}
			}
		}
	}
	return nil
}

func (ms Meters) overrun(held *Amounts, now int64) *api.Details {
	for i := range ms {
		view, d := ms[i].view(now), ms[i].Dimension
		if usage := (api.Usage{Limit: view.Amount, Used: view.Used}); d.IsCost() && !fits(usage, held[d]) {
			return &api.Details{Field: d.String(), Limit: new(view.Limit), Usage: new(usage), Requested: held[d], RetryAt: view.ResetsAt,
				Unsettled: ms[i].unsettled(now)}
		}
	}
	return nil
}
