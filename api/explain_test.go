package api

import (
	"strings"
	"testing"
)

func TestOutOfScopeHasAVerbThatFitsTheResource(t *testing.T) {
	for resource, want := range map[string]string{
		"file:/etc/hosts":   "would change",
		"memory:team/notes": "would change",
		"net:example.com/a": "would connect to",
		"mcp:shop/lookup":   "would use",
	} {
		if got := Refusal(CodeOutOfScope, &Details{Value: resource, Cause: "CHANGE"}).Message; !strings.Contains(got, want) {
			t.Errorf("%s: %q lacks %q", resource, got, want)
		}
	}
}
