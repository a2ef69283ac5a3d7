package mcp

import (
	"encoding/json"
	"testing"
)

// encoding/json is a lax reader: it folds case, and takes the last of two keys.
func FuzzLaxReaderAgrees(f *testing.F) {
	f.Add(call(1, "ok", `{"a":1}`))
	for name, line := range invalidMessages {
		if name != "too large" {
			f.Add(line)
		}
	}
	f.Fuzz(func(t *testing.T, line string) {
		m, refused := parseMessage([]byte(line))
		if refused != nil {
			if !json.Valid(refused.response()) {
				t.Fatalf("the refusal %q is not JSON", refused.response())
			}
			return
		}
		var lax struct {
			Method string
			Params struct{ Name string }
		}
		_ = json.Unmarshal([]byte(line), &lax) // it fills in what it can
		if lax.Method != m.method || m.method == methodCall && lax.Params.Name != m.tool() {
			t.Fatalf("the gateway read %q of %q, and a server %+v", m.method, m.tool(), lax)
		}
	})
}
