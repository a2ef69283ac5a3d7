package mcp

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
)

func TestCredentials(t *testing.T) {
	t.Parallel()
	runScenarios(t, map[string]func(*fixture){
		"nothing passes without one": nothingPassesWithoutOne, "calls are the caller's": callsAreTheCallers,
		"sessions and streams": sessionsAreTheCallers, "tasks and cancellations": tasksAreTheCallers,
		"a stream ends with it": streamEndsWithCredential, "not with a mission": credentialNotWithAMission,
	})
}

func (f *fixture) credential(args api.DelegationCreateArgs) client.Credential {
	args.MissionID, args.Name = f.gateway.Mission, "ticket"
	return must(f.cluster.Client("agent").CreateCredential(f.Context(), args)).Result
}

func (f *fixture) revoke(c client.Credential) {
	must(f.cluster.Client("agent").RevokeDelegation(f.Context(), api.DelegationRevokeArgs{MissionID: c.Mission, Name: c.Name}))
}

// withCredentials starts a gateway that has only the executor's key.
func (f *fixture) withCredentials() *httpFixture {
	executor := f.cluster.Client("executor")
	own := *f
	own.gateway = &Gateway{Server: "s", Executor: executor, ExecutorName: "executor",
		Credentials: &Credentials{Cluster: executor, Tenant: f.cluster.Profile.Tenant, Secret: []byte("secret")}}
	s := own.httpFixture()
	s.fixture = f
	return s
}

func as(c client.Credential, headers ...string) []string {
	return append(headers, "Authorization", "Bearer "+c.Secret())
}

func (s *httpFixture) refuses(responses <-chan response, status int, want string) {
	s.Helper()
	got := receive(s.T, responses)
	if contains(s.T, got.all(), want); got.StatusCode != status {
		s.Fatalf("the status with %q is %d, want %d", want, got.StatusCode, status)
	}
}

const listRequest = `{"id":1,"method":"tools/list"}`

func nothingPassesWithoutOne(f *fixture) {
	s, good, revoked := f.withCredentials(), f.credential(api.DelegationCreateArgs{}), f.credential(api.DelegationCreateArgs{})
	responses := s.post(listRequest, as(revoked)...)
	s.nextRequest().reply(200, result(1, "{}"))
	receive(f.T, responses)
	f.revoke(revoked)

	madeUp := client.Credential{Tenant: good.Tenant, Mission: good.Mission, Name: good.Name}
	renamed, foreign, elsewhere := good, good, good
	renamed.Name, foreign.Tenant, elsewhere.Executor = revoked.Name, "other", "billing"
	for _, c := range []struct {
		status  int
		want    string
		headers []string
	}{
		{401, "needs a CAIN credential", nil}, {401, "needs a CAIN credential", []string{"Authorization", "Basic " + good.Secret()}},
		{401, "not a CAIN credential", []string{"Authorization", "Bearer own"}}, {401, "cut short", []string{"Authorization", "Bearer " + good.Secret()[:70]}},
		{401, "was revoked", as(revoked)}, {401, "another cluster", as(madeUp)}, {401, "is not that of", as(renamed)},
		{403, "tenant other", as(foreign)}, {403, "--executor billing", as(elsewhere)},
	} {
		s.refuses(s.post(listRequest, c.headers...), c.status, c.want)
		s.refuses(s.ask(f.Context(), "GET", "", "", c.headers...), c.status, c.want)
	}
	s.nothingPassed("Authorization", "bearer  "+good.Secret())
}

func callsAreTheCallers(f *fixture) {
	s := f.withCredentials()
	wide, narrow := f.credential(api.DelegationCreateArgs{Executor: "executor"}), f.credential(api.DelegationCreateArgs{Scope: []string{"mcp:s/other"}})
	contains(f.T, receive(f.T, s.post(call(1, "ok", "{}"), as(narrow)...)).all(), "CAIN did not run this call")
	responses := s.post(call(1, "ok", "{}"), as(wide)...)
	v := s.nextRequest()
	if sent := fmt.Sprint(v.Header); strings.Contains(sent, client.CredentialPrefix) || v.Header.Get("Authorization") != "Bearer own" {
		f.Fatalf("the server got the headers %s", sent)
	}
	running := must(client.Collect(f.alice.Actions(f.Context(), wide.Mission, api.ActionDispatched)))
	if len(running) != 1 || running[0].Actor != "agent/"+wide.Name {
		f.Fatalf("the running actions are %+v", running)
	}
	v.reply(200, result(1, "{}"))
	receive(f.T, responses)
	f.outcomes("SUCCEEDED")
	page := must(http.Get(strings.TrimSuffix(s.url, Path) + "/metrics")) //nolint:bodyclose // it is closed below
	defer page.Body.Close()
	contains(f.T, string(must(io.ReadAll(page.Body))), `cain_mcp_calls_total{outcome="succeeded"} 1`, `cain_mcp_calls_total{outcome="not_run"} 1`)
}

// initialize returns the id that the caller gets for the server's session id.
func (s *httpFixture) initialize(c client.Credential, id string) string {
	responses := s.post(`{"id":1,"method":"initialize"}`, as(c)...)
	v := s.nextRequest()
	v.w.Header().Set(headerSession, id)
	v.reply(200, result(1, "{}"))
	return receive(s.T, responses).Header.Get(headerSession)
}

func sessionsAreTheCallers(f *fixture) {
	s, first, second := f.withCredentials(), f.credential(api.DelegationCreateArgs{}), f.credential(api.DelegationCreateArgs{})
	own, other := s.initialize(first, "s.1"), s.initialize(second, "s.2")
	v, p := s.open(f.Context(), 2, as(first, headerSession, own)...)
	v.stream("id: e1\r\ndata:\r\n\r\n")
	event := strings.TrimSuffix(strings.TrimPrefix(must(p.ReadString('\n')), "id: "), "\r\n")
	close(v.done)
	p.all()

	for _, session := range []string{own, "s.1", strings.Replace(other, "s.2", "s.1", 1)} {
		s.refuses(s.post(listRequest, as(second, headerSession, session)...), 404, "not given to this credential")
		s.refuses(s.ask(f.Context(), "DELETE", "", "", as(second, headerSession, session)...), 404, "not given to this credential")
	}
	for _, id := range []string{event, "e1", other} {
		s.refuses(s.ask(f.Context(), "GET", "", "", as(second, headerSession, other, headerLastEvent, id)...), 404, "not given to this credential")
	}
	s.refuses(s.ask(f.Context(), "GET", "", "", as(second)...), 405, "no session")
	s.nothingPassed(as(second)...)

	responses := s.ask(f.Context(), "GET", "", "", as(first, headerSession, own, headerLastEvent, event)...)
	v = s.nextRequest()
	if v.Header.Get(headerSession) != "s.1" || v.Header.Get(headerLastEvent) != "e1" {
		f.Fatalf("the server got the headers %v", v.Header)
	}
	v.stream("")
	s.relays(v, receive(f.T, responses), "data: "+result(2, "{}")+"\n\n")
	f.outcomes("SUCCEEDED")

	replica := f.withCredentials()
	replica.nothingPassed(as(first, headerSession, own)...)
}

func tasksAreTheCallers(f *fixture) {
	s, first, second := f.withCredentials(), f.credential(api.DelegationCreateArgs{}), f.credential(api.DelegationCreateArgs{})
	responses := s.post(call(1, "ok", "{}"), as(first)...)
	v := s.nextRequest()
	if got := receive(f.T, s.post(cancellation(1), as(second)...)); got.StatusCode != http.StatusAccepted {
		f.Fatalf("a cancellation got the status %d", got.StatusCode)
	}
	v.reply(200, result(1, `{"resultType":"task","taskId":"t1","status":"working"}`))
	receive(f.T, responses)
	get := `{"id":2,"method":"tasks/get","params":{"taskId":"t1"}}`
	for _, body := range []string{get, strings.Replace(get, "get", "cancel", 1), `{"id":2,"method":"tasks/list"}`,
		`{"id":2,"method":"subscriptions/listen","params":{"notifications":{"taskIds":["t1"]}}}`} {
		s.refuses(s.post(body, as(second)...), 400, "only the tasks that it started")
	}
	s.nothingPassed(as(second)...)
	s.post(get, as(first)...)
	s.nextRequest().reply(200, result(2, `{"taskId":"t1","status":"completed"}`))
	f.outcomes("SUCCEEDED")
}

func streamEndsWithCredential(f *fixture) {
	s, c := f.withCredentials(), f.credential(api.DelegationCreateArgs{})
	session := s.initialize(c, "s1")
	s.ask(f.Context(), "GET", "", "", as(c, headerSession, session)...)
	events := s.nextRequest()
	events.stream("")
	_, p := s.open(f.Context(), 2, as(c, headerSession, session)...)
	f.revoke(c)
	s.nextRequest().reply(202, "") // the gateway's cancellation
	contains(f.T, p.all(), "CAIN gave up this call")
	receive(f.T, events.Context().Done())
	f.outcomes("INTERRUPTED")

	brief := f.credential(api.DelegationCreateArgs{ExpiresAt: new(time.Now().Add(time.Second).UnixMilli())})
	await(f.T, "the credential to expire", func() bool {
		return receive(f.T, s.ask(f.Context(), "PUT", "", "", as(brief)...)).StatusCode == http.StatusUnauthorized
	})
}

func credentialNotWithAMission(f *fixture) {
	s := f.httpFixture()
	s.refuses(s.post(call(1, "ok", "{}"), as(f.credential(api.DelegationCreateArgs{}))...), 403, "acts as one agent")
	s.nothingPassed()
}

func TestDraining(t *testing.T) {
	t.Parallel()
	runScenarios(t, map[string]func(*fixture){
		"a call finishes": func(f *fixture) {
			f.listen.Drain = testTimeout
			s := f.httpFixture()
			v, p := s.open(f.Context(), 1)
			waiting := s.post(call(2, "risky", "{}"))
			f.pendingRequest()
			f.stop()
			contains(f.T, receive(f.T, waiting).all(), "CAIN did not run this call: the gateway is shutting down")
			s.refuses(s.post(call(3, "ok", "{}")), 503, "shutting down")
			s.nothingPassed() // a running call may need the client's notifications and responses
			s.relays(v, p, "data: "+result(1, "{}")+"\n\n")
			f.outcomes("SUCCEEDED")
		},
		"a call is cut": func(f *fixture) {
			f.listen.Drain = 50 * time.Millisecond
			s := f.httpFixture()
			_, p := s.open(f.Context(), 1, headerVersion, firstStateless)
			f.stop()
			contains(f.T, p.all(), "CAIN gave up this call: the gateway is shutting down")
			f.outcomes("INTERRUPTED")
		},
	})
}
