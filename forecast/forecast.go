// Package forecast predicts an action's consequences, and gates the action on that prediction.
// It does no I/O and uses only integer arithmetic, so that every replica builds the same
// bytes.
//
//	f := forecast.Build(&input)
//	verdict := forecast.Gate(forecast.Allowed, f, &policy, agent, usedBP)
//
// Risk is in basis points, from 0 to 10,000.
package forecast

// Schema names the forecast's format.
const Schema = "cain.contract.forecast.v1"

// Whole is 100%, in basis points.
const Whole = 10_000

// ValidityMS is how long a forecast is valid.
const ValidityMS = 30_000

// Dimensions lists the 19 kinds of consequence, in the order that the gate checks them.
func Dimensions() []string {
	return []string{"data_loss", "data_integrity", "confidentiality", "privacy", "availability", "privilege",
		"code_execution", "filesystem", "process", "network", "memory_integrity", "propagation", "evidence",
		"compute", "financial", "third_party", "legal", "reputation", "physical_safety"}
}

// Uncertainties lists the nine kinds of uncertainty.
func Uncertainties() []string {
	return []string{"aleatoric", "epistemic", "model", "data", "environment", "distribution_shift", "sensor", "dependency", "execution"}
}

// A Forecast is what the models expect of one action.
type Forecast struct {
	Schema string `json:"schema"`
	// Consequences has every one of Dimensions.
	Consequences map[string]Consequence `json:"consequences"`
	// Uncertainty has every one of Uncertainties.
	Uncertainty map[string]Measure `json:"uncertainty"`
	BlastRadius BlastRadius        `json:"blast_radius"`
	Prediction
	Basis Basis `json:"basis"`

	IssuedAt int64 `json:"issued_at"`
	Binding
}

// A Binding is what a forecast depends on. If any of it changes before the
// dispatch, the dispatch is refused.
type Binding struct {
	ModelSetDigest string       `json:"model_set_digest"`
	StateVersion   StateVersion `json:"state_version"`
	// ValidUntil is the first moment at which the forecast is no longer valid.
	ValidUntil int64 `json:"valid_until"`
}

// A StateVersion identifies the state that an action was evaluated in.
type StateVersion struct {
	// Authority names the caller's grant and its chain of delegations.
	Authority string `json:"authority"`
	// Environment names the assertions of the facts that the action relies on.
	Environment string `json:"environment"`
	// Epoch is the tenant's.
	Epoch                 int64  `json:"epoch"`
	ForecastPolicyDigest  string `json:"forecast_policy_digest"`
	ForecastPolicyVersion string `json:"forecast_policy_version"`
	// Policy is the mission's digest.
	Policy string `json:"policy"`
	// Runtime is the rules version.
	Runtime int64 `json:"runtime"`
}

// State says whether there is a value. What is not measured is never zero.
type State string

// The states of a Consequence (the first three) and of a Measure (the last three).
const (
	Modeled       State = "MODELED"
	NotModeled    State = "NOT_MODELED"
	NotApplicable State = "NOT_APPLICABLE"
	Measured      State = "MEASURED"
	Unquantified  State = "UNQUANTIFIED"
)

// A Consequence is one dimension of a forecast. Only a modelled one has an Estimate.
type Consequence struct {
	*Estimate
	State State `json:"state"`
}

// An Estimate is how bad, how likely, how soon and how lasting a consequence is.
type Estimate struct {
	// Evidence has codes for what the models saw.
	Evidence []string `json:"evidence"`
	// ExpectedBP is impact times probability, rounded up.
	ExpectedBP     int64         `json:"expected_bp"`
	Horizon        Horizon       `json:"horizon"`
	ImpactBP       int64         `json:"impact_bp"`
	Mitigation     *Mitigation   `json:"mitigation,omitzero"`
	Models         []string      `json:"models"`
	ProbabilityBP  int64         `json:"probability_bp"`
	Reversibility  Reversibility `json:"reversibility"`
	TimeToEffectMS int64         `json:"time_to_effect_ms"`
}

// Horizon is the part of the expected value that is realised by each time, in
// seconds. It builds up evenly until the time to effect.
type Horizon struct {
	T0     int64 `json:"t0_bp"`
	T300   int64 `json:"t300_bp"`
	T86400 int64 `json:"t86400_bp"`
}

// A Mitigation is something in force that lessens a consequence.
type Mitigation struct {
	Name             string `json:"name"`
	ResidualImpactBP int64  `json:"residual_impact_bp"`
}

// Reversibility says whether a consequence can be undone.
type Reversibility string

// From best to worst.
const (
	Reversible   Reversibility = "REVERSIBLE"
	Recoverable  Reversibility = "RECOVERABLE" // with effort, or from a copy
	Irreversible Reversibility = "IRREVERSIBLE"
)

// Residual returns the impact and the expected value that remain after any mitigation.
func (e *Estimate) Residual() (impactBP, expectedBP int64) {
	impactBP = e.ImpactBP
	if e.Mitigation != nil {
		impactBP = e.Mitigation.ResidualImpactBP
	}
	return impactBP, share(impactBP, e.ProbabilityBP)
}

// A Measure is one uncertainty. Only a measured one has a value.
type Measure struct {
	BP    *int64 `json:"bp,omitzero"`
	State State  `json:"state"`
}

// A BlastRadius lists what the action may reach, by how sure that is.
type BlastRadius struct {
	// Completeness is always "NOT_ASSUMED".
	Completeness string   `json:"completeness"`
	Known        []string `json:"known"`
	Likely       []string `json:"likely"`
	Possible     []string `json:"possible"`
	// Truncated says that a list was cut, or that delegations go deeper than was followed.
	Truncated bool     `json:"truncated"`
	Unknown   []string `json:"unknown"`
}

// A Prediction is the part of a forecast that an observation can confirm or refute.
type Prediction struct {
	// EffectsBP has the probability of each of ScoredEffects.
	EffectsBP map[string]int64 `json:"effects_bp"`
	// Observable lists the effects whose absence an observer of the action's
	// resource could confirm.
	Observable []string `json:"observable"`
}

// Basis is the part of the tenant's corpus that a forecast used.
type Basis struct {
	Drift   Drift   `json:"drift"`
	History History `json:"history"`
}

// TotalExpectedBP sums the expected values, mitigated or not.
func (f *Forecast) TotalExpectedBP() (total int64) {
	for _, c := range f.Consequences {
		if c.Estimate != nil {
			total += c.ExpectedBP
		}
	}
	return total
}

// ratio is a/b in basis points. Like all rounding here, it goes toward more risk.
func ratio(a, b int64) int64 { return ceilDiv(a*Whole, b) }

// share is bp of amount.
func share(amount, bp int64) int64 { return ceilDiv(amount*bp, Whole) }

func ceilDiv(a, b int64) int64 { return (a + b - 1) / b }
