package budget

import (
	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
)

// An Account is the budget of a mission or of a delegation.
type Account struct {
	Limit     Amounts      `json:"limit"`
	Used      Amounts      `json:"used"`
	Held      Amounts      `json:"held"`
	Overdrawn dimensionSet `json:"overdrawn,omitzero"`
	// Unsettled is the part of Used that executors may still give back.
	Unsettled Amounts `json:"unsettled,omitzero"`
}

// Usage returns the state of one dimension.
func (a *Account) Usage(d contract.Dimension) api.Usage {
	return api.Usage{Limit: a.Limit[d], Used: a.Used[d], Held: a.Held[d]}
}

// View returns the state of every dimension, by name.
func (a *Account) View() map[string]api.Usage {
	view := make(map[string]api.Usage, contract.Dimensions)
	for d := range contract.Dimensions {
		view[d.String()] = a.Usage(d)
	}
	return view
}

func (a *Account) shortfall(want *Amounts, _ int64) *api.Details {
	for d := range contract.Dimensions {
		if usage := a.Usage(d); failedTooOften(d, usage) || !fits(usage, want[d]) {
			return &api.Details{Field: d.String(), Usage: new(usage), Requested: want[d], Unsettled: a.Unsettled[d]}
		}
	}
	return nil
}

func (a *Account) room(d contract.Dimension, _ int64) int64 { return room(a.Usage(d)) }

// hold may saturate only under an unlimited budget. A limit changes only with
// every hold released, so the lost precision never affects a finite limit.
func (a *Account) hold(amounts *Amounts, sign int64) {
	for d, amount := range amounts {
		a.Held[d] = max(Add(a.Held[d], sign*amount), 0)
	}
}

func (a *Account) use(change *Amounts, _ int64, _ Moment) {
	for d, amount := range change {
		a.Used[d] = adjust(a.Used[d], amount)
	}
}

// AsLimit returns the state of one dimension, as that of a limit with no window.
func (a *Account) AsLimit(d contract.Dimension) api.LimitView {
	return api.LimitView{Limit: api.Limit{Dimension: d.String(), Amount: a.Limit[d]}, Used: a.Used[d], Held: a.Held[d], Overdrawn: a.Overdrawn.has(d)}
}
