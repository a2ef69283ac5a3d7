package fsm

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/fsm/internal/authority"
	"github.com/cain42/cain/fsm/internal/budget"
)

const holderMission = "mission"

func (s *step) holder() string { return "step:" + s.ID }

// A decision evaluates one action against a mission. It changes nothing.
type decision struct {
	*subject
	mission *mission
	caller  caller
	args    *api.AdmitArgs
	now     int64
	step    *step // once chosen
	inScope bool  // once it is known to be permitted
	// approvers must all approve the action. They are sorted.
	approvers []string
	// groups are the rules with any_of that must be met too.
	groups []contract.RequiredApproval
	// approvedBy, sorted, gave the approvals that the action used.
	approvedBy []string
	// askedBy names the rules that call for them.
	askedBy []string
	// exempted is set if exemptions apply, and rest if some of the action remains without what they cover.
	exempted *api.Exempted
	rest     *subject
	// history is historyKey's answer, once it has been asked.
	history string
	// variant is what a preview simulates. A real decision has none.
	variant forecast.Variant
}

// decisionRules run in this order. Those that match paths name what they match them against.
var decisionRules = []struct {
	check   func(*decision) *refusal
	matches string
}{
	{check: (*decision).callerMayAct},
	{check: (*decision).missionIsReady},
	{check: (*decision).assessedForHead},
	{(*decision).permitted, "resource_scope"},
	{check: (*decision).dataAllowed},
	{check: (*decision).argumentsAssessed},
	{(*decision).chooseStep, "steps"},
	{(*decision).notProhibited, "prohibited_outcomes"},
	{check: (*decision).stepIsReady},
	{check: (*decision).notQuarantined},
	{check: (*decision).executorAllowed},
	{check: (*decision).withinBudget},
	{(*decision).applyExemptions, "exemptions"},
	{(*decision).findApprovers, "required_approvals"},
}

func (d *decision) decide() *refusal {
	for _, rule := range decisionRules {
		refused := rule.check(d)
		if refused = cmp.Or(requireWorkLeft(d.meter, rule.matches), refused); refused != nil {
			return refused
		}
	}
	return nil
}

func (d *decision) callerMayAct() *refusal {
	// Only a preview can find a deadline passed that no entry has acted on.
	switch refused := d.mission.mayAct(d.caller); {
	case refused != nil:
		return refused
	case d.mission.Contract.ExpiresAt <= d.now:
		return refusePlain(api.CodeMissionExpired)
	case d.caller.delegation != nil && d.caller.delegation.ExpiresAt <= d.now:
		return refuse(api.CodeDelegationEnded, api.Details{Cause: causeExpired})
	}
	return nil
}

// mayAct checks that the mission is active, and that an agent or delegate is in it.
func (m *mission) mayAct(who caller) *refusal {
	if !m.includes(who) {
		return refuse(api.CodeAgentNotParticipating, api.Details{Value: who.actor})
	}
	if refused := m.requireActive(); refused != nil {
		return refused
	}
	if d := who.delegation; d != nil && d.Ended != "" {
		return refuse(api.CodeDelegationEnded, api.Details{Cause: d.Ended})
	}
	return nil
}

// includes reports whether an agent takes part in the mission, or a delegate
// was made in it. A delegation ends when its root agent no longer takes part.
func (m *mission) includes(who caller) bool {
	if who.delegation != nil {
		return who.mission == m.id()
	}
	return !who.identity.Revoked && inSet(m.Contract.ParticipatingAgents, who.identity.Name)
}

func (d *decision) missionIsReady() *refusal {
	m := d.mission
	for _, id := range m.Contract.Dependencies {
		if !m.tenant.completed(id) {
			return refuse(api.CodeDependencyIncomplete, api.Details{Field: "dependencies", Value: id})
		}
	}
	// Asserting such a fact cancels the mission. One that is older than the
	// condition cancelled nothing when it was asserted, so it is checked here.
	for _, name := range m.Contract.CancellationConditions {
		if m.trueFact(name, d.now, all) != nil {
			return refuse(api.CodeCancellationCondition, api.Details{Field: "cancellation_conditions", Value: name})
		}
	}
	version := m.tenant.Policy.Version
	if allowed := m.Contract.PolicyVersions; !slices.Contains(allowed, "*") && !slices.Contains(allowed, version) {
		return refuse(api.CodePolicyNotAllowed, api.Details{Field: "policy_versions", Value: version})
	}
	return nil
}

type holderPermissions struct {
	holder string
	*authority.Permissions
}

// permissionsOf lists the permissions that limit an agent or delegate. A delegation is inside
// its parent from the start, so its ancestors add nothing.
func (m *mission) permissionsOf(who caller) []holderPermissions {
	bounds := append(make([]holderPermissions, 0, 3), holderPermissions{holderMission, m.terms.permissions})
	if grant := who.identity.Grant; grant != nil {
		bounds = append(bounds, holderPermissions{"grant:" + who.identity.Name, grant})
	}
	if d := who.delegation; d != nil {
		bounds = append(bounds, holderPermissions{"delegation:" + d.Name, d.Permissions})
	}
	return bounds
}

func (d *decision) permitted() *refusal {
	d.findWorktree()
	for _, bound := range d.mission.permissionsOf(d.caller) {
		excused := func(place) bool { return false }
		if bound.holder == holderMission {
			excused = func(p place) bool { return d.inScopeIndirectly(bound.Permissions, p) || d.askToLeaveScope(p) }
		} else if strings.HasPrefix(bound.holder, "delegation:") {
			excused = func(p place) bool { return d.inScopeIndirectly(bound.Permissions, p) }
		}
		if refused := d.within(bound.holder, bound.Permissions, excused); refused != nil {
			return refused
		}
	}
	d.inScope = true
	return nil
}

func (d *decision) dataAllowed() *refusal {
	for _, class := range d.Data {
		if !inSet(d.mission.Contract.DataClassifications, class) {
			return refuse(api.CodeDataNotAllowed, api.Details{Field: "data_classifications", Value: class})
		}
	}
	return nil
}

var emptyInputDigest = contract.Digest(nil)

// argumentsAssessed refuses a tool call that binds arguments without sending them, if a rule goes by the
// hazards that they may have. Its executor would otherwise run what nobody looked at.
func (d *decision) argumentsAssessed() *refusal {
	if d.Class != contract.ClassTool || d.InputDigest == "" || d.InputDigest == emptyInputDigest || d.assessment.InputBytes > 0 {
		return nil
	}
	for _, s := range slices.Concat(d.mission.terms.prohibitions.list, d.mission.terms.approvals.list) {
		if s.Kind == contract.SelectHazard || s.Kind == contract.SelectRisk {
			return refuse(api.CodeInputMismatch, api.Details{Cause: "NOT_SENT", Rule: string(s.Kind) + ":" + s.Name})
		}
	}
	return nil
}

// chooseStep takes the named step, or the first that matches and has uses left.
func (d *decision) chooseStep() *refusal {
	refused := refusePlain(api.CodeNotInPlan)
	if d.args.Step != "" {
		refused = refuse(api.CodeNotInPlan, api.Details{Value: d.args.Step, Cause: "NO_SUCH_STEP"})
	}
	for i := range d.mission.terms.steps {
		s := &d.mission.terms.steps[i]
		if d.args.Step != "" && d.args.Step != s.ID {
			continue
		}
		if field := d.mismatchedField(s); field != "" {
			if d.args.Step != "" {
				return refuse(api.CodeNotInPlan, api.Details{Holder: s.holder(), Field: field, Cause: "MISMATCH"})
			}
			continue
		}
		if use := d.mission.use(s.ID); use.Used+use.Held >= s.MaxUses {
			usage := &api.Usage{Limit: s.MaxUses, Used: use.Used, Held: use.Held}
			refused = refuse(api.CodeStepExhausted, api.Details{Holder: s.holder(), Field: "max_uses", Usage: usage, Requested: 1})
			continue
		}
		d.step = s
		d.costsAtLeast(s.MinCost)
		return nil
	}
	return refused
}

// mismatchedField names the field of a step that the action doesn't match.
func (d *decision) mismatchedField(s *step) string {
	switch {
	case s.Class != d.Class:
		return "class"
	case s.Agent != "" && s.Agent != d.caller.identity.Name:
		return "agent"
	case s.InputDigest != "" && s.InputDigest != d.InputDigest:
		return "input_digest"
	case s.Resource != "" && !s.pattern.Allows(d.resource, d.writes):
		return "resource"
	}
	// A step that names a tree keeps a command's changes to files in that tree.
	cost := 2 + 2*strings.Count(s.Resource, "/")
	escapes := func(t target) bool {
		return !d.meter.Spend(cost) || (t.Access == forecast.AccessWrite || t.Access == forecast.AccessDelete) && !t.pattern.Inside(s.pattern)
	}
	if strings.HasSuffix(s.Resource, "/**") && (d.opaqueLine() && !anyFile.Inside(s.pattern) || slices.ContainsFunc(d.targets, escapes)) {
		return "resource"
	}
	return ""
}

func (d *decision) notProhibited() *refusal {
	var possibleMatch *refusal // a definite match makes the better explanation
	var certain bool
	found, caused := d.matchAll(&d.mission.terms.prohibitions), slices.Sorted(slices.Values(d.step.Postconditions))
	for i, p := range d.mission.Contract.ProhibitedOutcomes {
		details := found[i]
		if details == nil && inSet(caused, p.ID) {
			details = &api.Details{Holder: d.step.holder()}
		}
		if details == nil {
			continue
		}
		details.Field, details.Rule = "prohibited_outcomes", p.ID
		if details.Cause == "" {
			return &refusal{api.CodeProhibitedOutcome, details}
		}
		if possibleMatch == nil {
			possibleMatch = &refusal{api.CodeProhibitedOutcome, details}
		}
		certain = certain || inSet(caused, p.ID) || d.unresolvedInside(p.ID)
	}
	if possibleMatch != nil && !certain && d.askAboutProhibition(possibleMatch.details.Rule) {
		return nil
	}
	return possibleMatch
}

func (d *decision) stepIsReady() *refusal {
	for _, earlier := range d.step.After {
		if !d.mission.use(earlier).Succeeded {
			return refuse(api.CodeStepOutOfOrder, api.Details{Holder: d.step.holder(), Field: "after", Value: earlier})
		}
	}
	return d.mission.requireFacts(d.step, d.now, func(*fact) bool { return d.variant != forecast.DegradedEnvironment })
}

func (d *decision) notQuarantined() *refusal {
	t := d.mission.tenant
	return cmp.Or(t.requireReleased(d.Class, d.Resource), t.requireQuarantineRoom(d.assessment.Quarantine, d.Resource))
}

// executor returns the action's: its credential's, or else the one that it names.
func (d *decision) executor() string { return cmp.Or(d.caller.executor(), d.args.Executor) }

func (d *decision) executorAllowed() *refusal {
	if name := d.executor(); d.args.Executor != "" && d.args.Executor != name {
		return refuse(api.CodeForbidden, api.Details{Holder: "delegation:" + d.caller.delegationName(), Cause: "EXECUTOR", Value: d.args.Executor, Names: []string{name}})
	}
	return d.mission.tenant.requireExecutor(d.executor())
}

func (d *decision) withinBudget() *refusal {
	m := d.mission
	ledgers := m.ledgers(d.caller.identity.Name, d.caller.delegationName())
	if details := cmp.Or(ledgers.Overdraft(&m.Account, d.now), ledgers.Shortfall(&d.charge, d.now)); details != nil {
		if d.old.omitsLimit {
			details.Limit = nil
		}
		return &refusal{api.CodeBudgetExhausted, details}
	}
	if m.awaitingExecutor >= maxUnknownPerMission {
		return refuseCapacity(holderMission, "unknown actions", maxUnknownPerMission)
	}
	if len(m.Actions)-m.unknownActions() >= maxOpenPerMission {
		return refuseCapacity(holderMission, "open actions", maxOpenPerMission)
	}
	if m.tenant.open >= maxOpenPerTenant {
		return refuseCapacity("tenant", "open actions", maxOpenPerTenant)
	}
	return nil
}

// accounts lists the budgets of the mission and of a delegation and its ancestors.
func (m *mission) accounts(delegation string) budget.Chain {
	chain := append(make(budget.Chain, 0, 2), budget.Link{Holder: holderMission, Ledger: &m.Account})
	for d := range m.Delegations.Lineage(delegation) {
		chain = append(chain, budget.Link{Holder: "delegation:" + d.Name, Ledger: &d.Account})
	}
	return chain
}

// ledgers lists every budget and limit that an action is charged to.
func (m *mission) ledgers(agent, delegation string) budget.Chain {
	chain := m.accounts(delegation)
	if len(m.Limits) > 0 {
		chain = append(chain, budget.Link{Holder: holderMission, Ledger: m.Limits})
	}
	if limits := m.tenant.Registry.Identities[agent].Limits; len(limits) > 0 {
		chain = append(chain, budget.Link{Holder: "grant:" + agent, Ledger: limits})
	}
	if len(m.tenant.Limits) > 0 {
		chain = append(chain, budget.Link{Holder: "tenant", Ledger: m.tenant.Limits})
	}
	return chain
}

// budgetBefore returns the mission's budgets that the action is charged to.
func (d *decision) budgetBefore() map[string]api.Usage {
	before := make(map[string]api.Usage)
	for dimension := range contract.Dimensions {
		if d.charge[dimension] > 0 {
			before[dimension.String()] = d.mission.Account.Usage(dimension)
		}
	}
	return before
}
