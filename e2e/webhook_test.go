package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func TestAWebhookThatHangsDelaysNoDecision(t *testing.T) {
	t.Parallel()
	notices, release := make(chan string, 16), make(chan struct{})
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		notices <- string(must(io.ReadAll(r.Body)))
		<-release
	}))
	defer receiver.Close()
	defer close(release)
	c := testcluster.Start(t, testcluster.Options{Webhooks: map[string]string{"dev": receiver.URL}})
	tn := &tenant{t, c.Profile}
	m := tn.mission(100)
	m.RequiredApprovals = []contract.RequiredApproval{{Approver: "alice", When: "*"}}
	wantCode(t, tn.submit(tn.sign(must(tn.as("authority").NextVersion(t.Context(), m)))), api.CodeOK)

	agent := tn.as("agent")
	_, err := agent.Do(t.Context(), api.OpInvoke, pay(1))
	wantCode(t, err, api.CodeApprovalRequired)
	id := must(client.Collect(agent.Requests(t.Context(), missionID, "")))[0].RequestID
	if notice := <-notices; !strings.Contains(notice, "cainctl approvals show "+id[len("sha256:"):][:12]) {
		t.Errorf("the notice is %s", notice)
	}
	must(tn.as("alice").Do(t.Context(), api.OpActionApprove, api.RequestArgs{MissionID: missionID, RequestID: id}))
	must(agent.Do(t.Context(), api.OpInvoke, pay(1)))
}
