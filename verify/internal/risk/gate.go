package risk

import (
	"slices"

	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/wire"
)

// A Policy is a tenant's forecast policy. Its encoding is the form that its digest covers.
type Policy struct {
	Version      string           `json:"version"`
	Mode         string           `json:"mode"`
	LimitsBP     map[string]int64 `json:"limits_bp"`
	Unquantified *int64           `json:"unquantified_impact_bp,omitzero"`
	Drift        *int64           `json:"drift_impact_bp,omitzero"`
	Autonomy     struct {
		WindowMS  int64 `json:"window_ms"`
		BudgetBP  int64 `json:"budget_bp"`
		FloorBP   int64 `json:"floor_bp"`
		Overrides []struct {
			Agent    string `json:"agent"`
			BudgetBP int64  `json:"budget_bp"`
		} `json:"overrides"`
	} `json:"autonomy"`
	OnDivergence string `json:"on_material_divergence"`
	Effects      []struct {
		Class    string   `json:"class"`
		Resource string   `json:"resource,omitzero"`
		Effects  []string `json:"effects"`
	} `json:"effects"`
	Summaries   bool  `json:"summaries"`
	RetentionMS int64 `json:"retention_ms,omitzero"`
}

// Validate checks the settings that the gate relies on.
func (p *Policy) Validate() error {
	if p.Mode != "enforce" && p.Mode != "observe" || p.OnDivergence != "record" && p.OnDivergence != "revoke" || p.Autonomy.WindowMS < 1 {
		return failure.Policy.Errorf("the policy's mode, window or on_material_divergence is invalid")
	}
	for name := range p.LimitsBP {
		if !slices.Contains(dimensions, name) {
			return failure.Policy.Errorf("the policy has a limit on no known dimension")
		}
	}
	return nil
}

// Budget returns an agent's autonomy for one window.
func (p *Policy) Budget(agent string) int64 {
	for _, override := range p.Autonomy.Overrides {
		if override.Agent == agent {
			return override.BudgetBP
		}
	}
	return p.Autonomy.BudgetBP
}

// Findings are the codes with which the gate denies.
var Findings = []string{"FORECAST_LIMIT", "FORECAST_UNQUANTIFIED", "FORECAST_DRIFT", "AUTONOMY_BUDGET_EXHAUSTED"}

// A Verdict is a decision's "gate".
type Verdict struct {
	Code      string `json:"code"`
	Finding   string `json:"finding"`
	SpendBP   int64  `json:"spend_bp"`
	Dimension string `json:"dimension"`
	ValueBP   int64  `json:"value_bp"`
	LimitBP   int64  `json:"limit_bp"`
}

// Gate returns the verdict on a forecast, for an agent that has used usedBP of its autonomy.
func (p *Policy) Gate(f *Forecast, agent string, usedBP int64) Verdict {
	var over, worst Verdict
	var spend int64
	for _, name := range dimensions {
		c := f.Consequences[name].Figures
		if c == nil {
			continue
		}
		spend += c.Expected
		expected := ceil(c.residual()*c.Probability, whole)
		if limit, ok := p.LimitsBP[name]; ok && expected > limit && over.Dimension == "" {
			over = Verdict{Finding: "FORECAST_LIMIT", Dimension: name, ValueBP: expected, LimitBP: limit}
		}
		if c.residual() > worst.ValueBP {
			worst = Verdict{Dimension: name, ValueBP: c.residual()}
		}
	}
	spend = max(spend, p.Autonomy.FloorBP)
	reaches := func(threshold *int64) bool { return threshold != nil && worst.ValueBP >= max(*threshold, 1) }
	_, drifts := f.Basis.Drift.shift(f.State.Rules)

	v := worst
	switch budget := p.Budget(agent); {
	case over.Dimension != "":
		v = over
	case f.Uncertainty["epistemic"].value() == unquantified && reaches(p.Unquantified):
		v.Finding, v.LimitBP = "FORECAST_UNQUANTIFIED", *p.Unquantified
	case drifts && reaches(p.Drift):
		v.Finding, v.LimitBP = "FORECAST_DRIFT", *p.Drift
	case budget != wire.Max && usedBP+spend > budget:
		v = Verdict{Finding: "AUTONOMY_BUDGET_EXHAUSTED"}
	default:
		v = Verdict{Finding: "OK"}
	}
	v.Code, v.SpendBP = v.Finding, spend
	if p.Mode == "observe" {
		v.Code = "OK"
	}
	return v
}
