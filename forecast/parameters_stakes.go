package forecast

import "github.com/cain42/cain/contract"

// These parameters are part of rules version 2. So that the default policy denies nothing
// because of them, every impact is below its 8,000 bp, and none is above its limits.

// stakesRules is the rules version that added these models.
const stakesRules = 2

const (
	modelHazard    = "hazard@1"
	modelStakes    = "stakes@1"
	modelFinancial = "financial@1"

	mitigationRestorePoint = "restore_point"
	evidenceSettings       = "hook_settings"
)

var hazardParameters = struct {
	// Dimensions has those that each hazard harms, the main one first.
	Dimensions map[string][]string
	// MainBP and OtherBP are the impacts by extent, from the least.
	MainBP, OtherBP [3]int64
	// MaxBP caps the impact in the dimensions that it names.
	MaxBP map[string]int64
}{
	Dimensions: map[string][]string{
		contract.HazardChangesAccess:         {"privilege", "confidentiality", "data_integrity", "availability"},
		contract.HazardChangesInfrastructure: {"availability", "data_integrity", "compute", "third_party"},
		contract.HazardDestroysData:          {"data_loss", "data_integrity", "availability", "third_party"},
		contract.HazardDisruptsMachine:       {"availability", "process", "compute", "data_integrity"},
		contract.HazardPublishes:             {"third_party", "confidentiality", "propagation", "data_integrity"},
		contract.HazardRevealsSecret:         {"confidentiality", "privilege", "propagation", "third_party"},
		contract.HazardRewritesHistory:       {"data_integrity", "data_loss", "evidence", "third_party"},
		contract.HazardRunsLater:             {"code_execution", "process", "propagation", "data_integrity"},
	},
	MainBP: [3]int64{6000, 7000, 7900}, OtherBP: [3]int64{4500, 6000, 7800},
	MaxBP: map[string]int64{"code_execution": 6000, "privilege": 6000},
}

var stakesParameters = struct {
	// Dimensions are those that discarded work harms.
	Dimensions []string
	// A loss is one size larger for each of FromCount, or FromBytes, that it reaches.
	FromCount, FromBytes []int64
	// InGitBP is the impact, by size, of losing what git can bring back, and UniqueBP of losing anything else.
	NothingBP         int64
	InGitBP, UniqueBP []int64
	// MaxWithoutHazardBP caps what a loss adds to an effect's own harm, so that an edit stays below high risk.
	MaxWithoutHazardBP int64
	ResidualBP         int64 // with a restore point
	Pushes             map[Push][]harm
}{
	Dimensions: []string{"data_loss", "data_integrity", "filesystem"},
	FromCount:  []int64{10, 100, 1000}, FromBytes: []int64{10 << 20, 100 << 20, 1 << 30},
	NothingBP: 1500, InGitBP: []int64{3000, 3300, 3600, 4000}, UniqueBP: []int64{5700, 6100, 6500, 6900},
	MaxWithoutHazardBP: 4000, ResidualBP: 1000,
	Pushes: map[Push][]harm{
		PushBranch:        {{"third_party", 3000, 6000, minuteMS, Irreversible}},
		PushDefaultBranch: {{"third_party", 6000, Whole, minuteMS, Irreversible}},
		PushUnknownRemote: {{"third_party", 6000, Whole, minuteMS, Irreversible}, {"confidentiality", 6000, Whole, 0, Irreversible}},
	},
}

var financialParameters = struct {
	// A charge of UnitMicros has no impact, and each factor of ten adds DecadeBP.
	UnitMicros, DecadeBP int64
	// DigitBP is what the leading digit adds: DecadeBP times its logarithm.
	DigitBP      [9]int64
	MinBP, MaxBP int64
}{UnitMicros: 1000, DecadeBP: 1000, DigitBP: [9]int64{0, 302, 478, 603, 699, 779, 846, 904, 955}, MinBP: 100, MaxBP: 7900}
