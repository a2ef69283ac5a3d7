package contract

import "slices"

// A Plan lists the steps by which one version of a mission is carried out.
// The principal doesn't sign it, so it can only restrict the contract further.
type Plan struct {
	MissionID     string `json:"mission_id"`
	MissionDigest string `json:"mission_digest"`
	Version       int64  `json:"version"`
	Steps         []Step `json:"steps"`
}

// A Step allows up to MaxUses actions of one class. Once an action has been
// dispatched under it, every later plan must include it unchanged.
type Step struct {
	ID      string `json:"id"`
	Class   string `json:"class"`
	MaxUses int64  `json:"max_uses"`
	// Resource is a pattern. Without one, the step has the contract's scope.
	Resource    string `json:"resource,omitzero"`
	Agent       string `json:"agent,omitzero"`
	InputDigest string `json:"input_digest,omitzero"`
	// After lists steps that must each have succeeded once.
	After []string `json:"after,omitzero"`
	// Preconditions are facts that must be true at admission and dispatch.
	Preconditions []string `json:"preconditions,omitzero"`
	// Postconditions name the outcomes that the step causes. If the contract prohibits
	// one of them, the step is denied.
	Postconditions []string `json:"postconditions,omitzero"`
	// Approvers must each approve every action.
	Approvers []string `json:"approvers,omitzero"`
	// MinCost is charged even when an action declares less.
	MinCost Cost `json:"min_cost,omitzero"`
	// MaxUncertaintyBP caps every uncertainty of the action's forecast.
	MaxUncertaintyBP *int64 `json:"max_uncertainty_bp,omitzero"`
}

// Validate returns everything that is wrong with p in itself. isHuman is as
// for Mission.Validate.
func (p *Plan) Validate(isHuman func(name string) bool) []Problem {
	var ps problems
	ps.add("mission_id", p.MissionID, checkName(p.MissionID))
	ps.add("mission_digest", p.MissionDigest, unless(ValidDigest(p.MissionDigest), faultDigest))
	ps.add("version", "", unless(validAmount(p.Version), faultRange))
	if len(p.Steps) > maxMembers {
		return append(ps, Problem{Field: "steps", Fault: faultTooLong})
	}
	seen := make(map[string]bool, len(p.Steps))
	for _, step := range p.Steps {
		ps.add("steps.id", step.ID, checkName(step.ID))
		ps.add("steps.id", step.ID, unless(!seen[step.ID], faultRepeated))
		seen[step.ID] = true
		step.validate(&ps, isHuman)
	}
	p.validateOrder(&ps)
	return ps
}

func (s *Step) validate(ps *problems, isHuman func(string) bool) {
	ps.add("steps.class", s.Class, checkName(s.Class))
	ps.add("steps.max_uses", s.ID, unless(validAmount(s.MaxUses), faultRange))
	if s.Resource != "" {
		ps.add("steps.resource", s.Resource, checkPattern(s.Resource))
	}
	ps.add("steps.agent", s.Agent, unless(s.Agent == "" || ValidName(s.Agent), faultName))
	ps.add("steps.input_digest", s.InputDigest, unless(s.InputDigest == "" || ValidDigest(s.InputDigest), faultDigest))
	longest := max(len(s.After), len(s.Preconditions), len(s.Postconditions), len(s.Approvers))
	ps.add("steps", s.ID, unless(longest <= maxMembers, faultTooLong))
	ps.each("steps.preconditions", s.Preconditions, checkName)
	ps.each("steps.postconditions", s.Postconditions, checkName)
	ps.each("steps.approvers", s.Approvers, func(name string) Fault { return checkHuman(name, isHuman) })
	name, fault := s.MinCost.check()
	ps.add("steps.min_cost", name, fault)
	if bp := s.MaxUncertaintyBP; bp != nil {
		ps.add("steps.max_uncertainty_bp", s.ID, unless(0 <= *bp && *bp <= 10_000, faultRange))
	}
}

// validateOrder finds dependencies that can never be met: on a missing step, or in a cycle.
func (p *Plan) validateOrder(ps *problems) {
	after := make(map[string][]string, len(p.Steps))
	for _, step := range p.Steps {
		after[step.ID] = step.After
	}
	reachable := make(map[string]bool, len(p.Steps))
	var visit func(id string) bool
	visit = func(id string) bool {
		if ok, visited := reachable[id]; visited {
			return ok
		}
		earlier, exists := after[id]
		reachable[id] = false // meeting it again from here is a cycle
		reachable[id] = exists && !slices.ContainsFunc(earlier, func(id string) bool { return !visit(id) })
		return reachable[id]
	}
	for _, step := range p.Steps {
		ps.each("steps.after", step.After, func(id string) Fault { return unless(visit(id), faultStepOrder) })
	}
}
