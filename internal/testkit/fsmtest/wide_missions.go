package fsmtest

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
)

// mission mostly returns one of the two newest missions, and often resumes or replaces one that cannot go on.
func (v *wideDriver) mission() api.MissionView {
	id := choose(v.dice, v.missions[max(len(v.missions)-2, 0):]...)
	if v.percent(4) {
		id = choose(v.dice, v.missions...)
	}
	view := v.View(cmp.Or(id, "none"))
	if view.Seq == 0 {
		view.MissionID, view.Principal, view.Authority = "none", "alice", "authority"
	}
	switch stuck := view.Status != api.MissionActive || len(view.Overdrawn) > 0; {
	case view.Status == api.MissionSuspended && v.percent(50):
		v.do(view.Principal, api.OpMissionResume, api.MissionArgs{MissionID: id, Head: rarely(v.dice, view.Digest)})
	case stuck && v.percent(50):
		v.create()
		return v.mission()
	}
	return view
}

// fields returns an edit for each part of a contract.
func (v *wideDriver) fields() []func(*contract.Mission) {
	d := v.dice
	facts := func() []string { return rarely(d, subset(d, 40, factNames[:2])) }
	edits := []func(*contract.Mission){
		func(m *contract.Mission) { m.ResourceScope = d.scope() },
		func(m *contract.Mission) { m.AllowedActionClasses = subset(d, 100-d.density/2, classes) },
		func(m *contract.Mission) { m.ParticipatingAgents = subset(d, 95, v.holders[api.RoleAgent]) },
		func(m *contract.Mission) { m.DataClassifications = subset(d, 80, []string{"public", "secret"}) },
		func(m *contract.Mission) {
			m.ProhibitedOutcomes = some(d, 2+d.density/8, func() contract.Prohibition {
				return contract.Prohibition{ID: choose(d, d.selector(), d.selector(), d.selector(), choose(d, plainNames...)),
					Severity: choose(d, contract.SeverityLow, contract.SeverityLow, contract.SeverityMedium, contract.SeverityHigh, contract.SeverityHigh, contract.SeverityCritical)}
			})
		},
		func(m *contract.Mission) {
			m.RequiredApprovals = some(d, 3, func() contract.RequiredApproval {
				return contract.RequiredApproval{Approver: v.someone(api.RoleHuman), When: d.selector()}
			})
		},
		func(m *contract.Mission) {
			for dimension := range m.Budget {
				if m.Budget[dimension] = contract.Unlimited; d.percent(d.density) {
					m.Budget[dimension] = d.ceiling()
				}
			}
		},
		func(m *contract.Mission) { m.Budget[contract.MaxTokens] = choose(d, d.ceiling(), contract.Unlimited) },
		func(m *contract.Mission) { m.SuccessCriteria, m.RequiredEvidence = facts(), facts() },
		func(m *contract.Mission) { m.EnvironmentalAssumptions = facts() },
		func(m *contract.Mission) { m.CancellationConditions = rarely(d, []string{"breach"}) },
		func(m *contract.Mission) {
			m.Dependencies = rarely(d, subset(d, 20, v.missions[:min(len(v.missions), 3)]))
		},
		func(m *contract.Mission) {
			m.PolicyVersions = append(subset(d, 98, []string{"*"}), subset(d, 50, []string{"default", "strict"})...)
		},
		func(m *contract.Mission) {
			m.FailurePolicy = cmp.Or(rarely(d, contract.FailurePause), rarely(d, contract.FailureAbort), contract.FailureContinue)
		},
		func(m *contract.Mission) { m.Objective = choose(d, "Test", "Tëst <&>\u2028") },
		func(m *contract.Mission) {
			m.ExpiresAt = v.Now + choose(d, int64(30_000), 3_600_000, 30*86_400_000, 400*86_400_000)
		},
	}
	if v.State.RulesVersion() < 2 {
		return edits
	}
	return append(edits,
		func(m *contract.Mission) { m.Limits = choose(d, nil, d.missionLimits()) },
		func(m *contract.Mission) {
			m.ApprovalTimeoutMS = choose(d, 0, 0, int64(2000), 900_000, 1_800_000, contract.MaxApprovalTimeoutMS)
		},
		func(m *contract.Mission) { m.ApprovalScope = choose(d, nil, nil, d.scope(), everything) },
		func(m *contract.Mission) { m.Exemptions = choose(d, nil, d.exemptions()) },
		func(m *contract.Mission) {
			if id := d.newerSelector(); d.percent(30) && !slices.ContainsFunc(m.ProhibitedOutcomes, func(p contract.Prohibition) bool { return p.ID == id }) {
				m.ProhibitedOutcomes = append(m.ProhibitedOutcomes, contract.Prohibition{ID: id, Severity: contract.SeverityLow})
			}
			if d.percent(50) {
				when := choose(d, d.newerSelector(), "risk:"+choose(d, "medium", "high", "critical"))
				m.RequiredApprovals = append(m.RequiredApprovals, contract.RequiredApproval{Approver: v.someone(api.RoleHuman), When: when})
			}
			if d.percent(40) {
				group := contract.GroupOf(v.someone(api.RoleHuman), v.someone(api.RoleHuman), v.someone(api.RoleHuman))
				m.RequiredApprovals = append(m.RequiredApprovals, contract.RequiredApproval{AnyOf: group, Count: int64(choose(d, 1, len(group.Names()), min(2, len(group.Names())))), When: d.selector()})
			}
		})
}

// plan mostly keeps the steps that have started, and adds one or two for each class.
func (v *wideDriver) plan(m *contract.Mission, current api.MissionView) []contract.Step {
	d := v.dice
	steps := slices.DeleteFunc(append([]contract.Step{}, current.Plan.Steps...), func(s contract.Step) bool { return !current.Steps[s.ID].Started || d.percent(1) })
	humans := func() []string { return some(d, 2, func() string { return v.someone(api.RoleHuman) }) }
	scope, _ := contract.ParseScope(m.ResourceScope)
	for _, class := range m.AllowedActionClasses {
		for i := range 1 + d.IntN(2) {
			s := contract.Step{ID: fmt.Sprint(class, "-", i), Class: class, MaxUses: cmp.Or(rarely(d, d.Int64N(4)), contract.Unlimited),
				Agent: rarely(d, v.someone(api.RoleAgent)), InputDigest: rarely(d, choose(d, "", contract.Digest([]byte("ls")))),
				Preconditions: rarely(d, subset(d, 40, factNames)), Postconditions: rarely(d, subset(d, 20, plainNames)),
				Approvers: choose(d, rarely(d, humans()), rarely(d, humans()), humans()), MinCost: rarely(d, d.cost()), MaxUncertaintyBP: rarely(d, choose(d, nil, new(int64(10_000)), new(d.Int64N(10_000))))}
			if resource := rarely(d, d.pattern(class)); resource != "" {
				if pattern, err := contract.ParsePattern(resource); err == nil && scope.Covers(pattern) || d.percent(5) {
					s.Resource = resource
				}
			}
			if earlier := choose(d, steps...).ID; earlier != "" {
				s.After = rarely(d, []string{earlier})
			}
			if !current.Steps[s.ID].Started {
				steps = append(steps, s)
			}
		}
	}
	return steps
}

func (v *wideDriver) effectsDigest() string {
	policy := Result[api.PolicyView](v.Read("auditor", api.Query{Route: api.RoutePolicy})).Policy
	if v.percent(10) {
		policy.Effects = nil
	}
	return policy.EffectsDigest()
}

func (v *wideDriver) install(op api.Op, m contract.Mission, current api.MissionView) Answer {
	draft := v.Draft(m, v.plan(&m, current)...)
	draft.Authority, draft.Planner = v.signer(cmp.Or(current.Authority, v.someone(api.RoleAuthority))), v.signer(v.someone(api.RolePlanner))
	if draft.Approver = v.signer(m.Principal); v.percent(10) {
		draft.Approver = ""
	}
	if v.State.RulesVersion() > 1 && v.percent(50) || v.percent(2) {
		draft.Approval.EffectsDigest = v.effectsDigest()
	}
	draft.Succession.At -= rarely(v.dice, int64(86_400_000))
	return v.do(v.someone(choose(v.dice, api.RoleAuthority, api.RoleHuman)), op, v.Signed(draft))
}

func (v *wideDriver) create() {
	m := v.Mission(v.fresh("m"), v.fields()...)
	m.Principal = v.someone(api.RoleHuman)
	if v.install(api.OpMissionInstall, m, api.MissionView{}).Reply.OK {
		v.missions = append(v.missions, m.MissionID)
	}
}

func (v *wideDriver) update() {
	if view := v.mission(); view.Seq > 0 {
		v.install(choose(v.dice, api.OpMissionInstall, api.OpMissionInstall, api.OpMissionInstall, api.OpMissionPropose),
			Edited(view.Mission, subset(v.dice, choose(v.dice, 15, 60), v.fields())...), view)
	}
}

// guardian returns the principal or an approver.
func (v *wideDriver) guardian(view api.MissionView) string {
	return choose(v.dice, view.Principal, cmp.Or(choose(v.dice, view.Mission.RequiredApprovals...).Approver, v.someone(api.RoleHuman)))
}

func (v *wideDriver) amend() {
	view := v.mission()
	plan := v.Sign(v.signer(v.someone(api.RolePlanner)), contract.DomainPlan,
		contract.Plan{MissionID: view.MissionID, MissionDigest: view.Digest, Version: view.Plan.Version + v.Int64N(6), Steps: v.plan(&view.Mission, view)})
	digest, err := plan.Digest()
	v.Must(err)
	name := v.guardian(view)
	approval := v.Sign(v.signer(name), contract.DomainPlanApproval, contract.PlanApproval{Approver: name, PlanDigest: digest})
	v.do(name, api.OpPlanAmend, api.PlanAmendArgs{MissionID: view.MissionID, Plan: plan, Approval: &approval})
}

func (v *wideDriver) changeStatus() {
	view := v.mission()
	args := api.MissionArgs{MissionID: view.MissionID, Head: choose(v.dice, "", "", view.Digest, rarely(v.dice, contract.Digest(nil)))}
	switch v.IntN(14) {
	case 0:
		name := v.guardian(view)
		cancellation := v.Sign(v.signer(name), contract.DomainCancellation, contract.Cancellation{Approver: name, Cancel: v.name + "/" + view.MissionID})
		v.do(choose(v.dice, v.everyKey...), api.OpMissionCancel, api.CancelArgs{Cancellation: cancellation})
	case 1:
		v.do(view.Principal, api.OpMissionComplete, args)
	case 2:
		v.do(choose(v.dice, view.Principal, v.someone(api.RoleOperator)), api.OpMissionSuspend, args)
	case 3, 4:
		v.do(v.guardian(view), api.OpEffectsAccept, api.EffectsAcceptArgs{MissionID: view.MissionID, EffectsDigest: v.effectsDigest()})
	default:
		v.do(view.Principal, api.OpMissionResume, args)
	}
}

func (v *wideDriver) fact() {
	fact := api.Fact{Name: choose(v.dice, "green", "done", choose(v.dice, factNames...)), MissionID: choose(v.dice, "", v.mission().MissionID),
		ValidUntil: choose(v.dice, nil, nil, new(v.Now+5000), new(v.Now)), EvidenceDigest: choose(v.dice, "", contract.Digest(nil))}
	v.do(v.someone(choose(v.dice, api.RoleHuman, api.RoleExecutor)), choose(v.dice, api.OpFactAssert, api.OpFactAssert, api.OpFactRetract), fact)
}
