package mock_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/cain42/cain/internal/enforce/llm/mock"
)

// The official SDKs read the mock's formats in sdk/providers.
func TestBill(t *testing.T) {
	const chat, gemini = "/v1/chat/completions", "/v1beta/models/m:streamGenerateContent"
	for name, c := range map[string]struct {
		path, body, key string
		answer          mock.Answer
		status          int
		micros          int64
	}{
		"rounded up":  {path: chat, body: `{}`, status: 200, micros: 2 + 16*4},
		"limit":       {path: "/v1/responses", body: `{"max_output_tokens":5}`, status: 200, micros: 2 + 5*4},
		"choices":     {path: chat, body: `{"n":3,"max_tokens":5}`, status: 200, micros: 2 + 15*4},
		"candidates":  {path: gemini, body: `{"generationConfig":{"candidateCount":2,"maxOutputTokens":5}}`, status: 200, micros: 2 + 10*4},
		"embeddings":  {path: "/v1/embeddings", body: `{}`, status: 200, micros: 2},
		"disconnect":  {path: gemini, body: `{}`, answer: mock.Answer{Disconnect: true}, status: 200, micros: 2 + 16*4},
		"counting":    {path: "/v1/messages/count_tokens", body: `{}`, status: 200},
		"error":       {path: chat, body: `{}`, answer: mock.Answer{Status: 529}, status: 529},
		"no limit":    {path: "/v1/messages", body: `{}`, status: 400},
		"wrong key":   {path: chat, body: `{}`, key: "x", status: 401},
		"other route": {path: "/v1/files", body: `{}`, status: 404},
	} {
		t.Run(name, func(t *testing.T) {
			c.answer.InputTokens = 3
			provider := &mock.Provider{Key: "key", InputPrice: 500_000, OutputPrice: 4_000_000, Plan: func(mock.Call) mock.Answer { return c.answer }}
			server := httptest.NewServer(provider)
			defer server.Close()
			req, _ := http.NewRequest(http.MethodPost, server.URL+c.path+"?key=key", strings.NewReader(c.body))
			req.Header.Set("Authorization", "Bearer key"+c.key)
			resp, err := server.Client().Do(req)
			if err != nil {
				t.Fatal(err)
			}
			defer resp.Body.Close()
			if _, err := io.ReadAll(resp.Body); (err != nil) != c.answer.Disconnect {
				t.Errorf("reading the answer: %v", err)
			}
			if bill := provider.Bill(); resp.StatusCode != c.status || bill.Micros != c.micros || bill.Requests != 1 {
				t.Errorf("status %d and %+v, want %d and %d micros", resp.StatusCode, bill, c.status, c.micros)
			}
		})
	}
}
