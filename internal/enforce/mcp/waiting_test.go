package mcp

import (
	"context"
	"strings"
	"testing"
	"time"
)

func TestWaitingForApproval(t *testing.T) {
	t.Parallel()
	runScenarios(t, map[string]func(*fixture){
		"progress over stdio": progressOverStdio, "progress over HTTP": progressOverHTTP,
		"the wait ends": waitEnds, "cancelled after a notice": cancelledAfterNotice,
	})
}

func callWithToken(id int) string {
	return strings.Replace(call(id, "risky", "{}"), `"name"`, `"_meta":{"progressToken":"p"},"name"`, 1)
}

func progressNotice(value string) string {
	return `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":"p","progress":` + value + `}}`
}

func progressOverStdio(f *fixture) {
	client, server := f.stdio()
	client.send(callWithToken(1))
	request := f.pendingRequest()
	client.receives(methodProgress, `"progressToken":"p"`, `"progress":0.000001`, "alice", request.RequestID)
	client.receives(methodProgress, `"progress":0.000002`)
	must(f.alice.ApproveAction(f.Context(), request))
	server.receives(callWithToken(1))
	server.send(progressNotice("0")) // it would go back
	server.passes(progressNotice("0.5"), client)
	server.passes(result(1, "{}"), client)
}

// afterProgress sends a call that waits, reads its first notice, and approves it.
func (s *httpFixture) afterProgress(id int) (*upstreamRequest, response) {
	reply := receive(s.T, s.post(callWithToken(id), "Accept", typeJSON+", "+typeEvents))
	request := s.pendingRequest()
	contains(s.T, reply.Header.Get("Content-Type"), typeEvents)
	contains(s.T, must(reply.ReadString('\n'))+must(reply.ReadString('\n')), methodProgress, request.RequestID)
	must(s.alice.ApproveAction(s.Context(), request))
	return s.nextRequest(), reply
}

func progressOverHTTP(f *fixture) {
	s := f.httpFixture()
	v, reply := s.afterProgress(1)
	v.reply(200, "{\r\n\"id\":1,\n\"result\":{}}\n")
	contains(f.T, reply.all(), "\ndata: { \"id\":1, \"result\":{}}\n\n")

	v, reply = s.afterProgress(2)
	v.stream("data: " + result(2, "{}") + "\n\n")
	close(v.done)
	contains(f.T, reply.all(), "\ndata: "+result(2, "{}")+"\n\n")

	v, reply = s.afterProgress(3)
	v.reply(500, "<html>")
	contains(f.T, reply.all(), `"id":3`, `"isError":true`, "status 500")
	f.outcomes("SUCCEEDED", "SUCCEEDED", "INTERRUPTED")
}

func waitEnds(f *fixture) {
	f.gateway.Wait = 200 * time.Millisecond
	client, server := f.stdio()
	client.send(call(1, "risky", "{}"))
	request := f.pendingRequest()
	client.receives(`"id":1`, `"isError":true`, request.RequestID)
	must(f.alice.ApproveAction(f.Context(), request))
	client.passes(marker, server) // the approval alone runs nothing

	client.send(call(2, "risky", "{}"))
	client.send(call(3, "risky", "{}"))
	server.receives(`"risky"`)
	client.receives(`"isError":true`, "APPROVAL_REQUIRED")
	client.passes(marker, server)
}

func cancelledAfterNotice(f *fixture) {
	s := f.httpFixture()
	ctx, cancel := context.WithCancel(f.Context())
	defer cancel()
	reply := receive(f.T, s.ask(ctx, "POST", "", callWithToken(1), "Accept", typeEvents, headerSession, "s1"))
	request := f.pendingRequest()
	s.post(cancellation(1), headerSession, "s1")
	s.nextRequest().reply(202, "")
	if rest := reply.all(); strings.Contains(rest, `"id"`) {
		f.Fatalf("a cancelled call was answered: %s", rest)
	}
	must(f.alice.ApproveAction(f.Context(), request))
	s.nothingPassed()
	f.outcomes()
}
