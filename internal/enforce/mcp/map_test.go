package mcp

import (
	"fmt"
	"strings"
	"testing"
)

const shopMap = `tools:
  - name: refund
    class: refund
    resource: order:{order.id}
    cost: [{argument: amount, unit: dollars}, {amount: 0.5, unit: cents}]
    data: [customer]
  - {name: ask, cost: {argument: tokens, unit: tokens}}
  - {name: fetch, class: http, resource: "net:{url}"}
  - {name: repo, class: http, resource: "net:{host}.example.org/repos/{name}"}
  - {name: read, class: file.read, resource: "file:{path}"}
  - {name: note, class: file.read, resource: "file:/no-such-folder/{name}.md"}
`

func describe(m Map, tool, arguments string) string {
	message, f := parseMessage([]byte(call(1, tool, arguments)))
	if f != nil {
		return "refused: " + f.why.Error()
	}
	action, _, err := m.action(message, "shop", "")
	if err != nil {
		return "denied: " + err.Error()
	}
	return fmt.Sprint(action.Class, " ", action.Resource, " ", action.Cost, " ", action.Data)
}

func TestMapMakesActions(t *testing.T) {
	m := must(loadMap(t, "\ufeff# saved on Windows\r\n"+strings.ReplaceAll(shopMap, "\n", "\r\n")))
	for _, c := range [][3]string{
		{"other", `{}`, "tool mcp:shop/other map[] []"},
		{"ns/sub", `{}`, "tool mcp:shop/ns%2Fsub map[] []"},
		{"ns%2Fsub", `{}`, "tool mcp:shop/ns%252Fsub map[] []"},
		{"ns%252Fsub", `{}`, "tool mcp:shop/ns%25252Fsub map[] []"},
		{"100%", `{}`, "tool mcp:shop/100% map[] []"},
		{"refund", `{"order":{"id":7},"amount":19.99}`, "refund order:7 map[cost_micros:19995000] [customer]"},
		{"refund", `{"order":{"id":"a-1"},"amount":100.00000000000000001}`, "refund order:a-1 map[cost_micros:100005001] [customer]"},
		{"ask", `{"tokens":1.5E+2}`, "tool mcp:shop/ask map[tokens:150] []"},
		{"ask", `{"tokens":1e-30}`, "tool mcp:shop/ask map[tokens:1] []"},
		{"fetch", `{"url":"HTTPS://u:p@Example.org:443/a/../b/?q#f"}`, "http net:example.org/b map[] []"},
		{"repo", `{"host":"API","name":"x"}`, "http net:api.example.org/repos/x map[] []"},
		{"note", `{"name":"a b"}`, "file.read file:/no-such-folder/a b.md map[] []"},
	} {
		if got := describe(m, c[0], c[1]); got != c[2] {
			t.Errorf("%s %s is %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestMapDeniesAmbiguousArguments(t *testing.T) {
	m := must(loadMap(t, shopMap))
	cases := [][3]string{
		{"Refund", `{}`, "could be taken for"}, {"/ask", `{}`, "could be taken for"}, {"a/../ask", `{}`, "could be taken for"}, {"ask/", `{}`, "could be taken for"},
		{"ask", `null`, "is missing"},
		{"ask", `{"tokens":1,"Tokens":9}`, "could be taken for"}, {"ask", `{"tokens":1,"to\u212aen\u017f":9}`, "could be taken for"},
		{"refund", `{"order":{"id":1,"ID":2},"amount":1}`, "could be taken for"}, {"refund", `{"order":7,"amount":1}`, "is missing"},
		{"fetch", `{"url":"file:///etc/passwd"}`, "not a plain"}, {"repo", `{"host":"other.test:","name":"x"}`, "only letters"},
		{"read", `{"path":"x"}`, "is relative"}, {"read", `{"path":"~/x"}`, "plain path"}, {"read", `{"path":["/x"]}`, "must be a string"},
		{"note", `{"name":"../x"}`, "one thing"},
	}
	for _, amount := range []string{`-1`, `-0`, `"5"`, `"NaN"`, `null`, `true`, `[5]`, `1e999999999`, `1e-999999999`, `1e16`, "0." + strings.Repeat("1", 100)} {
		cases = append(cases, [3]string{"ask", `{"tokens":` + amount + `}`, `"tokens"`})
	}
	for _, id := range []string{`""`, `"."`, `".."`, `"1/2"`, `"1\\2"`, `"1%2f2"`, `"1#2"`, `" 1"`, `"1\u00002"`, `1.0`, `null`, `{}`} {
		cases = append(cases, [3]string{"refund", `{"amount":1,"order":{"id":` + id + `}}`, "order"})
	}
	for _, c := range cases {
		contains(t, describe(m, c[0], c[1]), "denied: ", c[2])
	}
	contains(t, describe(m, "ask", `{"tokens":NaN}`), "refused: ")
	contains(t, describe(must(loadMap(t, "unmapped: deny\n"+shopMap)), "other", "{}"), "denied: ", "not in the gateway's map")
}

func TestInvalidMaps(t *testing.T) {
	for text, want := range map[string]string{
		"tools:\n- name: a\n  resorce: x:y":                 `map.yaml:3: tools: unknown field "resorce"; did you mean "resource"?`,
		"unmapped: denny\ntools: [{name: a}]":               `did you mean "deny"?`,
		"tools: [{name: a, cost: {amount: 1, unit: cent}}]": `did you mean "cents"?`,
		"tools: [{name: a, cost: {argument: x}}]":           "needs a unit",
		"tools:\n- name: a\n  cost:":                        "has no value",
		"tools:\n  refund: {class: refund}":                 "- name: TOOL",
		"tools: [{name: a}, {name: A}]":                     "already mapped",
		"tools: [{name: a, resource: '{r}'}]":               "must start with a scheme",
		"tools: [{name: a, resource: 'x:{r'}]":              "unmatched brace",
		"tools: [{name: a, resource: 'x:a/../{r}'}]":        "resource:",
		"tools: [{name: a, class: exec}]":                   `needs "input"`,
		"tools: [{name: a, on_error: release}]":             "no cost to release",
		"unmapped: deny":                                    "names no tools",
	} {
		_, err := loadMap(t, text)
		contains(t, fmt.Sprint(err), want)
	}
}
