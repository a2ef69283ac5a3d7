package price

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cain42/cain/contract"
)

const testPrices = `
x-limits: &limits {context: 1M, max_output: 100k}
models:
  openai/plain: {<<: *limits, input: $1, output: $4}
  openai/tiny: {<<: *limits, input: $0.000001, output: $0.000001, cache_read: $0.000001}
  openai/huge: {<<: *limits, input: "$1,000,000", output: "$1,000,000", tiers: {priority: 999}, regions: {us: 999}}
  openai/full: {<<: *limits, input: $2, output: $10, cache_read: $0.20, audio_input: $32, audio_output: $64, search: $0.025,
    long_context: {above: 272000, input: $4, output: $15}, tiers: {flex: 0.5, priority: 2.5}}
  openai/cheaper-when-long: {<<: *limits, input: $2, output: $10, long_context: {above: 1000, input: $1, output: $5}}
  anthropic/large: {<<: *limits, input: $5, output: $25, cache_read: $0.50, tiers: {fast: 6}, regions: {us: 1.1}}
  anthropic/small: {<<: *limits, input: $1, output: $5, long_context: {above: 200000, input: $2, output: $7.50}}
  gemini/queries: {<<: *limits, input: $2, output: $12, cache_read: $0.20, image_output: $120, search: $0.014, tiers: {flex: 0.5}}
  gemini/prompts: {<<: *limits, input: $0.30, output: $2.50, audio_input: $1, search_per_prompt: $0.035}
`

func one(c Counts) []Part { return []Part{{Counts: c}} }

func TestCost(t *testing.T) {
	table := mustLoad(t, testPrices)
	for _, c := range []struct {
		name, model string
		usage       Usage
		want        int64
	}{
		{"nothing used", "openai/plain", Usage{Parts: one(Counts{})}, 0},
		{"rounded up", "openai/tiny", Usage{Parts: one(Counts{Input: 1})}, 1},
		{"rounded once", "openai/tiny", Usage{Parts: []Part{{Counts: Counts{Input: 1, Output: 1}}, {Counts: Counts{CacheRead: 999_998}}}}, 1},
		{"just over a micro", "openai/tiny", Usage{Parts: one(Counts{Input: 1_000_001})}, 2},
		{"omitted cache read", "openai/plain", Usage{Parts: one(Counts{CacheRead: 1000})}, 1000},
		{"omitted cache writes", "openai/plain", Usage{Parts: one(Counts{CacheWrite: 1000, CacheWrite1h: 10})}, 1250 + 25},
		{"omitted image input", "openai/plain", Usage{Parts: one(Counts{ImageInput: 100})}, 100},
		{"omitted audio cache read", "openai/full", Usage{Parts: one(Counts{AudioCacheRead: 10})}, 320},
		{"omitted search", "openai/plain", Usage{Searches: 2}, 20_000},
		{"omitted flex", "openai/plain", Usage{Parts: one(Counts{Input: 100}), Tier: "flex"}, 100},
		{"audio", "openai/full", Usage{Parts: one(Counts{AudioInput: 10, AudioOutput: 100})}, 320 + 6400},
		{"at the step", "openai/full", Usage{Parts: one(Counts{Input: 272_000, Output: 10})}, 544_000 + 100},
		{"cached tokens pass the step", "openai/full", Usage{Parts: one(Counts{Input: 1, CacheRead: 272_000, Output: 10})}, 4 + 108_800 + 150},
		{"each part has its own step", "anthropic/small", Usage{Parts: []Part{{Counts: Counts{Input: 150_000}}, {Counts: Counts{Input: 150_000}}}}, 300_000},
		{"a tier leaves searches alone", "openai/full", Usage{Parts: one(Counts{Input: 100}), Searches: 1, Tier: "priority"}, 500 + 25_000},
		{"fast is priority", "openai/full", Usage{Parts: one(Counts{Input: 100}), Tier: "fast"}, 500},
		{"flex", "openai/full", Usage{Parts: one(Counts{Input: 100, CacheRead: 100}), Tier: "FLEX"}, 110},
		{"Gemini's flex leaves cache reads alone", "gemini/queries", Usage{Parts: one(Counts{Input: 100, CacheRead: 100}), Tier: "flex"}, 120},
		{"fast mode in a region", "anthropic/large", Usage{Parts: one(Counts{Output: 100}), Tier: "fast", Region: "us"}, 16_500},
		{"an advisor", "anthropic/small", Usage{Parts: []Part{{Counts: Counts{Input: 10}}, {Model: "large-20260101", Counts: Counts{Input: 100}}}}, 510},
		{"image output", "gemini/queries", Usage{Parts: one(Counts{Output: 10, ImageOutput: 1120})}, 120 + 134_400},
		{"searches by query", "gemini/queries", Usage{Searches: 3}, 42_000},
		{"searches by prompt", "gemini/prompts", Usage{Searches: 3}, 35_000},
		{"no search", "gemini/prompts", Usage{}, 0},
		{"a negative count gives nothing back", "openai/plain", Usage{Parts: one(Counts{Input: -50, Output: 1})}, 4},
		{"no overflow", "openai/huge", Usage{Parts: one(Counts{Input: math.MaxInt64, Output: math.MaxInt64}), Tier: "priority", Region: "us"}, contract.Unlimited},
	} {
		if got, err := table.Cost(c.model, c.usage); got != c.want || err != nil {
			t.Errorf("%s: %d, %v; want %d", c.name, got, err, c.want)
		}
	}
}

func TestWhatHasNoPriceIsNeverFree(t *testing.T) {
	table := mustLoad(t, testPrices)
	if _, err := table.Cost("openai/unlisted", Usage{}); err == nil {
		t.Error("an unlisted model has a cost")
	}
	for want, u := range map[int64]Usage{
		3000: {Parts: one(Counts{Input: 100}), Tier: "secret"},
		550:  {Parts: one(Counts{Input: 100}), Region: "secret"},
		5:    {Parts: one(Counts{AudioInput: 1})},
		10:   {Parts: one(Counts{AudioCacheRead: 2})},
		25:   {Parts: one(Counts{AudioOutput: 1})},
		50:   {Parts: one(Counts{ImageOutput: 2})},
		500:  {Parts: []Part{{Model: "secret", Counts: Counts{Input: 100}}}},
	} {
		if got, err := table.Cost("anthropic/large", u); got != want || err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%+v: %d, %v; want %d and an error that does not quote the answer", u, got, err, want)
		}
	}
	m, _ := table.Lookup("openai/plain")
	for _, b := range []Bound{{Tier: "priority"}, {Region: "us"}, {AudioInput: true, CarriesAudio: true}, {AudioOutput: true}, {ImageOutput: true}} {
		if micros, _ := m.Worst(b); m.Check(b) == nil || micros != contract.Unlimited {
			t.Errorf("%+v passes the check, or is held at %d", b, micros)
		}
	}
}

func TestBuiltinGeminiModelsTakeAudio(t *testing.T) {
	for name, m := range Builtin().models {
		if err := m.Check(Bound{CarriesAudio: true}); strings.HasPrefix(name, "gemini/") && err != nil {
			t.Error(err)
		}
	}
}

func TestWorst(t *testing.T) {
	table := mustLoad(t, testPrices)
	for _, c := range []struct {
		name, model    string
		bound          Bound
		micros, tokens int64
	}{
		{"plain", "openai/plain", Bound{Input: 1000, Output: 100}, 1400, 1100},
		{"a model may answer with an image unasked", "gemini/queries", Bound{Output: 100}, 12_000, 100},
		{"a long prompt is held at the step", "anthropic/small", Bound{Input: 300_000, Output: 100}, 600_000 + 750, 300_100},
		{"the dearest write", "anthropic/large", Bound{Input: 100, CacheWrite1h: true}, 1000, 100},
		{"flex can fall back", "openai/full", Bound{Input: 100, Tier: "flex"}, 200, 100},
		{"the provider's choice", "anthropic/large", Bound{Input: 100, Tier: Auto, Region: Auto}, 3300, 100},
		{"rounds and searches", "openai/plain", Bound{Input: 100, Output: 10, Rounds: 3, Searches: 2}, 420 + 20_000, 330},
		{"no overflow", "openai/huge", Bound{Input: math.MaxInt64, Output: math.MaxInt64, Rounds: math.MaxInt64}, contract.Unlimited, contract.Unlimited},
	} {
		m, _ := table.Lookup(c.model)
		if micros, tokens := m.Worst(c.bound); micros != c.micros || tokens != c.tokens {
			t.Errorf("%s: %d micros and %d tokens, want %d and %d", c.name, micros, tokens, c.micros, c.tokens)
		}
	}
}

func TestWorstIsNeverBelowCost(t *testing.T) {
	table, random := mustLoad(t, testPrices), rand.New(rand.NewPCG(1, 2))
	for _, name := range sortedNames(table) {
		for range 300 {
			checkWorst(t, table, name, random)
		}
	}
}

// checkWorst compares a random bound with a random usage within it.
func checkWorst(t *testing.T, table *Table, name string, random *rand.Rand) {
	t.Helper()
	m := table.models[name]
	flip := func() bool { return random.IntN(2) == 0 }
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	// A fault would show at the edge of the bound, so half of all draws are there.
	upTo := func(most int64) int64 { return min(random.Int64N(2*most+1), most) }
	b := Bound{
		Input: []int64{upTo(50), upTo(1e6), m.longAbove + upTo(1)}[random.IntN(3)], Output: upTo(1000),
		Rounds: random.Int64N(4), Searches: random.Int64N(3),
		CacheWrite: flip(), CacheWrite1h: flip(), AudioInput: flip(), ImageInput: flip(),
		Tier: pick("", Auto, "flex", "fast"), Region: pick("", Auto, "us"),
	}
	if m.Check(b) != nil {
		b.Tier, b.Region = Auto, Auto
	}
	u := Usage{Searches: upTo(b.Searches), Tier: pick("", "flex", b.Tier), Region: pick("", b.Region)}
	if b.Tier == Auto && m.tiers["priority"] > 0 && flip() {
		u.Tier = "priority"
	}
	inputs, outputs := []Kind{Input, CacheRead}, []Kind{Output}
	for kind, can := range []bool{CacheWrite: b.CacheWrite || b.CacheWrite1h, CacheWrite1h: b.CacheWrite1h,
		AudioInput: b.AudioInput && m.hasAudioInput, AudioCacheRead: b.AudioInput && m.hasAudioInput, ImageInput: b.ImageInput} {
		if can {
			inputs = append(inputs, Kind(kind))
		}
	}
	for kind, can := range []bool{AudioOutput: m.hasAudioOutput, ImageOutput: m.hasImageOutput} {
		if can {
			outputs = append(outputs, Kind(kind))
		}
	}
	for round := range max(b.Rounds, 1) {
		if round == 0 || flip() { // or else the provider adds this round to the last
			u.Parts = append(u.Parts, Part{})
		}
		spread := func(tokens int64, over []Kind) {
			counts, first := &u.Parts[len(u.Parts)-1].Counts, upTo(tokens)
			counts[over[random.IntN(len(over))]] += first
			counts[over[random.IntN(len(over))]] += tokens - first
		}
		spread(upTo(b.Input), inputs)
		spread(upTo(b.Output), outputs)
	}
	cost, err := table.Cost(name, u)
	if micros, tokens := m.Worst(b); err != nil || cost > micros || u.Tokens() > tokens {
		t.Fatalf("%s: %+v costs %d (%v), but %+v holds %d micros and %d tokens", name, u, cost, err, b, micros, tokens)
	}
}
