package server_test

import (
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

// startAction installs the mission "m", and returns the id of an action that runs under it.
func startAction(t *testing.T, c *testcluster.Cluster, leaseMS int64) string {
	t.Helper()
	authority := c.Client("authority")
	version := must(authority.NextVersion(t.Context(), contract.Mission{
		MissionID: "m", Tenant: c.Profile.Tenant, Principal: "alice", Objective: "Work",
		ResourceScope: []string{"file:/**"}, ParticipatingAgents: []string{"agent"}, AllowedActionClasses: []string{contract.ClassExec},
		Budget: contract.UnlimitedBudget(), FailurePolicy: contract.FailureContinue, PolicyVersions: []string{"*"},
		ExpiresAt: time.Now().Add(time.Hour).UnixMilli(),
	}))(t)
	must(authority.InstallMission(t.Context(), must(version.Sign(c.Signer("authority"), c.Signer("planner"), c.Signer("alice")))(t)))(t)
	var args api.InvokeArgs
	args.MissionID, args.Action, args.LeaseMS = "m", api.Action{Class: contract.ClassExec, Resource: "file:/srv"}, leaseMS
	return must(c.ClientAt(c.Follower(), "agent").Invoke(t.Context(), args, new("ls > listing")))(t).Result.AuthorizationID
}

func TestLeaseExpiresWithNoCommandToAdvanceTime(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	id := startAction(t, c, 300)
	c.Await("the expiry to be journaled", func() bool {
		records := c.Records(0)
		return records[len(records)-1].Kind == api.KindExpiry
	})
	if view := must(c.Client("agent").Action(t.Context(), "m", id, 0))(t); view.Status != api.ActionUnknown {
		t.Errorf("the action is %s", view.Status)
	}
	c.Converge()
}

func TestWaitingRead(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	id, token := startAction(t, c, api.MaxLeaseMS), readToken(t, c, "agent", nil)
	if view := must(c.Client("agent").Action(t.Context(), "m", id, 20*time.Millisecond))(t); view.Stop != "" {
		t.Fatalf("the action must stop for %s", view.Stop)
	}

	cut, replies := c.Follower(), make(chan api.Reply, 1)
	go func() {
		replies <- c.Node(cut).Read(t.Context(), token, api.Query{Route: api.RouteAction, Mission: "m", ID: id, WaitMS: api.MaxWaitMS})
	}()
	must(c.ClientAt(cut, "agent").Tenant(t.Context()))(t) // by now the first read is most likely waiting
	c.Isolate(cut)
	if reply := <-replies; reply.Code != api.CodeUnavailable {
		t.Errorf("a wait on a node that was cut off ended with %s", reply.Code)
	}

	watcher, stops := c.ClientAt(c.Follower(), "agent"), make(chan api.Code, 1)
	go func() {
		view, _ := watcher.Action(t.Context(), "m", id, api.MaxWaitMS*time.Millisecond)
		stops <- view.Stop
	}()
	must(c.ClientAt(c.Leader(), "alice").Cancel(t.Context(), "alice", "m", "enough"))(t)
	if stop := <-stops; stop != api.CodeMissionCancelled {
		t.Errorf("the wait ended with %q", stop)
	}
}
