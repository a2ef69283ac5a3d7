package mcp

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func TestStdio(t *testing.T) {
	t.Parallel()
	runScenarios(t, map[string]func(*fixture){
		"bytes pass unchanged": bytesPassUnchanged, "notices come before the result": noticesComeFirst,
		"ambiguous messages": ambiguousMessages, "an id in flight": idInFlight, "approval": approval,
		"cancelled while waiting": cancelledWhileWaiting, "cancelled while running": cancelledWhileRunning,
		"mission cancelled": missionCancelled, "server dies": serverDies, "input ends": inputEnds,
		"tasks": tasks, "paths": paths, "shell": shell, "executor": executor,
		"an unreadable id": unreadableID, "a slash in a name": slashInName, "released on error": releasedOnError,
	})
}

var invalidMessages = map[string]string{
	"batch":            "[" + call(1, "banned", "{}") + "]",
	"two values":       marker + call(1, "banned", "{}"),
	"byte order mark":  "\ufeff" + call(1, "ok", "{}"),
	"cut short":        `{"id":1,"method":"tools/call",`,
	"trailing comma":   `{"id":1,"method":"tools/call","params":{"name":"banned"},}`,
	"not UTF-8":        "{\"id\":1,\"method\":\"tools/\xffcall\"}",
	"two methods":      `{"id":1,"method":"tools/call","method":"ping","params":{"name":"banned"}}`,
	"escaped repeat":   `{"id":1,"method":"tools/call","\u006dethod":"ping","params":{"name":"banned"}}`,
	"key's case":       `{"id":1,"method":"ping","Method":"tools/call","params":{"name":"banned"}}`,
	"only other case":  `{"id":1,"result":{},"METHOD":"tools/call","params":{"name":"banned"}}`,
	"long s":           `{"id":1,"method":"tools/call","params":{"name":"ok"},"paramſ":{"name":"banned"}}`,
	"NUL in a key":     `{"id":1,"method\u0000":"tools/call","method":"ping"}`,
	"method's case":    `{"id":1,"method":"Tools/Call ","params":{"name":"banned"}}`,
	"method in a list": `{"id":1,"method":["tools/call"],"params":{"name":"banned"}}`,
	"call and result":  `{"id":1,"result":{},"method":"tools/call","params":{"name":"ok"}}`,
	"name's case":      `{"id":1,"method":"tools/call","params":{"name":"ok","Name":"banned"}}`,
	"params by place":  `{"id":1,"method":"tools/call","params":["banned"]}`,
	"arguments a text": call(1, "ok", `"{}"`),
	"two amounts":      call(1, "ok", `{"amount":1,"amount":900}`),
	"no id":            `{"method":"tools/call","params":{"name":"ok"}}`,
	"null id":          `{"id":null,"method":"tools/call","params":{"name":"ok"}}`,
	"fraction id":      `{"id":1.5,"method":"tools/call","params":{"name":"ok"}}`,
	"id past a float":  `{"id":9007199254740993,"method":"tools/call","params":{"name":"ok"}}`,
	"too deep":         call(1, "ok", `{"a":`+strings.Repeat("[", maxDepth)+strings.Repeat("]", maxDepth)+"}"),
	"too large":        marker + strings.Repeat(" ", maxClientBytes),
}

func bytesPassUnchanged(f *fixture) {
	client, server := f.stdio()
	client.passes(` {"x":1.0, "id":"a","method":"tools/list","jsonrpc":"2.0"}`+"\r", server)
	server.passes(`{"id":"a", "result":{"n":12345678901234567890},"x":"\u0041"}`, client)
	server.passes("a stray line of log", client)
	client.passes(`{"params":{"arguments":{"b":1e2, "a":"é"},"name":"ok"},"id":1,"method":"tools\/call"}`, server)
	server.passes(`{"jsonrpc":"2.0","id":1,"method":"roots/list"}`, client) // the server's own ids are separate
	client.passes(result(1, `{"roots":[]}`), server)
	server.passes(result(1, `{"isError":true}`), client)
	client.passes(call(2, "ok", "null"), server)
	server.passes(`{"id":2,"error":{"code":-32602,"message":"no"}}`, client)
	client.send(call(3, "banned", "{}"))
	client.receives(`"id":3`, `"isError":true`, `"resultType":"complete"`, "PROHIBITED_OUTCOME")
	client.passes(marker, server)
	f.outcomes("FAILED", "FAILED")
}

func noticesComeFirst(f *fixture) {
	client, server := f.stdio()
	client.passes(call(1, "ok", "{}"), server)
	for _, notice := range heldNotices {
		server.passes(notice, client)
	}
	server.passes(result(1, "{}"), client)
	if got := f.journaled(api.KindOutcome, "status"); !slices.Equal(got, []string{"SUCCEEDED"}) {
		f.Fatalf("when the result came, the outcomes were %v", got)
	}
}

// A server sends these, and holds its result until the client has seen them.
var heldNotices = []string{
	`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":"p","progress":0.5}}`,
	`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":"p","progress":1}}`,
	`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`,
}

func ambiguousMessages(f *fixture) {
	client, server := f.stdio()
	lines := []string{`{"method":"x","params":` + "\r" + call(1, "banned", "{}") + "\r}", `{"id":1,`, `"method":"tools/call"}`}
	for _, line := range invalidMessages {
		lines = append(lines, line)
	}
	for _, line := range lines {
		client.send(line)
		client.passes(marker, server)
		client.receives(`"error"`, "the message was refused")
	}
	if decisions := f.journaled(api.KindDecision, "mission_id"); len(decisions) > 0 {
		f.Fatalf("%d of them were taken for calls", len(decisions))
	}
}

func idInFlight(f *fixture) {
	client, server := f.stdio()
	client.passes(`{"id":"1","method":"ping"}`, server)
	client.send(call(1, "ok", "{}"))
	hasNoID(f.T, client.receives("already in use"))
	server.passes(`{"id":"1","result":{}}`, client)
	client.passes(call(1, "ok", "{}"), server)
	client.send(`{"id":1,"method":"ping"}`)
	hasNoID(f.T, client.receives("already in use"))
	client.passes(marker, server)
}

func approval(f *fixture) {
	client, server := f.stdio()
	client.send(call(1, "risky", "{}"))
	request := f.pendingRequest()
	client.passes(call(2, "ok", "{}"), server)
	server.passes(result(2, "{}"), client)
	must(f.alice.ApproveAction(f.Context(), request))
	server.receives(call(1, "risky", "{}"))
	server.passes(result(1, "{}"), client)

	client.send(call(3, "risky", "{}")) // the approval is spent
	must(f.alice.RejectAction(f.Context(), f.pendingRequest()))
	client.receives(`"id":3`, "APPROVAL_REJECTED")
	client.passes(marker, server)
}

func cancelledWhileWaiting(f *fixture) {
	client, server := f.stdio()
	client.send(call(1, "risky", `{"a":1,"b":2}`))
	request := f.pendingRequest()
	client.passes(cancellation(1), server)
	must(f.alice.ApproveAction(f.Context(), request))
	client.passes(call(2, "risky", `{"b":2, "a":1}`), server) // so the first did not spend it
	server.passes(result(2, "{}"), client)
	f.outcomes("SUCCEEDED")
}

func cancelledWhileRunning(f *fixture) {
	client, server := f.stdio()
	client.passes(call(1, "ok", "{}"), server)
	client.passes(cancellation(1), server)
	f.outcomes("INTERRUPTED")
	client.send(call(1, "ok", "{}")) // a late answer to the first would settle it
	client.receives("already in use")
}

func missionCancelled(f *fixture) {
	client, server := f.stdio()
	client.passes(call(1, "ok", "{}"), server)
	f.cancelMission()
	server.receives(methodCancelled, `"requestId":1`)
	client.receives(`"id":1`, `"isError":true`, "the mission was cancelled")
	server.send(result(1, "{}"))
	server.passes(marker, client)
	client.send(call(2, "ok", "{}"))
	client.receives("MISSION_CANCELLED")
	f.outcomes("INTERRUPTED")
}

func serverDies(f *fixture) {
	client, server := f.stdio()
	server.passes(marker, client)
	client.passes(call(1, "ok", "{}"), server)
	client.send(call(2, "risky", "{}"))
	f.pendingRequest()
	check(f, server.w.Close())
	contains(f.T, client.receives()+client.receives(), "gave up this call: the server exited", "did not run this call: the server exited")
	f.outcomes("INTERRUPTED")
}

func inputEnds(f *fixture) {
	r, w := f.runStdio("sh", "-c", `cat >/dev/null; echo "$1"`, "sh", result(2, "{}"))
	client := newPeer(f.T, r, w)
	client.send(call(1, "risky", "{}"))
	client.send(call(2, "ok", "{}"))
	check(f, w.Close())
	contains(f.T, client.receives()+client.receives(), "APPROVAL_REQUIRED", result(2, "{}"))
	f.outcomes("SUCCEEDED")
}

func tasks(f *fixture) {
	client, server := f.stdio()
	client.passes(call(1, "ok", "{}"), server)
	server.passes(result(1, `{"resultType":"task","taskId":"new","status":"working"}`), client)
	client.passes(call(2, "ok", "{}"), server)
	server.passes(result(2, `{"task":{"taskId":"old","status":"working"}}`), client)
	client.passes(call(3, "ok", "{}"), server)
	server.passes(result(3, `{"task":{"taskId":"long","status":"working"}}`), client)
	f.outcomes()

	client.passes(`{"id":4,"method":"tasks/get","params":{"taskId":"new"}}`, server)
	server.passes(result(4, `{"taskId":"new","status":"completed","result":{"isError":true}}`), client)
	client.passes(`{"id":5,"method":"tasks/result","params":{"taskId":"old"}}`, server)
	server.passes(result(5, `{"content":[]}`), client)
	f.cancelMission()
	internal := objectOf([]byte(server.receives(methodTaskCancel, `"taskId":"long"`)))
	f.outcomes("FAILED", "SUCCEEDED", "INTERRUPTED")
	server.send(fmt.Sprintf(`{"id":%s,"result":{}}`, internal["id"]))
	server.passes(marker, client)
}

func paths(f *fixture) {
	dir := must(filepath.EvalSymlinks(f.TempDir()))
	check(f, os.MkdirAll(dir+"/app/a/b", 0o700))
	check(f, os.Mkdir(dir+"/keys", 0o700))
	check(f, os.Symlink("../keys", dir+"/app/out"))
	check(f, os.Symlink("a/b", dir+"/app/deep"))
	f.install(func(m *contract.Mission) { m.ResourceScope = []string{"file:" + dir + "/app/**"} })
	f.gateway.Map = must(loadMap(f.T, "dir: "+dir+"\ntools:\n- {name: write, class: file.write, resource: 'file:{path}'}"))
	client, server := f.stdio()
	for path, why := range map[string]string{
		"app/../keys/k": "OUT_OF_SCOPE", "app/out/new.txt": "OUT_OF_SCOPE", "app2/x": "OUT_OF_SCOPE", "app/deep/../../keys/k": "two files",
	} {
		client.send(call(1, "write", `{"path":"`+path+`"}`))
		client.receives(`"isError":true`, why)
	}
	client.passes(call(1, "write", `{"path":"./app//x"}`), server)
	if asked := f.journaled(api.KindDecision, "action.resource"); asked[len(asked)-1] != "file:"+dir+"/app/x" {
		f.Fatalf("asked for %v", asked)
	}
}

func shell(f *fixture) {
	f.install(func(m *contract.Mission) {
		m.ResourceScope, m.ProhibitedOutcomes[0].ID = []string{"file:/**"}, "effect:delete"
	})
	f.gateway.Map = must(loadMap(f.T, "tools:\n- {name: sh, class: exec, resource: 'file:.', input: command}"))
	client, server := f.stdio()
	client.send(call(1, "sh", `{"command":"ls; rm old.txt"}`))
	client.receives("effect:delete")
	client.passes(call(2, "sh", `{"command":"ls"}`), server)
}

func executor(f *fixture) {
	f.gateway.Executor, f.gateway.ExecutorName = f.cluster.Client("executor"), "executor"
	f.gateway.Map = must(loadMap(f.T, "tools:\n- {name: ok, cost: {amount: 2, unit: cents}}"))
	client, server := f.stdio()
	client.passes(call(1, "ok", "{}"), server)
	server.passes(result(1, `{"resultType":"input_required"}`), client)
	f.outcomes("INTERRUPTED")
	if used := must(f.alice.Mission(f.Context(), f.gateway.Mission)).Budget["max_cost_micros"].Used; used != 20_000 {
		f.Fatalf("%d micros stay charged", used)
	}
}

func TestLostClusterStopsAndDeniesCalls(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testcluster.Start(t, testcluster.Options{Nodes: 3, ClientTimeout: 3 * time.Second}))
	f.gateway.Lease = 2 * time.Second
	client, server := f.stdio()
	client.passes(call(1, "ok", "{}"), server)
	await(t, "a renewal", func() bool { return len(f.journaled(api.KindLease, "mission_id")) > 0 })
	for i := range f.cluster.Size() {
		f.cluster.Stop(i)
	}
	client.send(call(2, "ok", "{}"))
	server.receives(methodCancelled, `"requestId":1`)
	contains(t, client.receives(`"isError":true`)+client.receives(`"isError":true`), "lease expired", "did not run")
	client.passes(marker, server)
}

func hasNoID(t *testing.T, response string) {
	t.Helper()
	if envelope := objectOf([]byte(response)); envelope["error"] == nil || envelope["id"] != nil {
		t.Fatalf("got %s, want an error with no id", response)
	}
}

func unreadableID(f *fixture) {
	client, _ := f.stdio()
	client.send("{not JSON")
	hasNoID(f.T, client.receives("-32700"))
	hasNoID(f.T, receive(f.T, f.httpFixture().post("{not JSON")).all())
}

func slashInName(f *fixture) {
	f.install(func(m *contract.Mission) {
		m.ProhibitedOutcomes = []contract.Prohibition{{ID: "hazard:destroys-data", Severity: "LOW"}, {ID: "resource:mcp:s/admin%2F*", Severity: "LOW"}}
	})
	client, server := f.stdio()
	client.passes(call(1, "ns/sub", "{}"), server)
	for _, tool := range []string{"admin/sub", "ns/drop_database"} {
		client.send(call(2, tool, "{}"))
		client.receives("PROHIBITED_OUTCOME")
	}
}

func releasedOnError(f *fixture) {
	f.gateway.Executor, f.gateway.ExecutorName = f.cluster.Client("executor"), "executor"
	f.gateway.Map = must(loadMap(f.T, `tools:
- {name: refund, cost: {argument: amount, unit: micros}, on_error: release}
- {name: pay, cost: {argument: amount, unit: micros}}`))
	client, server := f.stdio()
	for id, c := range []struct {
		tool, answer string
		used         int64
	}{
		{"refund", `"result":{"isError":true}`, 0},
		{"refund", `"result":{"resultType":"task","taskId":"t","status":"completed","result":{"isError":true}}`, 0},
		{"refund", `"result":{}`, 10},
		{"refund", `"error":{"code":-32603,"message":"it may have run"}`, 20},
		{"pay", `"result":{"isError":true}`, 30},
	} {
		client.passes(call(id, c.tool, `{"amount":10}`), server)
		server.passes(fmt.Sprintf(`{"id":%d,%s}`, id, c.answer), client)
		if used := must(f.alice.Mission(f.Context(), f.gateway.Mission)).Budget["max_cost_micros"].Used; used != c.used {
			f.Fatalf("after %v, %d micros are charged", c, used)
		}
	}
}
