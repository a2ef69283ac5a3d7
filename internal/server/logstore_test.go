package server_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func wantStore(t *testing.T, c *testcluster.Cluster, i int, want string) {
	t.Helper()
	got := clusterdir.StoreSegments
	if _, err := os.Stat(filepath.Join(c.Config(i).DataDir, "raft", "raft.db")); err == nil {
		got = clusterdir.StoreBolt
	}
	if got != want {
		t.Errorf("%s has %s, want %s", c.ID(i), got, want)
	}
}

func TestANewNodeUsesBoltUnlessItMayHaveToGoBack(t *testing.T) {
	c, old := startMixed(t)
	wantStore(t, c, 0, clusterdir.StoreSegments)
	wantStore(t, c, c.Add(), clusterdir.StoreSegments)

	old.Store(false)
	c.Restart(2)
	c.AwaitReady()
	must(c.Client("admin").UpgradeCluster(t.Context(), fsm.Rules))(t)
	wantStore(t, c, c.Add(), clusterdir.StoreBolt)
	wantStore(t, c, 2, clusterdir.StoreSegments)

	last := c.Announce() // as an older cainctl would leave it
	check(t, os.WriteFile(c.Config(last).BootstrapMarker, nil, 0o600))
	c.Restart(last)
	wantStore(t, c, last, clusterdir.StoreSegments)
}

func TestANodeChangesItsStoreOnlyByBeingReplaced(t *testing.T) {
	t.Parallel()
	setting := ""
	c := testcluster.Start(t, testcluster.Options{Configure: func(_ int, config *server.Config) { config.LogStore = setting }})
	assertFact(t, c.Client("alice"), "before")

	setting = clusterdir.StoreSegments
	c.Restart(2)
	c.AwaitReady()
	if wantStore(t, c, 2, clusterdir.StoreBolt); !c.Logged("to change it, replace this node") {
		t.Error("the ignored setting was not logged")
	}
	wantStore(t, c, c.Add(), clusterdir.StoreSegments)
	c.Remove(2)
	c.Stop(2)
	c.Converge()
	if got, want := len(c.Journal(3)), len(c.Journal(0)); got != want {
		t.Errorf("the new node has %d records of %d", got, want)
	}
}
