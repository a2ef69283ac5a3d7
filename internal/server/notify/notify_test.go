package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

// asked returns the records of a world in which the line was asked for twice.
func asked(t *testing.T, line string) []*api.Record {
	w := fsmtest.New(t)
	w.Install(w.Mission("m", func(m *contract.Mission) {
		m.RequiredApprovals = []contract.RequiredApproval{{Approver: "bob", When: "*"}}
	})).OK()
	w.Exec("agent", "m", line).Is(api.CodeApprovalRequired)
	w.Exec("agent", "m", line).Is(api.CodeApprovalRequired)
	return w.Records
}

func TestOneInertNoticeIsRetriedUntilDelivered(t *testing.T) {
	var calls atomic.Int32
	delivered := make(chan []byte, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1) == 1 {
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		body, _ := io.ReadAll(r.Body)
		delivered <- body
	}))
	defer server.Close()
	n := New(URLs{"dev": server.URL, "other": server.URL}, hclog.NewNullLogger())
	n.pause = time.Millisecond
	n.Announce(asked(t, `API_TOKEN=hunter2hunter2 echo '<!channel> @here'`))
	if len(n.queues["dev"]) != 1 || len(n.queues["other"]) != 0 {
		t.Fatalf("queued %d and %d notices", len(n.queues["dev"]), len(n.queues["other"]))
	}
	go n.Run(t.Context())

	var message struct {
		Text   string
		Blocks []struct{ Text struct{ Type, Text string } }
	}
	if err := json.Unmarshal(<-delivered, &message); err != nil {
		t.Fatal(err)
	}
	detail := message.Blocks[1].Text
	if !strings.Contains(message.Text, "agent waits for the approval of bob") || strings.Contains(message.Text, "@here") ||
		detail.Type != "plain_text" || !strings.Contains(detail.Text, "&lt;!channel&gt;") || strings.Contains(detail.Text, "hunter2") {
		t.Errorf("got %+v", message)
	}
}

func TestABrokenReceiverNeitherBlocksNorLeaksItsURL(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	var log bytes.Buffer
	address := server.URL + "/secret"
	n := New(URLs{AnyTenant: address}, hclog.New(&hclog.LoggerOptions{Output: &log}))
	n.pause = time.Millisecond
	records := asked(t, "ls")
	for range queueLength + 1 {
		n.Announce(records)
	}
	err := n.deliver(context.Background(), address, nil)
	invalid := URLs{"dev": "secret"}.Validate()
	if err == nil || invalid == nil || !strings.Contains(log.String(), "dropped") || strings.Contains(err.Error()+invalid.Error()+log.String(), "secret") {
		t.Errorf("got %v, %v and the log %s", err, invalid, &log)
	}
}

func TestANoticeSaysWhatIsAtStake(t *testing.T) {
	w := fsmtest.New(t)
	w.Install(w.Mission("m", func(m *contract.Mission) {
		m.RequiredApprovals = []contract.RequiredApproval{{Approver: "bob", When: "risk:high"}}
	})).OK()
	w.Finding(false, forecast.Hazard{Name: contract.HazardDiscardsWork, Extent: forecast.ExtentMany})
	args := api.AdmitArgs{MissionID: "m", Action: api.Action{Class: "exec", Resource: "file:/app"}, Stakes: &forecast.Stakes{Loss: &forecast.Loss{Files: 214, UniqueFiles: 3}}}
	text := string(notice(w.Ask("agent", api.OpAdmit, args, "rm -r src").Is(api.CodeApprovalRequired).Record))
	for _, want := range []string{"discards-work (many)", "deletes 214 files, 3 of which exist nowhere else", "Risk: high"} {
		if !strings.Contains(text, want) {
			t.Errorf("%s lacks %q", text, want)
		}
	}
}
