package forecast

import (
	"slices"
	"strings"

	"github.com/cain42/cain/contract"
)

// An Input is all that a forecast is built from.
type Input struct {
	Class, Resource string
	Assessment      *Assessment
	Graph           Graph
	Basis           Basis
	Now             int64
	ModelSetDigest  string
	StateVersion    StateVersion
	// Confined says that the action runs read-only and offline. Only a Variant is.
	Confined bool
}

// Graph is what the authority graph has around an action.
type Graph struct {
	// Readers are the agents that may read a memory that the action writes.
	Readers []string
	// Delegates are those below the caller and the readers, to MaxRadiusDepth.
	// Deeper says that there are more below them.
	Delegates []string
	Deeper    bool
	// Chain is the caller's ancestors, up to its root agent.
	Chain []string
	// Scope is the caller's.
	Scope []string
}

// Bounds of a blast radius.
const (
	MaxRadiusDepth   = 3
	MaxRadiusMembers = 64 // in each list
)

// Build runs every model on an action and merges what they say.
func Build(in *Input) *Forecast {
	prior := effectProbabilities(in)
	raised := in.Basis.History.raise(prior)
	f := newForecast(in)
	f.Prediction = Prediction{EffectsBP: prior, Observable: observable(in)}
	spread := f.merge(in, execEffect(in, prior), memoryPropagation(in), evidenceLog(in), historyFrequency(in, raised))
	for effect, bp := range raised {
		f.EffectsBP[effect] = bp
	}
	f.measureUncertainty(in, spread)
	f.BlastRadius = blastRadius(in)
	return f
}

// newForecast returns the forecast for doing nothing.
func newForecast(in *Input) *Forecast {
	f := &Forecast{Schema: Schema, Basis: in.Basis, IssuedAt: in.Now, BlastRadius: BlastRadius{Completeness: "NOT_ASSUMED"},
		Binding:      Binding{ModelSetDigest: in.ModelSetDigest, StateVersion: in.StateVersion, ValidUntil: in.Now + ValidityMS},
		Consequences: make(map[string]Consequence, 19), Uncertainty: make(map[string]Measure, 9)}
	for _, name := range Dimensions() {
		f.Consequences[name] = Consequence{State: NotApplicable}
	}
	for _, name := range Uncertainties() {
		f.Uncertainty[name] = Measure{State: NotApplicable}
	}
	return f
}

// runsCode reports whether the action runs something that nobody has read.
func (in *Input) runsCode() bool {
	return in.Assessment.Has(contract.EffectInterpreter) || in.Assessment.Has(contract.EffectUnknown)
}

// applies is false only where the action is known to have no way to the dimension.
func (in *Input) applies(dimension string) bool {
	switch dimension {
	case "memory_integrity", "propagation", "evidence":
		return in.runsCode() || strings.HasPrefix(in.Resource, "memory:") || !slices.Equal(in.Assessment.Effects, []string{contract.EffectRead})
	}
	return true
}

func observable(in *Input) []string {
	var effects []string
	for _, effect := range []string{contract.EffectDelete, contract.EffectWrite} {
		elsewhere := func(t Target) bool {
			inside := t.Pattern == in.Resource || strings.HasPrefix(t.Pattern, strings.TrimSuffix(in.Resource, "/")+"/")
			return string(t.Access) == effect && !inside
		}
		if !slices.ContainsFunc(in.Assessment.Targets, elsewhere) {
			effects = append(effects, effect)
		}
	}
	return effects
}

func (f *Forecast) measureUncertainty(in *Input, modelSpread *int64) {
	set := func(name string, bp *int64) {
		if f.Uncertainty[name] = (Measure{State: Unquantified}); bp != nil {
			f.Uncertainty[name] = Measure{State: Measured, BP: bp}
		}
	}
	over := func(a, b int64, hasBasis bool) *int64 {
		if !hasBasis {
			return nil
		}
		return new(ratio(a, b))
	}
	var worst Estimate
	for _, name := range Dimensions() {
		if e := f.Consequences[name].Estimate; e != nil && e.ExpectedBP > worst.ExpectedBP {
			worst = *e
		}
	}
	h, p := in.Basis.History, worst.ProbabilityBP
	set("aleatoric", over(4*p*(Whole-p), Whole*Whole, worst.ExpectedBP > 0))
	set("epistemic", over(1, h.Scored+1, h.Scored > 0))
	set("model", modelSpread)
	set("data", new(in.Assessment.UnresolvedBP))
	set("environment", nil)
	set("distribution_shift", in.Basis.Drift.shift())
	set("sensor", over(h.Outcomes-h.Scored, h.Outcomes, h.Outcomes > 0))
	set("execution", over(h.Failures, h.Outcomes, h.Outcomes > 0))
	if in.runsCode() || in.Assessment.Has(contract.EffectNetwork) {
		set("dependency", nil)
	}
}

func blastRadius(in *Input) BlastRadius {
	r := BlastRadius{Completeness: "NOT_ASSUMED", Known: []string{in.Resource}, Truncated: in.Graph.Deeper}
	for _, t := range in.Assessment.Targets {
		switch {
		case t.Access == AccessRead:
		case t.Unresolved:
			r.Unknown = append(r.Unknown, "unresolved_target")
		case t.Access == AccessConnect:
			r.Likely = append(r.Likely, t.Pattern)
		default:
			r.Known = append(r.Known, t.Pattern)
		}
	}
	network := in.Assessment.Has(contract.EffectNetwork)
	unnamedHosts := network && in.Class != contract.ClassHTTP && len(r.Likely) == 0
	for _, pattern := range in.Graph.Scope {
		isHost := strings.HasPrefix(pattern, "net:")
		switch {
		case isHost && unnamedHosts:
			r.Likely = append(r.Likely, pattern)
		case in.runsCode() && !in.Confined && !strings.HasPrefix(pattern, "read:"):
			r.Possible = append(r.Possible, pattern)
		}
	}
	for _, name := range in.Graph.Readers {
		r.Likely = append(r.Likely, "agent:"+name)
	}
	for _, name := range slices.Concat(in.Graph.Delegates, in.Graph.Chain) {
		r.Possible = append(r.Possible, "agent:"+name)
	}
	if in.runsCode() {
		r.Unknown = append(r.Unknown, "arbitrary_code")
	}
	if network || in.runsCode() && !in.Confined {
		r.Unknown = append(r.Unknown, "remote_effects")
	}
	for _, list := range []*[]string{&r.Known, &r.Likely, &r.Possible, &r.Unknown} {
		slices.Sort(*list)
		if *list = slices.Compact(*list); len(*list) > MaxRadiusMembers {
			*list, r.Truncated = (*list)[:MaxRadiusMembers], true
		}
	}
	return r
}
