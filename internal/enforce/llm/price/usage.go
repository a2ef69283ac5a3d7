package price

import "github.com/cain42/cain/contract"

// A Kind is a kind of token that has a rate of its own. Each token is of exactly one kind.
type Kind int

// The kinds before Output are input. Reasoning is Output.
const (
	Input Kind = iota
	CacheRead
	CacheWrite   // for the provider's default lifetime
	CacheWrite1h // for an hour or longer
	AudioInput
	AudioCacheRead
	ImageInput
	Output
	AudioOutput
	ImageOutput
	kinds
)

// Counts holds a number of tokens for each kind: Counts{Input: 6, Output: 20}.
type Counts [kinds]int64

// A Part is one pass of a model over a prompt. Long-context rates apply to each part by its own input.
type Part struct {
	Model  string // without the provider; empty for the model that was called
	Counts Counts
}

// Usage is what a provider reported for one call.
type Usage struct {
	Parts    []Part
	Searches int64
	Tier     string // the service tier, or "fast" for Anthropic's fast mode; empty for the standard one
	Region   string // Anthropic's inference_geo; empty for anywhere
}

// Tokens returns the number of tokens of all kinds.
func (u Usage) Tokens() (total int64) {
	for _, part := range u.Parts {
		total = sum(total, sum(part.Counts[:]...))
	}
	return total
}

// Auto, as a Bound's tier or region, leaves the choice to the provider, so the dearest in the table is held.
const Auto = "auto"

// A Bound is the most that a request can use of one model.
type Bound struct {
	Input    int64 // tokens in one round
	Output   int64 // tokens in one round, over all choices
	Rounds   int64 // how often the model can run; 0 means once
	Searches int64 // in the whole call

	// The kinds of token that the request can cause, besides Input, CacheRead and Output.
	CacheWrite, CacheWrite1h bool
	AudioInput, ImageInput   bool
	AudioOutput, ImageOutput bool
	// CarriesAudio says that AudioInput is certain, and not only what a file or stored state might hold.
	CarriesAudio bool

	// As in Usage, or Auto. The provider may always fall back to the standard ones.
	Tier, Region string
}

func (b Bound) allows(kind Kind) bool {
	return [kinds]bool{
		Input: true, CacheRead: true, Output: true,
		CacheWrite: b.CacheWrite || b.CacheWrite1h, CacheWrite1h: b.CacheWrite1h,
		AudioInput: b.AudioInput, AudioCacheRead: b.AudioInput, ImageInput: b.ImageInput,
		AudioOutput: b.AudioOutput, ImageOutput: b.ImageOutput,
	}[kind]
}

// sum and product stop at the largest amount that the ledger holds, and take a negative number as zero.
func sum(numbers ...int64) (total int64) {
	for _, n := range numbers {
		total = min(total+min(max(n, 0), contract.Unlimited), contract.Unlimited)
	}
	return total
}

func product(a, b int64) int64 {
	switch {
	case a <= 0 || b <= 0:
		return 0
	case a > contract.Unlimited/b:
		return contract.Unlimited
	}
	return a * b
}
