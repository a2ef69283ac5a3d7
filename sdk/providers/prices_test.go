package providers

import (
	"fmt"
	"slices"
	"strings"
)

// A usage is what an SDK reports for one model. No token is in two of its fields.
type usage struct {
	model                                       string
	input, cacheRead, cacheWrite, audio, output int64
	searches                                    int64
}

// The first model's prices, in cents per million tokens. They differ, so that a token at
// the wrong rate shows, and they give fractions of a micro-dollar, so that rounding does.
const (
	inputCents, cacheReadCents, cacheWriteCents, audioCents, outputCents = 113, 17, 149, 307, 431

	searchCents = 3 // for each search
)

// A priceList names models. The second costs twice the first, and so on.
type priceList []string

func (p priceList) factor(model string) int64 { return int64(slices.Index(p, model) + 1) }

func (p priceList) file() string {
	var text strings.Builder
	text.WriteString("models:\n")
	for _, provider := range []string{"openai", "anthropic", "gemini"} {
		for _, model := range p {
			dollars := func(cents int64) string {
				cents *= p.factor(model)
				return fmt.Sprintf("$%d.%02d", cents/100, cents%100)
			}
			fmt.Fprintf(&text, "  %s/%s: {input: %s, cache_read: %s, cache_write: %s, audio_input: %s, output: %s, search: %s, context: 200000, max_output: 16384}\n",
				provider, model, dollars(inputCents), dollars(cacheReadCents), dollars(cacheWriteCents), dollars(audioCents), dollars(outputCents), dollars(searchCents))
		}
	}
	return text.String()
}

// charge prices one call without any code of the gateway's, and rounds up once.
func (p priceList) charge(parts []usage) (micros, tokens int64) {
	var hundredths int64 // of a micro-dollar: one token at a cent per million
	for _, u := range parts {
		hundredths += p.factor(u.model) * (u.input*inputCents + u.cacheRead*cacheReadCents + u.cacheWrite*cacheWriteCents +
			u.audio*audioCents + u.output*outputCents + u.searches*1_000_000*searchCents)
		tokens += u.input + u.cacheRead + u.cacheWrite + u.audio + u.output
	}
	return (hundredths + 99) / 100, tokens
}
