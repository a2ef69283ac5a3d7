package replay

import (
	"slices"

	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/mission"
	"github.com/cain42/cain/verify/internal/risk"
	"github.com/cain42/cain/verify/internal/wire"
)

// declarations are what a policy says that tools and custom classes do.
type declarations struct {
	digest string
	list   []declaration
}

type declaration struct {
	class   string
	scope   *mission.Scope // nil for every resource
	effects []string
}

func parseDeclarations(policy *risk.Policy) (_ *declarations, err error) {
	all := &declarations{digest: wire.Digest(wire.Encode(policy.Effects))}
	for _, given := range policy.Effects {
		d := declaration{class: given.Class, effects: given.Effects}
		if given.Resource != "" {
			if d.scope, err = mission.ParseScope([]string{given.Resource}); err != nil {
				return nil, err
			}
		}
		all.list = append(all.list, d)
	}
	return all, nil
}

var builtInEffects = map[string][]string{
	"exec": nil, "file.read": {"read"}, "memory.read": {"read"}, "http": {"network"},
	"file.write": {"write"}, "memory.write": {"write"}, "evidence.append": {"write"},
}

// effectsOf returns the effects that an action has whatever its input, and whether they were declared.
func (all *declarations) effectsOf(a *requestedAction) (effects []string, declared bool) {
	if effects, builtIn := builtInEffects[a.action.Class]; builtIn {
		return effects, false
	}
	for _, d := range all.list {
		if d.class == a.action.Class && (d.scope == nil || d.scope.Covers(a.resource)) {
			return d.effects, true
		}
	}
	if a.call != nil {
		return []string{"network"}, false
	}
	return []string{"unknown"}, false
}

// requireEffects checks that the assessment has effects. An opaque one stands for any that were not declared.
func (a *requestedAction) requireEffects(effects []string, declared bool) error {
	if !declared && a.assessment.Opaque && a.assessment.has("unknown") {
		return nil
	}
	for _, effect := range effects {
		if effect != "read" && !a.assessment.has(effect) {
			return failure.Binding.Errorf("an action of the class %q has the effect %s, which its assessment leaves out", a.action.Class, effect)
		}
	}
	return nil
}

// checkEffects requires the assessment to have the effects that the action's class implies, by the
// policy's declarations and by those that the mission keeps.
func checkEffects(t *Tenant, a *requestedAction, m *missionState) error {
	for _, all := range []*declarations{t.declarations, m.declarations} {
		if all == nil {
			continue
		}
		effects, declared := all.effectsOf(a)
		if err := a.requireEffects(effects, declared); err != nil {
			return err
		}
		// An effect that the policy adds does not exempt the action from a rule on reads.
		if declared && all == m.declarations && !slices.ContainsFunc(effects, func(e string) bool { return e != "read" }) {
			a.subject.Effects = append(slices.Clip(a.subject.Effects), "read")
		}
	}
	return nil
}

func applyEffectsAccept(t *Tenant, r *Record, _ caller) error {
	var args struct {
		Digest string `json:"effects_digest"`
	}
	m, err := t.unfinishedMission(r.Mission)
	switch err := first(r.missionArgs(&args), err); {
	case err != nil:
		return err
	case t.older().usesCurrentDeclarations:
		return failure.Sequence.Errorf("rules version %d has no %s", t.rules, r.command.Op)
	case r.Actor != m.contract.Principal:
		return forbidden(r)
	case args.Digest != t.declarations.digest:
		return failure.Widening.Errorf("the principal signed for other effect declarations than the policy's")
	}
	m.declarations = t.declarations
	return nil
}
