package replay

import (
	"slices"

	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/mission"
	"github.com/cain42/cain/verify/internal/wire"
)

const planApprovalDomain = "MISSION-CONTROL/PLAN-AMENDMENT-APPROVAL/v1"

type plan struct {
	version int64
	steps   map[string]*step
}

type step struct {
	ID             string           `json:"id"`
	Class          string           `json:"class"`
	MaxUses        int64            `json:"max_uses"`
	Resource       string           `json:"resource"`
	Agent          string           `json:"agent"`
	InputDigest    string           `json:"input_digest"`
	After          []string         `json:"after"`
	Preconditions  []string         `json:"preconditions"`
	Postconditions []string         `json:"postconditions"`
	Approvers      []string         `json:"approvers"`
	MinCost        map[string]int64 `json:"min_cost"`
	MaxUncertainty *int64           `json:"max_uncertainty_bp"`

	digest             string
	scope              *mission.Scope // nil without a resource
	uses               int64          // held and dispatched
	started, succeeded bool
}

func parseStep(text wire.Raw) (s *step, err error) {
	s = &step{digest: wire.Digest(text)}
	if err = wire.Decode("a step", text, s); err == nil && s.Resource != "" {
		s.scope, err = mission.ParseScope([]string{s.Resource})
	}
	return s, err
}

// adoptPlan checks a plan against the mission's head, and voids what the old plan admitted.
func (t *Tenant) adoptPlan(m *missionState, signed *wire.Signed) error {
	var body struct {
		Mission       string     `json:"mission_id"`
		MissionDigest string     `json:"mission_digest"`
		Version       int64      `json:"version"`
		Steps         []wire.Raw `json:"steps"`
	}
	if _, err := t.registry.open(signed, "the plan", "MISSION-CONTROL/MISSION-PLAN/v1", "planner", &body); err != nil {
		return err
	}
	if body.Mission != m.id || body.MissionDigest != m.digest || body.Version <= m.plan.version {
		return failure.Plan.Errorf("the plan is for another contract, or its version is not above %d", m.plan.version)
	}
	steps := map[string]*step{}
	for _, text := range body.Steps {
		s, err := parseStep(text)
		switch old := m.plan.steps[s.ID]; {
		case err != nil:
			return err
		case steps[s.ID] != nil:
			return failure.Plan.Errorf("the plan has two steps %q", s.ID)
		case old != nil && old.started && old.digest == s.digest:
			s = old
		case !m.authority().allows([]string{s.Class}, nil) || s.scope != nil && !m.contract.Scope.Covers(s.scope.Patterns...):
			return failure.Plan.Errorf("step %q is outside the contract's classes or scope", s.ID)
		}
		steps[s.ID] = s
	}
	for id, old := range m.plan.steps {
		if old.started && steps[id] != old {
			return failure.Plan.Errorf("the plan changes or drops a step that was dispatched")
		}
	}
	t.voidIn(m, anyAction)
	t.closeRequests(m, anyRequest)
	m.plan = plan{body.Version, steps}
	return nil
}

func applyPlanAmend(t *Tenant, r *Record, _ caller) error {
	var args installArgs
	var body struct {
		Approver   string `json:"approver"`
		PlanDigest string `json:"plan_digest"`
	}
	m, err := t.unfinishedMission(r.Mission)
	if err := first(r.missionArgs(&args), err); err != nil {
		return err
	}
	if args.Approval == nil {
		return failure.Plan.Errorf("the new plan has no approval")
	}
	signer, err := t.registry.open(args.Approval, "the plan's approval", planApprovalDomain, "human", &body)
	if err != nil {
		return err
	}
	if body.PlanDigest != args.Plan.Digest() || body.Approver != signer.name || !slices.Contains(m.contract.PrincipalAndApprovers(), signer.name) {
		return failure.Plan.Errorf("neither the principal nor an approver approved this plan")
	}
	return t.adoptPlan(m, &args.Plan)
}

// checkStep returns the step that a decision names, if it can take the action.
func checkStep(t *Tenant, r *Record, m *missionState) (*step, error) {
	a, s := r.requested, m.plan.steps[r.Step]
	switch {
	case s == nil || s.digest != r.StepDigest || a.Step != "" && a.Step != s.ID:
		return nil, failure.Step.Errorf("step %q is not the plan's, or not the one asked for", r.Step)
	case s.Class != a.action.Class || s.scope != nil && !s.scope.Covers(a.needsScope[0]),
		s.Agent != "" && s.Agent != r.Agent, s.InputDigest != "" && s.InputDigest != a.action.InputDigest:
		return nil, failure.Step.Errorf("step %s is for another class, resource, agent or input", s.ID)
	case s.MaxUses != wire.Max && s.uses >= s.MaxUses:
		return nil, failure.Step.Errorf("step %s had no uses left", s.ID)
	}
	for _, id := range s.After {
		if before := m.plan.steps[id]; before == nil || !before.succeeded {
			return nil, failure.Step.Errorf("step %s comes after %s, which had not succeeded", s.ID, id)
		}
	}
	for _, name := range s.Postconditions {
		if _, prohibited := m.contract.Prohibition(name); prohibited {
			return nil, failure.Prohibited.Errorf("step %s causes %s, which is prohibited", s.ID, name)
		}
	}
	return s, t.requireFacts(m, s.Preconditions, false)
}
