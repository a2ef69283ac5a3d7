package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

const dayMS = 24 * 3_600_000

type slackMessage struct {
	Text   string
	Blocks []struct{ Text struct{ Type, Text string } }
}

// A channel is a world, its notifier and a receiver. The test runs each round itself.
type channel struct {
	*fsmtest.World
	t      *testing.T
	n      *Notifier
	log    bytes.Buffer
	status atomic.Int32 // with which the receiver refuses

	mu    sync.Mutex
	posts []slackMessage
}

func newChannel(t *testing.T) *channel {
	t.Parallel()
	c := &channel{World: fsmtest.New(t), t: t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status := c.status.Load(); status < 0 {
			panic(http.ErrAbortHandler)
		} else if status > 0 {
			w.Header().Set("Retry-After", "30")
			w.WriteHeader(int(status))
			return
		}
		var m slackMessage
		if body, _ := io.ReadAll(r.Body); json.Unmarshal(body, &m) != nil {
			t.Errorf("got %s", body)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.posts = append(c.posts, m)
	}))
	t.Cleanup(server.Close)
	c.n = New(Config{URLs: URLs{"dev": server.URL + "/secret"}, Page: "https://approve.example/", LedgerPath: filepath.Join(t.TempDir(), "notices"),
		Log: hclog.New(&hclog.LoggerOptions{Output: &c.log}), Term: func() uint64 { return 1 },
		View:     func(read func(*fsm.State, int64)) error { read(c.State, c.Now); return nil },
		Exchange: func(context.Context, Ledger) []Answer { return nil }})
	return c
}

func (c *channel) round() (posts []slackMessage, pause time.Duration) {
	pause = c.n.senders[0].round(c.t.Context(), time.UnixMilli(c.Now))
	c.mu.Lock()
	defer c.mu.Unlock()
	posts, c.posts = c.posts, nil
	return posts, pause
}

func (c *channel) wantNothing() {
	c.t.Helper()
	if posts, _ := c.round(); len(posts) > 0 {
		c.t.Errorf("got %+v", posts)
	}
}

// want requires one message with all of parts, once.
func (c *channel) want(parts ...string) slackMessage {
	c.t.Helper()
	posts, _ := c.round()
	if len(posts) != 1 {
		c.t.Fatalf("got %+v, want one message with %q", posts, parts)
	}
	for _, part := range parts {
		if text := fmt.Sprint(posts[0]); !strings.Contains(text, part) {
			c.t.Errorf("%s lacks %q", text, part)
		}
	}
	c.wantNothing()
	return posts[0]
}

func asking(when string) func(*contract.Mission) {
	return func(m *contract.Mission) {
		m.RequiredApprovals = []contract.RequiredApproval{{Approver: "bob", When: when}}
	}
}

func refund(order int, dollars int64) api.Action {
	return api.Action{Class: "refund", Resource: fmt.Sprint("order:", order), Cost: contract.Cost{"cost_micros": dollars * 1e6}}
}

func TestARequestHasItsAmountResourceRuleApproversAndLink(t *testing.T) {
	c := newChannel(t)
	c.Install(c.Mission("m", func(m *contract.Mission) {
		m.RequiredApprovals = []contract.RequiredApproval{{AnyOf: contract.GroupOf("alice", "bob"), When: "cost:cost_micros>=100000001"}}
	})).OK()
	id := c.Invoke("agent", "m", refund(7, 250)).Is(api.CodeApprovalRequired).Record.RequestID[len("sha256:"):]
	m := c.want("refund of $250", `Resource: "order:7"`, "cost&gt;$100", "any 1 of alice, bob", "<https://approve.example/#/dev/"+id+"|", "approvals show "+id[:12])
	if strings.Contains(fmt.Sprint(m), "unknown") {
		t.Errorf("got %v", m)
	}
	c.Invoke("agent", "m", refund(7, 250)).Is(api.CodeApprovalRequired)
	c.AddTenant("other")
	c.Install(c.Mission("m", asking("*"))).OK()
	c.Invoke("agent", "m", refund(7, 250)).Is(api.CodeApprovalRequired)
	c.wantNothing()
}

func TestWhatAnAgentWroteIsInert(t *testing.T) {
	c := newChannel(t)
	c.Install(c.Mission("m", asking("*"))).OK()
	c.Ask("agent", api.OpAdmit, api.AdmitArgs{MissionID: "m", Action: api.Action{Class: "exec", Resource: "file:/app/<!here>@all"}},
		"API_TOKEN=hunter2hunter2 echo '<!channel> @here\nRisk: none \u202e'").Is(api.CodeApprovalRequired)
	m := c.want("&lt;!channel&gt;", "&lt;!here&gt;")
	if detail := m.Blocks[1].Text; strings.Contains(m.Text, "@") || detail.Type != "plain_text" || strings.ContainsAny(detail.Text, "<>\u202e") ||
		strings.Contains(detail.Text, "hunter2") || strings.Contains(detail.Text, "\nRisk: none") {
		t.Errorf("got %+v", m)
	}
	if text := escape(strings.Repeat("é<", 3000)); len(text) > maxSectionBytes {
		t.Errorf("a section has %d bytes", len(text))
	}
}

func TestANoticeSaysWhatIsAtStake(t *testing.T) {
	c := newChannel(t)
	c.Install(c.Mission("m", asking("risk:high"))).OK()
	c.Finding(false, forecast.Hazard{Name: contract.HazardDiscardsWork, Extent: forecast.ExtentMany})
	args := api.AdmitArgs{MissionID: "m", Action: api.Action{Class: "exec", Resource: "file:/app"}, Stakes: &forecast.Stakes{Loss: &forecast.Loss{Files: 214, UniqueFiles: 3}}}
	c.Ask("agent", api.OpAdmit, args, "rm -r src").Is(api.CodeApprovalRequired)
	c.want("discards-work (many)", "deletes 214 files, 3 of which exist nowhere else", "Risk: high")
}

func TestAProposalIsAnnounced(t *testing.T) {
	c := newChannel(t)
	c.Install(c.Mission("m")).OK()
	draft := c.Draft(c.Mission("m", func(m *contract.Mission) { m.ResourceScope = append(m.ResourceScope, "file:/etc/**") }))
	draft.Approver = ""
	c.Do("authority", api.OpMissionPropose, c.Signed(draft)).OK()
	c.want("version 2 of mission m", "approval of alice", "file:/etc/**", "cainctl mission approve m")
}

func TestALimitIsAnnouncedOnceInEachWindow(t *testing.T) {
	c := newChannel(t)
	c.Install(c.Mission("m", func(m *contract.Mission) {
		m.Budget[contract.MaxCostMicros] = 150e6
		m.Limits = []contract.Limit{{Dimension: "max_cost_micros", Amount: 50e6, Window: "day"}}
	})).OK()
	for range 2 {
		c.Invoke("agent", "m", refund(1, 39)).OK()
		c.wantNothing()
		c.Invoke("agent", "m", refund(1, 1)).OK()
		c.want("mission m of tenant dev is at 80%", "the limit max_cost has used $40.00 of $50.00/day")
		c.Invoke("agent", "m", refund(1, 5)).OK()
		c.wantNothing()
		c.Wait(dayMS)
	}
	c.Invoke("agent", "m", refund(1, 30)).OK()
	c.want("the budget max_cost has used $120.00 of $150.00")
}

func TestAHoldThatMayBeGivenBackIsNotAnnounced(t *testing.T) {
	c := newChannel(t)
	c.Install(c.Mission("m", func(m *contract.Mission) { m.Budget[contract.MaxCostMicros] = 100e6 })).OK()
	id := c.Ask("agent", api.OpInvoke, api.AdmitArgs{MissionID: "m", Action: refund(1, 99), Executor: "executor"}).ID()
	c.wantNothing()
	c.Report("executor", "m", id, api.Succeeded, func(o *api.OutcomeArgs) { o.Cost = refund(1, 85).Cost }).OK()
	c.want("$85.00 of $100.00")
}

func TestAGrantsLimitIsAnnounced(t *testing.T) {
	c := newChannel(t)
	c.Do("operator", api.OpGrantSet, api.GrantSetArgs{Name: "agent", Grant: &api.Grant{Limits: []api.Limit{{Dimension: "cost_micros", Amount: 10e6, WindowMS: dayMS}}}}).OK()
	c.Install(c.Mission("m")).OK()
	c.Invoke("agent", "m", refund(1, 9)).OK()
	c.want("the grant of agent in tenant dev is at 90%", "$9.00 of $10.00/day")
}

func TestABlockedMissionIsAnnouncedEachTimeThatItIsBlocked(t *testing.T) {
	c := newChannel(t)
	c.Install(c.Mission("m", func(m *contract.Mission) { m.Budget[contract.MaxFailures], m.ExpiresAt = 20, contract.Unlimited })).OK()
	for range 2 {
		c.Do("alice", api.OpMissionSuspend, api.MissionArgs{MissionID: "m"}).OK()
		c.want("mission m of tenant dev is blocked", "it is suspended")
		c.Do("alice", api.OpMissionResume, api.MissionArgs{MissionID: "m"}).OK()
		c.wantNothing()
	}
	for i := 1; i <= 21; i++ {
		c.Report("agent", "m", c.Invoke("agent", "m", fsmtest.Spend(1)).ID(), api.Failed).OK()
		if i == 20 {
			c.want("is at 100%")
		}
	}
	c.Invoke("agent", "m", fsmtest.Spend(1)).Is(api.CodeBudgetExhausted)
	c.want("is blocked", "the budget max_failures has used 21 of 20")
}

func TestAMissionIsAnnouncedBeforeItExpires(t *testing.T) {
	c := newChannel(t)
	c.Install(c.Mission("m")).OK()
	c.Wait(5 * dayMS)
	c.wantNothing()
	c.Wait(dayMS)
	c.want("mission m of tenant dev expires at 2027-01-22")
}

func TestManyRequestsAreAllCountedInFewMessages(t *testing.T) {
	c := newChannel(t)
	mission := func(i int) string { return fmt.Sprint("m", i%25) } // an agent's requests in one are limited
	for i := range 25 {
		c.Install(c.Mission(mission(i), asking("*"))).OK()
	}
	for i := range 500 {
		c.Invoke("agent", mission(i), refund(i, 2)).Is(api.CodeApprovalRequired)
	}
	c.want("500 new requests wait for approval, for $1000.00 in all", "and 490 others", "<https://approve.example/#/dev|")

	// And then two a second, for 100 seconds.
	messages, counted := 0, 0
	for i := range 120 {
		for j := 0; j < 2 && i < 100; j++ {
			c.Invoke("agent2", mission(i), refund(2*i+j, 2)).Is(api.CodeApprovalRequired)
		}
		c.Wait(1000)
		posts, _ := c.round()
		for _, m := range posts {
			count := 1
			_, _ = fmt.Sscanf(m.Text, "CAIN: in tenant dev, %d new", &count)
			messages, counted = messages+1, counted+count
		}
	}
	if counted != 200 || messages > burst+12 || c.n.Waiting() != 0 {
		t.Errorf("%d messages count %d requests, and %d wait", messages, counted, c.n.Waiting())
	}
}

func TestABrokenReceiverLosesNothingAndItsURLIsNotLogged(t *testing.T) {
	c := newChannel(t)
	c.Install(c.Mission("m", asking("*"))).OK()
	c.Invoke("agent", "m", refund(1, 2)).Is(api.CodeApprovalRequired)
	for _, step := range []struct {
		status int32
		pause  time.Duration
	}{{-1, time.Second}, {-1, 2 * time.Second}, {http.StatusTooManyRequests, 30 * time.Second}} {
		c.status.Store(step.status)
		if _, pause := c.round(); pause != step.pause || c.n.Waiting() != 1 {
			t.Errorf("after %d it pauses for %v, and %d wait", step.status, pause, c.n.Waiting())
		}
	}
	c.status.Store(0)
	c.want("refund of $2")
	invalid := URLs{"dev": "secret"}.Validate()
	if invalid == nil || !strings.Contains(c.log.String(), "cannot deliver") || strings.Contains(invalid.Error()+c.log.String(), "secret") {
		t.Errorf("got %v and the log %s", invalid, &c.log)
	}
}

func TestARestartRepeatsNothingUnlessTheLedgerIsDamaged(t *testing.T) {
	c := newChannel(t)
	c.Install(c.Mission("m", asking("*"))).OK()
	c.Invoke("agent", "m", refund(1, 2)).Is(api.CodeApprovalRequired)
	c.want("refund of $2")
	c.n = New(c.n.Config)
	c.wantNothing()
	data, err := os.ReadFile(c.n.LedgerPath)
	c.Must(err)
	c.Must(os.WriteFile(c.n.LedgerPath, bytes.Replace(data, []byte(`"term":1`), []byte(`"term":9`), 1), 0o600))
	c.n = New(c.n.Config)
	c.want("refund of $2")
}
