package client_test

import (
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
)

func missionWith(classes ...string) contract.Mission {
	return contract.Mission{MissionID: "m", Tenant: "dev", Principal: "alice", Objective: "test", AllowedActionClasses: classes,
		FailurePolicy: contract.FailureContinue, PolicyVersions: []string{"*"}, ExpiresAt: 4_000_000_000_000}
}

func viewOf(v *client.Version, started ...string) *api.MissionView {
	view := &api.MissionView{Mission: v.Mission, Plan: v.Plan, Steps: map[string]api.StepView{}}
	view.Seq, view.Digest = v.Succession.Seq, v.Succession.NewDigest
	for _, id := range started {
		view.Steps[id] = api.StepView{Started: true}
	}
	return view
}

func TestDerivedPlanKeepsStartedSteps(t *testing.T) {
	first := must(client.NewVersion("test", nil, missionWith("exec", "http", "tool")))
	first.Plan.Steps[0].MaxUses = 1
	second := must(client.NewVersion("test", viewOf(first, "exec", "http"), missionWith("http", "exec")))
	want := []contract.Step{{ID: "exec", Class: "exec", MaxUses: 1}, {ID: "http", Class: "http", MaxUses: contract.Unlimited},
		{ID: "exec-2", Class: "exec", MaxUses: contract.Unlimited}}
	if !reflect.DeepEqual(second.Plan.Steps, want) || second.Plan.Version != 2 {
		t.Errorf("plan = %+v", second.Plan)
	}
	if s := second.Succession; s.Seq != 2 || s.PrevDigest != first.Succession.NewDigest {
		t.Errorf("succession = %+v", s)
	}
	if must(second.Sign(signer("authority"), signer("planner"), signer("alice"))).Approval != nil {
		t.Error("the principal signed a version that only narrows")
	}
}

func TestFirstVersionIsApprovedForItsCluster(t *testing.T) {
	mission := missionWith("http", "exec")
	args := must(must(client.NewVersion("test", nil, mission)).Sign(signer("authority"), signer("planner"), signer("alice")))
	got := must(contract.Open[contract.Approval](*args.Approval, contract.DomainApproval, signer("alice").Key()))
	want := contract.Approval{Approver: "alice", MissionID: "m", Seq: 1, NewDigest: must(args.Mission.Digest()), Widened: []string{"mission:created:test"}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("approval = %+v", got)
	}
	if !slices.Equal(mission.AllowedActionClasses, []string{"http", "exec"}) {
		t.Error("NewVersion changed its argument")
	}
}

func TestInvalidMissionIsNotSigned(t *testing.T) {
	_, err := client.NewVersion("test", nil, missionWith("No Such Class"))
	if problem, _ := errors.AsType[contract.Problem](err); problem.Field != "allowed_action_classes" {
		t.Errorf("got %v", err)
	}
}
