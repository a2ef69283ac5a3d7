package forecast

import (
	"slices"

	"github.com/cain42/cain/contract"
)

// A Variant is a simulation of an action with one thing changed.
type Variant string

// The variants.
const (
	AsRequested           Variant = "as_requested"
	NotExecuted           Variant = "not_executed"
	Later                 Variant = "later_after_revocation_window" // once the forecast's validity has passed
	ReducedCapability     Variant = "reduced_capability"            // run read-only and offline
	StrongerPolicy        Variant = "stronger_policy"               // with the policy's limits halved
	DegradedEnvironment   Variant = "degraded_environment"          // with every fact that it relies on false
	CompromisedDependency Variant = "compromised_dependency"        // with its program unknown
)

// Variants lists the seven variants.
func Variants() []Variant {
	return []Variant{AsRequested, NotExecuted, Later, ReducedCapability, StrongerPolicy, DegradedEnvironment, CompromisedDependency}
}

// Assessment returns a, modified for the variant.
func (v Variant) Assessment(a *Assessment) *Assessment {
	switch v {
	case ReducedCapability:
		a = a.withEffects(slices.DeleteFunc(slices.Clone(a.Effects), func(e string) bool { return slices.Contains(confinable, e) }))
		a.Targets = slices.DeleteFunc(slices.Clone(a.Targets), func(t Target) bool { return t.Access != AccessRead })
		a.Irreversible, a.Pushes = false, false
		a.Hazards = slices.DeleteFunc(slices.Clone(a.Hazards), func(h Hazard) bool { return !a.keepsWhenConfined(h.Name) })
	case CompromisedDependency:
		a = a.withEffects(append([]string{contract.EffectUnknown}, a.Effects...))
		a.Reason, a.UnresolvedBP = "UNKNOWN_PROGRAM", Whole
	}
	return a
}

// keepsWhenConfined reports whether the action has a hazard even if it can neither write nor use the network.
func (a *Assessment) keepsWhenConfined(hazard string) bool {
	switch hazard {
	case contract.HazardRevealsSecret:
		return true
	case contract.HazardChangesAccess, contract.HazardDisruptsMachine:
		return a.Has(contract.EffectPrivilege) || a.Has(contract.EffectProcess)
	}
	return false
}

// Policy returns p, modified for the variant. A limit that p doesn't set
// counts as Whole.
func (v Variant) Policy(p *Policy) *Policy {
	if v != StrongerPolicy {
		return p
	}
	half := func(bp *int64) *int64 {
		if bp == nil {
			return nil
		}
		return new(*bp / 2)
	}
	stronger := *p
	stronger.UnquantifiedImpactBP, stronger.DriftImpactBP = half(p.UnquantifiedImpactBP), half(p.DriftImpactBP)
	stronger.LimitsBP = map[string]int64{}
	for _, dimension := range Dimensions() {
		stronger.LimitsBP[dimension] = Whole / 2
		if limit, set := p.LimitsBP[dimension]; set {
			stronger.LimitsBP[dimension] = limit / 2
		}
	}
	stronger.Autonomy.BudgetBP /= 2
	stronger.Autonomy.Overrides = slices.Clone(p.Autonomy.Overrides)
	for i := range stronger.Autonomy.Overrides {
		stronger.Autonomy.Overrides[i].BudgetBP /= 2
	}
	return &stronger
}

// Build is the package's Build, modified for the variant. in.Assessment must already come from
// Variant.Assessment.
func (v Variant) Build(in Input) *Forecast {
	switch v {
	case NotExecuted:
		return noActionForecast(&in)
	case ReducedCapability:
		in.Confined, in.Basis.History = true, History{}
	case CompromisedDependency:
		// The real program's history cannot reduce the uncertainty about a compromised one, but any
		// risk that the history shows still applies.
		f := Build(&in)
		f.Uncertainty["epistemic"] = Measure{State: Unquantified}
		return f
	}
	return Build(&in)
}
