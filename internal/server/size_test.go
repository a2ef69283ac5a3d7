package server_test

import (
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/testkit/fsmtest"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

// growingBytes sums a data folder but for the Raft log and the snapshots, whose sizes are bounded.
func growingBytes(t *testing.T, dir string) (total int64) {
	if err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case path == filepath.Join(dir, "raft") || path == filepath.Join(dir, "snapshots"):
			return fs.SkipDir
		case !entry.IsDir():
			total += must(entry.Info())(t).Size()
		}
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	return total
}

func TestALoneActionTakesUnder2KBOnDisk(t *testing.T) {
	t.Parallel()
	const actions = 100
	for name, next := range map[string]func(*fsmtest.Everyday) fsmtest.EverydayAction{
		"command line": (*fsmtest.Everyday).Line, "refund": (*fsmtest.Everyday).Refund, "model call": (*fsmtest.Everyday).ModelCall,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, e := testcluster.Start(t, testcluster.Options{Nodes: 1}), fsmtest.NewEveryday(1)
			installRefunds(t, c, e.Allow)
			// A stopped node has written all that it buffers.
			measure := func() int64 {
				c.Stop(0)
				return growingBytes(t, c.Config(0).DataDir)
			}
			before := measure()
			c.Restart(0)
			c.AwaitReady()
			agent, executor := c.Client("agent"), c.Client("executor")
			for range actions {
				a, reporter := next(e), agent
				if a.Invoke.Executor != "" {
					reporter = executor
				}
				a.Outcome.AuthorizationID = must(agent.Invoke(t.Context(), a.Invoke, a.Input))(t).Result.AuthorizationID
				must(reporter.Outcome(t.Context(), a.Outcome))(t)
			}
			each := (measure() - before) / actions
			if t.Logf("%d bytes", each); each >= 2000 {
				t.Errorf("an action with its outcome takes %d bytes", each)
			}
		})
	}
}

// installRefunds installs a mission of alice's that never expires, in which agent may refund orders.
func installRefunds(t *testing.T, c *testcluster.Cluster, edits ...func(*contract.Mission)) {
	m := fsmtest.Edited(contract.Mission{MissionID: "refunds", Tenant: "dev", Principal: "alice", Objective: "Test", ParticipatingAgents: []string{"agent"},
		AllowedActionClasses: []string{"refund"}, ResourceScope: []string{"order:*"}, Budget: contract.UnlimitedBudget(),
		FailurePolicy: contract.FailureContinue, PolicyVersions: []string{"*"}, ExpiresAt: contract.Unlimited}, edits...)
	authority := c.Client("authority")
	version := must(authority.NextVersion(t.Context(), m))(t)
	must(authority.Do(t.Context(), api.OpMissionInstall, must(version.Sign(c.Signer("authority"), c.Signer("planner"), c.Signer("alice")))(t)))(t)
}
