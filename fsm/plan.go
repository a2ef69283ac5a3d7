package fsm

import (
	"cmp"
	"maps"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm/internal/schema"
	"github.com/cain42/cain/internal/match"
	"github.com/cain42/cain/internal/signing/cj1"
)

// openPlan checks a plan for the contract that has the terms next and the digest, and adds its steps to next.
// current is nil for a mission's first version.
func openPlan(tx *txn, record contract.Signed, current *mission, next *terms, digest string, meter *match.Meter) (*contract.Plan, *refusal) {
	if !tx.tenant.Registry.Holder(record.Key).Can(api.RolePlanner) || record.Verify(contract.DomainPlan, record.Key) != nil {
		return nil, refuse(api.CodePlanInvalid, api.Details{Cause: "SIGNATURE"})
	}
	// Exact decoding is what makes equal step digests mean equal signed bytes.
	plan := new(contract.Plan)
	if !tx.known(schema.Plan, record) || cj1.UnmarshalExact(record.Body, plan) != nil {
		return nil, refuse(api.CodePlanInvalid, api.Details{Field: "plan", Cause: "WRONG_FORM"})
	}
	if plan.MissionID != tx.record.MissionID || plan.MissionDigest != digest {
		return nil, refuse(api.CodePlanInvalid, api.Details{Cause: "UNBOUND"})
	}
	// A started step can't be changed, so its approvers may since have been revoked.
	wasHuman := func(name string) bool {
		id := tx.tenant.Registry.Identities[name]
		return id != nil && id.HasRole(api.RoleHuman)
	}
	if problems := plan.Validate(wasHuman); len(problems) > 0 {
		return nil, refuseProblem(api.CodePlanInvalid, problems[0])
	}
	if current == nil {
		current = &mission{}
	}
	if plan.Version <= current.Plan.Version {
		return nil, refuse(api.CodePlanVersionStale, api.Details{Seq: current.Plan.Version})
	}
	*next = next.withPlan(plan)
	refused := current.checkSteps(next, meter)
	return plan, cmp.Or(requireWorkLeft(meter, "resource_scope"), refused)
}

func (m *mission) started(stepID string) bool { return m.use(stepID).Used > 0 }

// checkSteps requires started steps to be unchanged, and the others to be inside the contract.
func (m *mission) checkSteps(next *terms, meter *match.Meter) *refusal {
	for _, old := range m.terms.steps {
		if kept := next.step(old.ID); m.started(old.ID) && (kept == nil || kept.digest != old.digest) {
			return refuse(api.CodePlanRewritesStarted, api.Details{Value: old.ID})
		}
	}
	for _, s := range next.steps {
		switch {
		case m.started(s.ID):
		case !next.permissions.AllowsClass(s.Class):
			return refuse(api.CodePlanOutsideContract, api.Details{Field: "allowed_action_classes", Value: s.ID})
		case s.Resource != "" && !next.permissions.Covers(match.SplitPattern(s.Resource), meter):
			return refuse(api.CodePlanOutsideContract, api.Details{Field: "resource_scope", Value: s.ID})
		}
	}
	return nil
}

// setPlan takes effect once every admission under the old plan is void.
func (m *mission) setPlan(plan *contract.Plan, next terms) {
	m.Plan, m.terms = *plan, next
	maps.DeleteFunc(m.Steps, func(_ string, use *stepUse) bool { return use.Used == 0 })
}

func handlePlanAmend(tx *txn, args *api.PlanAmendArgs) *refusal {
	m, refused := tx.liveMission(args.MissionID)
	if refused != nil {
		return refused
	}
	next := m.terms
	plan, refused := openPlan(tx, args.Plan, m, &next, m.head().Digest, tx.newMeter())
	if refused != nil {
		return refused
	}
	var approval contract.PlanApproval
	digest, _ := args.Plan.Digest() // it verified, so it has one
	if args.Approval == nil || !tx.known(schema.PlanApproval, *args.Approval) ||
		cj1.UnmarshalExact(args.Approval.Body, &approval) != nil || approval.PlanDigest != digest ||
		!m.signedByPrincipalOrApprover(*args.Approval, contract.DomainPlanApproval, approval.Approver) {
		return refuse(api.CodePlanNotApproved, api.Details{Names: m.principalAndApprovers()})
	}
	const cause = "NEW_PLAN"
	tx.void(m, cause, all)
	tx.closeRequests(m, cause, all)
	m.setPlan(plan, next)
	return nil
}
