package replay

import (
	"maps"

	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/mission"
	"github.com/cain42/cain/verify/internal/wire"
)

const egress = "bytes_egress"

func applyActionCharge(t *Tenant, r *Record, who caller) error {
	var args, result struct {
		AuthorizationID string           `json:"authorization_id"`
		Cost            map[string]int64 `json:"cost"`
		Left            map[string]int64 `json:"left"`
	}
	a, _, err := leasedAction(t, r)
	err = first(err, r.missionArgs(&args), r.result(&result))
	total, named := args.Cost[egress]
	switch {
	case t.older().hasFixedCharges:
		return failure.Sequence.Errorf("rules version %d has no %s", t.rules, r.command.Op)
	case err != nil:
		return err
	case !named || len(args.Cost) != 1 || total < 0:
		return failure.Malformed.Errorf("a running action can raise %s and nothing else", egress)
	case a == nil || a.state != dispatched:
		return failure.Dispatch.Errorf("%q was not running", r.AuthorizationID)
	case !a.mayDispatch(r, who):
		return forbidden(r)
	case a.lostAuthority():
		return failure.Dispatch.Errorf("%s had to stop, since %s had lost its authority", r.AuthorizationID, a.actor)
	case r.Agent != a.actor.root.name || result.AuthorizationID != a.AuthorizationID:
		return failure.Binding.Errorf("the record does not repeat its decision, record %d", a.DecisionSeq)
	}
	if more := (mission.Amounts{mission.BytesEgress: total - a.charge[mission.BytesEgress]}); more[mission.BytesEgress] > 0 {
		if err := first(checkEgressRules(a.mission.contract, total), checkRoom(t, a.mission, a.actor, more)); err != nil {
			return err
		}
		t.use(a, more)
		a.charge[mission.BytesEgress] = total
	}
	cost, left := map[string]int64{egress: a.charge[mission.BytesEgress]}, map[string]int64{egress: egressLeft(t, a)}
	if !maps.Equal(r.Charge, a.charge.Named()) || !maps.Equal(result.Cost, cost) || !maps.Equal(result.Left, left) {
		return failure.Accounting.Errorf("the record or its result does not give the charge as %v, with %v left", a.charge.Named(), left)
	}
	return nil
}

func checkEgressRules(c *mission.Contract, total int64) error {
	for _, p := range c.Prohibitions {
		if least, ok := mission.LeastCost(p.ID, mission.BytesEgress); ok && total >= least {
			return failure.Prohibited.Errorf("the new total matches the prohibition %q", p.ID)
		}
	}
	for _, a := range c.Approvals {
		if least, ok := mission.LeastCost(a.When, mission.BytesEgress); ok && total >= least {
			return failure.Approval.Errorf("the new total needed an approval, because of %q", a.When)
		}
	}
	return nil
}

// egressLeft returns how much an action could add within every budget, limit and rule.
func egressLeft(t *Tenant, a *action) int64 {
	left := int64(wire.Max)
	within := func(u usage) {
		if u.Limit != wire.Max {
			left = min(left, max(u.Limit-u.Used-u.Held, 0))
		}
	}
	below := func(selector string) {
		if least, ok := mission.LeastCost(selector, mission.BytesEgress); ok {
			within(usage{Limit: least - 1, Used: a.charge[mission.BytesEgress]})
		}
	}
	for _, account := range a.mission.accounts(a.actor.delegation) {
		within(account.usage(mission.BytesEgress))
	}
	for _, m := range t.metersOf(a.mission, a.actor) {
		if m.dimension == mission.BytesEgress {
			within(usage{Held: m.held, Limit: m.Amount, Used: m.used})
		}
	}
	for _, p := range a.mission.contract.Prohibitions {
		below(p.ID)
	}
	for _, rule := range a.mission.contract.Approvals {
		below(rule.When)
	}
	return left
}
