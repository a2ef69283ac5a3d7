package e2e

import (
	"strings"
	"testing"

	"github.com/cain42/cain/api"
)

func TestBadInputChangesNothing(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	tn := newTenant(t, c.Profile, "bad-input")
	tn.install(100)
	agent := tn.signer("agent")
	command := tn.command(api.OpInvoke, pay(7))
	good := requestBody(agent, command)
	changed := func(change func(*api.Command)) string {
		bad := command
		change(&bad)
		return requestBody(agent, bad)
	}
	withArgs := func(old, replacement string) string {
		return changed(func(c *api.Command) { c.Args = []byte(strings.Replace(string(c.Args), old, replacement, 1)) })
	}
	withMember := func(member string) string { return "{" + member + "," + good[1:] }
	before := len(c.records(tn.profile.Tenant))

	for _, bad := range []struct {
		name, body string
		code       api.Code
		names      string // what the message must mention
	}{
		{"empty", "", api.CodeMalformed, "JSON"},
		{"cut short", good[:len(good)/2], api.CodeMalformed, "JSON"},
		{"not an object", `[]`, api.CodeMalformed, "type"},
		{"invalid UTF-8", withMember("\"input\":\"\xff\""), api.CodeMalformed, "UTF-8"},
		{"repeated key", withMember(`"input":"a","input":"b"`), api.CodeMalformed, "duplicate"},
		{"deeply nested", strings.Repeat("[", 100_000), api.CodeMalformed, "nested"},
		{"fraction", strings.Replace(good, `"cost_micros":7`, `"cost_micros":7.5`, 1), api.CodeMalformed, "7.5"},
		{"huge number", strings.Replace(good, `"cost_micros":7`, `"cost_micros":9007199254740992`, 1), api.CodeMalformed, "integer"},
		{"oversized command", withArgs("order:1", strings.Repeat("x", api.MaxCommandBytes)), api.CodeTooLarge, "256 KiB"},
		{"oversized input", withMember(`"input":"` + strings.Repeat("x", api.MaxInputBytes+1) + `"`), api.CodeTooLarge, "4 MiB"},
		{"unbound input", withMember(`"input":"x"`), api.CodeInputMismatch, "input_digest"},
		{"bad signature", strings.Replace(good, `"cost_micros":7`, `"cost_micros":1`, 1), api.CodeBadSignature, "signature"},
		{"unknown key", requestBody(tn.signer("admin"), command), api.CodeUnknownKey, "key"},
		{"unknown tenant", changed(func(c *api.Command) { c.Tenant = "nobody" }), api.CodeUnknownKey, "tenant"},
		{"unknown op", changed(func(c *api.Command) { c.Op = "invoek" }), api.CodeUnknownOp, "invoek"},
		{"unknown field", withMember(`"extra":1`), api.CodeMalformed, "extra"},
		{"unknown argument", withArgs(`"cost"`, `"price"`), api.CodeMalformed, "price"},
		{"null arguments", changed(func(c *api.Command) { c.Args = []byte("null") }), api.CodeMalformed, "args"},
		{"negative cost", withArgs(":7", ":-7"), api.CodeMalformed, "cost_micros"},
		{"short nonce", changed(func(c *api.Command) { c.Nonce = "x" }), api.CodeMalformed, "nonce"},
		{"other cluster", changed(func(c *api.Command) { c.Cluster = "other" }), api.CodeWrongCluster, "cluster"},
		{"expired", changed(func(c *api.Command) { c.ExpiresAt = 1 }), api.CodeCommandExpired, "expired"},
		{"long-lived", changed(func(c *api.Command) { c.ExpiresAt *= 2 }), api.CodeExpiryTooFar, "five minutes"},
	} {
		for _, endpoint := range tn.profile.Endpoints {
			if reply := post(t, endpoint, bad.body); reply.OK || reply.Code != bad.code || !strings.Contains(reply.Message, bad.names) {
				t.Errorf("%s: %s %q, want %s about %q", bad.name, reply.Code, reply.Message, bad.code, bad.names)
			}
		}
	}

	if after := len(c.records(tn.profile.Tenant)); after != before {
		t.Errorf("the journal grew from %d records to %d", before, after)
	}
	tn.wantBudget(api.Usage{Limit: 100})
	firstReply(t, post(t, tn.profile.Endpoints[0], good)) // not even its nonce was spent
	tn.wantBudget(api.Usage{Limit: 100, Used: 7})
}
