// Package corpus is what a tenant has learned from its outcomes: a hash chain
// over every scored one, and bounded counts for history, drift and calibration.
// The outcomes themselves are in the journal.
package corpus

import (
	"maps"
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/signing/cj1"
)

// On reaching their cap, counts are halved, which also lets old outcomes fade.
const (
	maxHistories = 1024 // past this, the one that has gone unused longest is dropped
	maxOutcomes  = 1000 // in one history
	maxEarlier   = 10_000
)

// A Corpus is one tenant's. Its zero value is empty.
type Corpus struct {
	Head      string              `json:"head"`
	Size      int64               `json:"size"`
	Histories map[string]*history `json:"histories"`
	// Recent says of the latest scored outcomes, oldest first, whether each was
	// worse than forecast.
	Recent   []bool                        `json:"recent"`
	Drift    forecast.Drift                `json:"drift"`
	Classes  map[forecast.ErrorClass]int64 `json:"classes"`
	Material int64                         `json:"material"`
	BrierSum int64                         `json:"brier_sum"`
	Bins     [10]bin                       `json:"bins"`
}

type history struct {
	forecast.History
	// LastSeq is the record that last added to it.
	LastSeq int64 `json:"last_seq"`
}

type bin struct {
	Trials      int64 `json:"trials"`
	ForecastSum int64 `json:"forecast_sum"`
	Seen        int64 `json:"seen"`
}

// Clone returns a copy that later outcomes do not change.
func (c *Corpus) Clone() Corpus {
	cloned := *c
	cloned.Recent, cloned.Classes, cloned.Histories = slices.Clone(c.Recent), maps.Clone(c.Classes), maps.Clone(c.Histories)
	for key, h := range cloned.Histories {
		cloned.Histories[key] = new(*h)
		cloned.Histories[key].Seen = maps.Clone(h.Seen)
	}
	return cloned
}

// Basis returns what a forecast for the history key is based on.
func (c *Corpus) Basis(key string) forecast.Basis {
	basis := forecast.Basis{Drift: c.Drift}
	if h := c.Histories[key]; h != nil {
		basis.History = h.History
		basis.History.Seen = maps.Clone(h.Seen)
	}
	return basis
}

// An Outcome is what the corpus needs to know about how one action ended.
type Outcome struct {
	Key               string
	Seq               int64
	AuthorizationID   string
	ForecastDigest    string
	ObservationDigest string
	Trials            []Trial
	Failed            bool
}

// entry is a link of the chain. Its digest is the next link's Prev.
type entry struct {
	AuthorizationID   string              `json:"authorization_id"`
	BrierBP           int64               `json:"brier_bp"`
	Class             forecast.ErrorClass `json:"class"`
	Divergence        forecast.Divergence `json:"divergence"`
	ForecastDigest    string              `json:"forecast_digest"`
	ObservationDigest string              `json:"observation_digest"`
	Prev              string              `json:"prev"`
}

// Add scores an outcome and learns from it.
func (c *Corpus) Add(o Outcome) forecast.PredictionError {
	e := Score(o.Trials)
	e.ObservationDigest = o.ObservationDigest
	if c.Classes == nil {
		c.Classes = map[forecast.ErrorClass]int64{}
	}
	c.Classes[e.Class]++
	if o.Key != "" {
		c.history(o.Key).add(o)
	}
	if e.Class == forecast.NotObserved {
		return e
	}
	c.Head = contract.Digest(cj1.MustMarshal(entry{o.AuthorizationID, *e.BrierBP, e.Class, e.Divergence, o.ForecastDigest, o.ObservationDigest, c.Head}))
	e.CorpusEntry = c.Head
	c.Size++
	c.BrierSum += *e.BrierBP
	c.Material += count(e.Divergence == forecast.DivergenceMaterial)
	for _, t := range o.Trials {
		b := &c.Bins[min(t.ForecastBP/1000, 9)]
		b.Trials, b.ForecastSum, b.Seen = b.Trials+1, b.ForecastSum+t.ForecastBP, b.Seen+count(t.Seen)
	}
	c.addToDrift(e.Class == forecast.UnderPredicted)
	return e
}

func count(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

func (c *Corpus) history(key string) *history {
	if h := c.Histories[key]; h != nil {
		return h
	}
	if c.Histories == nil {
		c.Histories = map[string]*history{}
	}
	if len(c.Histories) >= maxHistories {
		stalest := "" // no two have the same LastSeq, so map order doesn't matter
		for key, h := range c.Histories {
			if stalest == "" || h.LastSeq < c.Histories[stalest].LastSeq {
				stalest = key
			}
		}
		delete(c.Histories, stalest)
	}
	c.Histories[key] = &history{History: forecast.History{Seen: map[string]int64{}}}
	return c.Histories[key]
}

// halve rounds up, so that something that was seen once is not forgotten, and
// no count overtakes the total that it is part of.
func halve(n int64) int64 { return (n + 1) / 2 }

func (h *history) add(o Outcome) {
	if h.Outcomes >= maxOutcomes {
		h.Outcomes, h.Scored, h.Failures = halve(h.Outcomes), halve(h.Scored), halve(h.Failures)
		for effect, n := range h.Seen {
			h.Seen[effect] = halve(n)
		}
	}
	h.LastSeq = o.Seq
	h.Outcomes++
	h.Failures += count(o.Failed)
	h.Scored += count(len(o.Trials) > 0)
	for _, t := range o.Trials {
		if t.Seen {
			h.Seen[t.Effect]++
		}
	}
}

func (c *Corpus) addToDrift(surprise bool) {
	d := &c.Drift
	if len(c.Recent) == forecast.DriftWindow {
		if d.Earlier >= maxEarlier {
			d.Earlier, d.EarlierSurprises = halve(d.Earlier), halve(d.EarlierSurprises)
		}
		oldest := count(c.Recent[0])
		d.Earlier, d.EarlierSurprises, d.RecentSurprises = d.Earlier+1, d.EarlierSurprises+oldest, d.RecentSurprises-oldest
		c.Recent = c.Recent[1:]
	}
	c.Recent = append(c.Recent, surprise)
	d.Recent, d.RecentSurprises = int64(len(c.Recent)), d.RecentSurprises+count(surprise)
}

// View compares forecast probabilities with observed frequencies.
func (c *Corpus) View(rules int64) api.CalibrationView {
	mean := func(sum, n int64) *int64 {
		if n == 0 {
			return nil
		}
		return new((sum + n/2) / n)
	}
	view := api.CalibrationView{CorpusHead: c.Head, Scored: c.Size, Classes: c.Classes, Material: c.Material,
		BrierBP: mean(c.BrierSum, c.Size), Drift: c.Drift, Drifting: c.Drift.DriftingUnder(rules)}
	for i, b := range c.Bins {
		view.Bins = append(view.Bins, api.CalibrationBin{FromBP: int64(i) * 1000, Trials: b.Trials,
			ForecastBP: mean(b.ForecastSum, b.Trials), ObservedBP: mean(b.Seen*forecast.Whole, b.Trials)})
	}
	return view
}
