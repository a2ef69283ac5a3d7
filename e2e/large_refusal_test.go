package e2e

import (
	"errors"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/testkit/fsmtest"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func TestALargeRefusalHasASmallReceipt(t *testing.T) {
	t.Parallel()
	agent := testcluster.Start(t, testcluster.Options{Nodes: 1}).Client("agent")
	command, err := agent.Prepare(api.OpOutcome, api.OutcomeArgs{MissionID: "none", AuthorizationID: "a1", Status: api.Failed, Observation: fsmtest.DeepChanges()}, nil)
	wantCode(t, err, api.CodeOK)
	for range 2 { // the second is a replay
		_, err := agent.Send(t.Context(), command)
		wantCode(t, err, api.CodeMissionNotFound)
		if refusal, _ := errors.AsType[*client.Error](err); refusal.Receipt == nil || len(refusal.Receipt.Record) > 1000 {
			t.Fatal("the receipt is missing or large")
		}
	}
}
