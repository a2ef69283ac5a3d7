package price

import (
	"errors"
	"fmt"
	"math/big"
	"strings"

	"github.com/cain42/cain/contract"
)

// million is the number of tokens that a rate is for, and the factor that changes nothing.
const million = 1_000_000

// Cost returns the price of a call to a model, named PROVIDER/MODEL, in millionths of a dollar.
//
// If the usage has a model, tier, region or kind of token that has no price, Cost returns an error, and with it
// the amount at the called model's dearest factors. The caller should then charge that or its hold,
// whichever is more.
func (t *Table) Cost(model string, u Usage) (micros int64, err error) {
	called, ok := t.Lookup(model)
	if !ok {
		return 0, fmt.Errorf("the price table has no model %.100q", model)
	}
	provider, _, _ := strings.Cut(model, "/")
	var total amount
	for _, part := range u.Parts {
		m := called
		if part.Model != "" {
			if m, ok = t.Lookup(provider + "/" + part.Model); !ok {
				m, err = called, errors.New("the answer names another model, which has no price")
			}
		}
		tier, tierKnown := m.tierFactor(u.Tier)
		region, regionKnown := m.regionFactor(u.Region)
		if !tierKnown || !regionKnown {
			// The names come from the answer, which must not reach a log.
			err = fmt.Errorf("the answer names a tier or region that has no price for %s", m.Name)
		}
		rates := m.rates
		if m.isLong(sum(part.Counts[:Output]...)) {
			rates = m.longRates
		}
		for kind, count := range part.Counts {
			if count > 0 && m.lacks(Kind(kind)) {
				err = m.missingRate(Kind(kind))
			}
			factor := tier
			// Most of Gemini's models give no flex discount on cache reads.
			if read := Kind(kind) == CacheRead || Kind(kind) == AudioCacheRead; read && strings.HasPrefix(m.Name, "gemini/") {
				factor = max(tier, million)
			}
			total.add(count, rates[kind], factor, region)
		}
	}
	total.add(called.billedSearches(u.Searches), called.search, million, million*million)
	return total.micros(), err
}

// Check says why a request within b has no price, if it has none.
func (m *Model) Check(b Bound) error {
	if _, known := m.tierFactor(b.Tier); !known {
		return fmt.Errorf("the price table has no tier %.40q for %s; add it under tiers in a price file", b.Tier, m.Name)
	}
	if _, known := m.regionFactor(b.Region); !known {
		return fmt.Errorf("the price table has no region %.40q for %s; add it under regions in a price file", b.Region, m.Name)
	}
	for kind, asked := range [kinds]bool{AudioInput: b.CarriesAudio, AudioOutput: b.AudioOutput, ImageOutput: b.ImageOutput} {
		if asked && m.lacks(Kind(kind)) {
			return m.missingRate(Kind(kind))
		}
	}
	return nil
}

// lacks reports whether the table omits a rate that no other can stand for: these can be many times those of text.
func (m *Model) lacks(kind Kind) bool {
	switch kind {
	case AudioInput, AudioCacheRead:
		return !m.hasAudioInput
	case AudioOutput, ImageOutput:
		return !m.produces(kind)
	}
	return false
}

func (m *Model) missingRate(kind Kind) error {
	if kind == AudioCacheRead {
		kind = AudioInput
	}
	return fmt.Errorf("the price table has no %s rate for %s; add one in a price file", rateKeys[kind], m.Name)
}

// produces reports whether the table gives the model a rate for AudioOutput or ImageOutput.
// Such a model may answer in that form without being asked to.
func (m *Model) produces(kind Kind) bool {
	return kind == AudioOutput && m.hasAudioOutput || kind == ImageOutput && m.hasImageOutput
}

// Worst returns the most that a call within b can cost, and its most tokens. The cost of a bound
// that fails Check is contract.Unlimited.
func (m *Model) Worst(b Bound) (micros, tokens int64) {
	rounds := max(b.Rounds, 1)
	input, output := product(b.Input, rounds), product(b.Output, rounds)
	if m.Check(b) != nil {
		return contract.Unlimited, sum(input, output)
	}
	var inputRate, outputRate int64
	for kind := range kinds {
		if !b.allows(kind) && !m.produces(kind) {
			continue
		}
		rate := m.rates[kind]
		// Most providers report all rounds as one part, so it is their total that can reach the step.
		if m.isLong(input) {
			rate = max(rate, m.longRates[kind])
		}
		if kind < Output {
			inputRate = max(inputRate, rate)
		} else {
			outputRate = max(outputRate, rate)
		}
	}
	tier, _ := m.tierFactor(b.Tier)
	region, _ := m.regionFactor(b.Region)
	tier, region = max(tier, million), max(region, million)

	var total amount
	total.add(b.Input, inputRate, tier, region, rounds)
	total.add(b.Output, outputRate, tier, region, rounds)
	total.add(m.billedSearches(b.Searches), m.search, million, million*million)
	return total.micros(), sum(input, output)
}

func (m *Model) isLong(input int64) bool { return m.longAbove > 0 && input > m.longAbove }

func (m *Model) billedSearches(searches int64) int64 {
	if m.searchPerPrompt {
		return min(searches, 1)
	}
	return searches
}

func (m *Model) tierFactor(name string) (factor int64, known bool) {
	name = tierName(name)
	return factorOf(m.tiers, name, isStandard(name) || isDiscounted(name))
}

// tierName joins two names of one tier: OpenAI answers "priority" to a request for "fast".
func tierName(name string) string {
	if name = strings.ToLower(name); name == "fast" {
		return "priority"
	}
	return name
}

// isDiscounted knows the tiers that never cost more than the standard one.
func isDiscounted(tier string) bool { return tier == "flex" || tier == "batch" }

func (m *Model) regionFactor(name string) (factor int64, known bool) {
	name = strings.ToLower(name)
	return factorOf(m.regions, name, isStandard(name))
}

// isStandard knows the providers' names for the tier and the region that cost the plain rates.
func isStandard(name string) bool {
	switch name {
	case "", "default", "standard", "standard_only", "unspecified", "on_demand", "global", "not_available":
		return true
	}
	return false
}

func factorOf(factors map[string]int64, name string, plain bool) (factor int64, known bool) {
	if factor, ok := factors[name]; ok {
		return factor, true
	}
	factor = million
	if plain {
		return factor, true
	}
	for _, f := range factors {
		factor = max(factor, f)
	}
	return factor, name == Auto
}

// An amount is an exact sum of tokens × rate × tier × region. The last three are each in millionths.
type amount struct{ total big.Int }

func (a *amount) add(factors ...int64) {
	term := big.NewInt(1)
	for _, factor := range factors {
		if factor <= 0 {
			return
		}
		term.Mul(term, big.NewInt(factor))
	}
	a.total.Add(&a.total, term)
}

// micros rounds up, and stops at the largest amount that the ledger holds.
func (a *amount) micros() int64 {
	const perMicro = million * million * million
	n := new(big.Int).Add(&a.total, big.NewInt(perMicro-1))
	if n.Quo(n, big.NewInt(perMicro)); !n.IsInt64() {
		return contract.Unlimited
	}
	return min(n.Int64(), contract.Unlimited)
}
