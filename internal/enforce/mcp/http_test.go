package mcp

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestHTTP(t *testing.T) {
	t.Parallel()
	runScenarios(t, map[string]func(*fixture){
		"cannot be bypassed": cannotBeBypassed, "headers": headers, "events are not held": eventsAreNotHeld, "bad replies": badReplies,
		"resumed": resumedStream, "stopped while broken": stoppedWhileBroken, "stopped": stoppedStream,
		"disconnect": disconnect, "cancelled while waiting": cancelledWhileWaitingHTTP, "large messages": largeMessages,
	})
}

// An upstreamRequest is a request that reached the server, which the test then answers.
type upstreamRequest struct {
	*http.Request
	body string
	w    http.ResponseWriter
	done chan struct{}
}

func (v *upstreamRequest) stream(text string) {
	v.w.Header().Set("Content-Type", typeEvents)
	must(io.WriteString(v.w, text))
	v.w.(http.Flusher).Flush()
}

func (v *upstreamRequest) reply(status int, body string) {
	writeJSON(v.w, status, []byte(body))
	close(v.done)
}

type httpFixture struct {
	*fixture
	url      string
	requests chan *upstreamRequest
}

func (f *fixture) httpFixture() *httpFixture {
	s := &httpFixture{fixture: f, requests: make(chan *upstreamRequest, 100)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		v := &upstreamRequest{req, string(body), w, make(chan struct{})}
		s.requests <- v
		select {
		case <-v.done:
		case <-f.Context().Done():
		}
	}))
	f.Cleanup(server.Close)
	s.url = f.serve(server.URL+"/real", http.Header{"Authorization": {"Bearer own"}, "X-Api-Key": {"own key"}})
	return s
}

func (s *httpFixture) nextRequest() *upstreamRequest { return receive(s.T, s.requests) }

type response struct {
	*http.Response
	*bufio.Reader
}

func (p response) all() string { return string(must(io.ReadAll(p.Reader))) }

// ask sends a request in the background. Headers come as names and values in turn.
func (s *httpFixture) ask(ctx context.Context, method, suffix, body string, headers ...string) <-chan response {
	req := must(http.NewRequestWithContext(ctx, method, s.url+suffix, strings.NewReader(body)))
	for i := 0; i < len(headers); i += 2 {
		req.Header.Add(headers[i], headers[i+1])
	}
	if req.Host = req.Header.Get("Host"); req.Header["Content-Type"] == nil {
		req.Header.Set("Content-Type", typeJSON)
	}
	responses := make(chan response, 1)
	go func() {
		if reply, err := http.DefaultTransport.RoundTrip(req); err == nil {
			context.AfterFunc(ctx, func() { reply.Body.Close() })
			responses <- response{reply, bufio.NewReader(reply.Body)}
		}
	}()
	return responses
}

func (s *httpFixture) post(body string, headers ...string) <-chan response {
	return s.ask(s.Context(), "POST", "", body, headers...)
}

// nothingPassed requires that no earlier request reached the server.
func (s *httpFixture) nothingPassed(headers ...string) {
	s.post(marker, headers...)
	if v := s.nextRequest(); v.body != marker {
		s.Fatalf("the server got %s %.200q", v.Method, v.body)
	}
}

func cannotBeBypassed(f *fixture) {
	s, ok := f.httpFixture(), call(1, "ok", "{}")
	for _, c := range []struct {
		status         int
		method, suffix string
		headers        []string
	}{
		{404, "POST", "/../real", nil}, {404, "POST", "?method=tools/call", nil}, {405, "PUT", "", nil}, {400, "GET", "", nil}, {400, "DELETE", "", nil},
		{403, "POST", "", []string{"Origin", "https://example.org"}}, {403, "POST", "", []string{"Origin", "null"}},
		{403, "POST", "", []string{"Host", "localhost.example.org"}},
		{415, "POST", "", []string{"Content-Encoding", "gzip"}}, {415, "POST", "", []string{"Content-Type", "text/plain"}},
		{415, "POST", "", []string{"Content-Type", "application/json; charset=utf-7"}},
		{400, "POST", "", []string{headerMethod, "ping"}}, {400, "POST", "", []string{headerName, "banned"}},
		{400, "POST", "", []string{headerName, "ok", headerName, "banned"}}, {400, "POST", "", []string{headerName, "=?base64?YmFubmVk?="}},
	} {
		if got := receive(f.T, s.ask(f.Context(), c.method, c.suffix, ok, c.headers...)); got.StatusCode != c.status {
			f.Errorf("%v: status %d", c, got.StatusCode)
		}
	}
	for _, body := range invalidMessages {
		contains(f.T, receive(f.T, s.post(body)).all(), "the message was refused")
	}
	contains(f.T, receive(f.T, s.post(marker, headerMethod, methodCall)).all(), "-32020")
	contains(f.T, receive(f.T, s.post(call(1, "banned", "{}"))).all(), `"isError":true`, "PROHIBITED_OUTCOME")
	s.nothingPassed()
}

func headers(f *fixture) {
	s, body := f.httpFixture(), "\n"+call(1, "ok", "{\r\n}")
	kept := []string{headerSession, "s1", headerVersion, "2025-11-25", headerMethod, methodCall, headerName, "=?base64?b2s=?=", "Mcp-Param-Order_id", "7"}
	responses := s.post(body, append(kept, "Authorization", "Bearer client", "X-Api-Key", "client's", "Cookie", "a=b", "X-Http-Method-Override", "GET")...)
	v := s.nextRequest()
	want := append(kept, "Authorization", "Bearer own", "X-Api-Key", "own key", "Cookie", "", "X-Http-Method-Override", "")
	for i := 0; i < len(want); i += 2 {
		if got := v.Header.Get(want[i]); got != want[i+1] {
			f.Errorf("%s is %q, want %q", want[i], got, want[i+1])
		}
	}
	contains(f.T, receive(f.T, s.post(body, headerSession, "s1")).all(), "already in use")
	v.w.Header().Set(headerSession, "s1")
	v.reply(200, result(1, "{}"))
	if got := receive(f.T, responses); v.body != body || v.URL.Path != "/real" || got.all() != result(1, "{}") || got.Header.Get(headerSession) != "s1" {
		f.Fatalf("the server got %q at %s, and the client %v", v.body, v.URL, got.Header)
	}
	f.outcomes("SUCCEEDED")
}

func (s *httpFixture) relays(v *upstreamRequest, p response, text string) {
	s.Helper()
	v.stream(text)
	got := make(chan string, 1)
	go func() {
		buffer := make([]byte, len(text))
		n, _ := io.ReadFull(p.Reader, buffer)
		got <- string(buffer[:n])
	}()
	if got := receive(s.T, got); got != text {
		s.Fatalf("got %q, want %q", got, text)
	}
}

// open starts a call that the server answers with a stream.
func (s *httpFixture) open(ctx context.Context, id int, headers ...string) (*upstreamRequest, response) {
	responses := s.ask(ctx, "POST", "", call(id, "ok", "{}"), headers...)
	v := s.nextRequest()
	v.stream("")
	return v, receive(s.T, responses)
}

func eventsAreNotHeld(f *fixture) {
	s := f.httpFixture()
	v, p := s.open(f.Context(), 1)
	s.relays(v, p, ": keep-alive\n")
	for i, lineEnd := range []string{"\n", "\r\n", "\r"} {
		s.relays(v, p, "data: "+heldNotices[i]+lineEnd+lineEnd)
	}
	s.relays(v, p, "event: message\r\ndata: {\"id\":1,\r\ndata:\"result\":{}}\r\n\r\n")
	f.outcomes("SUCCEEDED")
}

func badReplies(f *fixture) {
	s := f.httpFixture()
	for status, want := range map[int]string{307: "redirects", 401: "CAIN_MCP_AUTHORIZATION"} {
		responses := s.post(`{"id":1,"method":"initialize"}`)
		v := s.nextRequest()
		v.w.Header().Set("Location", "/elsewhere")
		v.reply(status, "")
		got := receive(f.T, responses)
		if contains(f.T, got.all(), want); got.StatusCode != http.StatusBadGateway || got.Header["Location"] != nil {
			f.Fatalf("%d became %d %v", status, got.StatusCode, got.Header)
		}
	}
	responses := s.ask(f.Context(), "GET", "", "")
	s.nextRequest().stream("event: endpoint\ndata: /messages\n\n")
	if got := receive(f.T, responses).all(); got != "" {
		f.Fatalf("the client was told %q", got)
	}
	v, p := s.open(f.Context(), 1, headerVersion, firstStateless)
	close(v.done)
	contains(f.T, p.all(), `"id":1`, "without an answer")
	f.outcomes("INTERRUPTED")
}

// breakStream leaves a call running in session s1, whose stream the server closed.
func (s *httpFixture) breakStream() {
	v, p := s.open(s.Context(), 1, headerSession, "s1")
	s.relays(v, p, "id: e1\ndata:\n\n")
	close(v.done)
	if rest := p.all(); rest != "" {
		s.Fatalf("the call was given up: %s", rest)
	}
}

func resumedStream(f *fixture) {
	s := f.httpFixture()
	s.breakStream()
	for _, session := range []string{"other", "s1"} {
		f.outcomes()
		responses := s.ask(f.Context(), "GET", "", "", headerSession, session, headerLastEvent, "e1")
		v := s.nextRequest()
		contains(f.T, v.Header.Get(headerLastEvent), "e1")
		v.stream("")
		s.relays(v, receive(f.T, responses), "id: e2\ndata: "+result(1, "{}")+"\n\n")
	}
	f.outcomes("SUCCEEDED")
}

func (s *httpFixture) receivesCancellation() {
	notified := s.nextRequest()
	contains(s.T, notified.body+notified.Header.Get(headerSession), methodCancelled, `"requestId":1`, "s1")
	notified.reply(202, "")
}

func stoppedWhileBroken(f *fixture) {
	s := f.httpFixture()
	s.breakStream()
	f.cancelMission()
	s.receivesCancellation()
	resumed := receive(f.T, s.ask(f.Context(), "GET", "", "", headerSession, "s1", headerLastEvent, "e1"))
	contains(f.T, resumed.all(), "data: ", `"id":1`, "the mission was cancelled")
	f.outcomes("INTERRUPTED")
}

func stoppedStream(f *fixture) {
	s := f.httpFixture()
	_, old := s.open(f.Context(), 1, headerSession, "s1")
	responses := s.post(call(1, "ok", "{}"), headerVersion, firstStateless)
	v := s.nextRequest()
	f.cancelMission()
	s.receivesCancellation()
	receive(f.T, v.Context().Done())
	contains(f.T, old.all(), "data: ", "the mission was cancelled")
	contains(f.T, receive(f.T, responses).all(), `"isError":true`, "the mission was cancelled")
	f.outcomes("INTERRUPTED", "INTERRUPTED")
}

func disconnect(f *fixture) {
	s := f.httpFixture()
	ctx, cancel := context.WithCancel(f.Context())
	old, _ := s.open(ctx, 1, headerVersion, "2025-11-25")
	current, _ := s.open(ctx, 1, headerVersion, firstStateless)
	cancel()
	receive(f.T, current.Context().Done())
	f.outcomes("INTERRUPTED")
	old.stream("data: " + result(1, "{}") + "\n\n")
	f.outcomes("INTERRUPTED", "SUCCEEDED")
}

func cancelledWhileWaitingHTTP(f *fixture) {
	s := f.httpFixture()
	responses := s.post(call(1, "risky", "{}"))
	request := f.pendingRequest()
	s.post(cancellation(1))
	s.nextRequest().reply(202, "")
	contains(f.T, receive(f.T, responses).all(), "did not run")
	must(f.alice.ApproveAction(f.Context(), request))
	s.nothingPassed()
	f.outcomes()
}

func largeMessages(f *fixture) {
	s := f.httpFixture()
	large := `{"method":"notifications/note","params":{"text":"` + strings.Repeat("x", maxClientBytes-100) + `"}}`
	for held := 0; held <= maxBytesInFlight+2*maxClientBytes; held += len(large) {
		select {
		case <-s.requests: // the server leaves it unanswered
		case refused := <-s.post(large):
			if contains(f.T, refused.all(), "too many large messages"); refused.StatusCode != http.StatusServiceUnavailable || held == 0 {
				f.Fatalf("status %d with %d bytes held", refused.StatusCode, held)
			}
			s.nothingPassed() // a small one still does
			return
		}
	}
	f.Fatal("the gateway holds any number of large messages")
}
