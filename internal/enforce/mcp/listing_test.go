package mcp

import (
	"fmt"
	"testing"
)

func TestMapIsComparedWithTheServersTools(t *testing.T) {
	t.Parallel()
	runScenarios(t, map[string]func(*fixture){"the client lists": clientLists, "over stdio": gatewayListsOverStdio, "over HTTP": gatewayListsOverHTTP})
}

const (
	firstPage = `{"nextCursor":"2","tools":[{"name":"refund","inputSchema":{"type":"object"}}]}`
	lastPage  = `{"tools":[{"name":"pay","inputSchema":{"properties":{"amount":{},"order":{"properties":{"id":{}}},"to":{"$ref":"#/a"}}}}]}`
)

func (f *fixture) misspeltMap() (warnings chan string) {
	f.gateway.Map = must(loadMap(f.T, `tools:
- {name: refnud, cost: {argument: amount, unit: dollars}}
- {name: pay, resource: "order:{order.id}/{to.bank}", cost: {argument: amonut, unit: dollars}}`))
	warnings = make(chan string, 100)
	f.gateway.Log = func(line string) { warnings <- line }
	return warnings
}

func (f *fixture) warnsOfBoth(warnings chan string) {
	f.Helper()
	contains(f.T, receive(f.T, warnings), "warning: ", `"amonut" of "pay"`, `did you mean "amount"?`)
	contains(f.T, receive(f.T, warnings), "warning: ", `"refnud"`, `did you mean "refund"?`, "at no cost")
}

func answerTo(request, value string) string {
	return fmt.Sprintf(`{"id":%s,"result":%s}`, objectOf([]byte(request))["id"], value)
}

func clientLists(f *fixture) {
	warnings := f.misspeltMap()
	client, server := f.stdio()
	for range 2 {
		client.passes(`{"id":1,"method":"tools/list"}`, server)
		server.passes(result(1, firstPage), client)
		client.passes(`{"id":2,"method":"tools/list","params":{"cursor":"2"}}`, server)
		server.passes(result(2, lastPage), client)
	}
	f.warnsOfBoth(warnings)
	client.passes(call(3, "ok", "{}"), server)
	if len(warnings)+len(server.lists) > 0 {
		f.Fatalf("%d more warnings, and %d needless requests", len(warnings), len(server.lists))
	}
}

func gatewayListsOverStdio(f *fixture) {
	warnings := f.misspeltMap()
	client, server := f.stdio()
	client.passes(call(1, "refund", "{}"), server)
	server.send(answerTo(receive(f.T, server.lists), firstPage))
	second := receive(f.T, server.lists)
	contains(f.T, second, `"cursor":"2"`)
	server.send(answerTo(second, lastPage))
	f.warnsOfBoth(warnings)
	server.passes(marker, client)
}

func gatewayListsOverHTTP(f *fixture) {
	warnings := f.misspeltMap()
	s := f.httpFixture()
	s.post(call(1, "refund", "{}"), headerSession, "s1")
	for pages := 0; pages < 2; {
		v := s.nextRequest()
		contains(f.T, v.Header.Get(headerSession), "s1")
		if objectOf([]byte(v.body)).text("method") != methodList {
			continue
		}
		if pages++; pages == 1 {
			v.reply(200, answerTo(v.body, firstPage))
		} else {
			v.stream("data: " + answerTo(v.body, lastPage) + "\n\n")
		}
	}
	f.warnsOfBoth(warnings)
}
