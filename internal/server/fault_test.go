package server_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/consensus"
	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/server/cosign"
	"github.com/cain42/cain/internal/server/journal"
	"github.com/cain42/cain/internal/server/metrics"
	"github.com/cain42/cain/internal/testkit/testcluster"
	"github.com/cain42/cain/quorum"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startError starts a node that must refuse to, or stop by itself, and returns why.
func startError(t *testing.T, c *testcluster.Cluster, config server.Config) error {
	t.Helper()
	faults := make(chan error, 1)
	config.OnFatal = func(err error) { faults <- err }
	n, err := server.Start(config, metrics.New)
	if err != nil {
		return err
	}
	defer n.Close()
	c.Await("the node to stop", func() bool { return len(faults) > 0 })
	if n.Ready() == nil {
		t.Error("a stopped node says that it is ready")
	}
	return <-faults
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

func TestWrongConfigurationIsRefused(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	wantError(t, startError(t, c, c.Config(2)), "in use by another process")
	c.Stop(2)
	for want, change := range map[string]func(*server.Config){
		"not the one that trust.json lists": func(config *server.Config) { config.Signer = c.Signer("agent") },
		"peers lacks n3":                    func(config *server.Config) { config.Members = config.Members[:2] },
		"leader_lease":                      func(config *server.Config) { config.LeaderLease = 2 * config.HeartbeatTimeout },
	} {
		config := c.Config(2)
		change(&config)
		wantError(t, startError(t, c, config), want)
	}

	// The same cluster id and nodes, under a roster that the cluster did not begin with.
	config := c.Config(2)
	roster := config.Trust.Current()
	roster.Admins = []contract.Key{c.Signer("operator").Key()}
	config.Trust = must(quorum.NewTrust(must(contract.Sign(c.Signer("operator"), contract.DomainRoster, roster))(t)))(t)
	wantError(t, startError(t, c, config), "this node's trust.json")
}

func TestWipedNodeCannotReturn(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	c.Stop(0)
	check(t, os.RemoveAll(c.Config(0).DataDir))
	for range 2 { // the first try must leave nothing that lets the second in
		if err := startError(t, c, c.Config(0)); !errors.Is(err, consensus.ErrWiped) {
			t.Fatalf("got %v, want %v", err, consensus.ErrWiped)
		}
	}
}

func TestDifferentJournalStopsTheNode(t *testing.T) {
	for name, snapshot := range map[string]bool{"on replay": false, "on restore": true} {
		t.Run(name, func(t *testing.T) {
			c := testcluster.Start(t, testcluster.Options{})
			c.Converge()
			if snapshot {
				c.Snapshot(2)
			}
			var records [][]byte
			for _, text := range c.Journal(2) {
				records = append(records, []byte(strings.Replace(text, "alice", "alica", 1)))
			}
			c.Stop(2)
			dir := filepath.Join(c.Config(2).DataDir, "journal")
			check(t, os.RemoveAll(dir))
			other := must(journal.Open(dir))(t)
			must(other.Append(0, records))(t)
			check(t, other.Close())

			err := startError(t, c, c.Config(2))
			if _, ok := errors.AsType[*journal.MismatchError](err); !ok && !errors.Is(err, cosign.ErrDiverged) {
				t.Fatalf("got %v, want a mismatch", err)
			}
			assertFact(t, c.Client("alice"), "carries-on")
		})
	}
}

func TestDamagedLogStopsTheNode(t *testing.T) {
	stores := []string{clusterdir.StoreBolt, clusterdir.StoreBolt, clusterdir.StoreSegments}
	c := testcluster.Start(t, testcluster.Options{Configure: func(i int, config *server.Config) { config.LogStore = stores[i] }})
	assertFact(t, c.Client("alice"), "soon-damaged")
	c.Converge()
	for i, pattern := range map[int]string{1: "raft.db", 2: "*.log"} {
		c.Stop(i)
		path := must(filepath.Glob(filepath.Join(c.Config(i).DataDir, "raft", pattern)))(t)[0]
		check(t, os.WriteFile(path, bytes.ReplaceAll(must(os.ReadFile(path))(t), []byte("soon-damaged"), []byte("soon-damagee")), 0o600))
		wantError(t, startError(t, c, c.Config(i)), "checksum does not match")
	}
}

func TestLostSnapshotStopsTheNode(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	c.Converge()
	c.Snapshot(2)
	c.Stop(2)
	check(t, os.RemoveAll(filepath.Join(c.Config(2).DataDir, "snapshots")))
	wantError(t, startError(t, c, c.Config(2)), "snapshot")
}

func TestLostJournalIsFetchedAgain(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	written := assertFact(t, c.Client("alice"), "f")
	c.Converge()
	c.Snapshot(2)
	c.Stop(2)
	check(t, os.RemoveAll(filepath.Join(c.Config(2).DataDir, "journal")))
	c.Restart(2)
	wantJournaled(t, c, written)
}
