package mcp

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/config/missionfile"
	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/server/clock"
	"github.com/cain42/cain/internal/testkit/fsmtest"
	"github.com/cain42/cain/internal/testkit/repo"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

var managers = []string{"ann", "bob", "eve"}

// A shop is a cluster with the production guide's refunds mission, and a server that counts what it pays. All its clocks move together.
type shop struct {
	*fixture
	ahead    atomic.Int64
	paid     atomic.Int64
	upstream string
	http     *httpFixture
}

func (s *shop) now() time.Time { return time.Now().Add(time.Duration(s.ahead.Load())) }

func (s *shop) as(name string) *client.Client {
	config := s.cluster.Profile.Config(fsmtest.Signer(name))
	if !slices.Contains(managers, name) && name != "helpdesk" {
		config.Signer = s.cluster.Signer(name)
	}
	config.StateFile, config.Now, config.Timeout = "", s.now, testTimeout
	c := must(client.New(config))
	s.Cleanup(c.Close)
	return c
}

func newShop(t *testing.T) *shop {
	s := &shop{fixture: &fixture{T: t}}
	s.cluster = testcluster.Start(t, testcluster.Options{Nodes: 1, Configure: func(_ int, config *server.Config) {
		system := clock.System()
		config.Clock = &clock.Source{Wall: s.now, Monotonic: func() time.Duration { return system.Monotonic() + time.Duration(s.ahead.Load()) }}
	}})
	for _, name := range managers {
		must(s.as("operator").Do(t.Context(), api.OpIdentityAdd, api.IdentityAddArgs{Name: name, Key: fsmtest.Key(name), Roles: []api.Role{api.RoleHuman}}))
	}
	must(s.as("operator").Do(t.Context(), api.OpIdentityAdd, api.IdentityAddArgs{Name: "helpdesk", Key: fsmtest.Key("helpdesk"), Roles: []api.Role{api.RoleAgent}}))
	path := filepath.Join(t.TempDir(), "refunds.yaml")
	check(t, os.WriteFile(path, []byte(repo.GuideFile(t, "refunds.yaml")), 0o600))
	file, authority := must(missionfile.Load(path, s.cluster.Profile.Tenant)), s.as("authority")
	version := must(authority.NextVersion(t.Context(), file.Mission(s.now().UnixMilli(), nil)))
	must(authority.InstallMission(t.Context(), must(version.Sign(s.cluster.Signer("authority"), s.cluster.Signer("planner"), s.cluster.Signer("alice")))))

	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if strings.Contains(string(must(io.ReadAll(req.Body))), "tools/call") {
			s.paid.Add(1)
		}
		writeJSON(w, http.StatusOK, []byte(result(1, `{"content":[{"type":"text","text":"paid"}]}`)))
	}))
	t.Cleanup(upstream.Close)
	s.upstream = upstream.URL
	s.startGateway()
	return s
}

func (s *shop) startGateway() {
	executor := s.as("executor")
	s.fixture = &fixture{T: s.T, cluster: s.cluster, gateway: &Gateway{Server: "shop", Map: must(loadMap(s.T, repo.GuideFile(s.T, "shop.yaml"))), Executor: executor, ExecutorName: "executor",
		Credentials: &Credentials{Cluster: executor, Tenant: s.cluster.Profile.Tenant, Secret: []byte("secret")}}}
	s.http = &httpFixture{fixture: s.fixture, url: s.serve(s.upstream, nil)}
}

func (s *shop) refund(ticket client.Credential, customer int, dollars string) string {
	return receive(s.T, s.http.post(call(1, "refund", fmt.Sprintf(`{"customer":%d,"order":7,"amount":%s}`, customer, dollars)), as(ticket)...)).all()
}

func TestARefundThatIsApprovedSixHoursLaterIsPaidOnce(t *testing.T) {
	t.Parallel()
	const waiting, callers = 500, 20
	s := newShop(t)
	agent, tickets, answers := s.as("helpdesk"), make([]client.Credential, waiting), make([]string, waiting)
	var all sync.WaitGroup
	for first := range callers {
		all.Go(func() {
			for i := first; i < waiting; i += callers {
				tickets[i] = must(agent.CreateCredential(t.Context(), api.DelegationCreateArgs{
					MissionID: "refunds", Name: "ticket", Executor: "executor", Scope: []string{fmt.Sprintf("customer:%d/**", i)}})).Result
				answers[i] = s.refund(tickets[i], i, "100.01")
			}
		})
	}
	all.Wait()
	for _, answer := range answers {
		contains(t, answer, "awaits the approval of any 1 of ann, bob, eve", "$100.01")
	}
	contains(t, s.refund(tickets[1], 1, "100"), "paid")
	contains(t, s.refund(tickets[1], 2, "5"), "OUT_OF_SCOPE")
	contains(t, s.refund(tickets[1], 1, "2000.01"), "BUDGET_EXHAUSTED", "$2")

	s.stop()
	s.ahead.Store(int64(6 * time.Hour))
	s.startGateway()
	eve := s.as("eve")
	ofFirstTicket := func() (found api.RequestView) {
		pending := must(client.Collect(eve.Requests(t.Context(), "refunds", api.RequestPending)))
		if len(pending) != waiting {
			t.Fatalf("%d requests are waiting, want %d", len(pending), waiting)
		}
		for _, r := range pending {
			if r.Action.Resource == "customer:0/7" {
				found = r
			}
		}
		return found
	}
	r := ofFirstTicket()
	approval := must(eve.ApproveAction(t.Context(), api.RequestArgs{MissionID: "refunds", RequestID: r.RequestID, OpenedSeq: r.OpenedSeq}))
	if waited := time.Duration(approval.Record.At-r.OpenedAt) * time.Millisecond; waited < 6*time.Hour || r.Repeat {
		t.Fatalf("the request waited %s: %+v", waited, r)
	}
	for i := range 2 {
		all.Go(func() { answers[i] = s.refund(tickets[0], 0, "100.01") })
	}
	all.Wait()
	contains(t, answers[0]+answers[1], `"paid"`, "APPROVAL_REQUIRED")
	contains(t, s.refund(tickets[0], 0, "100.01"), "APPROVAL_REQUIRED")
	if paid, again := s.paid.Load(), ofFirstTicket(); paid != 2 || !again.Repeat {
		t.Fatalf("%d refunds were paid, want the small one and the approved one; the retry opened %+v", paid, again)
	}
}
