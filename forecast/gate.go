package forecast

import "github.com/cain42/cain/contract"

// The gate's codes.
const (
	Allowed           = "OK"
	OverLimit         = "FORECAST_LIMIT"
	TooUnquantified   = "FORECAST_UNQUANTIFIED"
	Drifted           = "FORECAST_DRIFT"
	AutonomyExhausted = "AUTONOMY_BUDGET_EXHAUSTED"
)

// A Verdict is the gate's answer.
type Verdict struct {
	// Code is the answer that is enforced. In observe mode it is never the gate's own
	// denial, which is left in Finding.
	Code    string `json:"code"`
	Finding string `json:"finding"`
	// Dimension, ValueBP and LimitBP give the details of a finding about the forecast.
	Dimension string `json:"dimension,omitzero"`
	ValueBP   int64  `json:"value_bp,omitzero"`
	LimitBP   int64  `json:"limit_bp,omitzero"`
	// SpendBP is the autonomy that the action takes if it is admitted.
	SpendBP int64 `json:"spend_bp"`
}

// Gate decides on an action from its forecast. prior is the code from the contract's checks,
// and Gate can only turn an allow into a deny. usedBP is the autonomy that the root agent has
// spent in this window.
func Gate(prior string, f *Forecast, p *Policy, agent string, usedBP int64) Verdict {
	v := find(f, p)
	v.SpendBP = max(f.TotalExpectedBP(), p.Autonomy.FloorBP)
	if budget := p.Autonomy.BudgetOf(agent); v.Finding == Allowed && budget != contract.Unlimited && usedBP+v.SpendBP > budget {
		v.Finding = AutonomyExhausted
	}
	if v.Code = prior; prior == Allowed && p.Mode != Observe {
		v.Code = v.Finding
	}
	return v
}

func find(f *Forecast, p *Policy) Verdict {
	var worst Verdict // the highest impact
	for _, dimension := range Dimensions() {
		e := f.Consequences[dimension].Estimate
		if e == nil {
			continue
		}
		impact, expected := e.Residual()
		if limit, limited := p.LimitsBP[dimension]; limited && expected > limit {
			return Verdict{Finding: OverLimit, Dimension: dimension, ValueBP: expected, LimitBP: limit}
		}
		if impact > worst.ValueBP {
			worst = Verdict{Dimension: dimension, ValueBP: impact}
		}
	}
	reaches := func(bp *int64) bool { return bp != nil && worst.Dimension != "" && worst.ValueBP >= *bp }
	switch {
	case f.Uncertainty["epistemic"].State == Unquantified && reaches(p.UnquantifiedImpactBP):
		worst.Finding, worst.LimitBP = TooUnquantified, *p.UnquantifiedImpactBP
	case f.Basis.Drift.DriftingUnder(f.StateVersion.Runtime) && reaches(p.DriftImpactBP):
		worst.Finding, worst.LimitBP = Drifted, *p.DriftImpactBP
	default:
		return Verdict{Finding: Allowed}
	}
	return worst
}
