package e2e

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/signing/keys"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

// postOnce sends a command a single time, where a client would try again.
func postOnce(ctx context.Context, endpoint, route, body string) (reply api.Reply, err error) {
	response, err := httpClient.Do(must(http.NewRequestWithContext(ctx, http.MethodPost, endpoint+route, strings.NewReader(body))))
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	return reply, json.NewDecoder(response.Body).Decode(&reply)
}

func TestAFloodStopsNeitherAnotherAgentNorACancellation(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Tuning: clusterdir.Tuning{QueueCommands: 16}})
	tn := &tenant{t, c.Profile}
	key := must(keys.Generate(c.Profile.KeyPath("quiet")))
	must(tn.as("operator").AddIdentity(t.Context(), api.IdentityAddArgs{Name: "quiet", Key: key.Key(), Roles: []api.Role{api.RoleAgent}}))
	m := tn.mission(1 << 40)
	m.ParticipatingAgents = []string{"agent", "quiet"}
	wantCode(t, tn.submit(tn.sign(must(tn.as("authority").NextVersion(t.Context(), m)))), api.CodeOK)

	// Each batch is twice the leader's whole queue.
	flooding, stop := context.WithTimeout(t.Context(), waitTimeout)
	var flooders sync.WaitGroup
	defer flooders.Wait()
	defer stop()
	var limited atomic.Int64
	agent := tn.as("agent")
	for _, endpoint := range c.Profile.Endpoints {
		flooders.Go(func() {
			for range 2000 {
				var batch []string
				for range 32 {
					batch = append(batch, string(must(agent.Prepare(api.OpInvoke, pay(1), nil)).Bytes()))
				}
				reply, err := postOnce(flooding, endpoint, "/fabric/commands/batch", `{"commands":[`+strings.Join(batch, ",")+`]}`)
				if err != nil {
					return
				}
				limited.Add(int64(strings.Count(string(reply.Result), string(api.CodeRateLimited))))
			}
		})
	}
	eventually(t, "the flood is being rate limited", func() bool { return limited.Load() > 100 })

	quiet := tn.as("quiet")
	for i := range 20 {
		body := string(must(quiet.Prepare(api.OpInvoke, pay(1), nil)).Bytes())
		// post tries again only if there is no leader, never for RATE_LIMITED.
		if reply := post(t, c.Profile.Endpoints[i%3], body); !reply.OK && reply.Code != api.CodeReplay {
			t.Fatalf("the other agent got %s", reply.Code)
		}
	}
	must(tn.as("alice").Cancel(t.Context(), "alice", missionID, "flooding"))
	_, err := quiet.Invoke(t.Context(), pay(1), nil)
	wantCode(t, err, api.CodeMissionCancelled)
}

func TestShutdownTransfersLeadershipWithNoUnknownOutcomes(t *testing.T) {
	t.Parallel()
	// No election could start by itself within the test's timeout.
	c := testcluster.Start(t, testcluster.Options{Tuning: clusterdir.Tuning{HeartbeatTimeout: 10 * waitTimeout}})
	tn := &tenant{t, c.Profile}
	tn.install(1 << 40)
	old := c.Leader()
	agent, endpoint := tn.as("agent"), c.Profile.Endpoints[(old+1)%3]

	var admitted atomic.Int64
	var byCaller [4]atomic.Int64
	var done atomic.Bool
	var callers sync.WaitGroup
	for caller := range byCaller {
		callers.Go(func() {
			for i := 0; i < 5000 && !done.Load(); i++ {
				switch reply, err := postOnce(t.Context(), endpoint, "/fabric/commands", string(must(agent.Prepare(api.OpInvoke, pay(1), nil)).Bytes())); {
				case err == nil && reply.OK:
					admitted.Add(1)
					byCaller[caller].Add(1)
				case err != nil || reply.Code != api.CodeUnavailable:
					t.Errorf("got %s, %v", reply.Code, err)
				}
			}
		})
	}
	eventually(t, "the load runs", func() bool { return admitted.Load() > 20 })
	// The old leader would stay for a heartbeat timeout. Here it stays until each caller is served by the new one.
	stay, leave := context.WithCancel(t.Context())
	defer leave()
	leader, stopped := c.Node(old), make(chan error, 1)
	go func() { stopped <- leader.Shutdown(stay) }()
	eventually(t, "another node leads", func() bool {
		return c.Node((old+1)%3).View().Role == "leader" || c.Node((old+2)%3).View().Role == "leader"
	})
	for i := range byCaller {
		before := byCaller[i].Load()
		eventually(t, "each caller is served", func() bool { return byCaller[i].Load() > before+1 })
	}
	leave()
	if err := <-stopped; err != nil {
		t.Error(err)
	}
	before := admitted.Load()
	eventually(t, "the successor decides", func() bool { return admitted.Load() > before+20 })
	done.Store(true)
	callers.Wait()
	view, err := tn.as("auditor", endpoint).Mission(t.Context(), missionID)
	if used := view.Budget["max_cost_micros"].Used; client.CodeOf(err) != api.CodeOK || used != admitted.Load() {
		t.Errorf("%d were charged for %d answers: %v", used, admitted.Load(), err)
	}
}
