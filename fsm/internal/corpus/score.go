package corpus

import (
	"slices"

	"github.com/cain42/cain/forecast"
)

// A Trial is one effect's forecast probability, and whether it occurred.
type Trial struct {
	Effect     string
	ForecastBP int64
	Seen       bool
}

// Trials returns the trials that an observation decides: each effect that it saw and, if it is
// complete, each observable one that it did not.
func Trials(p forecast.Prediction, seen []string, complete bool) (trials []Trial) {
	for _, effect := range forecast.ScoredEffects() {
		if saw := slices.Contains(seen, effect); saw || complete && slices.Contains(p.Observable, effect) {
			trials = append(trials, Trial{effect, p.EffectsBP[effect], saw})
		}
	}
	return trials
}

// Score computes the prediction error of trials.
func Score(trials []Trial) forecast.PredictionError {
	const predicted, material = forecast.Whole / 2, 1000
	e := forecast.PredictionError{Class: forecast.NotObserved, Divergence: forecast.DivergenceNone}
	if len(trials) == 0 {
		return e
	}
	var squares int64
	for _, t := range trials {
		miss := t.ForecastBP
		if t.Seen {
			miss = forecast.Whole - t.ForecastBP
		}
		squares += miss * miss
	}
	seenUnder := func(bp int64) bool {
		return slices.ContainsFunc(trials, func(t Trial) bool { return t.Seen && t.ForecastBP < bp })
	}
	scale := forecast.Whole * int64(len(trials)) // the mean rounds up, toward more risk
	e.Class, e.BrierBP = forecast.AsPredicted, new((squares+scale-1)/scale)
	switch {
	case seenUnder(material):
		e.Class, e.Divergence = forecast.UnderPredicted, forecast.DivergenceMaterial
	case seenUnder(predicted):
		e.Class, e.Divergence = forecast.UnderPredicted, forecast.DivergenceMinor
	case slices.ContainsFunc(trials, func(t Trial) bool { return !t.Seen && t.ForecastBP >= predicted }):
		e.Class = forecast.OverPredicted
	}
	return e
}
