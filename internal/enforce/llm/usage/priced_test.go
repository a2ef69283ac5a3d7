package usage

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cain42/cain/internal/enforce/llm/price"
)

// Each kind of token has a different rate here, so that one taken for another shows.
const testPrices = `
x-rates: &rates {input: $1.30, output: $7.70, cache_read: $0.17, cache_write: $1.90, cache_write_1h: $3.10,
  audio_input: $23, image_input: $2.90, search: $0.011, context: 1M, max_output: 100k}
models:
  anthropic/test: *rates
  anthropic/claude-opus-4-8: {input: $5, output: $25, context: 1M, max_output: 100k}
`

const noUsage = -1

// cost returns the price of an answer, or noUsage.
func cost(t *testing.T, table *price.Table, model string, api API, streamed bool, body []byte) int64 {
	t.Helper()
	u, _ := read(api, streamed, body, 61)
	if u == nil {
		return noUsage
	}
	micros, err := table.Cost(model, *u)
	if err != nil {
		t.Error(err)
	}
	return micros
}

func testTable(t *testing.T) *price.Table {
	t.Helper()
	path := filepath.Join(t.TempDir(), "prices.yaml")
	if err := os.WriteFile(path, []byte(testPrices), 0o600); err != nil {
		t.Fatal(err)
	}
	table, err := price.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return table
}

// These mistakes have been reported in other gateways.
func TestKnownPricingMistakes(t *testing.T) {
	for _, c := range []struct {
		name, model string
		api         API
		body        string
		want        int64
	}{
		{"cache writes billed twice", "anthropic/claude-opus-4-8", Messages, `{"usage":{"input_tokens":6,"cache_creation_input_tokens":159217,
			"cache_creation":{"ephemeral_5m_input_tokens":159217},"output_tokens":2745}}`, 1_063_762},
		{"one-hour writes at the five-minute rate", "anthropic/claude-opus-4-8", Messages, sse(
			`{"type":"message_start","message":{"usage":{"input_tokens":0,"cache_creation_input_tokens":9634,"cache_creation":{"ephemeral_1h_input_tokens":9634}}}}`,
			`{"type":"message_delta","usage":{"cache_creation_input_tokens":9634,"output_tokens":0}}`), 96_340},
		{"OpenAI's cache writes ignored", "openai/gpt-5.6-terra", Responses,
			`{"usage":{"input_tokens":1000,"input_tokens_details":{"cache_write_tokens":1000},"output_tokens":0}}`, 2500},
		{"a long prompt at half price", "openai/gpt-5.6-terra", Chat, `{"usage":{"prompt_tokens":300000,"completion_tokens":0}}`, 1_200_000},
		{"the tier lost in a stream", "openai/gpt-5.5", Chat, sse(`{"service_tier":"priority","choices":[{}]}`, chatUsage), 500},
		{"zero replaced by an estimate", "openai/gpt-5.5", Chat, `{"usage":{"prompt_tokens":0,"completion_tokens":0}}`, 0},
		{"a stream that is cut costs nothing", "openai/gpt-5.5", Chat, sse(chatText), noUsage},
		{"Gemini shows no tokens", "gemini/gemini-2.5-flash", Gemini, geminiLast, 16},
		{"Gemini's thoughts omitted", "gemini/gemini-2.5-flash", Gemini, `{"usageMetadata":{"promptTokenCount":10,"thoughtsTokenCount":1000}}`, 2503},
	} {
		if got := cost(t, price.Builtin(), c.model, c.api, false, []byte(c.body)); got != c.want {
			t.Errorf("%s: %d micros, want %d", c.name, got, c.want)
		}
	}
}

// MODEL_RESPONSES names a folder of answers recorded in the tests of pydantic/pydantic-ai. The amounts were
// worked out apart from this code, in fractions, from each answer's counts and testPrices.
func TestRecordedAnswers(t *testing.T) {
	folder := os.Getenv("MODEL_RESPONSES")
	if folder == "" {
		t.Skip("MODEL_RESPONSES is not set")
	}
	apis := map[string]API{"anthropic": Messages, "chat": Chat, "openai": Responses, "responses": Responses, "embeddings.json": Embeddings, "gemini": Gemini}
	table := testTable(t)
	for name, want := range map[string]int64{
		"anthropic-advisor.json":           17179,
		"anthropic-cache-read-write.json":  1242,
		"anthropic-cache-write.json":       3055,
		"anthropic-stream-compaction.sse":  10433,
		"anthropic-stream-server-tool.sse": 8469,
		"anthropic-stream.sse":             65,
		"anthropic-web-search.json":        26684,
		"chat-audio.json":                  1108,
		"chat-cache-read.json":             724,
		"chat-cache-write.json":            7664,
		"chat-reasoning.json":              1572,
		"chat-stream.sse":                  80,
		"embeddings.json":                  6,
		"gemini-cache-read.json":           947,
		"gemini-image.json":                5291,
		"gemini-stream-prompt-falls.sse":   79,
		"gemini-stream-thoughts.sse":       909,
		"gemini-stream-tool.sse":           6512,
		"gemini-thoughts-only.json":        35,
		"responses-cache-read.json":        731,
		"responses-cache-write.json":       7672,
		"responses-pro-mode.json":          2245,
		"responses-reasoning.json":         1765,
		"responses-stream-search.sse":      22313,
		"responses-stream.sse":             455,

		"anthropic-count-tokens.json":      noUsage,
		"anthropic-error-400.json":         noUsage,
		"gemini-error-404.json":            noUsage,
		"openai-error-400.json":            noUsage,
		"responses-background-queued.json": noUsage,
	} {
		body, err := os.ReadFile(filepath.Join(folder, name))
		if err != nil {
			t.Fatal(err)
		}
		prefix, _, _ := strings.Cut(name, "-")
		if got := cost(t, table, "anthropic/test", apis[prefix], strings.HasSuffix(name, ".sse"), body); got != want {
			t.Errorf("%s: %d micros, want %d", name, got, want)
		}
	}
}
