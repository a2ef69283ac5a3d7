package risk

import (
	"math/big"

	"github.com/cain42/cain/verify/internal/failure"
)

// What uncertainty.value gives in place of a figure.
const (
	unquantified  = -1
	notApplicable = -2
	invalid       = -3
)

type uncertainty struct {
	State string `json:"state"`
	BP    *int64 `json:"bp"`
}

func (u uncertainty) value() int64 {
	switch {
	case u.State == "MEASURED" && u.BP != nil && within(*u.BP, whole):
		return *u.BP
	case u.State == "UNQUANTIFIED" && u.BP == nil:
		return unquantified
	case u.State == "NOT_APPLICABLE" && u.BP == nil:
		return notApplicable
	}
	return invalid
}

type history struct {
	Outcomes int64            `json:"outcomes"`
	Scored   int64            `json:"scored"`
	Failures int64            `json:"failures"`
	Seen     map[string]int64 `json:"seen"`
}

// maxCount is far above any count, since counts are halved, and keeps products within 64 bits.
const maxCount = 1 << 24

func (h history) valid() bool {
	return within(h.Outcomes, maxCount) && within(h.Scored, h.Outcomes) && within(h.Failures, h.Outcomes)
}

// Drift counts a tenant's scored outcomes, and the under-predicted among them.
type Drift struct {
	Recent           int64 `json:"recent"`
	RecentSurprises  int64 `json:"recent_surprises"`
	Earlier          int64 `json:"earlier"`
	EarlierSurprises int64 `json:"earlier_surprises"`
}

func (d Drift) valid() bool {
	return within(d.Recent, window) && within(d.RecentSurprises, d.Recent) && within(d.Earlier, maxCount) && within(d.EarlierSurprises, d.Earlier)
}

// shift returns ⌈W·z²/9⌉ up to W, and whether z² ≥ 9. After rules version 1, a change for the better counts as none.
func (d Drift) shift(rules int64) (bp int64, drifts bool) {
	if d.Recent < window || d.Earlier < 10 {
		return unquantified, false
	}
	n, k, gap := d.Recent+d.Earlier, d.RecentSurprises+d.EarlierSurprises, d.RecentSurprises*d.Earlier-d.EarlierSurprises*d.Recent
	if rules > 1 && gap < 0 {
		return 0, false
	}
	above := new(big.Int).Mul(big.NewInt(gap*gap), big.NewInt(n*whole))
	below := big.NewInt(9)
	if spread := k * (n - k); spread > 0 {
		below.Mul(big.NewInt(9*d.Recent*d.Earlier), big.NewInt(spread))
	}
	floor, rest := new(big.Int).QuoRem(above, below, new(big.Int))
	if floor.Cmp(big.NewInt(whole)) >= 0 {
		return whole, true
	}
	return floor.Int64() + int64(rest.Sign()), false
}

func share(part, of int64) int64 {
	if of == 0 {
		return unquantified
	}
	return ceil(whole*part, of)
}

func (f *Forecast) aleatoric() int64 {
	bp, highest := int64(unquantified), int64(0)
	for _, name := range dimensions {
		if c := f.Consequences[name].Figures; c != nil && c.Expected > highest {
			bp, highest = ceil(4*c.Probability*(whole-c.Probability), whole), c.Expected
		}
	}
	return bp
}

func (f *Forecast) checkUncertainty(unresolvedBP int64) error {
	h := f.Basis.History
	shift, _ := f.Basis.Drift.shift(f.State.Rules)
	epistemic := int64(unquantified)
	if h.Scored > 0 {
		epistemic = share(1, h.Scored+1)
	}
	stated := func(name string) int64 { return f.Uncertainty[name].value() }
	environment := min(stated("environment"), unquantified)
	if f.State.Rules > 1 {
		environment = stated("environment") // CheckExposure compares it with the stakes
	}
	wanted := []struct {
		name  string
		value int64
	}{{"aleatoric", f.aleatoric()}, {"epistemic", epistemic}, {"data", unresolvedBP}, {"distribution_shift", shift},
		{"sensor", share(h.Outcomes-h.Scored, h.Outcomes)}, {"execution", share(h.Failures, h.Outcomes)},
		{"model", stated("model")}, {"environment", environment}, {"dependency", min(stated("dependency"), unquantified)}}
	if len(f.Uncertainty) != len(wanted) {
		return failure.Forecast.Errorf("the forecast does not have 9 uncertainties")
	}
	for _, want := range wanted {
		if got := stated(want.name); got == invalid || got != want.value {
			return failure.Forecast.Errorf("the %s uncertainty does not follow from the forecast's own figures", want.name)
		}
	}
	return nil
}

// MostUncertain returns the figure that a step's max_uncertainty_bp caps.
func (f *Forecast) MostUncertain() (bp int64) {
	if f.Uncertainty["epistemic"].value() == unquantified {
		return whole
	}
	for _, u := range f.Uncertainty {
		bp = max(bp, u.value())
	}
	return bp
}
