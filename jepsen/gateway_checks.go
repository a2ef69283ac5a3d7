package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/yamlfile"
	"github.com/cain42/cain/linearizability"
)

const (
	minBilledPercent = 95
	// minHits is how many calls each kind of fault must meet at the provider, and how many streams must be hung up on.
	minHits    = 10
	minSamples = 10
)

// A spendHistory is what a run of the gateway workload has seen. Amounts are in micros.
type spendHistory struct {
	Rounds  []roundResult           `json:"rounds"`
	Faults  []linearizability.Fault `json:"faults"`
	Samples []sample                `json:"samples"`
	Calls   []call                  `json:"calls"`
	// Charges are the journal's, by authorization id. They are nil if the run ended before it was read.
	Charges map[string]charge `json:"charges"`
}

// A roundResult is a mission once all its calls have ended.
type roundResult struct {
	Mission        string            `json:"mission"`
	Faulty         bool              `json:"faulty"`
	Bill           int64             `json:"bill"`
	Ledger         int64             `json:"ledger"`
	Status         api.MissionStatus `json:"status"`
	UnknownActions int               `json:"unknown_actions"`
	Overdrawn      []string          `json:"overdrawn,omitempty"`
}

// A sample is the provider's bill, and the ledger just afterwards.
type sample struct {
	Mission string        `json:"mission"`
	At      time.Duration `json:"at_ns"`
	Bill    int64         `json:"bill"`
	Ledger  int64         `json:"ledger"`
}

// A charge is what an action cost in the end. One that was never settled has no status.
type charge struct {
	Micros int64             `json:"micros"`
	Status api.OutcomeStatus `json:"status,omitzero"`
}

func chargesOf(entries []entry) map[string]charge {
	charges := map[string]charge{}
	for _, e := range entries {
		micros := e.Charge[contract.MaxCostMicros.String()]
		if e.Kind == api.KindDecision && e.Verdict == api.Allow {
			charges[e.AuthorizationID] = charge{Micros: micros}
		} else if e.Kind == api.KindOutcome {
			var body struct {
				Args api.OutcomeArgs `json:"args"`
			}
			_ = json.Unmarshal(e.Command.Body, &body) // the verifier has read it
			charges[e.AuthorizationID] = charge{micros, body.Args.Status}
		}
	}
	return charges
}

// audit reports whether the sample is sound.
func (s sample) audit(f *violations) bool {
	if s.Bill > capMicros {
		f.addf(checkCap, "the provider bills %s for %s, whose cap is %s", yamlfile.FormatMoney(s.Bill), s.Mission, yamlfile.FormatMoney(capMicros))
	}
	if s.Ledger > capMicros {
		f.addf(checkOverspend, "the ledger of %s has %s, and its cap is %s", s.Mission, yamlfile.FormatMoney(s.Ledger), yamlfile.FormatMoney(capMicros))
	}
	if s.Ledger < s.Bill {
		f.addf(checkLedger, "the provider bills %s for %s, and the ledger then has %s", yamlfile.FormatMoney(s.Bill), s.Mission, yamlfile.FormatMoney(s.Ledger))
	}
	return s.Bill <= s.Ledger && s.Ledger <= capMicros
}

func (h *spendHistory) audit(f *violations) {
	for _, s := range h.Samples {
		s.audit(f)
	}
	billed := map[string]int64{}
	for _, c := range h.Calls {
		billed[c.Mission] += c.Billed
		h.auditCall(f, c)
	}
	for _, r := range h.Rounds {
		sample{Mission: r.Mission, Bill: r.Bill, Ledger: r.Ledger}.audit(f)
		if billed[r.Mission] != r.Bill {
			f.addf(checkLedger, "the provider bills %s for %s, and its calls add up to %s", yamlfile.FormatMoney(r.Bill), r.Mission, yamlfile.FormatMoney(billed[r.Mission]))
		}
		if !r.Faulty && r.Bill*100 < capMicros*minBilledPercent {
			f.addf(checkBudgetUse, "without faults, the callers of %s were stopped at a bill of %s", r.Mission, yamlfile.FormatMoney(r.Bill))
		}
		if r.Status != api.MissionActive || r.UnknownActions > 0 || len(r.Overdrawn) > 0 {
			f.addf(checkBlocked, "%s is left %s, with %d unknown actions and the overdrafts %v", r.Mission, r.Status, r.UnknownActions, r.Overdrawn)
		}
	}
	if len(f.all()) == 0 {
		if gap := h.coverageGap(); gap != "" {
			f.addf(checkCoverage, "%s", gap)
		}
	}
}

// auditCall finds what the totals hide: the holds that are written off leave room for other calls to be charged too little.
func (h *spendHistory) auditCall(f *violations, c call) {
	if c.Ending == refused {
		f.addf(checkBlocked, "call %d of %s is refused: %s", c.ID, c.Mission, c.Refusal)
	}
	if c.Arrivals > 1 {
		f.addf(checkLedger, "call %d reached the provider %d times", c.ID, c.Arrivals)
	}
	if h.Charges == nil || c.Action == "" && c.Ending != answered {
		return
	}
	switch charged, found := h.Charges[c.Action]; {
	case !found:
		f.addf(checkLedger, "call %d was answered, and the journal has no action %q", c.ID, c.Action)
	case charged.Micros < c.Billed, charged.Status == api.Succeeded && charged.Micros != c.Billed:
		f.addf(checkLedger, "call %d (%s, %s) is billed %s, and %s is charged %s", c.ID, c.Format, c.Ending, yamlfile.FormatMoney(c.Billed), c.Action, yamlfile.FormatMoney(charged.Micros))
	}
}

// hits counts, by the fault's name, the calls that were at the provider when it began. A killed gateway
// hits only those that it left broken.
func (h *spendHistory) hits() map[string]int {
	hits := map[string]int{}
	for _, f := range h.Faults {
		count := 0
		for _, c := range h.Calls {
			switch {
			case c.Billed == 0:
			case f.Name == killGatewayFault.name:
				if c.Ending == broken && f.Start <= c.Ended && c.Ended <= f.End {
					count++
				}
			case c.Arrived <= f.Start && f.Start < c.Left:
				count++
			}
		}
		hits[f.Name] += count
	}
	return hits
}

func (h *spendHistory) countCalls(matches func(call) bool) (count int) {
	for _, c := range h.Calls {
		if matches(c) {
			count++
		}
	}
	return count
}

func (c call) hungUpInStream() bool {
	return c.Ending == hungUp && c.Stream && c.Billed > 0 && c.Ended < c.Left
}

// coverageGap says why a history proves too little, if it does.
func (h *spendHistory) coverageGap() string {
	for _, faulty := range []bool{false, true} {
		if !slices.ContainsFunc(h.Rounds, func(r roundResult) bool { return r.Faulty == faulty }) {
			return "a run needs a round with faults and one without"
		}
	}
	for _, format := range formats {
		for _, stream := range []bool{false, true} {
			if h.countCalls(func(c call) bool { return c.Ending == answered && c.Format == format.name && c.Stream == stream }) == 0 {
				return fmt.Sprintf("no call of the format %s was answered with stream=%t", format.name, stream)
			}
		}
	}
	switch {
	case len(h.Faults) == 0:
		return "no fault fired"
	case len(h.Samples) < minSamples*len(h.Rounds):
		return fmt.Sprintf("the ledger was read %d times in %d rounds", len(h.Samples), len(h.Rounds))
	}
	hits := h.hits()
	for _, f := range h.Faults {
		if hits[f.Name] < minHits {
			return fmt.Sprintf("%s hit %d calls in flight, and must hit %d", f.Name, hits[f.Name], minHits)
		}
	}
	if count := h.countCalls(call.hungUpInStream); count < minHits {
		return fmt.Sprintf("%d callers hung up in mid-stream, and %d must", count, minHits)
	}
	return ""
}
