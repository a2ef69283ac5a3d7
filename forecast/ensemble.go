package forecast

import (
	"slices"
)

// modelEstimates are one model's estimates, by dimension.
type modelEstimates map[string]*Estimate

// add records a model's estimate, keeping the worse where it already has one.
func (v modelEstimates) add(dimension string, e Estimate) {
	if old := v[dimension]; old != nil {
		e = worse(*old, e)
	}
	e.ExpectedBP = share(e.ImpactBP, e.ProbabilityBP)
	v[dimension] = &e
}

var reversibilityOrder = []Reversibility{Reversible, Recoverable, Irreversible}

// worse takes the worse of each value, so that agreement never lowers risk. A
// mitigation survives only if both saw it.
func worse(a, b Estimate) Estimate {
	e := Estimate{
		ImpactBP: max(a.ImpactBP, b.ImpactBP), ProbabilityBP: max(a.ProbabilityBP, b.ProbabilityBP),
		TimeToEffectMS: min(a.TimeToEffectMS, b.TimeToEffectMS),
		Reversibility:  reversibilityOrder[max(slices.Index(reversibilityOrder, a.Reversibility), slices.Index(reversibilityOrder, b.Reversibility))],
		Models:         union(a.Models, b.Models), Evidence: union(a.Evidence, b.Evidence),
	}
	if a.Mitigation != nil && b.Mitigation != nil && a.Mitigation.Name == b.Mitigation.Name {
		e.Mitigation = &Mitigation{a.Mitigation.Name, max(a.Mitigation.ResidualImpactBP, b.Mitigation.ResidualImpactBP)}
	}
	return e
}

func union(a, b []string) []string {
	both := slices.Concat(a, b)
	slices.Sort(both)
	return slices.Compact(both)
}

// merge returns the consequences, and the widest gap between two
// models' expected values for one dimension, or nil if no two overlap.
func merge(t *features, models ...modelEstimates) (consequences map[string]Consequence, spread *int64) {
	merged, consequences := modelEstimates{}, map[string]Consequence{}
	for _, dimension := range Dimensions() {
		var expected []int64
		for _, v := range models {
			if e := v[dimension]; e != nil {
				merged.add(dimension, *e)
				expected = append(expected, e.ExpectedBP)
			}
		}
		if len(expected) > 1 {
			if gap := slices.Max(expected) - slices.Min(expected); spread == nil || gap > *spread {
				spread = new(gap)
			}
		}
		if e := merged[dimension]; e != nil {
			e.Horizon = Horizon{e.realised(0), e.realised(300_000), e.realised(86_400_000)}
			consequences[dimension] = Consequence{State: Modeled, Estimate: e}
		} else if t.applies(dimension) {
			consequences[dimension] = Consequence{State: NotModeled}
		} else {
			consequences[dimension] = Consequence{State: NotApplicable}
		}
	}
	return consequences, spread
}

func (e *Estimate) realised(afterMS int64) int64 {
	if afterMS >= e.TimeToEffectMS {
		return e.ExpectedBP
	}
	return ceilDiv(e.ExpectedBP*afterMS, e.TimeToEffectMS)
}
