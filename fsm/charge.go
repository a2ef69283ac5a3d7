package fsm

import (
	"cmp"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm/internal/budget"
)

// raisable is the one cost that a running action can raise. No forecast depends on it, so its size
// matters only to budgets, limits and "cost:" rules, and those are checked again here.
const raisable = contract.MaxBytesEgress

func handleActionCharge(tx *txn, args *api.ChargeArgs) *refusal {
	a, refused := findDispatched(tx, args.MissionID, args.AuthorizationID)
	if refused == nil {
		refused = cmp.Or(a.mayDispatch(tx.caller), a.mustStop())
	}
	if refused != nil {
		return refused
	}
	name, ledgers := raisable.CostName(), a.ledgers()
	ceiling, byRule := a.mission.costCeiling(args.Cost[name])
	if total := args.Cost[name]; total > a.Charge[raisable] {
		if refused = byRule; refused == nil {
			refused = raiseCharge(tx, a, ledgers, total)
		}
	}
	left := ledgers.Room(raisable, tx.now)
	if ceiling < contract.Unlimited {
		left = min(left, max(ceiling-a.Charge[raisable], 0))
	}
	tx.result(api.ChargeResult{AuthorizationID: a.id(), Cost: contract.Cost{name: a.Charge[raisable]}, Left: contract.Cost{name: left}})
	if refused == nil {
		tx.record.Charge = a.Charge.Named()
	}
	return refused
}

// costCeiling returns the highest total that matches no prohibition or approval rule on the raisable cost, and
// the refusal of a total that does. An action that was approved under such a rule was approved for its amount, and no more.
func (m *mission) costCeiling(total int64) (ceiling int64, refused *refusal) {
	ceiling = contract.Unlimited
	matches := func(s contract.Selector) bool {
		if s.Kind != contract.SelectCost || s.Dimension != raisable {
			return false
		}
		ceiling = min(ceiling, s.AtLeast-1)
		return total >= s.AtLeast
	}
	for i, selector := range m.terms.prohibitions.list {
		if matches(selector) && refused == nil {
			refused = refuse(api.CodeProhibitedOutcome, api.Details{Field: "prohibited_outcomes", Rule: m.Contract.ProhibitedOutcomes[i].ID})
		}
	}
	for i, selector := range m.terms.approvals.list {
		if rule := m.Contract.RequiredApprovals[i]; matches(selector) && refused == nil {
			refused = refuse(api.CodeApprovalRequired, api.Details{Cause: "CHARGE", Names: rule.People(), Rules: []string{rule.When}})
		}
	}
	return ceiling, refused
}

// raiseCharge spends the increase in the limits' present windows, whichever the action started in.
func raiseCharge(tx *txn, a *action, ledgers budget.Chain, total int64) *refusal {
	more := budget.Amounts{raisable: total - a.Charge[raisable]}
	if details := cmp.Or(ledgers.Overdraft(&a.mission.Account, tx.now), ledgers.Shortfall(&more, tx.now)); details != nil {
		return &refusal{api.CodeBudgetExhausted, details}
	}
	ledgers.Adjust(&more, a.IntentSeq, tx.moment())
	if a.Unsettled {
		ledgers.MarkUnsettled(more, a.IntentSeq)
	}
	a.Charge[raisable] = total
	return nil
}
