package provider

import (
	"net/http"
	"runtime"
	"strings"
	"testing"
)

func TestParsedRequestKeepsLittleBeyondItsBody(t *testing.T) {
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	body := `{"model":"m","max_tokens":9,"metadata":[` + strings.Repeat("{},", 200_000) + `{}]}`
	for _, path := range []string{"/openai/v1/chat/completions", "/openai/v1/responses", "/anthropic/v1/messages", "/gemini/v1beta/models/m:generateContent"} {
		before := heap()
		request, err := Parse(Route(http.MethodPost, path), nil, strings.NewReader(body))
		if err != nil {
			t.Fatal(err)
		}
		if kept := heap() - before; kept > 4*len(body) {
			t.Errorf("%s keeps %d bytes for a body of %d", path, kept, len(body))
		}
		runtime.KeepAlive(request)
	}
}
