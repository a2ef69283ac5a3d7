package server_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/consensus"
	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

// onEachStore runs a test on a cluster of three, once for each log store.
func onEachStore(t *testing.T, test func(t *testing.T, c *testcluster.Cluster)) {
	t.Parallel()
	for _, store := range []string{clusterdir.StoreBolt, clusterdir.StoreSegments} {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			test(t, testcluster.Start(t, testcluster.Options{Configure: func(_ int, config *server.Config) { config.LogStore = store }}))
		})
	}
}

// copyFolder copies the data of a stopped node, and returns a function that puts back the named parts, or all.
func copyFolder(t *testing.T, c *testcluster.Cluster, i int) (restore func(parts ...string)) {
	dir, saved := c.Config(i).DataDir, t.TempDir()
	check(t, os.CopyFS(saved, os.DirFS(dir)))
	return func(parts ...string) {
		if len(parts) == 0 {
			parts = []string{"."}
		}
		for _, part := range parts {
			from, to := filepath.Join(saved, part), filepath.Join(dir, part)
			if check(t, os.RemoveAll(to)); must(os.Stat(from))(t).IsDir() {
				check(t, os.CopyFS(to, os.DirFS(from)))
			} else {
				check(t, os.WriteFile(to, must(os.ReadFile(from))(t), 0o600))
			}
		}
	}
}

// leaveBehind stops n3, copies n2's folder, and lets n1 and n2 run write. It returns with all three stopped.
func leaveBehind(t *testing.T, c *testcluster.Cluster, write func()) (restore func(parts ...string)) {
	c.Converge()
	c.Stop(2)
	c.Stop(1)
	restore = copyFolder(t, c, 1)
	c.Restart(1)
	c.AwaitReady()
	write()
	c.Converge()
	c.Await("n1 to learn how far n2 has come", func() bool { return c.Node(0).MarkOf("n2") == c.Node(1).MarkOf("n2") })
	c.Await("n1 to have the last certificate", func() bool { return c.Node(0).CertifiedSize() == c.Node(0).View().JournalSize })
	c.Stop(0)
	c.Stop(1)
	return restore
}

func wantForgot(t *testing.T, c *testcluster.Cluster, i int, evidence string) {
	t.Helper()
	err := startError(t, c, c.Config(i))
	if wantError(t, err, evidence); !errors.Is(err, consensus.ErrForgot) {
		t.Errorf("got %v, want %v", err, consensus.ErrForgot)
	}
}

func TestANodeWhoseLogLostItsTailRefusesToStart(t *testing.T) {
	onEachStore(t, func(t *testing.T, c *testcluster.Cluster) {
		var written client.Certificate
		restore := leaveBehind(t, c, func() {
			for range 5 {
				written = assertFact(t, c.Client("alice"), "f")
			}
		})
		c.Restart(2)
		restore("raft")
		wantForgot(t, c, 1, "it had ")
		restore("highwater")
		wantForgot(t, c, 1, "its journal has a record")

		c.Restart(0)
		assertFact(t, c.Client("alice"), "carries-on")
		wantJournaled(t, c, written)
	})
}

func TestAnOlderCopyIsRefusedByAPeerThatSawItFurtherOn(t *testing.T) {
	onEachStore(t, func(t *testing.T, c *testcluster.Cluster) {
		var written client.Certificate
		restore := leaveBehind(t, c, func() { written = assertFact(t, c.Client("alice"), "f") })
		// n3 was down all along, and learns of n2 only from n1.
		c.Restart(0)
		c.Restart(2)
		wantJournaled(t, c, written)
		c.Await("n3 to hear of n2", func() bool { return c.Node(2).MarkOf("n2") == c.Node(0).MarkOf("n2") })
		c.Stop(0)
		c.Stop(2)
		c.Restart(2)
		restore()
		wantForgot(t, c, 1, "n3 has seen it")

		c.Stop(2)
		wantForgot(t, c, 1, "it had ") // with no peer to ask
		c.Restart(0)
		c.Restart(2)
		assertFact(t, c.Client("alice"), "carries-on")
	})
}

func TestDamagedListsOfMembersAreRefused(t *testing.T) {
	onEachStore(t, func(t *testing.T, c *testcluster.Cluster) {
		c.Converge()
		c.Snapshot(2)
		members := filepath.Join(c.Config(2).DataDir, "members.json")
		c.Await("the members to be saved", func() bool { _, err := os.Stat(members); return err == nil })
		c.Stop(2)
		restore := copyFolder(t, c, 2)
		meta := must(filepath.Glob(filepath.Join(c.Config(2).DataDir, "snapshots", "*", "meta.json")))(t)[0]
		sum := filepath.Join(filepath.Dir(meta), "meta.sum")
		rename := func(path, to, want string) {
			t.Helper()
			check(t, os.WriteFile(path, bytes.Replace(must(os.ReadFile(path))(t), []byte(`"n3"`), []byte(to), 1), 0o600))
			wantError(t, startError(t, c, c.Config(2)), want)
			restore()
		}
		rename(meta, `"n1"`, "does not match meta.sum")
		rename(meta, `"n7"`, "does not match meta.sum")
		rename(members, `"n7"`, "checksum does not match")
		check(t, os.Remove(sum)) // as in a snapshot of an earlier release
		rename(meta, `"n1"`, `lists the node "n1" twice`)

		check(t, os.Remove(sum))
		c.Restart(2)
		wantJournaled(t, c, assertFact(t, c.Client("alice"), "carries-on"))
		must(os.Stat(sum))(t)
	})
}
