package server_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func refundOf(order string, dollars int64) api.InvokeArgs {
	return api.InvokeArgs{AdmitArgs: api.AdmitArgs{MissionID: "refunds",
		Action: api.Action{Class: "refund", Resource: "order:" + order, Cost: contract.Cost{"cost_micros": dollars * 1e6}}}}
}

func TestANewLeaderRepeatsNoNotice(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var posts string
	count := func(text string) int {
		mu.Lock()
		defer mu.Unlock()
		return strings.Count(posts, text)
	}
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		posts += string(body)
	}))
	defer receiver.Close()
	c := testcluster.Start(t, testcluster.Options{Webhooks: map[string]string{"*": receiver.URL + "/hidden-path"}})
	installRefunds(t, c, func(m *contract.Mission) {
		m.RequiredApprovals = []contract.RequiredApproval{{Approver: "alice", When: "*"}}
	})
	ask := func(order string) {
		if _, err := c.Client("agent").Invoke(t.Context(), refundOf(order, 250), nil); client.CodeOf(err) != api.CodeApprovalRequired {
			t.Fatal(err)
		}
		c.Await("a notice", func() bool { return count("order:"+order) > 0 })
	}
	ask("first")
	c.Await("the peers to learn of it", func() bool {
		for i := range c.Size() {
			if _, err := os.Stat(filepath.Join(c.Config(i).DataDir, "notices")); err != nil {
				return false
			}
		}
		return true
	})
	// The new node has only its peers' word for what was sent.
	added := c.Add()
	c.Await("the new node to lead", func() bool {
		_, _ = c.Client("admin").TransferLeader(t.Context(), c.ID(added))
		return c.Leader() == added
	})
	ask("second")
	c.Stop(added)
	ask("third")
	if count("order:first") != 1 || c.Logged("hidden-path") || strings.Contains(strings.Join(c.Journal(c.Leader()), ""), "hidden-path") {
		t.Errorf("the first notice came %d times, or the URL was shown", count("order:first"))
	}
}

func TestALeaderWithoutTheWebhooksOfItsPeersWarns(t *testing.T) {
	t.Parallel()
	receiver := httptest.NewServer(http.NotFoundHandler())
	defer receiver.Close()
	c := testcluster.Start(t, testcluster.Options{Configure: func(i int, config *server.Config) {
		if i == 2 {
			config.Webhooks = map[string]string{"*": receiver.URL}
		}
	}})
	c.Await("the warning", func() bool {
		if c.Leader() == 2 {
			_, _ = c.Client("admin").TransferLeader(t.Context(), c.ID(0))
		}
		return c.Logged("no notices are sent while this node leads")
	})
}

func TestOnlyTheTokenShowsTheMissionsMetrics(t *testing.T) {
	t.Parallel()
	const token = "0123456789abcdef"
	c := testcluster.Start(t, testcluster.Options{Configure: func(i int, config *server.Config) {
		if i == 0 {
			config.MetricsToken = token
		}
	}})
	installRefunds(t, c, func(m *contract.Mission) {
		m.Limits = []contract.Limit{{Dimension: "max_cost_micros", Amount: 2000e6, Window: "day"}}
		m.Budget[contract.MaxActions] = 1
	})
	must(c.Client("agent").Invoke(t.Context(), refundOf("1", 25), nil))(t)
	c.Converge()
	scrape := func(node int, path, authorization string, want int) string {
		t.Helper()
		r, w := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
		r.Header.Set("Authorization", authorization)
		if c.Node(node).Metrics().ServeHTTP(w, r); w.Code != want {
			t.Errorf("%s with %q gives %d", path, authorization, w.Code)
		}
		return w.Body.String()
	}
	if text := scrape(0, "/metrics", "", 200) + scrape(0, "/metrics?missions", "", 401) + scrape(0, "/metrics?missions", "Bearer "+token[1:], 401) +
		scrape(1, "/metrics?missions", "Bearer ", 403); strings.Contains(text, "refunds") {
		t.Errorf("anyone can read %s", text)
	}
	text := scrape(0, "/metrics?missions=1", "Bearer "+token, 200)
	for _, want := range []string{
		`cain_mission_blocked{tenant="dev",mission="refunds"} 1`,
		`cain_mission_budget{tenant="dev",mission="refunds",budget="cost_dollars",window="day"} 2000`,
		`cain_mission_budget_used{tenant="dev",mission="refunds",budget="actions",window="total"} 1`,
	} {
		if !strings.Contains(text, want+"\n") {
			t.Errorf("%s lacks %s", text, want)
		}
	}
}
