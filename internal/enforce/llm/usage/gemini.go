package usage

import (
	"crypto/sha256"

	"github.com/cain42/cain/internal/enforce/llm/price"
)

// maxRemembered limits the queries and the candidates that are told apart.
const maxRemembered = 1024

// gemini reads generateContent. Any chunk of a stream may have a usage, and none is marked as the last,
// so the final one is that which comes with or after the end of every candidate.
type gemini struct {
	meter *Meter

	raw      []byte
	running  map[string]bool // candidates that have not finished, by index
	ended    bool            // a candidate has finished, or the prompt was blocked
	final    bool
	queries  map[[sha256.Size]byte]bool
	searches int64

	// Of the current document and candidate.
	hasUsage, hasCandidates bool
	index, finishReason     []byte
}

func (g *gemini) fields() object {
	g.running, g.queries = map[string]bool{}, map[[sha256.Size]byte]bool{}
	queries := &field{each: &field{value: g.addQuery}}
	return object{
		"usageMetadata": {value: func(raw []byte) {
			if raw[0] == '{' {
				g.raw, g.hasUsage = append(g.raw[:0], raw...), true
			}
		}},
		"promptFeedback": {object: object{"blockReason": {start: func(first byte) { g.ended = g.ended || first == '"' }}}},
		"candidates": {each: &field{end: g.endCandidate, object: object{
			"index":             keep(&g.index),
			"finishReason":      keep(&g.finishReason),
			"groundingMetadata": {object: object{"webSearchQueries": queries, "imageSearchQueries": queries}},
		}}},
	}
}

// addQuery counts distinct queries, since a stream can repeat them.
func (g *gemini) addQuery(raw []byte) {
	query := unquote(raw)
	digest := sha256.Sum256([]byte(query))
	if query == "" || g.queries[digest] {
		return
	}
	if g.searches++; len(g.queries) < maxRemembered {
		g.queries[digest] = true
	}
}

func (g *gemini) endCandidate() {
	if len(g.index) == 0 {
		g.index = append(g.index, '0')
	}
	switch reason := string(g.finishReason); {
	case reason != "" && reason != `""` && reason != `"FINISH_REASON_UNSPECIFIED"`:
		delete(g.running, string(g.index))
		g.ended = true
	case len(g.running) == maxRemembered || len(g.index) > maxKeyBytes:
		g.meter.scanner.damaged = true
	case !g.running[string(g.index)]:
		g.running[string(g.index)] = true
	}
	g.hasCandidates, g.index, g.finishReason = true, g.index[:0], g.finishReason[:0]
}

func (g *gemini) end() {
	if g.hasUsage || g.hasCandidates {
		whole := !g.meter.streamed && !g.meter.isEvents
		g.final = g.hasUsage && (whole || g.ended && len(g.running) == 0)
	}
	g.hasUsage, g.hasCandidates = false, false
}

type modalities []struct {
	Modality string `json:"modality"`
	Tokens   count  `json:"tokenCount"`
}

func (ms modalities) of(name string) (tokens int64) {
	for _, m := range ms {
		if m.Modality == name {
			tokens += int64(m.Tokens)
		}
	}
	return tokens
}

func (g *gemini) usage() (price.Usage, bool) {
	var u struct {
		Prompt        count      `json:"promptTokenCount"` // includes Cached, but not Tools
		Cached        count      `json:"cachedContentTokenCount"`
		Tools         count      `json:"toolUsePromptTokenCount"`
		Output        count      `json:"candidatesTokenCount"` // leaves out Thoughts
		Thoughts      count      `json:"thoughtsTokenCount"`
		PromptDetails modalities `json:"promptTokensDetails"`
		CachedDetails modalities `json:"cacheTokensDetails"`
		ToolDetails   modalities `json:"toolUsePromptTokensDetails"`
		OutputDetails modalities `json:"candidatesTokensDetails"`
		Total         *count     `json:"totalTokenCount"`
		Tier          string     `json:"serviceTier"`
	}
	if !g.final || !decode(g.raw, &u) || u.Prompt == 0 && u.Total == nil {
		return price.Usage{}, false
	}
	fresh := func(modality string) int64 {
		return u.PromptDetails.of(modality) - u.CachedDetails.of(modality) + u.ToolDetails.of(modality)
	}
	var c price.Counts
	c[price.Input], c[price.Output] = int64(u.Prompt), int64(u.Output)
	c[price.CacheRead] = take(&c[price.Input], int64(u.Cached))
	c[price.AudioCacheRead] = take(&c[price.CacheRead], u.CachedDetails.of("AUDIO"))
	c[price.Input] += int64(u.Tools)
	c[price.AudioInput] = take(&c[price.Input], fresh("AUDIO"))
	c[price.ImageInput] = take(&c[price.Input], fresh("IMAGE"))
	c[price.AudioOutput] = take(&c[price.Output], u.OutputDetails.of("AUDIO"))
	c[price.ImageOutput] = take(&c[price.Output], u.OutputDetails.of("IMAGE"))
	thoughts := int64(u.Thoughts)
	if u.Total != nil { // whatever else the total holds is output too
		thoughts = max(thoughts, int64(*u.Total)-int64(u.Prompt)-int64(u.Tools)-int64(u.Output))
	}
	c[price.Output] += thoughts
	return price.Usage{Parts: []price.Part{{Counts: c}}, Searches: g.searches, Tier: u.Tier}, true
}
