package provider

import (
	"net/url"
	"strings"
	"testing"

	"github.com/cain42/cain/internal/enforce/llm/usage"
)

func TestRoutes(t *testing.T) {
	for line, api := range map[string]usage.API{ // 0 is free
		"POST " + chatPath: usage.Chat, "POST " + compatiblePath: usage.Chat,
		"POST " + responsesPath: usage.Responses, "POST " + compactPath: usage.Responses,
		"POST " + embeddingsPath: usage.Embeddings, "POST " + messagesPath: usage.Messages,
		"POST " + geminiPath: usage.Gemini,
		"POST /gemini/v1/models/m-2.5%3AstreamGenerateContent": usage.Gemini,
		"POST /openai/v1/responses/input_tokens":               0,
		"POST /anthropic/v1/messages/count_tokens":             0,
		"POST /gemini/v1beta/models/m:countTokens":             0,
		"GET /openai/v1/models":                                0,
		"GET /openai/v1/models/ft:m:team::a1":                  0,
		"GET /anthropic/v1/models":                             0,
		"GET /gemini/v1beta/models/m":                          0,
	} {
		method, path, _ := strings.Cut(line, " ")
		want := Billed
		if api == 0 {
			want = Free
		}
		if e := Route(method, path); e.Kind != want || e.API != api || "/"+e.Provider+e.Path != strings.ReplaceAll(path, "%3A", ":") {
			t.Errorf("%s: %+v", line, e)
		}
	}
}

func TestOtherRoutesAreUnknown(t *testing.T) {
	for _, line := range []string{
		"GET " + responsesPath, // how a WebSocket begins
		"GET /openai/v1/responses/resp_1", "DELETE /openai/v1/models/m", "POST /openai/v1/models", "post " + chatPath,
		"POST /openai/v1/batches", "POST /openai/v1/completions", "POST /openai/v1/images/generations", "POST /openai/v1/messages",
		"POST /anthropic/v1/messages/batches", "POST /anthropic/v1/chat/completions", "POST /gemini/v1beta/cachedContents",
		"POST " + chatPath + "/", "POST /" + chatPath, "POST /OpenAI/v1/responses", "POST /openai/V1/responses", "POST openai/v1/responses",
		"POST /anthropic/v1/messages/count_tokens/..", "POST /anthropic/v1/messages%2Fcount_tokens", "POST /openai/v1/responses;input_tokens",
		"GET /openai/v1/models/..", "GET /openai/v1/models/../files", "GET /openai/v1/models/%2e%2e", "GET /openai/v1/models/a%2F..%2F..%2Ffiles",
		`GET /openai/v1/models/a\..\files`, "GET /openai/v1/models/", "GET " + geminiPath, "GET /gemini/v1beta/models/m/operations",
		"POST /gemini/v1beta/models/m:generateContent:countTokens", "POST /gemini/v1beta/models/m:generateContent%3F:countTokens",
		"POST /gemini/v1beta/models/m%253AgenerateContent%23:countTokens", "POST /gemini/v1beta/models/../m:countTokens",
		"POST /gemini/v1beta/models/*:generateContent", "POST /gemini/v1beta/models/:generateContent", "POST /gemini/v1beta/models/m:predict",
		"POST /../v1/responses", "POST /*/v1/responses", "GET /", "GET ",
	} {
		method, path, _ := strings.Cut(line, " ")
		if e := Route(method, path); e.Kind != Unknown || e.Path != "" {
			t.Errorf("%s: %+v", line, e)
		}
	}
}

func TestURL(t *testing.T) {
	for _, c := range []struct{ method, from, upstream, want string }{
		{"POST", messagesPath + "?beta=true", "https://example.com", "https://example.com/v1/messages?beta=true"},
		{"POST", chatPath + "?model=other&v=2", "https://example.com/api/?v=1", "https://example.com/api/v1/chat/completions?v=1"},
		{"POST", "/gemini/v1beta/models/m:streamGenerateContent?alt=sse&key=k&fields=candidates&generationConfig.candidateCount=8",
			"https://example.com", "https://example.com/v1beta/models/m:streamGenerateContent?alt=sse"},
		{"POST", geminiPath + "?alt=proto", "https://example.com", "https://example.com/v1beta/models/m:generateContent"},
		{"GET", "/anthropic/v1/models?limit=5", "https://example.com", "https://example.com/v1/models?limit=5"},
		{"POST", responsesPath, "https://example.com/backend-api/codex/", "https://example.com/backend-api/codex/responses"},
	} {
		from, upstream := mustURL(t, c.from), mustURL(t, c.upstream)
		if got := Route(c.method, from.EscapedPath()).At(upstream).URL(upstream, from.Query()).String(); got != c.want {
			t.Errorf("%s goes to %s, want %s", c.from, got, c.want)
		}
	}
}

func mustURL(t *testing.T, text string) *url.URL {
	t.Helper()
	u, err := url.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return u
}
