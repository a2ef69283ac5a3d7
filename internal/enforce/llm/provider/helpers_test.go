package provider

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cain42/cain/internal/enforce/llm/price"
)

const (
	chatPath       = "/openai/v1/chat/completions"
	compatiblePath = "/local/v1/chat/completions"
	responsesPath  = "/openai/v1/responses"
	compactPath    = "/openai/v1/responses/compact"
	embeddingsPath = "/openai/v1/embeddings"
	messagesPath   = "/anthropic/v1/messages"
	geminiPath     = "/gemini/v1beta/models/m:generateContent"

	window    = 200_000
	maxOutput = 8000
)

func testModel() *price.Model { return &price.Model{Context: window, MaxOutput: maxOutput} }

// bodyFor wraps members in an object, after those that the route requires.
func bodyFor(path, members string) string {
	var all []string
	if path != geminiPath {
		all = append(all, `"model":"m"`)
	}
	if path == messagesPath && !strings.Contains(members, `"max_tokens"`) {
		all = append(all, `"max_tokens":4000`)
	}
	if members != "" {
		all = append(all, members)
	}
	return "{" + strings.Join(all, ",") + "}"
}

func parse(path, body string) (*Request, error) {
	return Parse(Route(http.MethodPost, path), nil, strings.NewReader(body))
}

func mustParse(t *testing.T, path, body string) *Request {
	t.Helper()
	r, err := parse(path, body)
	if err != nil {
		t.Fatalf("%s %.300s: %v", path, body, err)
	}
	return r
}

// priced returns a model with these fields of a price file.
func priced(t *testing.T, fields string) *price.Model {
	t.Helper()
	path := filepath.Join(t.TempDir(), "prices.yaml")
	if err := os.WriteFile(path, []byte("models:\n  openai/m: {"+fields+"}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	table, err := price.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	m, _ := table.Lookup("openai/m")
	return m
}
