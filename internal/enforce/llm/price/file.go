package price

import (
	"errors"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/yamlfile"
	"github.com/cain42/cain/internal/util/lazy"
)

var rateKeys = [kinds]string{
	Input: "input", CacheRead: "cache_read", CacheWrite: "cache_write", CacheWrite1h: "cache_write_1h",
	AudioInput: "audio_input", AudioCacheRead: "audio_cache_read", ImageInput: "image_input",
	Output: "output", AudioOutput: "audio_output", ImageOutput: "image_output",
}

var (
	modelName     = lazy.Regexp(`^[a-z0-9_-]+/[^\s*]+$`)
	threeDecimals = lazy.Regexp(`\.[0-9]{3}\b`)
	factorText    = lazy.Regexp(`^([0-9]{1,3}(?:\.[0-9]{1,6})?) ?[xX×]?$`)
)

func parse(path, text string) (map[string]*Model, error) {
	doc, err := yamlfile.Parse(path, text)
	if err != nil {
		return nil, err
	}
	list, ok := doc.Root.Fields("models")["models"]
	if !ok && doc.Err() == nil {
		doc.Errorf(0, `the file has no "models"`)
	}
	models := map[string]*Model{}
	for name, node := range entries(list, strings.ToLower) {
		if !modelName().MatchString(name) {
			node.Errorf("write the name in full as PROVIDER/MODEL, such as openai/gpt-5")
		}
		models[name] = readModel(name, node)
	}
	return models, doc.Err()
}

// entries returns a mapping's values by the normal form of their keys.
func entries(node *yamlfile.Node, normal func(string) string) map[string]*yamlfile.Node {
	written, byName := node.Entries(), map[string]*yamlfile.Node{}
	for _, key := range slices.Sorted(maps.Keys(written)) {
		name := normal(key)
		if other := byName[name]; other != nil {
			written[key].Errorf("is already on line %d, written another way", other.Line)
		}
		byName[name] = written[key]
	}
	return byName
}

func readModel(name string, node *yamlfile.Node) *Model {
	fields := node.Fields(append(rateKeys[:], "context", "max_output", "long_context", "search", "search_per_prompt", "tiers", "regions")...)
	require(node, fields, "input", "output", "context")
	m := &Model{
		Name:           name,
		Context:        yamlfile.Value(fields["context"], parseTokens, 0),
		rates:          readRates(name, fields),
		hasAudioInput:  fields[rateKeys[AudioInput]] != nil,
		hasAudioOutput: fields[rateKeys[AudioOutput]] != nil,
		hasImageOutput: fields[rateKeys[ImageOutput]] != nil,
		tiers:          readFactors(fields["tiers"], tierName),
		regions:        readFactors(fields["regions"], strings.ToLower),
	}
	// Where output is free, as for embeddings, its limit matters only to a cap on tokens.
	m.MaxOutput = m.Context
	if limit := fields["max_output"]; slices.Max(m.rates[Output:]) > 0 || limit != nil && !limit.Is("0") {
		require(node, fields, "max_output")
		m.MaxOutput = yamlfile.Value(limit, parseTokens, 0)
	}
	if long := fields["long_context"]; long != nil {
		m.longAbove, m.longRates = readLongContext(long, m.rates)
	}
	m.search = yamlfile.Value(fields["search"], parseRate, defaultSearch(name))
	if perPrompt := fields["search_per_prompt"]; perPrompt != nil {
		if fields["search"] != nil {
			perPrompt.Errorf("give this or search, not both")
		}
		m.search, m.searchPerPrompt = yamlfile.Value(perPrompt, parseRate, 0), true
	}
	return m
}

func require(node *yamlfile.Node, fields map[string]*yamlfile.Node, keys ...string) {
	for _, key := range keys {
		if fields[key] == nil {
			node.Errorf("%s is missing", key)
		}
	}
}

// readRates gives an omitted rate no discount, and the providers' usual surcharge for cache writes.
func readRates(model string, fields map[string]*yamlfile.Node) (r rates) {
	read := func(kind Kind, omitted int64) { r[kind] = yamlfile.Value(fields[rateKeys[kind]], parseRate, omitted) }
	read(Input, 0)
	read(CacheRead, r[Input])
	read(CacheWrite, scale(r[Input], 5, 4))
	longWrite := scale(r[Input], 5, 2) // OpenAI's, for 12 hours
	if strings.HasPrefix(model, "anthropic/") {
		longWrite = 2 * r[Input]
	}
	read(CacheWrite1h, max(longWrite, r[CacheWrite]))
	read(AudioInput, r[Input])
	read(AudioCacheRead, r[AudioInput])
	read(ImageInput, r[Input])
	read(Output, 0)
	read(AudioOutput, r[Output])
	read(ImageOutput, r[Output])
	return r
}

// readLongContext raises an omitted rate in the same proportion as input or output.
func readLongContext(node *yamlfile.Node, base rates) (above int64, long rates) {
	fields := node.Fields(append([]string{"above"}, rateKeys[:]...)...)
	require(node, fields, "above", "input", "output")
	for kind := range kinds {
		like := Input
		if kind >= Output {
			like = Output
		}
		omitted := max(base[kind], long[like])
		if base[like] > 0 {
			omitted = scale(base[kind], long[like], base[like])
		}
		long[kind] = yamlfile.Value(fields[rateKeys[kind]], parseRate, omitted)
	}
	return yamlfile.Value(fields["above"], parseTokens, 0), long
}

// defaultSearch is the provider's list price. Gemini's price for a prompt also covers its price for a query.
func defaultSearch(model string) int64 {
	if strings.HasPrefix(model, "openai/") || strings.HasPrefix(model, "anthropic/") {
		return 10_000
	}
	return 35_000
}

func readFactors(node *yamlfile.Node, normal func(string) string) map[string]int64 {
	factors := map[string]int64{}
	for name, entry := range entries(node, normal) {
		if isStandard(name) || name == Auto {
			entry.Errorf("takes no factor; the model's own rates are the standard ones")
		}
		// "flex: 1" says nothing, and must not change the digest.
		if factor := yamlfile.Value(entry, parseFactor, 0); factor != million || !isDiscounted(name) {
			factors[name] = factor
		}
	}
	return factors
}

// scale returns rate × numerator / denominator, rounded up.
func scale(rate, numerator, denominator int64) int64 {
	n := new(big.Int).Mul(big.NewInt(rate), big.NewInt(numerator))
	if n.Add(n, big.NewInt(denominator-1)).Quo(n, big.NewInt(denominator)); !n.IsInt64() {
		return contract.Unlimited
	}
	return n.Int64()
}

func parseRate(text string) (int64, error) {
	// In a budget $3.125 might mean thousands, so ParseMoney refuses it. As a rate it is common.
	micros, err := yamlfile.ParseMoney(threeDecimals().ReplaceAllString(text, "${0}0"))
	switch {
	case err == nil && micros <= million*million:
		return micros, nil
	case err == nil || strings.Contains(err.Error(), "unlimited"):
		return 0, errors.New("is not a price from $0 to $1,000,000; write it in dollars, such as $1.25")
	}
	return 0, err
}

func parseTokens(text string) (int64, error) {
	n, err := yamlfile.ParseCount(text)
	if err != nil || n < 1 || n > 1e9 {
		return 0, errors.New("is not a number of tokens from 1 to 1,000,000,000, such as 128000 or 1M")
	}
	return n, nil
}

func parseFactor(text string) (int64, error) {
	if match := factorText().FindStringSubmatch(text); match != nil {
		factor, _ := new(big.Rat).SetString(match[1])
		if factor.Sign() > 0 {
			return factor.Mul(factor, big.NewRat(million, 1)).Num().Int64(), nil
		}
	}
	return 0, errors.New("is not a factor above 0 and below 1000, such as 0.5 or 2.5")
}
