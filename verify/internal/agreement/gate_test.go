package agreement

import (
	"math/rand/v2"
	"testing"

	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/verify/internal/risk"
	"github.com/cain42/cain/verify/internal/wire"
)

// figure favours round values, so that ties and exact limits are common.
func figure(r *rand.Rand) int64 { return pick(r, 0, 2500, 5000, 10_000, r.Int64N(10_001)) }

func randomForecast(r *rand.Rand) object {
	consequences := object{}
	for _, name := range forecast.Dimensions() {
		c := object{"state": "NOT_MODELED"}
		if r.IntN(7) == 0 {
			impact, probability := figure(r), figure(r)
			c = object{"state": "MODELED", "impact_bp": impact, "probability_bp": probability, "expected_bp": (impact*probability + 9999) / 10_000}
			if r.IntN(3) == 0 {
				c["mitigation"] = object{"name": pick(r, "quarantine", "restore_point"), "residual_impact_bp": min(impact, figure(r))}
			}
		}
		consequences[name] = c
	}
	recent, earlier := pick(r, 29, 30, 30, 30), pick(r, 9, 10, 40, 10_000)
	drift := object{"recent": recent, "recent_surprises": r.IntN(recent + 1), "earlier": earlier, "earlier_surprises": r.IntN(earlier + 1)}
	epistemic := pick(r, object{"state": "UNQUANTIFIED"}, object{"state": "MEASURED", "bp": 5000})
	return object{"consequences": consequences, "uncertainty": object{"epistemic": epistemic}, "basis": object{"drift": drift},
		"state_version": object{"runtime": pick(r, 1, 2)}}
}

func randomPolicy(r *rand.Rand) object {
	limits := object{}
	for _, name := range some(r, forecast.Dimensions()...) {
		limits[name] = figure(r)
	}
	budget := func() int64 { return pick(r, figure(r), 15_000, wire.Max) }
	p := object{"mode": pick(r, "enforce", "observe"), "limits_bp": limits, "autonomy": object{"budget_bp": budget(), "floor_bp": figure(r),
		"overrides": []object{{"agent": "special", "budget_bp": budget()}}}}
	for _, rule := range some(r, "unquantified_impact_bp", "drift_impact_bp") {
		p[rule] = figure(r)
	}
	return p
}

func TestGatesAgree(t *testing.T) {
	r, reached := rand.New(rand.NewPCG(3, 4)), map[[2]string]bool{}
	for range 4000 {
		f, p, agent, used := randomForecast(r), randomPolicy(r), pick(r, "special", "other"), pick(r, 0, figure(r), wire.Max)
		got := convert[risk.Policy](t, p).Gate(convert[risk.Forecast](t, f), agent, used)
		want := convert[risk.Verdict](t, forecast.Gate(forecast.Allowed, convert[forecast.Forecast](t, f), convert[forecast.Policy](t, p), agent, used))
		if got != *want {
			t.Fatalf("for %v\nunder %v\nthe verifier finds %+v\nand the cluster %+v", f, p, got, *want)
		}
		reached[[2]string{got.Finding, got.Code}] = true
	}
	if len(reached) != 2*len(risk.Findings)+1 {
		t.Fatalf("reached only %v, of each finding in each mode", reached)
	}
}
