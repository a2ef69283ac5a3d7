package replay

import (
	"maps"
	"slices"

	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/mission"
)

// applyDecision checks a DECISION. One with a forecast claims that the contract
// allowed the action, so that is checked even if the verdict is DENY.
func applyDecision(t *Tenant, r *Record, who caller) error {
	if err := t.noteDetails(r); err != nil || r.requested == nil {
		return err
	}
	m, err := t.runningMission(r.Mission)
	if err != nil {
		return err
	}
	if err := first(m.checkMember(who), bindExecutor(who, &r.requested.Executor), r.requested.acceptWorktree(m.contract.Scope)); err != nil {
		return err
	}
	if t.older().foldsURLsOnly {
		r.requested.subject.KeepFoldedOnly()
	}
	r.requested.recognizeModelCall(t, m)
	if err := first(checkHead(t, r, m, who), checkMissionReady(t, m), checkEffects(t, r.requested, m), checkAuthority(t, r.requested, m, who)); err != nil {
		return err
	}
	s, err := checkStep(t, r, m)
	if err != nil {
		return err
	}
	if err := r.requested.subject.Cost.Merge(s.MinCost, false); err != nil {
		return err
	}
	r.takeErasedHosts()
	if err := first(checkProhibitions(r.requested, m), checkCharge(t, r, m, who), checkGate(t, r, who.root)); err != nil {
		return err
	}
	if r.Code == "OK" || r.Code == "APPROVAL_REQUIRED" {
		if err := checkExemptions(r, m, s); err != nil {
			return err
		}
	}
	switch r.Code {
	case "OK":
		return admit(t, r, m, who, s)
	case "APPROVAL_REQUIRED":
		return openRequest(t, r, m, who, s)
	}
	return nil
}

// checkHead checks that the decision and its forecast were made in the present state.
func checkHead(t *Tenant, r *Record, m *missionState, who caller) error {
	switch f := &r.requested.forecast; {
	case r.Agent != who.root.name:
		return failure.Binding.Errorf("the record names the agent %q, not %s", r.Agent, who.root.name)
	case r.MissionDigest != m.digest || r.ContractSeq != m.seq:
		return failure.Binding.Errorf("the decision is not bound to the mission's head, version %d", m.seq)
	case r.requested.action.Class == "exec" && r.requested.assessment.Commands.MissionDigest != m.digest && (m.contract.HasRule("command") || m.contract.ExemptsCommands()):
		return failure.Binding.Errorf("the command line was not matched against the command rules of the mission's head, version %d", m.seq)
	case r.requested.withholdsArguments() && m.contract.HasRule("hazard", "risk"):
		return failure.Binding.Errorf("the tool's arguments were not assessed, and the mission has a rule on hazards or risk")
	case r.PolicyDigest != t.policyDigest || f.State.PolicyVersion != t.policy.Version || f.State.Epoch != t.epoch:
		return failure.Binding.Errorf("the decision is not bound to policy %q and epoch %d", t.policy.Version, t.epoch)
	case f.State.Rules != t.rules:
		return failure.Binding.Errorf("the forecast is for rules version %d, not %d", f.State.Rules, t.rules)
	case f.Basis.Drift != t.corpus.Drift:
		return failure.Forecast.Errorf("the forecast's drift counts are %+v, but the outcomes give %+v", f.Basis.Drift, t.corpus.Drift)
	}
	return nil
}

// checkMissionReady checks the dependencies, cancellation conditions, policy version and
// assumptions, which apply to every action of a mission.
func checkMissionReady(t *Tenant, m *missionState) error {
	c := m.contract
	for _, id := range c.Dependencies {
		if other := t.missions[id]; other == nil || other.baseStatus != completed {
			return failure.Status.Errorf("mission %s depends on %s, which was not completed", m.id, id)
		}
	}
	for _, name := range c.Conditions {
		if t.factIsTrue(m, name, false) {
			return failure.Fact.Errorf("the cancellation condition %s was true", name)
		}
	}
	if !slices.Contains(c.Policies, "*") && !slices.Contains(c.Policies, t.policy.Version) {
		return failure.Policy.Errorf("mission %s may not run under policy %q", m.id, t.policy.Version)
	}
	return t.requireFacts(m, c.Assumptions, false)
}

func checkAuthority(t *Tenant, a *requestedAction, m *missionState, who caller) error {
	class, holder := []string{a.action.Class}, ""
	beyond := a.beyondScope(t, m.contract.Scope)
	a.needsPrincipal = len(beyond) > 0
	switch {
	case !m.authority().allows(class, nil) || !m.contract.ApprovalScope.Covers(beyond...):
		holder = "contract"
	case !who.root.grant.allows(class, a.needsScope):
		holder = "agent's grant"
	case who.delegation != nil && (!who.delegation.allows(class, nil) || len(a.beyondScope(t, who.delegation.scope)) > 0):
		holder = "delegation"
	case !subset(a.action.Data, m.contract.Data):
		return failure.Scope.Errorf("the contract does not cover the data %q", a.action.Data)
	case t.quarantine.blocks(a.action.Class, a.action.Resource):
		return failure.Quarantined.Errorf("%q was quarantined", a.action.Resource)
	default:
		return nil
	}
	return failure.Scope.Errorf("the %s does not allow %q on %q, or one of its targets", holder, a.action.Class, a.action.Resource)
}

func checkProhibitions(a *requestedAction, m *missionState) error {
	certain, asks := a.subject.Certain(), m.contract.ApprovalScope.Covers(everywhere.Patterns...)
	for _, p := range m.contract.Prohibitions {
		if !p.Matches(&a.subject) {
			continue
		}
		if !asks || p.Matches(certain) {
			return failure.Prohibited.Errorf("the action matches the prohibition %q", p.ID)
		}
		a.needsPrincipal = true
	}
	return nil
}

func checkCharge(t *Tenant, r *Record, m *missionState, who caller) error {
	charge := r.requested.subject.Cost
	if err := checkRoom(t, m, who, charge); err != nil {
		return err
	}
	if !maps.Equal(r.Charge, charge.Named()) {
		return failure.Accounting.Errorf("the charge is %v, but should be %v", r.Charge, charge.Named())
	}
	before := map[string]usage{"autonomy": t.autonomy(who.root)}
	for name := range r.Charge {
		before[name] = m.account.usage(mission.Dimension(name))
	}
	if !maps.Equal(r.BudgetBefore, before) {
		return failure.Accounting.Errorf("budget_before is not what the earlier records add up to, which is %+v", before)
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

func checkGate(t *Tenant, r *Record, agent *identity) error {
	if !t.older().ignoresStakes {
		if err := r.checkExposure(); err != nil {
			return err
		}
	}
	if want := t.policy.Gate(&r.requested.forecast, agent.name, t.autonomy(agent).Used); want != *r.Gate {
		return failure.Verdict.Errorf("the gate says %+v, but the forecast and policy give %+v", *r.Gate, want)
	}
	return nil
}

func admit(t *Tenant, r *Record, m *missionState, who caller, s *step) error {
	requested := r.requested
	if s.MaxUncertainty != nil && requested.forecast.MostUncertain() > *s.MaxUncertainty {
		return failure.Step.Errorf("the forecast is more uncertain than step %s allows", s.ID)
	}
	approvers, err := consumeRequest(t, r, m, approversFor(requested, m, s))
	if err := first(err, r.checkResult(r.ForecastDigest, 0)); err != nil {
		return err
	}
	a := &action{binding: r.binding, provenance: requested.provenance, mission: m, actor: who, executor: requested.Executor, approvers: approvers,
		step: s, charge: requested.subject.Cost, policy: t.policy, prediction: requested.forecast.Prediction(), stakes: requested.Stakes, call: requested.call}
	if requested.assessment.Quarantine {
		a.note = requested.action.Resource
	}
	a.class, a.resource = requested.action.Class, requested.action.Resource
	m.actions[a.AuthorizationID], m.admitted[a.AuthorizationID] = a, a
	t.countAction(a, 1)
	if who.delegation != nil {
		who.delegation.admitted[a] = true
	}
	s.uses++
	t.hold(a, 1)
	t.deadlines.set(&a.deadline, requested.forecast.ValidUntil, func() { t.void(a) })
	who.root.autonomyUsed, who.root.autonomyStart = add(t.autonomy(who.root).Used, r.Gate.SpendBP), t.autonomyWindow()
	return nil
}
