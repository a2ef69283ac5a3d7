package client_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func TestExampleRunsOnARealCluster(t *testing.T) {
	t.Setenv("CAIN_PROFILE", testcluster.Start(t, testcluster.Options{}).ProfilePath)
	output := must(os.Create(filepath.Join(t.TempDir(), "stdout")))
	defer output.Close()
	stdout := os.Stdout
	os.Stdout = output
	Example()
	os.Stdout = stdout
	if got := string(must(os.ReadFile(output.Name()))); got != "order:coffee OK\norder:tea BUDGET_EXHAUSTED\n" {
		t.Errorf("the example printed %q", got)
	}
}

// openMission installs a mission under which every payment needs alice.
func openMission(t *testing.T, c *testcluster.Cluster) *client.Version {
	ctx, alice := t.Context(), c.Client("alice")
	mission := missionWith("pay")
	mission.Budget, mission.ResourceScope, mission.ParticipatingAgents = contract.UnlimitedBudget(), []string{"order:*"}, []string{"agent"}
	mission.RequiredApprovals = []contract.RequiredApproval{{Approver: "alice", When: "*"}}
	version := must(alice.NextVersion(ctx, mission))
	must(alice.ProposeMission(ctx, must(version.Sign(c.Signer("authority"), c.Signer("planner"), nil))))
	if proposals := must(client.Collect(alice.Proposals(ctx))); len(proposals) != 1 || proposals[0].Digest != version.Succession.NewDigest {
		t.Fatalf("proposals = %+v", proposals)
	}
	args := *must(alice.Proposal(ctx, "m")).Version
	args.Approval = must(version.Approve(c.Signer("alice")))
	must(alice.InstallMission(ctx, args))
	return version
}

func TestApprovedActionRunsToItsOutcome(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{})
	openMission(t, c)
	ctx, alice, agent := t.Context(), c.Client("alice"), c.Client("agent")
	ask := func(resource string) (api.AdmitArgs, api.RequestArgs) {
		args := api.AdmitArgs{MissionID: "m", Action: api.Action{Class: "pay", Resource: resource}}
		_, err := agent.Admit(ctx, args, new("invoice"))
		wantCode(t, err, api.CodeApprovalRequired)
		refusal, _ := errors.AsType[*client.Error](err)
		var pending api.AdmitResult
		wantCode(t, cj1.UnmarshalLoose(refusal.Result, &pending), api.CodeOK)
		return args, api.RequestArgs{MissionID: "m", RequestID: pending.RequestID}
	}
	good, toApprove := ask("order:1")
	_, toReject := ask("order:2")
	must(alice.RejectAction(ctx, toReject))
	if pending := must(client.Collect(alice.Requests(ctx, "m", api.RequestPending))); len(pending) != 1 || pending[0].RequestID != toApprove.RequestID {
		t.Fatalf("pending = %+v", pending)
	}
	must(alice.ApproveAction(ctx, toApprove))
	if request := must(agent.Request(ctx, "m", toApprove.RequestID, time.Hour)); request.Status != api.RequestApproved {
		t.Fatalf("request = %+v", request)
	}

	id := must(agent.Admit(ctx, good, new("invoice"))).Result.AuthorizationID
	must(agent.Dispatch(ctx, api.DispatchArgs{MissionID: "m", AuthorizationID: id}))
	must(agent.Extend(ctx, api.ExtendArgs{MissionID: "m", AuthorizationID: id, LeaseMS: 1}))
	if action := must(agent.Action(ctx, "m", id, time.Hour)); action.Stop != api.CodeLeaseLapsed {
		t.Fatalf("action = %+v", action)
	}
	must(alice.Reconcile(ctx, api.ReconcileArgs{MissionID: "m", AuthorizationID: id, Status: api.Succeeded}))
	if open := must(client.Collect(alice.Actions(ctx, "m", ""))); len(open) != 0 {
		t.Errorf("open = %+v", open)
	}
}

func TestAdministrationIsJournaledUnderItsKind(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{})
	version := openMission(t, c)
	ctx, operator, alice, agent := t.Context(), c.Client("operator"), c.Client("alice"), c.Client("agent")
	version.Plan.Version++
	plan := must(contract.Sign(c.Signer("planner"), contract.DomainPlan, version.Plan))
	consent := must(contract.Sign(c.Signer("alice"), contract.DomainPlanApproval, contract.PlanApproval{Approver: "alice", PlanDigest: must(plan.Digest())}))
	trust := must(alice.Rosters(ctx))
	next := trust.Current()
	next.Seq, next.PrevDigest, next.Admins = 2, must(trust.Records()[0].Digest()), append(next.Admins, signer("deputy").Key())
	m := api.MissionArgs{MissionID: "m"}

	want := func(kind api.Kind, certificate client.Certificate) {
		t.Helper()
		if certificate.Record.Kind != kind {
			t.Errorf("got a %s record, want %s", certificate.Record.Kind, kind)
		}
	}
	want(api.KindPlan, must(alice.AmendPlan(ctx, api.PlanAmendArgs{MissionID: "m", Plan: plan, Approval: &consent})))
	want(api.KindRoster, must(c.Client("admin").ChangeRoster(ctx, api.RosterChangeArgs{Roster: must(contract.Sign(c.Signer("admin"), contract.DomainRoster, next))})))
	want(api.KindFact, must(alice.AssertFact(ctx, api.Fact{Name: "open"})))
	want(api.KindDelegation, must(agent.CreateDelegation(ctx, api.DelegationCreateArgs{MissionID: "m", Name: "sub", Key: signer("sub").Key()})))
	if facts, delegations := must(client.Collect(alice.Facts(ctx, ""))), must(client.Collect(alice.Delegations(ctx, "m"))); len(facts) != 1 || len(delegations) != 1 {
		t.Errorf("facts = %+v, delegations = %+v", facts, delegations)
	}
	want(api.KindFact, must(alice.RetractFact(ctx, api.Fact{Name: "open"})))
	want(api.KindDelegation, must(agent.RevokeDelegation(ctx, api.DelegationRevokeArgs{MissionID: "m", Name: "sub"})))
	want(api.KindTenant, must(operator.SetTenantLimits(ctx, api.LimitsArgs{Limits: []api.Limit{}})))
	want(api.KindTenant, must(operator.HaltTenant(ctx, api.ReasonArgs{})).Certificate)
	want(api.KindTenant, must(operator.ResumeTenant(ctx, api.ReasonArgs{})))
	want(api.KindMission, must(operator.SuspendMission(ctx, m)).Certificate)
	want(api.KindMission, must(alice.ResumeMission(ctx, m)))
	want(api.KindMission, must(alice.CompleteMission(ctx, m)).Certificate)
	want(api.KindIdentity, must(operator.SetGrant(ctx, api.GrantSetArgs{Name: "agent"})))
	want(api.KindIdentity, must(agent.RotateIdentity(ctx, api.NamedKey{Name: "agent", Key: signer("new").Key()})))
	want(api.KindIdentity, must(operator.RevokeIdentity(ctx, api.IdentityRevokeArgs{Name: "agent"})))
}

func TestWithoutAQuorumACommandIsCertainlyNotApplied(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Tuning: clusterdir.Tuning{RequestTimeout: 2 * time.Second}})
	c.Stop(0)
	c.Stop(1)
	c.Await("the last node to notice that it has no leader", func() bool { return c.Node(2).View().Leader == "" })
	config := c.Profile.Config(c.Signer("agent"))
	config.Timeout, config.AttemptTimeout = 4*time.Second, time.Minute // room for one answer, but not for two
	_, err := must(client.New(config)).Invoke(t.Context(), listFiles, nil)
	wantCode(t, err, api.CodeUnavailable)
}
