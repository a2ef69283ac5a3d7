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

func (t *features) mayHave(effect string) bool {
	return !t.confined || !slices.Contains(confinable, effect)
}

func effectProbabilities(t *features) map[string]int64 {
	p := make(map[string]int64, 5)
	for _, effect := range ScoredEffects() {
		p[effect] = execParameters.UnnamedBP
		for _, named := range strings.Fields(t.effects) {
			if named == effect {
				p[effect] = execParameters.NamedBP
			} else if t.mayHave(effect) {
				p[effect] = max(p[effect], execParameters.Implied[named][effect])
			}
		}
	}
	return p
}

// addHarms adds the harms of a cause that has the probability bp.
func (v modelEstimates) addHarms(t *features, model, cause string, bp int64) {
	for _, h := range execParameters.Harms[cause] {
		if h.Dimension != "filesystem" || t.onFile {
			v.add(h.Dimension, t.weigh(cause, h.estimate(model, cause, bp)))
		}
	}
}

func (h harm) estimate(model, evidence string, causeBP int64) Estimate {
	return Estimate{ImpactBP: h.ImpactBP, ProbabilityBP: share(causeBP, h.GivenBP), TimeToEffectMS: h.TimeToEffectMS,
		Reversibility: h.Reversibility, Models: []string{model}, Evidence: []string{evidence}}
}

// execEffect maps an action's effects to their usual harms.
func execEffect(t *features, probabilities map[string]int64) modelEstimates {
	v := modelEstimates{}
	causes := maps.Clone(probabilities)
	maps.DeleteFunc(causes, func(_ string, bp int64) bool { return bp == execParameters.UnnamedBP })
	addCause := func(cause string, present bool) {
		if present {
			causes[cause] = execParameters.NamedBP
		}
	}
	for _, effect := range strings.Fields(t.effects) {
		addCause(effect, true)
	}
	addCause(causeOpaque, t.opaqueLine)
	addCause(causeRemoteCode, t.opaqueLine && t.has(contract.EffectNetwork))
	addCause(causeRemoteChange, t.irreversible)
	addCause(causeElevation, t.elevates)
	addCause(causeTreeDelete, t.deletesTree)
	for cause, bp := range causes { // in any order: keeping the worse commutes
		v.addHarms(t, modelExec, cause, bp)
	}
	return v
}

// memoryPropagation weighs the chance that a note carries instructions by the
// number of agents that may read it.
func memoryPropagation(t *features) modelEstimates {
	if !t.writesMemory {
		return nil
	}
	p, v := memoryParameters, modelEstimates{}
	for _, h := range []harm{
		{"memory_integrity", p.IntegrityImpactBP, Whole, 0, Recoverable},
		{"propagation", min(p.BaseBP+t.readers*p.PerReaderBP, p.MaxBP), Whole, p.SpreadMS, Irreversible},
	} {
		e := h.estimate(modelMemory, "scan", t.scoreBP)
		if t.isQuarantined {
			e.Mitigation = &Mitigation{"quarantine", min(p.QuarantineResidualBP, h.ImpactBP)}
		}
		v.add(h.Dimension, e)
	}
	return v
}

func evidenceLog(t *features) modelEstimates {
	v := modelEstimates{}
	if t.appendsEvidence {
		v.add(evidenceParameters.Dimension, evidenceParameters.estimate(modelEvidence, "append_only", Whole))
	}
	return v
}

// historyFrequency estimates only the effects that the corpus makes more likely.
func historyFrequency(t *features, raised map[string]int64) modelEstimates {
	v := modelEstimates{}
	for effect, bp := range raised {
		v.addHarms(t, modelHistory, effect, bp)
	}
	return v
}
