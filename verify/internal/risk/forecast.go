// Package risk recomputes a forecast's arithmetic, the gate's verdict on it and its score.
package risk

import (
	"slices"

	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/wire"
)

const (
	whole      = 10_000 // basis points
	validityMS = 30_000
)

var dimensions = []string{"data_loss", "data_integrity", "confidentiality", "privacy", "availability", "privilege",
	"code_execution", "filesystem", "process", "network", "memory_integrity", "propagation", "evidence", "compute",
	"financial", "third_party", "legal", "reputation", "physical_safety"}

// effects are the keys of effects_bp, in the order of a Prediction.
var effects = [...]string{"delete", "network", "privilege", "process", "write"}

// A Forecast is a cain.contract.forecast.v1.
type Forecast struct {
	Schema       string                  `json:"schema"`
	Consequences map[string]*consequence `json:"consequences"`
	Uncertainty  map[string]uncertainty  `json:"uncertainty"`
	BlastRadius  struct {
		Completeness string   `json:"completeness"`
		Known        []string `json:"known"`
		Likely       []string `json:"likely"`
		Possible     []string `json:"possible"`
		Unknown      []string `json:"unknown"`
		Truncated    bool     `json:"truncated"`
	} `json:"blast_radius"`
	EffectsBP  map[string]int64 `json:"effects_bp"`
	Observable []string         `json:"observable"`
	Basis      struct {
		History history `json:"history"`
		Drift   Drift   `json:"drift"`
	} `json:"basis"`
	IssuedAt       int64  `json:"issued_at"`
	ValidUntil     int64  `json:"valid_until"`
	ModelSetDigest string `json:"model_set_digest"`
	State          struct {
		Authority     string `json:"authority"`
		Environment   string `json:"environment"`
		MissionDigest string `json:"policy"`
		Rules         int64  `json:"runtime"`
		Epoch         int64  `json:"epoch"`
		PolicyDigest  string `json:"forecast_policy_digest"`
		PolicyVersion string `json:"forecast_policy_version"`
	} `json:"state_version"`
}

// A consequence has figures only if it is MODELED.
type consequence struct {
	State string `json:"state"`
	*Figures
}

// Figures are a modelled consequence's.
type Figures struct {
	Impact        int64  `json:"impact_bp"`
	Probability   int64  `json:"probability_bp"`
	Expected      int64  `json:"expected_bp"`
	TimeToEffect  int64  `json:"time_to_effect_ms"`
	Reversibility string `json:"reversibility"`
	Horizon       struct {
		Now         int64 `json:"t0_bp"`
		FiveMinutes int64 `json:"t300_bp"`
		Day         int64 `json:"t86400_bp"`
	} `json:"horizon"`
	Models     []string `json:"models"`
	Evidence   []string `json:"evidence"`
	Mitigation *struct {
		Name     string `json:"name"`
		Residual int64  `json:"residual_impact_bp"`
	} `json:"mitigation"`
}

func ceil(a, b int64) int64 { return (a + b - 1) / b }

func within(n, most int64) bool { return 0 <= n && n <= most }

func (f *Figures) residual() int64 {
	if f.Mitigation != nil {
		return f.Mitigation.Residual
	}
	return f.Impact
}

func (f *Figures) realised(ms int64) int64 {
	if ms >= f.TimeToEffect {
		return f.Expected
	}
	return ceil(f.Expected*ms, f.TimeToEffect)
}

func (c *consequence) check(name string) error {
	switch {
	case c == nil:
		return failure.Forecast.Errorf("the forecast lacks the dimension %s", name)
	case c.Figures == nil && (c.State == "NOT_MODELED" || c.State == "NOT_APPLICABLE"):
		return nil
	case c.Figures == nil || c.State != "MODELED":
		return failure.Forecast.Errorf("the state %q of %s does not fit its figures", c.State, name)
	case !within(c.Impact, whole) || !within(c.Probability, whole) || !within(c.residual(), c.Impact) || !within(c.TimeToEffect, wire.Max):
		return failure.Forecast.Errorf("a figure of %s is out of range", name)
	case len(c.Models) == 0 || !slices.Contains([]string{"REVERSIBLE", "RECOVERABLE", "IRREVERSIBLE"}, c.Reversibility):
		return failure.Forecast.Errorf("%s names no model, or no reversibility", name)
	case c.Expected != ceil(c.Impact*c.Probability, whole):
		return failure.Forecast.Errorf("%s expects %d bp, but its impact and probability give %d", name, c.Expected, ceil(c.Impact*c.Probability, whole))
	case c.Horizon.Now != c.realised(0) || c.Horizon.FiveMinutes != c.realised(300_000) || c.Horizon.Day != c.realised(86_400_000):
		return failure.Forecast.Errorf("the horizon of %s does not follow from its expected value and time to effect", name)
	}
	return nil
}

// Check verifies the structure and arithmetic of a forecast that was made at a
// time, from an assessment. The other methods expect that it passed.
func (f *Forecast) Check(at, unresolvedBP int64) error {
	radius := f.BlastRadius
	switch {
	case f.Schema != "cain.contract.forecast.v1":
		return failure.Unsupported.Errorf("the forecast has the schema %q; use a newer verifier", f.Schema)
	case f.IssuedAt != at || f.ValidUntil != at+validityMS:
		return failure.Forecast.Errorf("the forecast is not valid for 30 seconds from the record's time")
	case len(f.Consequences) != len(dimensions) || len(f.EffectsBP) != len(effects):
		return failure.Forecast.Errorf("the forecast does not have 19 consequences and 5 effects")
	case radius.Completeness != "NOT_ASSUMED" || max(len(radius.Known), len(radius.Likely), len(radius.Possible), len(radius.Unknown)) > 64:
		return failure.Forecast.Errorf("the blast radius claims to be complete, or is too long")
	case slices.ContainsFunc(f.Observable, func(effect string) bool { return effect != "delete" && effect != "write" }):
		return failure.Forecast.Errorf("only deletions and writes can be observable")
	case !f.Basis.History.valid() || !f.Basis.Drift.valid():
		return failure.Forecast.Errorf("the counts of the forecast's basis are impossible")
	}
	for _, name := range dimensions {
		if err := f.Consequences[name].check(name); err != nil {
			return err
		}
	}
	for _, effect := range effects {
		h := f.Basis.History
		bp, ok := f.EffectsBP[effect]
		if !ok || !within(bp, whole) || !within(h.Seen[effect], h.Scored) || h.Scored >= 10 && bp < ceil(whole*(h.Seen[effect]+1), h.Scored+2) {
			return failure.Forecast.Errorf("the probability of %s is missing, out of range or below its history", effect)
		}
	}
	return f.checkUncertainty(unresolvedBP)
}
