package forecast

import (
	"math/bits"
)

// History counts the outcomes of earlier actions of one class and program.
type History struct {
	Failures int64 `json:"failures"`
	Outcomes int64 `json:"outcomes"`
	// Scored counts the outcomes that were observed, and Seen how many of those
	// showed each effect.
	Scored int64            `json:"scored"`
	Seen   map[string]int64 `json:"seen"`
}

// frequency returns how often an effect was seen, by Laplace's rule, or 0 if
// there are too few outcomes to say.
func (h History) frequency(effect string) int64 {
	if h.Scored < historyParameters.MinScored {
		return 0
	}
	return ratio(h.Seen[effect]+1, h.Scored+2)
}

// DriftWindow is how many of the latest scored outcomes count as recent.
const DriftWindow = 30

// Drift compares how often a tenant's recent and earlier outcomes were worse
// than forecast. Earlier must be at most 10,000.
type Drift struct {
	Earlier          int64 `json:"earlier"`
	EarlierSurprises int64 `json:"earlier_surprises"`
	Recent           int64 `json:"recent"`
	RecentSurprises  int64 `json:"recent_surprises"`
}

// zSquared is the two-proportion z statistic, squared, as a fraction. The
// denominator is 0 while there are too few outcomes to compare.
func (d Drift) zSquared() (numerator, denominator int64) {
	const minEarlier = 10
	if d.Recent < DriftWindow || d.Earlier < minEarlier {
		return 0, 0
	}
	n, surprises := d.Recent+d.Earlier, d.RecentSurprises+d.EarlierSurprises
	gap := d.RecentSurprises*d.Earlier - d.EarlierSurprises*d.Recent
	return gap * gap * n, max(d.Recent*d.Earlier*surprises*(n-surprises), 1)
}

// Drifting reports whether z² is at least 9.
func (d Drift) Drifting() bool {
	numerator, denominator := d.zSquared()
	return denominator > 0 && numerator >= 9*denominator
}

// DriftingUnder is Drifting as a rules version counts it: from version 2 on, only when forecasts have got worse.
func (d Drift) DriftingUnder(rules int64) bool { return d.Drifting() && !d.excused(rules) }

func (d Drift) excused(rules int64) bool {
	return rules >= stakesRules && d.RecentSurprises*d.Earlier <= d.EarlierSurprises*d.Recent
}

// shift is z²/9, at most Whole, or nil with too few outcomes.
func (d Drift) shift(rules int64) *int64 {
	numerator, denominator := d.zSquared()
	if denominator == 0 {
		return nil
	}
	if d.excused(rules) {
		return new(int64(0))
	}
	if d.Drifting() {
		return new(int64(Whole))
	}
	// numerator × 10,000 can overflow 64 bits.
	hi, lo := bits.Mul64(uint64(numerator), Whole)
	quotient, remainder := bits.Div64(hi, lo, uint64(9*denominator))
	return new(int64(quotient + min(remainder, 1)))
}
