package e2e

import (
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
)

func TestWhatIsSpentStaysSpentWhenAllRestartFromSnapshots(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	tn := &tenant{t, c.Profile}
	tn.install(100)
	m := tn.mission(100)
	m.RequiredApprovals = []contract.RequiredApproval{{Approver: "alice", When: "*"}}
	wantCode(t, tn.submit(tn.sign(must(tn.as("authority").NextVersion(t.Context(), m)))), api.CodeOK)
	invoke := func(want api.Code) {
		t.Helper()
		_, err := tn.as("agent").Invoke(t.Context(), pay(1), nil)
		wantCode(t, err, want)
	}
	invoke(api.CodeApprovalRequired)
	id := must(client.Collect(tn.as("alice").Requests(t.Context(), missionID, "")))[0].RequestID
	must(tn.as("alice").Do(t.Context(), api.OpActionApprove, api.RequestArgs{MissionID: missionID, RequestID: id}))
	invoke(api.CodeOK)

	c.restartAll(true)
	wantCode(t, tn.submit(tn.sign(tn.version(100))), api.CodeVersionRollback)
	invoke(api.CodeApprovalRequired)
	must(tn.as("alice").Cancel(t.Context(), "alice", missionID, "done"))
	c.restartAll(true)
	invoke(api.CodeMissionCancelled)
}
