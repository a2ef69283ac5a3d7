package replay

import (
	"maps"
	"slices"

	"github.com/cain42/cain/verify/internal/fault"
	"github.com/cain42/cain/verify/internal/mission"
)

// decide checks a DECISION. One with a forecast claims that the contract
// allowed the action, so that is checked even if the verdict is DENY.
func (t *Tenant) decide(r *Record, who caller) error {
	if r.asked == nil {
		return nil
	}
	m, err := t.runningMission(r.Mission)
	if err != nil {
		return err
	}
	if err := m.checkMember(who); err != nil {
		return err
	}
	if err := first(t.checkHead(r, m, who), t.checkFooting(m), t.checkAuthority(r.asked, m, who)); err != nil {
		return err
	}
	s, err := t.checkStep(r, m)
	if err != nil {
		return err
	}
	if err := r.asked.subject.Cost.Merge(s.MinCost, false); err != nil {
		return err
	}
	if err := first(checkProhibitions(r.asked, m), t.checkCharge(r, m, who), t.checkGate(r, who.root)); err != nil {
		return err
	}
	switch r.Code {
	case "OK":
		return t.admit(r, m, who, s)
	case "APPROVAL_REQUIRED":
		return t.openRequest(r, m, who, approversFor(r.asked, m, s))
	}
	return nil
}

// checkHead checks that the decision and its forecast were made in the present state.
func (t *Tenant) checkHead(r *Record, m *missionState, who caller) error {
	switch f := &r.asked.forecast; {
	case r.Agent != who.root.name:
		return fault.Binding.Errorf("the record names the agent %q, not %s", r.Agent, who.root.name)
	case r.MissionDigest != m.digest || r.ContractSeq != m.seq:
		return fault.Binding.Errorf("the decision is not bound to the mission's head, version %d", m.seq)
	case r.PolicyDigest != t.policyDigest || f.State.PolicyVersion != t.policy.Version || f.State.Epoch != t.epoch:
		return fault.Binding.Errorf("the decision is not bound to policy %q and epoch %d", t.policy.Version, t.epoch)
	case f.Basis.Drift != t.corpus.Drift:
		return fault.Forecast.Errorf("the forecast's drift counts are %+v, but the outcomes give %+v", f.Basis.Drift, t.corpus.Drift)
	}
	return nil
}

// checkFooting checks what every action of a mission needs.
func (t *Tenant) checkFooting(m *missionState) error {
	c := m.contract
	for _, id := range c.Dependencies {
		if other := t.missions[id]; other == nil || other.beneath != completed {
			return fault.Status.Errorf("mission %s depends on %s, which was not completed", m.id, id)
		}
	}
	for _, name := range c.Conditions {
		if t.holds(m, name, false) {
			return fault.Fact.Errorf("the cancellation condition %s held", name)
		}
	}
	if !slices.Contains(c.Policies, "*") && !slices.Contains(c.Policies, t.policy.Version) {
		return fault.Policy.Errorf("mission %s may not run under policy %q", m.id, t.policy.Version)
	}
	return t.require(m, c.Assumptions, false)
}

func (t *Tenant) checkAuthority(a *asked, m *missionState, who caller) error {
	class, holder := []string{a.action.Class}, ""
	switch {
	case !m.authority().allows(class, a.reach):
		holder = "contract"
	case !who.root.grant.allows(class, a.reach):
		holder = "agent's grant"
	case who.delegation != nil && !who.delegation.allows(class, a.reach):
		holder = "delegation"
	case !subset(a.action.Data, m.contract.Data):
		return fault.Scope.Errorf("the contract does not cover the data %q", a.action.Data)
	case a.action.Class == "memory.read" && t.quarantine.blocks(a.action.Resource):
		return fault.Quarantined.Errorf("%q was quarantined", a.action.Resource)
	default:
		return nil
	}
	return fault.Scope.Errorf("the %s does not allow %q on %q, or one of its targets", holder, a.action.Class, a.action.Resource)
}

func checkProhibitions(a *asked, m *missionState) error {
	for _, p := range m.contract.Prohibitions {
		if p.Matches(&a.subject) {
			return fault.Prohibited.Errorf("the action matches the prohibition %q", p.ID)
		}
	}
	return nil
}

func (t *Tenant) checkCharge(r *Record, m *missionState, who caller) error {
	charge := r.asked.subject.Cost
	if err := t.checkRoom(m, who, charge); err != nil {
		return err
	}
	if !maps.Equal(r.Charge, charge.Named()) {
		return fault.Accounting.Errorf("the charge is %v, but should be %v", r.Charge, charge.Named())
	}
	before := map[string]usage{"autonomy": t.autonomy(who.root)}
	for name := range r.Charge {
		before[name] = m.account.usage(mission.Dimension(name))
	}
	if !maps.Equal(r.BudgetBefore, before) {
		return fault.Accounting.Errorf("budget_before is not what the earlier records add up to, which is %+v", before)
	}
	return nil
}

func (t *Tenant) autonomyWindow() int64 { return t.now - t.now%t.policy.Autonomy.WindowMS }

func (t *Tenant) autonomy(agent *identity) usage {
	u := usage{Limit: t.policy.Budget(agent.name)}
	if agent.autonomyStart == t.autonomyWindow() {
		u.Used = agent.autonomyUsed
	}
	return u
}

func (t *Tenant) checkGate(r *Record, agent *identity) error {
	if want := t.policy.Gate(&r.asked.forecast, agent.name, t.autonomy(agent).Used); want != *r.Gate {
		return fault.Verdict.Errorf("the gate says %+v, but the forecast and policy give %+v", *r.Gate, want)
	}
	return nil
}

func (t *Tenant) admit(r *Record, m *missionState, who caller, s *step) error {
	asked := r.asked
	if s.MaxUncertainty != nil && asked.forecast.MostUncertain() > *s.MaxUncertainty {
		return fault.Step.Errorf("the forecast is more uncertain than step %s allows", s.ID)
	}
	approvers, err := t.consumeRequest(r, m, approversFor(asked, m, s))
	if err := first(err, r.checkResult(r.ForecastDigest, 0)); err != nil {
		return err
	}
	a := &action{binding: r.binding, provenance: asked.provenance, mission: m, actor: who, executor: asked.Executor, approvers: approvers,
		step: s, charge: asked.subject.Cost, policy: t.policy, prediction: asked.forecast.Prediction()}
	if asked.assessment.Quarantine {
		a.note = asked.action.Resource
	}
	m.actions[a.AuthorizationID], m.admitted[a.AuthorizationID] = a, a
	s.uses++
	t.hold(a, 1)
	t.deadlines.set(&a.deadline, asked.forecast.ValidUntil, func() { t.void(a) })
	who.root.autonomyUsed, who.root.autonomyStart = add(t.autonomy(who.root).Used, r.Gate.SpendBP), t.autonomyWindow()
	return nil
}
