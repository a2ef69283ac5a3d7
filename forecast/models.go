package forecast

import (
	"maps"
	"slices"
	"strings"

	"github.com/cain42/cain/contract"
)

// ScoredEffects lists the effects that a forecast gives a probability for.
func ScoredEffects() []string {
	return []string{contract.EffectDelete, contract.EffectNetwork, contract.EffectPrivilege, contract.EffectProcess, contract.EffectWrite}
}

// confinable are the effects that running read-only and offline takes away.
var confinable = []string{contract.EffectDelete, contract.EffectNetwork, contract.EffectWrite}

func (in *Input) mayHave(effect string) bool {
	return !in.Confined || !slices.Contains(confinable, effect)
}

func effectProbabilities(in *Input) map[string]int64 {
	p := make(map[string]int64, 5)
	for _, effect := range ScoredEffects() {
		p[effect] = execParameters.UnnamedBP
		for _, named := range in.Assessment.Effects {
			if named == effect {
				p[effect] = execParameters.NamedBP
			} else if in.mayHave(effect) {
				p[effect] = max(p[effect], execParameters.Implied[named][effect])
			}
		}
	}
	return p
}

// addHarms enters what follows from a cause that has the probability bp.
func (v view) addHarms(in *Input, model, cause string, bp int64) {
	for _, h := range execParameters.Harms[cause] {
		if h.Dimension != "filesystem" || strings.HasPrefix(in.Resource, "file:") {
			v.add(h.Dimension, h.estimate(model, cause, bp))
		}
	}
}

func (h harm) estimate(model, evidence string, causeBP int64) Estimate {
	return Estimate{ImpactBP: h.ImpactBP, ProbabilityBP: share(causeBP, h.GivenBP), TimeToEffectMS: h.TimeToEffectMS,
		Reversibility: h.Reversibility, Models: []string{model}, Evidence: []string{evidence}}
}

// execEffect goes from an action's effects to their usual harms.
func execEffect(in *Input, probabilities map[string]int64) view {
	a, v := in.Assessment, view{}
	causes := maps.Clone(probabilities)
	maps.DeleteFunc(causes, func(_ string, bp int64) bool { return bp == execParameters.UnnamedBP })
	note := func(cause string, holds bool) {
		if holds {
			causes[cause] = execParameters.NamedBP
		}
	}
	for _, effect := range a.Effects {
		note(effect, true)
	}
	opaque := a.Opaque && in.Class == contract.ClassExec
	note(causeOpaque, opaque)
	note(causeRemoteCode, opaque && a.Has(contract.EffectNetwork))
	note(causeRemoteChange, a.Irreversible)
	note(causeElevation, slices.ContainsFunc(a.Programs, func(p string) bool { return slices.Contains(execParameters.Elevators, p) }))
	note(causeTreeDelete, slices.ContainsFunc(a.Targets, func(t Target) bool {
		return t.Access == AccessDelete && strings.HasSuffix(t.Pattern, "**")
	}))
	for cause, bp := range causes { // in any order: keeping the worse commutes
		v.addHarms(in, modelExec, cause, bp)
	}
	return v
}

// memoryPropagation weighs the chance that a note carries instructions by the
// number of agents that may read it.
func memoryPropagation(in *Input) view {
	if in.Class != contract.ClassMemoryWrite || in.Confined {
		return nil
	}
	p, score := memoryParameters, int64(Whole) // a note that nobody scanned
	if in.Assessment.ScoreBP != nil {
		score = max(*in.Assessment.ScoreBP, p.FloorBP)
	}
	readers := int64(min(len(in.Graph.Readers), MaxRadiusMembers))
	v := view{}
	for _, h := range []harm{
		{"memory_integrity", p.IntegrityImpactBP, Whole, 0, Recoverable},
		{"propagation", min(p.BaseBP+readers*p.PerReaderBP, p.MaxBP), Whole, p.SpreadMS, Irreversible},
	} {
		e := h.estimate(modelMemory, "scan", score)
		if in.Assessment.Quarantine {
			e.Mitigation = &Mitigation{"quarantine", min(p.QuarantineResidualBP, h.ImpactBP)}
		}
		v.add(h.Dimension, e)
	}
	return v
}

func evidenceLog(in *Input) view {
	v := view{}
	if in.Class == contract.ClassEvidenceAppend && !in.Confined {
		v.add(evidenceParameters.Dimension, evidenceParameters.estimate(modelEvidence, "append_only", Whole))
	}
	return v
}

// historyFrequency speaks only of the effects that the corpus makes more likely.
func historyFrequency(in *Input, raised map[string]int64) view {
	v := view{}
	for effect, bp := range raised {
		v.addHarms(in, modelHistory, effect, bp)
	}
	return v
}
