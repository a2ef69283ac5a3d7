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
	// MaxRadiusBytes, if set, bounds each list of the blast radius, beyond its first member.
	MaxRadiusBytes int
	// Stakes are the runner's, if it gave any, and CostMicros is the money that the action is charged.
	// Rules version 1 leaves both out.
	Stakes     *Stakes
	CostMicros int64
}

// Graph is the part of the authority graph that an action can affect.
type Graph struct {
	// Readers are the agents that may read a memory that the action writes.
	Readers []string
	// ReadersUnknown says that they were not looked for. The most that a forecast counts are then assumed.
	ReadersUnknown bool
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

// Build runs every model on an action and merges their estimates.
func Build(in *Input) *Forecast {
	o := new(featuresOf(in)).modelOutput()
	return o.forecast(in, o.measure(uncertaintyInputsOf(in)))
}

func (o *modelOutput) forecast(in *Input, uncertainty map[string]Measure) *Forecast {
	f := baseForecast(in)
	f.Consequences, f.Prediction = o.consequences, Prediction{EffectsBP: o.effectsBP, Observable: observable(in)}
	f.Uncertainty, f.BlastRadius = uncertainty, blastRadius(in)
	return f
}

func baseForecast(in *Input) *Forecast {
	return &Forecast{Schema: Schema, Basis: in.Basis, IssuedAt: in.Now, BlastRadius: BlastRadius{Completeness: "NOT_ASSUMED"},
		Binding: Binding{ModelSetDigest: in.ModelSetDigest, StateVersion: in.StateVersion, ValidUntil: in.Now + ValidityMS}}
}

// noActionForecast returns the forecast for doing nothing.
func noActionForecast(in *Input) *Forecast {
	f := baseForecast(in)
	f.Consequences, f.Uncertainty = map[string]Consequence{}, map[string]Measure{}
	for _, name := range Dimensions() {
		f.Consequences[name] = Consequence{State: NotApplicable}
	}
	for _, name := range Uncertainties() {
		f.Uncertainty[name] = Measure{State: NotApplicable}
	}
	return f
}

// runsCode reports whether the action runs code that was not assessed.
func (in *Input) runsCode() bool {
	return in.Assessment.Has(contract.EffectInterpreter) || in.Assessment.Has(contract.EffectUnknown)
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

// uncertaintyInputs are everything that uncertainty depends on, other than the modelOutput.
type uncertaintyInputs struct {
	outcomes, scored, failures, unresolvedBP int64
	drift                                    Drift
	dependent, stakesMeasured                bool
	rules                                    int64
}

func uncertaintyInputsOf(in *Input) uncertaintyInputs {
	h := &in.Basis.History
	return uncertaintyInputs{h.Outcomes, h.Scored, h.Failures, in.Assessment.UnresolvedBP, in.Basis.Drift,
		in.runsCode() || in.Assessment.Has(contract.EffectNetwork), in.stakesMeasured(), in.StateVersion.Runtime}
}

func (o *modelOutput) measure(d uncertaintyInputs) map[string]Measure {
	measure := func(bp *int64) Measure {
		if bp == nil {
			return Measure{State: Unquantified}
		}
		return Measure{State: Measured, BP: bp}
	}
	over := func(a, b int64, hasBasis bool) Measure {
		if !hasBasis {
			return measure(nil)
		}
		return measure(new(ratio(a, b)))
	}
	dependency := Measure{State: NotApplicable}
	if d.dependent {
		dependency = measure(nil)
	}
	environment := measure(nil)
	if d.stakesMeasured {
		environment = measure(new(int64(0)))
	}
	p := o.worst.ProbabilityBP
	return map[string]Measure{
		"aleatoric":          over(4*p*(Whole-p), Whole*Whole, o.worst.ExpectedBP > 0),
		"epistemic":          over(1, d.scored+1, d.scored > 0),
		"model":              measure(o.spread),
		"data":               measure(&d.unresolvedBP),
		"environment":        environment,
		"distribution_shift": measure(d.drift.shift(d.rules)),
		"sensor":             over(d.outcomes-d.scored, d.outcomes, d.outcomes > 0),
		"dependency":         dependency,
		"execution":          over(d.failures, d.outcomes, d.outcomes > 0),
	}
}

func blastRadius(in *Input) BlastRadius {
	r := BlastRadius{Completeness: "NOT_ASSUMED", Known: []string{in.Resource}, Truncated: in.Graph.Deeper || in.Graph.ReadersUnknown}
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
		for i, size := 1, 0; in.MaxRadiusBytes > 0 && i < len(*list); i++ {
			if size += len((*list)[i]); size > in.MaxRadiusBytes {
				*list, r.Truncated = (*list)[:i], true
			}
		}
	}
	return r
}
