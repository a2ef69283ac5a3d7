package server_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/load"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/testkit/fsmtest"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func installMission(t *testing.T, c *testcluster.Cluster, id string) {
	t.Helper()
	f := load.Fleet{Tenant: c.Profile.Tenant, Principal: c.Client("alice"), AgentName: "agent", PrincipalName: "alice",
		Authority: c.Signer("authority"), Planner: c.Signer("planner"), Approver: c.Signer("alice")}
	must(0, f.InstallIn(t.Context(), id, "file:/app"))(t)
}

func largeOutcome() api.OutcomeArgs {
	return api.OutcomeArgs{MissionID: "none", AuthorizationID: "a1", Status: api.Succeeded, Observation: fsmtest.DeepChanges()}
}

func runLine(t *testing.T, c *testcluster.Cluster, op api.Op, line string) api.Request {
	t.Helper()
	r := request(t, c, "agent", op, api.AdmitArgs{MissionID: "m",
		Action: api.Action{Class: contract.ClassExec, Resource: "file:/app", InputDigest: contract.Digest([]byte(line))}})
	r.Input = &line
	return r
}

func submit(t *testing.T, n *server.Node, r api.Request) api.Reply {
	return n.Submit(t.Context(), []api.Request{r})[0]
}

// untilLimited repeats try until it is refused for its share of what.
func untilLimited(t *testing.T, what string, try func() api.Reply) {
	t.Helper()
	for range 500 {
		if reply := try(); reply.Code == api.CodeRateLimited {
			if !strings.Contains(reply.Message, what) {
				t.Fatalf("want a refusal for %s, got: %s", what, reply.Message)
			}
			return
		}
	}
	t.Fatalf("the limit on %s was never met", what)
}

func wantLimited(t *testing.T, n *server.Node, limit string) {
	t.Helper()
	w := httptest.NewRecorder()
	n.Metrics().ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	if series := fmt.Sprintf("cain_limited_total{limit=%q} ", limit); !strings.Contains(w.Body.String(), series) || strings.Contains(w.Body.String(), series+"0\n") {
		t.Errorf("the metrics count no refusal for %s", limit)
	}
}

func TestLargeCommandsAreLimitedByTheirBytes(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Nodes: 1, Tuning: clusterdir.Tuning{TenantRateBytes: 1000}})
	installMission(t, c, "m")
	must(c.Client("operator").HaltTenant(t.Context(), api.ReasonArgs{}))(t)
	n, before := c.Node(0), len(c.Journal(0))
	var batch []api.Request
	for range 5 {
		batch = append(batch, request(t, c, "agent", api.OpOutcome, largeOutcome()))
	}
	for i, reply := range n.Submit(t.Context(), batch) {
		if (reply.Code == api.CodeRateLimited) != (i > 0) {
			t.Errorf("outcome %d got %s", i, reply.Code)
		}
	}
	if journaled := len(c.Journal(0)) - before; journaled != 1 {
		t.Errorf("%d of the outcomes were journaled", journaled)
	}
	wantLimited(t, n, "bytes")
	if reply := submit(t, n, runLine(t, c, api.OpAdmit, "ls")); reply.Receipt == nil {
		t.Errorf("an ordinary command got %s", reply.Code)
	}
}

func TestATenantsAgentsCannotStarveWhatStopsThem(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Nodes: 1, Tuning: clusterdir.Tuning{TenantRate: 20}})
	installMission(t, c, "m")
	must(c.Client("agent").CreateDelegation(t.Context(), api.DelegationCreateArgs{MissionID: "m", Name: "child", Key: fsmtest.Key("child")}))(t)
	cancellation := must(contract.Sign(c.Signer("alice"), contract.DomainCancellation, contract.Cancellation{Approver: "alice", Cancel: "dev/m", Reason: "stop"}))(t)
	cancel := request(t, c, "alice", api.OpMissionCancel, api.CancelArgs{Cancellation: cancellation})
	for _, stop := range []api.Request{
		request(t, c, "alice", api.OpDelegationRevoke, api.DelegationRevokeArgs{MissionID: "m", Name: "child"}),
		request(t, c, "alice", api.OpMissionSuspend, api.MissionArgs{MissionID: "m"}),
		cancel, cancel, // the second time, as after a lost reply
		request(t, c, "operator", api.OpTenantHalt, api.ReasonArgs{}),
		request(t, c, "operator", api.OpIdentityRevoke, api.IdentityRevokeArgs{Name: "agent"}),
	} {
		var batch []api.Request
		for range 100 {
			batch = append(batch, runLine(t, c, api.OpAdmit, "ls"))
		}
		replies := c.Node(0).Submit(t.Context(), append(batch, stop))
		if last := replies[100]; !last.OK && last.Code != api.CodeReplay || !strings.Contains(fmt.Sprint(replies), "this tenant is over") {
			t.Errorf("after the agent's %s, %s got %s", replies[99].Code, stop.Command.Body, last.Code)
		}
	}
}

func TestTheClientRepeatsAnOutcomeThatWasLimited(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Nodes: 1, ClientTimeout: time.Minute, Tuning: clusterdir.Tuning{AgentRateBytes: 200_000}})
	installMission(t, c, "m")
	agent, outcome := c.Client("agent"), largeOutcome()
	invoked := must(agent.Invoke(t.Context(), api.InvokeArgs{AdmitArgs: api.AdmitArgs{MissionID: "m",
		Action: api.Action{Class: contract.ClassExec, Resource: "file:/app"}}}, new("touch f")))(t)
	outcome.MissionID, outcome.AuthorizationID = "m", invoked.Result.AuthorizationID
	untilLimited(t, "bytes", func() api.Reply { return submit(t, c.Node(0), request(t, c, "agent", api.OpOutcome, largeOutcome())) })
	must(agent.Outcome(t.Context(), outcome))(t)
}

func TestAssessmentsAndPreviewsAreLimitedByProcessorTime(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Nodes: 1, Tuning: clusterdir.Tuning{AgentRateWork: 5 * time.Millisecond}})
	installMission(t, c, "m")
	n, line := c.Node(0), strings.Repeat("true;", 20_000)
	untilLimited(t, "processor time", func() api.Reply { return submit(t, n, runLine(t, c, api.OpAdmit, line)) })
	untilLimited(t, "processor time", func() api.Reply { return n.Preview(t.Context(), runLine(t, c, api.OpPreview, line)) })
	wantLimited(t, n, "work")
	// The agent is in debt, and still learns whether an action must stop.
	if reply := n.Read(t.Context(), readToken(t, c, "agent", nil), api.Query{Route: api.RouteAction, Mission: "m", ID: "a1"}); reply.Code == api.CodeRateLimited {
		t.Error(reply.Message)
	}
}

func TestReadsAreLimitedByTheirBytes(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Nodes: 1, Tuning: clusterdir.Tuning{TenantRateBytes: 100}})
	installMission(t, c, "m")
	n, agent, query := c.Node(0), readToken(t, c, "agent", nil), api.Query{Route: api.RouteMission, Mission: "m"}
	for range 20 {
		submit(t, n, runLine(t, c, api.OpAdmit, "ls"))
	}
	audit := n.NewAudit()
	untilLimited(t, "bytes", func() api.Reply { return audit.Page(t.Context(), agent, api.JournalFilter{}) })
	if reply := n.Read(t.Context(), agent, query); reply.Code != api.CodeRateLimited {
		t.Errorf("the agent's query got %s", reply.Code)
	}
	if reply := n.Read(t.Context(), readToken(t, c, "alice", nil), query); !reply.OK {
		t.Errorf("its principal's query got %s", reply.Code)
	}
}

func TestOneCallerHoldsOnlyItsShareOfLongPolls(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Nodes: 1, Tuning: clusterdir.Tuning{MaxConnections: 16}})
	installMission(t, c, "m")
	invoked := must(c.Client("agent").Invoke(t.Context(), api.InvokeArgs{AdmitArgs: api.AdmitArgs{MissionID: "m",
		Action: api.Action{Class: contract.ClassExec, Resource: "file:/app"}}}, new("ls")))(t)
	token, replies := readToken(t, c, "agent", nil), make(chan api.Reply, 5)
	for range 5 {
		go func() {
			replies <- c.Node(0).Read(t.Context(), token, api.Query{Route: api.RouteAction, Mission: "m", ID: invoked.Result.AuthorizationID, WaitMS: api.MaxWaitMS})
		}()
	}
	if reply := <-replies; reply.Code != api.CodeRateLimited {
		t.Fatalf("the fifth poll got %s", reply.Code)
	}
	must(c.Client("alice").Cancel(t.Context(), "alice", "m", "stop"))(t)
	for range 4 {
		if reply := <-replies; !bytes.Contains(reply.Result, []byte(api.CodeMissionCancelled)) {
			t.Errorf("a poll got %s, %s", reply.Code, reply.Result)
		}
	}
}

func TestAFullBudgetForBodiesStopsNoCancellation(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Tuning: clusterdir.Tuning{InflightBytes: 1}})
	installMission(t, c, "m")
	leader, follower := c.Leader(), c.Follower()
	// A body that has arrived and is not answered yet, which unlike a slow one is never dropped.
	_, release, err := c.Node(leader).Inflight().Bodies.Read(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(make([]byte, 1<<20))), 1<<20)
	must(0, err)(t)
	body := must(c.Client("agent").Prepare(api.OpOutcome, largeOutcome(), nil))(t).Bytes()
	post := func(node int) (reply api.Reply, retryAfter string) {
		// As a plain reader, the body has no Content-Length.
		response, err := http.Post(c.Profile.Endpoints[node]+"/fabric/commands", "application/json", io.MultiReader(bytes.NewReader(body)))
		must(0, err)(t)
		defer response.Body.Close()
		must(0, json.NewDecoder(response.Body).Decode(&reply))(t)
		return reply, response.Header.Get("Retry-After")
	}
	for _, node := range []int{leader, follower} {
		if reply, retryAfter := post(node); reply.Code != api.CodeRateLimited || retryAfter != "1" {
			t.Errorf("node %d answered %s, with Retry-After %q", node, reply.Code, retryAfter)
		}
	}
	wantLimited(t, c.Node(leader), "bodies")
	must(c.ClientAt(follower, "alice").Cancel(t.Context(), "alice", "m", "stop"))(t)
	release()
	if reply, _ := post(follower); reply.Code != api.CodeMissionNotFound {
		t.Errorf("once there was room, the command got %s", reply.Code)
	}
}
