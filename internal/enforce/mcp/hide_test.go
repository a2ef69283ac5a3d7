package mcp

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

const hidingMap = "tools: [{name: risky, hide: [iban, payee.name]}]"

func TestHiddenArgumentsAreApprovedButNotRecorded(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testcluster.Start(t, testcluster.Options{Nodes: 1}))
	f.gateway.Map, f.gateway.Wait = must(loadMap(t, hidingMap)), 0
	caller, server := f.stdio()
	pay := func(id int, iban string) string {
		return call(id, "risky", `{"payee":{"name":"Jo Sample","town":"Ulm"},"iban":"`+iban+`"}`)
	}
	caller.send(pay(1, "XX-first"))
	caller.receives("APPROVAL_REQUIRED")
	must(f.alice.ApproveAction(t.Context(), f.pendingRequest()))
	caller.send(pay(2, "XX-second"))
	caller.receives("APPROVAL_REQUIRED")
	caller.passes(pay(3, "XX-first"), server)
	server.passes(result(3, "{}"), caller)

	var recorded string
	for _, entry := range must(client.Collect(f.alice.Journal(t.Context(), api.JournalFilter{Mission: f.gateway.Mission}))) {
		recorded += string(must(json.Marshal(entry)))
	}
	contains(t, recorded, "Ulm", "hidden:")
	if strings.Contains(recorded, "XX-") || strings.Contains(recorded, "Jo Sample") {
		t.Errorf("the journal has a hidden value: %s", recorded)
	}
}

func TestHidingArguments(t *testing.T) {
	input := func(m Map, arguments string) string {
		message, _ := parseMessage([]byte(call(1, "risky", arguments)))
		_, text, err := m.action(message, "shop", "")
		return fmt.Sprint(text, " ", err)
	}
	m, other := must(loadMap(t, hidingMap)), must(loadMap(t, hidingMap))
	for arguments, want := range map[string]string{
		`{"a":1}`: `{"a":1} <nil>`, `{"payee":null}`: `{"payee":null} <nil>`, `{"iban":[1],"a":1.50}`: `{"a":1.50,"iban":"hidden:`,
		`{"IBAN":1}`: "could be taken for", `{"payee":{"Name":1}}`: "could be taken for",
		`{"payee":[{"name":1}]}`: "not inside an object", `{"payee.name":1}`: "must be nested",
	} {
		contains(t, input(m, arguments), want)
	}
	first := input(m, `{"a":1,"iban":2}`)
	if first != input(m, `{"iban":2, "a":1}`) || first == input(other, `{"a":1,"iban":2}`) {
		t.Errorf("%s must depend on the secret, and not on the keys' order", first)
	}
	for fields, want := range map[string]string{
		"hide: [o], resource: 'x:{o.id}'": "always recorded", "hide: n, cost: {argument: n, unit: cents}": "always recorded",
		"hide: [a], input: b": `with "input"`, "hide: [a, a.b]": "overlaps", "hide: [a], class: file.write": "input's length",
	} {
		_, err := loadMap(t, "tools: [{name: a, "+fields+"}]")
		contains(t, fmt.Sprint(err), want)
	}
}
