package console

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"mvdan.cc/sh/v3/shell"
	"pgregory.net/rapid"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/cli/records"
	"github.com/cain42/cain/internal/cli/webui"
)

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// The parts share one cluster, and the last one stops it.
func TestServer(t *testing.T) {
	r := newFixture(t)
	for _, part := range []struct {
		name string
		test func(*testing.T, *fixture)
	}{{"guards", testGuards}, {"no key", testNoKey}, {"missions", testMissions}, {"versions", testVersions}, {"stream", testStream},
		{"explanation", testExplanation}, {"waiting", testWaiting}, {"agent", testAgent}, {"expiry", testExpiry}, {"loss", testLoss}} {
		t.Run(part.name, func(t *testing.T) { part.test(t, r) })
	}
}

func testGuards(t *testing.T, r *fixture) {
	host := func(name string) func(*http.Request) { return func(q *http.Request) { q.Host = name } }
	for _, c := range []struct {
		path   string
		change func(*http.Request)
		want   int
	}{
		{"/", func(q *http.Request) { q.Header.Del("Authorization") }, 200},
		{"/api/health", host("LocalHost:9"), 200},
		{"/api/health", host("[::1]:9"), 200},
		{"/api/health", host("rebound.example"), 403},
		{"/", host("127.0.0.1.example:80"), 403},
		{"/api/health", func(q *http.Request) { q.Method = http.MethodPost }, 405},
		{"/api/missions?page=x", nil, 400},
		{"/api/missions/none", nil, 404},
		{"/api/missions/..%2Ftenant", nil, 404},
		{"/api/decisions?verdict=maybe", nil, 400},
		{"/api/sessions?since=whenever", nil, 400},
		{"/api/sessions?mission=..%2Fx", nil, 400},
		{"/api/sessions", host("rebound.example"), 403},
		{"/api/session", nil, 400},
		{"/api/session?id=..%2F..%2Fgo.mod&diffs=1", nil, 404},
		{"/api/decisions/1", nil, 404},
		{"/api/decisions/99999", nil, 404},
		{"/fabric/tenant", nil, 404},
	} {
		status, header, body := r.request(c.path, c.change)
		equal(t, c.path+": "+body, status, c.want)
		equal(t, c.path, header.Get("Content-Security-Policy"), webui.ContentPolicy)
		equal(t, c.path, header.Get("X-Content-Type-Options"), "nosniff")
	}
	for _, path := range []string{"health", "missions", "missions/x", "decisions", "decisions/1", "sessions", "session?id=x", "waiting", "calibration"} {
		for _, secret := range []string{"", "Bearer ", "Bearer " + r.server.secret[1:]} {
			status, _, _ := r.request("/api/"+path, func(q *http.Request) { q.Header.Set("Authorization", secret) })
			equal(t, path+" without the secret", status, 401)
		}
	}
}

func TestOnlyLoopback(t *testing.T) {
	for listen, want := range map[string]bool{"127.0.0.1:0": true, "localhost:7480": true, "[::1]:1": true,
		":7480": false, "0.0.0.0:1": false, "[::]:1": false, "192.0.2.1:1": false, "host.example:1": false, "127.0.0.1": false, "": false} {
		_, err := loopback(listen)
		equal(t, listen, err == nil, want)
	}
}

type countingSigner struct {
	contract.Signer
	signatures int
}

func (s *countingSigner) Sign(message []byte) ([]byte, error) {
	s.signatures++
	return s.Signer.Sign(message)
}

func testNoKey(t *testing.T, r *fixture) {
	signer := &countingSigner{Signer: r.human}
	server := must(Listen(must(client.New(r.Profile.Config(signer))), Config{Listen: "127.0.0.1:0", Until: time.Now().Add(time.Hour)}))
	defer server.listener.Close()
	defer server.cluster.Close()
	equal(t, "the reader", must(server.cluster.Tenant(t.Context())).Caller.Name, "alice")
	if _, err := server.cluster.AssertFact(t.Context(), api.Fact{Name: "f"}); err == nil {
		t.Error("the console could send a command")
	}
	equal(t, "signatures", signer.signatures, 1)
}

func testMissions(t *testing.T, r *fixture) {
	var installs sync.WaitGroup
	for i := range 30 {
		installs.Go(func() { r.install(missionOf(fmt.Sprintf("m%02d", i), fmt.Sprintf("Tidy Shelf-%d", i%3))) })
	}
	installs.Wait()
	r.run(r.agent, execIn("m07"), "ls")
	must(r.alice.Cancel(t.Context(), "alice", "m03", "done"))
	for query, want := range map[string]string{"": "30 m00", "page=2": "30 m25", "page=99": "30 m25", "q=+SHELF-1+tidy": "10 m01",
		"status=cancelled": "1 m03", "order=nearest": "30 m07"} {
		page := get[missionPage](t, r, "missions?"+query)
		equal(t, query, fmt.Sprint(page.Matches, " ", page.Items[0].MissionID), want)
		equal(t, query, page.Counts[api.MissionActive], 29)
	}
	equal(t, "the nearest limit", get[missionPage](t, r, "missions?q=m07").Items[0].Nearest, "max_tokens")
}

func testVersions(t *testing.T, r *fixture) {
	m := missionOf("versions", "Change often")
	r.install(m)
	for range versionsPerPage + 1 {
		m = r.revise(m)
	}
	newest := get[missionDetail](t, r, "missions/versions").Versions
	equal(t, "the newest page", []int64{newest[0].Seq, newest[len(newest)-1].Seq}, []int64{12, 3})
	equal(t, "what the last one followed", newest[len(newest)-1].Previous.Budget[contract.MaxTokens], 4e6)
	second := get[missionDetail](t, r, "missions/versions?before=3").Versions[0].Installed
	equal(t, "widened", second.Widened, []string{"budget.max_tokens:raised"})
	equal(t, "narrowed", second.Narrowed, []string{"allowed_action_classes:removed:http"})
}

func testStream(t *testing.T, r *fixture) {
	r.install(missionOf("stream", "Be busy"))
	past := func(page decisionPage) decisionPage {
		return get[decisionPage](t, r, fmt.Sprintf("decisions?mission=Stream&head=%d&head_at=%d", page.Head, page.HeadAt))
	}
	r.ask(r.agent, execIn("stream"), "sudo ls")
	first := past(decisionPage{})
	equal(t, "the denial", first.Items[0].Code, api.CodeProhibitedOutcome)
	equal(t, "new items while nothing happens", len(past(first).Items), 0)
	r.ask(r.agent, execIn("stream"), "pwd")
	newItems := past(first).Items
	equal(t, "new items", fmt.Sprint(len(newItems), " ", newItems[0].What), "1 pwd")

	var asks sync.WaitGroup
	for range decisionsPerPage {
		asks.Go(func() { r.ask(r.agent, execIn("stream"), "ls") })
	}
	asks.Wait()
	full := past(first)
	equal(t, "a full page", full.More && len(full.Items) == decisionsPerPage, true)
	equal(t, "older", len(get[decisionPage](t, r, fmt.Sprint("decisions?mission=stream&before=", full.Items[decisionsPerPage-1].Index)).Items), 2)
	equal(t, "denials", len(get[decisionPage](t, r, "decisions?mission=stream&verdict=deny&agent=agent").Items), 1)
}

func testExplanation(t *testing.T, r *fixture) {
	r.install(missionOf("explained", "Publish"))
	asked := r.ask(r.agent, execIn("explained"), "git push")
	request := must(client.Collect(r.alice.Requests(t.Context(), "explained", "")))[0]
	must(r.alice.ApproveAction(t.Context(), api.RequestArgs{MissionID: "explained", RequestID: request.RequestID}))
	allowed := r.run(r.agent, execIn("explained"), "git push")
	r.ask(r.agent, execIn("explained"), "git push") // a new request, under the same id
	for index, want := range map[string][]api.Kind{
		asked:   {api.KindApproval, api.KindDecision},
		allowed: {api.KindDecision, api.KindApproval, api.KindIntent, api.KindOutcome},
	} {
		result := get[explanation](t, r, "decisions/"+index)
		var kinds []api.Kind
		for _, step := range result.Related {
			kinds = append(kinds, step.Record.Kind)
		}
		equal(t, "related to "+index, kinds, want)
		if signed := slices.DeleteFunc(result.Certified.Nodes, func(s records.Signature) bool { return !s.Signed }); len(signed) < 2 {
			t.Errorf("signed by %v", signed)
		}
	}
	receipt := must(r.alice.Record(t.Context(), must(number("index", allowed)))).Receipt
	receipt.Record = strings.Replace(receipt.Record, "git push", "git pull", 1)
	if _, err := r.server.verifySigners(t.Context(), receipt); err == nil {
		t.Error("a changed record was certified")
	}
}

func testWaiting(t *testing.T, r *fixture) {
	unknown := r.hostileMission()[2]
	w := get[waitingLists](t, r, "waiting")
	request, note := w.Requests.Items[0], w.Notes.Items[0]
	for line, want := range map[string][]string{
		request.Commands[0].Line:              {"approvals", "approve", strings.TrimPrefix(request.Item.RequestID, "sha256:")},
		w.Unknown.Items[0].Commands[2].Line:   {"reconcile", "a" + unknown, "--status", "not-run"},
		w.Proposals.Items[0].Commands[0].Line: {"mission", "approve", "hostile", "--digest", w.Proposals.Items[0].Item.Digest},
		note.Commands[0].Line:                 {"memory", "release", note.Item.Resource, "--write", note.Item.AuthorizationID},
	} {
		equal(t, line, must(shell.Fields(line, nil))[1:], want)
	}
}

func TestQuote(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.ReplaceAll(rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune(hostile+"`\\\n*~{,}#")))).Draw(t, "text"), "\x00", "")
		word := app.ShellWord(text)
		if got, err := shell.Fields(word, nil); err != nil || !slices.Equal(got, []string{text}) || strings.ContainsFunc(word, func(r rune) bool { return r < ' ' || r > '~' }) {
			t.Fatalf("%s reads as %q, %v", word, got, err)
		}
	})
}

func testAgent(t *testing.T, r *fixture) {
	r.serve("agent", "127.0.0.1:0", time.Hour)
	for _, path := range []string{"missions", "missions/hostile", "decisions", "waiting"} {
		get[any](t, r, path)
	}
}

func testExpiry(t *testing.T, r *fixture) {
	r.serve("auditor", "127.0.0.1:0", -time.Minute)
	status, _, body := r.request("/api/health", nil)
	equal(t, body, status == 401 && strings.Contains(body, "the read token has expired"), true)
	_, err := r.server.cluster.Tenant(t.Context())
	equal(t, "the cluster's answer", client.CodeOf(err), api.CodeTokenInvalid)
}

func testLoss(t *testing.T, r *fixture) {
	r.serve("auditor", "127.0.0.1:0", time.Hour)
	down := r.Follower()
	r.Stop(down)
	h := get[health](t, r, "health")
	equal(t, "with a majority", h.Problem, nil)
	for i, n := range h.Nodes {
		equal(t, n.Name+" answers", n.Status != nil, i != down)
	}
	r.Stop(r.Leader())
	if h = get[health](t, r, "health"); h.Tenant != nil || h.Problem.Code != api.CodeUnavailable {
		t.Errorf("without a majority: %+v", h)
	}
}
