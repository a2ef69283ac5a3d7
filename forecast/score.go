package forecast

import "slices"

// ErrorClass says how an outcome compared with its forecast.
type ErrorClass string

// The classes. An effect was predicted if its probability was at least half.
const (
	AsPredicted    ErrorClass = "AS_PREDICTED"
	OverPredicted  ErrorClass = "OVER_PREDICTED"  // a predicted effect was absent
	UnderPredicted ErrorClass = "UNDER_PREDICTED" // an effect was seen that was not predicted
	NotObserved    ErrorClass = "NOT_OBSERVED"
)

// Divergence says how far an outcome went beyond its forecast.
type Divergence string

// The divergences.
const (
	DivergenceNone     Divergence = "NONE"
	DivergenceMinor    Divergence = "MINOR"
	DivergenceMaterial Divergence = "MATERIAL" // an effect was seen that was forecast under 1,000 bp
)

// A PredictionError scores one forecast.
type PredictionError struct {
	Class ErrorClass `json:"class"`
	// BrierBP is the mean of (p−o)² over the scored effects, if there are any.
	BrierBP           *int64     `json:"brier_bp,omitzero"`
	Divergence        Divergence `json:"divergence"`
	ObservationDigest string     `json:"observation_digest,omitzero"`
	// CorpusEntry is the head of the tenant's corpus with this outcome added.
	CorpusEntry string `json:"corpus_entry,omitzero"`
}

// A Trial is one effect's forecast probability, and whether it came about.
type Trial struct {
	Effect     string
	ForecastBP int64
	Seen       bool
}

// Trials returns what an observation settles: each effect that it saw and, if
// it is complete, each observable one that it did not.
func (p Prediction) Trials(seen []string, complete bool) (trials []Trial) {
	for _, effect := range ScoredEffects() {
		if saw := slices.Contains(seen, effect); saw || complete && slices.Contains(p.Observable, effect) {
			trials = append(trials, Trial{effect, p.EffectsBP[effect], saw})
		}
	}
	return trials
}

// Score sums trials up.
func Score(trials []Trial) PredictionError {
	const predicted, material = Whole / 2, 1000
	e := PredictionError{Class: NotObserved, Divergence: DivergenceNone}
	if len(trials) == 0 {
		return e
	}
	var squares int64
	for _, t := range trials {
		miss := t.ForecastBP
		if t.Seen {
			miss = Whole - t.ForecastBP
		}
		squares += miss * miss
	}
	seenUnder := func(bp int64) bool {
		return slices.ContainsFunc(trials, func(t Trial) bool { return t.Seen && t.ForecastBP < bp })
	}
	e.Class, e.BrierBP = AsPredicted, new(ceilDiv(squares, Whole*int64(len(trials))))
	switch {
	case seenUnder(material):
		e.Class, e.Divergence = UnderPredicted, DivergenceMaterial
	case seenUnder(predicted):
		e.Class, e.Divergence = UnderPredicted, DivergenceMinor
	case slices.ContainsFunc(trials, func(t Trial) bool { return !t.Seen && t.ForecastBP >= predicted }):
		e.Class = OverPredicted
	}
	return e
}
