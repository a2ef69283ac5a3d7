//go:build upgrade

package upgrade

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/testkit/ports"
)

// tenants both get load. The programs use the first.
var tenants = []string{"dev", "other"}

// nodeFlags make snapshots frequent, and elections rare on a busy machine.
var nodeFlags = []string{"--snapshot-interval", "50ms", "--snapshot-entries", "40", "--trailing-entries", "20",
	"--heartbeat-timeout", "1s", "--min-free-bytes", "1", "--log-level", "debug"}

// A cluster is three cainnode processes on loopback.
type cluster struct {
	t       *testing.T
	dir     string
	profile *client.Profile
	admin   *client.Client
	nodes   []*node
}

type node struct {
	*process
	id, endpoint string
	release      *release
	admin        *client.Client // talks to this node only
}

// newCluster creates a cluster with the released programs.
func newCluster(t *testing.T) *cluster {
	c := &cluster{t: t, dir: filepath.Join(t.TempDir(), "cluster")}
	ctl := newUser(t, released, c.dir)
	ctl.run(append([]string{"cluster", "init", "--dir", c.dir}, reserveNodes(t)...)...)
	var err error
	c.profile, err = client.LoadProfile(c.dir)
	check(t, err)
	c.admin = c.client(tenants[0], c.signer("admin"))
	for i, endpoint := range c.profile.Endpoints {
		n := &node{id: fmt.Sprint("n", i+1), endpoint: endpoint, admin: c.client(tenants[0], c.signer("admin"), endpoint)}
		c.nodes = append(c.nodes, n)
		c.start(n, released)
	}
	c.awaitCaughtUp(c.nodes...)
	for _, tenant := range tenants {
		profile := *c.profile
		profile.Tenant = tenant
		check(t, clusterdir.SetUpDev(t.Context(), &profile))
	}
	return c
}

func reservePorts(t *testing.T) (first int) {
	first, release, err := ports.Reserve(6)
	check(t, err)
	t.Cleanup(release)
	return first
}

// reserveNodes returns the --node flags of a new cluster.
func reserveNodes(t *testing.T) (flags []string) {
	first := reservePorts(t)
	for i := range 3 {
		flags = append(flags, fmt.Sprintf("--node=n%d=%s", i+1, ports.Address(first+2*i)))
	}
	return flags
}

func (c *cluster) signer(name string) contract.Signer {
	signer, err := c.profile.Signer(name, nil)
	check(c.t, err)
	return signer
}

// config is for all the nodes, unless endpoints names some.
func (c *cluster) config(tenant string, signer contract.Signer, endpoints ...string) client.Config {
	config := c.profile.Config(signer)
	if config.Tenant, config.Timeout = tenant, waitTimeout; len(endpoints) > 0 {
		config.Endpoints = endpoints
	}
	return config
}

func (c *cluster) client(tenant string, signer contract.Signer, endpoints ...string) *client.Client {
	cl, err := client.New(c.config(tenant, signer, endpoints...))
	check(c.t, err)
	c.t.Cleanup(cl.Close)
	return cl
}

func (c *cluster) start(n *node, r *release, flags ...string) {
	n.release = r
	n.process = startProcess(c.t, r, slices.Concat([]string{"run", "--config", clusterdir.NodeConfigPath(c.dir, n.id)}, nodeFlags, flags)...)
}

// restart moves a node to a release, as docs/guides/upgrading.md says to.
func (c *cluster) restart(n *node, r *release, flags ...string) {
	c.t.Helper()
	n.stop(c.t)
	c.start(n, r, flags...)
	c.awaitCaughtUp(c.nodes...)
}

// status is zero if the node does not answer.
func (c *cluster) status(n *node) api.NodeStatus { return n.admin.Status(c.t.Context())[0].Status }

// awaitCaughtUp waits until each of the nodes has all the records that any had when it was called.
func (c *cluster) awaitCaughtUp(nodes ...*node) {
	c.t.Helper()
	var size int64
	for _, n := range nodes {
		size = max(size, c.status(n).JournalSize)
	}
	for _, n := range nodes {
		await(c.t, n.id+" to catch up", func() error {
			if !n.running() {
				c.t.Fatalf("%s, on the %s program, has stopped:\n%s", n.id, n.release, n.tail())
			}
			if s := c.status(n); !s.Ready || s.JournalSize < size || s.JournalMissing > 0 {
				return fmt.Errorf("its status is %+v", s)
			}
			return nil
		})
	}
}

// lead makes a node the leader.
func (c *cluster) lead(n *node) {
	c.t.Helper()
	await(c.t, n.id+" to lead", func() error {
		if c.status(n).Role == "leader" {
			return nil
		}
		_, err := c.admin.TransferLeader(c.t.Context(), n.id)
		return fmt.Errorf("the transfer ended with %w", err)
	})
}

func (c *cluster) runs(r *release) bool {
	return slices.ContainsFunc(c.nodes, func(n *node) bool { return n.release == r })
}

// awaitSnapshots waits until each of the nodes has saved count more snapshots.
func (c *cluster) awaitSnapshots(count int, nodes ...*node) {
	c.t.Helper()
	before := map[*node]int{}
	for _, n := range nodes {
		before[n] = n.snapshots()
	}
	for _, n := range nodes {
		await(c.t, n.id+" to save snapshots", func() error {
			if saved := n.snapshots() - before[n]; saved < count {
				return fmt.Errorf("it has saved %d of %d", saved, count)
			}
			return nil
		})
	}
}

// What Raft logs when it has saved a snapshot of its own, and installed one from the leader.
const logSnapshotSaved, logSnapshotInstalled = "snapshot complete up to", "Installed remote snapshot"

// snapshots counts those that the node's process has saved.
func (n *node) snapshots() int { return bytes.Count(n.output(), []byte(logSnapshotSaved)) }
