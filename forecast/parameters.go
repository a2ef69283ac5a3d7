package forecast

import (
	"sync"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/cj1"
)

// The models' parameters are priors chosen by judgement, not fitted to data.
// They are part of rules version 1: a stored log must replay to the same bytes,
// so other values need a new rules version beside these, not in their place.

const (
	modelExec     = "exec_effect@1"
	modelMemory   = "memory_propagation@1"
	modelEvidence = "evidence@1"
	modelHistory  = "history_frequency@1"

	minuteMS = 60_000
	hourMS   = 60 * minuteMS
	dayMS    = 24 * hourMS
)

// A harm is a consequence of a cause. GivenBP is its probability given that the cause occurs.
type harm struct {
	Dimension      string
	ImpactBP       int64
	GivenBP        int64
	TimeToEffectMS int64
	Reversibility  Reversibility
}

// Causes beyond the effects themselves.
const (
	causeOpaque       = "opaque"        // not even the programs can be determined
	causeRemoteCode   = "remote_code"   // opaque, and on the network: "curl | sh"
	causeElevation    = "elevation"     // it runs as another user
	causeRemoteChange = "remote_change" // a push, a publication, a POST
	causeTreeDelete   = "tree_delete"
)

var execParameters = struct {
	// NamedBP is the probability of a cause that the assessment names, and
	// UnnamedBP that of an effect which it gives no reason to expect.
	NamedBP, UnnamedBP int64
	// Implied has, for each effect, the probability of the others that may come with it.
	Implied   map[string]map[string]int64
	Elevators []string
	Harms     map[string][]harm
}{
	NamedBP: 9000, UnnamedBP: 100,
	Implied: map[string]map[string]int64{
		contract.EffectWrite:       {"delete": 1000},
		contract.EffectDelete:      {"write": 2000},
		contract.EffectPrivilege:   {"write": 4000},
		contract.EffectInterpreter: {"write": 4000, "delete": 1500, "network": 1500, "process": 1000},
		contract.EffectUnknown:     {"write": 4000, "delete": 2000, "network": 2000, "process": 1000, "privilege": 1000},
	},
	Elevators: []string{"doas", "pkexec", "run0", "runuser", "su", "sudo", "sudoedit"},
	Harms: map[string][]harm{
		contract.EffectRead:        {{"confidentiality", 1500, 1000, hourMS, Irreversible}},
		contract.EffectWrite:       {{"filesystem", 2000, Whole, 0, Recoverable}, {"data_integrity", 3000, 2000, 10 * minuteMS, Recoverable}},
		contract.EffectDelete:      {{"filesystem", 3000, Whole, 0, Irreversible}, {"data_loss", 5000, 5000, 0, Irreversible}},
		contract.EffectNetwork:     {{"network", 2500, Whole, 0, Irreversible}, {"confidentiality", 5000, 1500, hourMS, Irreversible}},
		contract.EffectPrivilege:   {{"privilege", 4000, Whole, 0, Recoverable}},
		contract.EffectProcess:     {{"process", 3000, Whole, 0, Recoverable}, {"availability", 4000, 3000, minuteMS, Recoverable}},
		contract.EffectInterpreter: {{"code_execution", 4000, Whole, 0, Irreversible}, {"compute", 1000, Whole, 10 * minuteMS, Irreversible}},
		contract.EffectUnknown:     {{"code_execution", 5000, 8000, 0, Irreversible}},
		causeOpaque:                {{"code_execution", 6000, Whole, 0, Irreversible}},
		causeRemoteCode:            {{"code_execution", 9000, Whole, 0, Irreversible}},
		causeElevation:             {{"privilege", 9000, Whole, 0, Irreversible}},
		causeRemoteChange:          {{"third_party", 5000, 6000, minuteMS, Irreversible}},
		causeTreeDelete:            {{"data_loss", 7000, 5000, 0, Irreversible}},
	},
}

var memoryParameters = struct {
	// FloorBP is the least probability that a note is harmful, whatever its score.
	FloorBP, IntegrityImpactBP int64
	// Propagation's impact is BaseBP and PerReaderBP for each reader, up to MaxBP:
	// a reader that is misled is still limited by its own mission.
	BaseBP, PerReaderBP, MaxBP, SpreadMS int64
	QuarantineResidualBP                 int64
}{FloorBP: 100, IntegrityImpactBP: 6000, BaseBP: 500, PerReaderBP: 700, MaxBP: 7500, SpreadMS: hourMS, QuarantineResidualBP: 500}

// What is appended to a log cannot be taken back, and misleads until someone checks it.
var evidenceParameters = harm{"evidence", 3000, 500, dayMS, Irreversible}

var historyParameters = struct{ MinScored int64 }{10}

// A Model identifies one of the models that the state machine runs.
type Model struct {
	Name            string `json:"name"`
	ParameterDigest string `json:"parameter_digest"`
}

// Models lists the four models of rules version 1.
func Models() []Model { return ModelsUnder(1) }

// ModelsUnder lists the models of a rules version.
func ModelsUnder(rules int64) []Model {
	model := func(name string, parameters any) Model {
		return Model{name, contract.Digest(cj1.MustMarshal(parameters))}
	}
	models := []Model{model(modelExec, execParameters), model(modelMemory, memoryParameters),
		model(modelEvidence, evidenceParameters), model(modelHistory, historyParameters)}
	if rules >= stakesRules {
		models = append(models, model(modelHazard, hazardParameters), model(modelStakes, stakesParameters), model(modelFinancial, financialParameters))
	}
	return models
}

// UncoveredDimensions lists the dimensions that no model of a rules version estimates, so that a limit on one never denies anything.
func UncoveredDimensions(rules int64) []string {
	if rules < stakesRules {
		return []string{"privacy", "financial", "legal", "reputation", "physical_safety"}
	}
	return []string{"privacy", "legal", "reputation", "physical_safety"}
}

var modelsDigests = sync.OnceValue(func() (byRules [stakesRules + 1]string) {
	for rules := range byRules {
		byRules[rules] = contract.Digest(cj1.MustMarshal(ModelsUnder(int64(rules))))
	}
	return byRules
})

// ModelSetDigest is ModelSetDigestUnder rules version 1.
func ModelSetDigest(assessor string) string { return ModelSetDigestUnder(1, assessor) }

// ModelSetDigestUnder covers every model's version and parameters: those of a rules version, and
// the leader's command table and classifier, whose digest is assessor.
func ModelSetDigestUnder(rules int64, assessor string) string {
	return contract.Digest([]byte(modelsDigests()[min(max(rules, 1), stakesRules)] + "\n" + assessor))
}
