package forecast

import (
	"cmp"
	"slices"

	"github.com/cain42/cain/contract"
)

var hazardNames = contract.Hazards()

// hazardExtents has, for each of hazardNames, 0 or the place of its extent, from 1 to 3.
type hazardExtents [9]int8

func extentsOf(a *Assessment) (extents hazardExtents) {
	for _, h := range a.Hazards {
		if i := slices.Index(hazardNames, h.Name); i >= 0 {
			extents[i] = max(extents[i], h.Extent.place())
		}
	}
	return extents
}

// place counts an extent that is not known as the worst.
func (e Extent) place() int8 {
	switch e {
	case ExtentOne:
		return 1
	case ExtentMany:
		return 2
	}
	return 3
}

// hazardHarms maps hazards and their extents to harms. Discarded work is left to stakesHarms.
func hazardHarms(t *features) modelEstimates {
	p, v := &hazardParameters, modelEstimates{}
	for i, name := range hazardNames {
		if t.hazards[i] == 0 {
			continue
		}
		impacts := p.MainBP
		for _, dimension := range p.Dimensions[name] {
			impact := min(impacts[t.hazards[i]-1], cmp.Or(p.MaxBP[dimension], Whole))
			v.add(dimension, harm{dimension, impact, Whole, 0, Irreversible}.estimate(modelHazard, name, execParameters.NamedBP))
			impacts = p.OtherBP
		}
	}
	return v
}

// stakesHarms rates discarded work and plain pushes by what the runner measured, or else at their worst.
func stakesHarms(t *features) modelEstimates {
	v := modelEstimates{}
	add := func(dimension string, e Estimate, unmeasured bool) {
		if unmeasured {
			e.Evidence = union(e.Evidence, []string{string(Unquantified)})
		}
		v.add(dimension, e)
	}
	if w := &t.workspace; w.discards {
		evidence := contract.HazardDiscardsWork
		if t.hazards[slices.Index(hazardNames, evidence)] == 0 {
			evidence = evidenceSettings
		}
		for _, dimension := range stakesParameters.Dimensions {
			e := harm{dimension, w.impactBP, Whole, 0, Irreversible}.estimate(modelStakes, evidence, execParameters.NamedBP)
			add(dimension, t.weigh(contract.HazardDiscardsWork, e), w.unmeasured)
		}
	}
	if t.pushes {
		harms, measured := stakesParameters.Pushes[t.push]
		evidence := "push_" + string(t.push)
		if !measured {
			harms, evidence = stakesParameters.Pushes[PushUnknownRemote], "push"
		}
		for _, h := range harms {
			add(h.Dimension, h.estimate(modelStakes, evidence, execParameters.NamedBP), !measured)
		}
	}
	return v
}

// chargeImpactBP puts a charge on the logarithmic scale, by its leading digit and its number of digits.
func chargeImpactBP(micros int64) int64 {
	p := &financialParameters
	if micros <= 0 {
		return 0
	}
	units, bp := max(micros/p.UnitMicros, 1), int64(0)
	for ; units >= 10; units /= 10 {
		bp += p.DecadeBP
	}
	return min(max(bp+p.DigitBP[units-1], p.MinBP), p.MaxBP)
}

// financial counts a charge as certain to be spent.
func financial(t *features) modelEstimates {
	v := modelEstimates{}
	if t.chargeBP > 0 {
		v.add("financial", harm{"financial", t.chargeBP, Whole, 0, Irreversible}.estimate(modelFinancial, "charge", Whole))
	}
	return v
}
