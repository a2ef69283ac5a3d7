package risk

import (
	"slices"

	"github.com/cain42/cain/verify/internal/wire"
)

// A Prediction is the part of a forecast that an outcome is scored against.
type Prediction [len(effects)]struct {
	bp         int16
	observable bool
}

// Prediction returns that part.
func (f *Forecast) Prediction() (p Prediction) {
	for i, effect := range effects {
		p[i].bp, p[i].observable = int16(f.EffectsBP[effect]), slices.Contains(f.Observable, effect)
	}
	return p
}

// An Observation is what an outcome's reporter saw.
type Observation struct {
	Changed   []string `json:"changed"`
	Effects   []string `json:"effects"`
	Truncated bool     `json:"truncated"`
}

// Seen returns the effects that the observation shows.
func (o *Observation) Seen() []string {
	if len(o.Changed) > 0 && !slices.Contains(o.Effects, "delete") {
		return append(slices.Clip(o.Effects), "write")
	}
	return o.Effects
}

// A Score is a prediction_error, without its corpus entry.
type Score struct {
	Class             string `json:"class"`
	Divergence        string `json:"divergence"`
	BrierBP           int64  `json:"brier_bp"`
	ObservationDigest string `json:"observation_digest"`
}

// Score compares a prediction with an observation, which may be nil.
func (p Prediction) Score(o *Observation, ran bool) Score {
	s := Score{Class: "NOT_OBSERVED", Divergence: "NONE"}
	if o == nil {
		return s
	}
	s.ObservationDigest = wire.Digest(wire.Encode(o))
	var squares, count, highestAbsent int64
	lowestSeen, seen := int64(whole), o.Seen()
	for i, effect := range effects {
		switch bp := int64(p[i].bp); {
		case slices.Contains(seen, effect):
			squares, count, lowestSeen = squares+(whole-bp)*(whole-bp), count+1, min(lowestSeen, bp)
		case ran && !o.Truncated && p[i].observable:
			squares, count, highestAbsent = squares+bp*bp, count+1, max(highestAbsent, bp)
		}
	}
	switch {
	case count == 0:
		return s
	case lowestSeen < whole/10:
		s.Class, s.Divergence = "UNDER_PREDICTED", "MATERIAL"
	case lowestSeen < whole/2:
		s.Class, s.Divergence = "UNDER_PREDICTED", "MINOR"
	case highestAbsent >= whole/2:
		s.Class = "OVER_PREDICTED"
	default:
		s.Class = "AS_PREDICTED"
	}
	s.BrierBP = ceil(squares, whole*count)
	return s
}

const (
	window    = 30 // recent outcomes
	halvingAt = 10_000
)

// A Corpus is the end of a tenant's chain of scored outcomes.
type Corpus struct {
	Drift  Drift
	head   string
	recent []int64 // 1 for a surprise, oldest first
}

// Add chains a score, and returns its entry: "" if nothing was scored.
func (c *Corpus) Add(authorization, forecastDigest string, s Score) string {
	if s.Class == "NOT_OBSERVED" {
		return ""
	}
	d := &c.Drift
	if len(c.recent) == window {
		if d.Earlier == halvingAt {
			d.Earlier, d.EarlierSurprises = ceil(d.Earlier, 2), ceil(d.EarlierSurprises, 2)
		}
		d.Earlier++
		d.EarlierSurprises += c.recent[0]
		d.RecentSurprises -= c.recent[0]
		c.recent = c.recent[1:]
	}
	var surprise int64
	if s.Class == "UNDER_PREDICTED" {
		surprise = 1
	}
	c.recent = append(c.recent, surprise)
	d.Recent, d.RecentSurprises = int64(len(c.recent)), d.RecentSurprises+surprise
	c.head = wire.DigestOf(map[string]any{"authorization_id": authorization, "brier_bp": s.BrierBP, "class": s.Class,
		"divergence": s.Divergence, "forecast_digest": forecastDigest, "observation_digest": s.ObservationDigest, "prev": c.head})
	return c.head
}
