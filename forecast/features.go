package forecast

import (
	"maps"
	"slices"
	"strings"

	"github.com/cain42/cain/contract"
)

// features are everything that the models may know about an action. Most actions share theirs
// with many others, and so share their consequences too.
type features struct {
	effects string // with spaces between them
	// writesMemory and appendsEvidence are false if the action is confined.
	writesMemory, appendsEvidence        bool
	onFile, onMemory                     bool // by its resource
	confined, opaqueLine, irreversible   bool
	elevates, deletesTree, isQuarantined bool
	scoreBP, readers                     int64 // of a note
	// frequencyBP has how often history saw each of ScoredEffects, or zeros if it is too short.
	frequencyBP [5]int64

	hazards   hazardExtents
	workspace workspaceFeatures
	pushes    bool
	push      Push // if it pushes
	chargeBP  int64
}

func featuresOf(in *Input) features {
	a := in.Assessment
	t := features{
		effects:      strings.Join(a.Effects, " "),
		writesMemory: in.Class == contract.ClassMemoryWrite && !in.Confined, appendsEvidence: in.Class == contract.ClassEvidenceAppend && !in.Confined,
		onFile: strings.HasPrefix(in.Resource, "file:"), onMemory: strings.HasPrefix(in.Resource, "memory:"),
		confined: in.Confined, opaqueLine: a.Opaque && in.Class == contract.ClassExec, irreversible: a.Irreversible,
		elevates:    slices.ContainsFunc(a.Programs, func(p string) bool { return slices.Contains(execParameters.Elevators, p) }),
		deletesTree: slices.ContainsFunc(a.Targets, func(t Target) bool { return t.Access == AccessDelete && strings.HasSuffix(t.Pattern, "**") }),
		hazards:     extentsOf(a), workspace: workspaceOf(in), pushes: a.Pushes, chargeBP: chargeImpactBP(in.CostMicros),
	}
	if a.Pushes && in.Stakes != nil {
		t.push = in.Stakes.Push
	}
	if t.writesMemory {
		t.scoreBP, t.readers, t.isQuarantined = Whole, int64(min(len(in.Graph.Readers), MaxRadiusMembers)), a.Quarantine // the worst case, for a note that was not scanned
		if in.Graph.ReadersUnknown {
			t.readers = MaxRadiusMembers
		}
		if a.ScoreBP != nil {
			t.scoreBP = max(*a.ScoreBP, memoryParameters.FloorBP)
		}
	}
	for i, effect := range ScoredEffects() {
		t.frequencyBP[i] = in.Basis.History.frequency(effect)
	}
	return t
}

func (t *features) has(effect string) bool { return slices.Contains(strings.Fields(t.effects), effect) }

// applies is false only where the action is known to be unable to affect the dimension.
func (t *features) applies(dimension string) bool {
	switch dimension {
	case "memory_integrity", "propagation", "evidence":
		return t.onMemory || t.effects != contract.EffectRead
	}
	return true
}

// A modelOutput is the models' merged result for one set of features.
type modelOutput struct {
	consequences map[string]Consequence
	effectsBP    map[string]int64
	spread       *int64
	worst        Estimate // by expected value
}

func (t *features) modelOutput() *modelOutput {
	prior := effectProbabilities(t)
	raised := map[string]int64{}
	for i, effect := range ScoredEffects() {
		if t.frequencyBP[i] > prior[effect] { // history never lowers a probability
			raised[effect] = t.frequencyBP[i]
		}
	}
	o := &modelOutput{effectsBP: prior}
	o.consequences, o.spread = merge(t, execEffect(t, prior), memoryPropagation(t), evidenceLog(t), historyFrequency(t, raised),
		hazardHarms(t), stakesHarms(t), financial(t))
	maps.Copy(o.effectsBP, raised)
	for _, name := range Dimensions() {
		if e := o.consequences[name].Estimate; e != nil && e.ExpectedBP > o.worst.ExpectedBP {
			o.worst = *e
		}
	}
	return o
}
