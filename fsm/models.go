package fsm

import (
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/fsm/internal/budget"
)

// A model call is an action that is charged its worst case, and whose only lasting effect is its
// cost. So a provider's error is no failure of the mission, and a call that is never reported
// needs nobody's attention: it keeps its charge.

// lateSettlementMS is how long after its lease a model call can still be reported.
const lateSettlementMS = 10 * 60 * 1000

// isModelCall takes a nil mission for one that does not exist.
func (s *State) isModelCall(m *mission, action *api.Action) bool {
	return contract.IsModelClass(action.Class) && strings.HasPrefix(action.Resource, contract.ModelPrefix) &&
		!s.legacy().hasNoModelCalls && (m == nil || !m.OwnModelClasses)
}

func (m *mission) allowsModelClass() bool {
	return slices.ContainsFunc(m.Contract.AllowedActionClasses, contract.IsModelClass)
}

// modelCallAssessment owes nothing to the input, so that no record quotes a prompt.
func modelCallAssessment() *forecast.Assessment {
	return &forecast.Assessment{Effects: []string{contract.EffectNetwork}}
}

// spend returns a model call as a row of its mission's spend.
func (a *action) spend(charge *budget.Amounts, status api.OutcomeStatus) api.ModelSpend {
	row := api.ModelSpend{Day: api.SpendDay(a.AdmittedAt), Model: strings.TrimPrefix(a.Resource, contract.ModelPrefix), Calls: 1,
		Tokens: charge[contract.MaxTokens], CostMicros: charge[contract.MaxCostMicros]}
	if status == api.Failed {
		row.Errors = 1
	}
	return row
}

// spendView counts a call whose lease has lapsed at its hold, as its write-off will.
func (m *mission) spendView() []api.ModelSpend {
	spend := slices.Clone(m.Spend)
	for _, a := range sortedWhere(m.Actions, (*action).lapsedModelCall) {
		spend.Add(a.spend(&a.Charge, ""))
	}
	return spend
}

func (a *action) lapsedModelCall() bool { return a.ModelCall && a.Status == api.ActionUnknown }
