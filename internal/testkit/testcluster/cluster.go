// Package testcluster runs a real cluster inside a test: real nodes, disks and
// loopback TCP, with the tenant and identities of 'cainnode dev'.
//
//	c := testcluster.Start(t, testcluster.Options{})
//	agent := c.Client("agent")
//	c.Stop(c.Leader())
//
// Nodes are numbered from 0. Methods fail the test when they cannot do as asked,
// so call them from the test's own goroutine; the clients may be shared freely.
// A test that fails prints the nodes' logs.
package testcluster

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/server/membership"
	"github.com/cain42/cain/internal/server/metrics"
	"github.com/cain42/cain/internal/testkit/ports"
)

// waitTimeout is how long anything may take on a heavily loaded machine.
const waitTimeout = time.Minute

// Options configures Start.
type Options struct {
	// Nodes is 3 by default.
	Nodes int
	// Tuning overrides the nodes' settings. By default elections are slower than
	// in production, and Snapshot leaves almost no log behind.
	Tuning clusterdir.Tuning
	// ClientTimeout bounds each call of a client. The default is the client's own.
	ClientTimeout time.Duration
	// AllowNodeFailures keeps the test from failing when a node stops by itself.
	AllowNodeFailures bool
	// Webhooks is every node's, as in node.yaml.
	Webhooks map[string]string
	// Init, if set, writes the cluster's folder in place of clusterdir.Init, and the development identities are not added.
	Init func(dir string, nodes []clusterdir.Node) (*client.Profile, error)
	// Configure, if set, edits node i's configuration last, at each start.
	Configure func(i int, config *server.Config)
}

// A Cluster is a running cluster, which is stopped when the test ends.
type Cluster struct {
	// Dir is the cluster's folder, and ProfilePath the profile.json in it.
	Dir, ProfilePath string
	Profile          *client.Profile

	t       testing.TB
	options Options
	members []clusterdir.Node
	network network
	log     logBuffer

	mu    sync.Mutex
	nodes []*server.Node // the latest run of each, stopped or not
}

// Start returns a cluster whose nodes are all ready.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	count := cmp.Or(options.Nodes, 3)
	options.Tuning.HeartbeatTimeout = cmp.Or(options.Tuning.HeartbeatTimeout, 500*time.Millisecond)
	options.Tuning.TrailingEntries = cmp.Or(options.Tuning.TrailingEntries, 1)
	if raceDetector { // it makes an ordinary request take so much processor time that the default limits would refuse it
		options.Tuning.AgentRateWork = cmp.Or(options.Tuning.AgentRateWork, time.Minute)
		options.Tuning.TenantRateWork = cmp.Or(options.Tuning.TenantRateWork, time.Minute)
	}
	c := &Cluster{Dir: t.TempDir(), t: t, options: options, nodes: make([]*server.Node, count)}
	c.ProfilePath = clusterdir.ProfilePath(c.Dir)
	c.network.isolated, c.network.held = map[string]bool{}, map[direction]chan struct{}{}
	port := ReservePorts(t, 2*count)
	for i := range count {
		c.members = append(c.members, clusterdir.Node{ID: "n" + strconv.Itoa(i+1), API: ports.Address(port + 2*i), Peer: ports.Address(port + 2*i + 1)})
	}
	var err error
	if options.Init != nil {
		c.Profile, err = options.Init(c.Dir, c.members)
	} else {
		c.Profile, err = clusterdir.Init(c.Dir, c.members, clusterdir.Options{})
	}
	c.must(err)
	t.Cleanup(c.close)
	for i := range slices.Backward(c.members) { // the first member starts an election at once
		c.Restart(i)
	}
	if c.AwaitReady(); options.Init != nil {
		return c
	}
	ctx, cancel := context.WithTimeout(t.Context(), waitTimeout)
	defer cancel()
	c.must(clusterdir.SetUpDev(ctx, c.Profile))
	return c
}

func (c *Cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *Cluster) close() {
	log := c.log.String()
	var closing sync.WaitGroup
	for i := range c.nodes {
		closing.Go(func() { c.Stop(i) })
	}
	closing.Wait()
	if c.t.Failed() {
		c.t.Logf("the nodes' logs:\n%s", log)
	}
}

// Size returns the number of nodes, running or not.
func (c *Cluster) Size() int { return len(c.members) }

// Node returns node i, as it last ran.
func (c *Cluster) Node(i int) *server.Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.nodes[i]
}

// Config returns the configuration that node i starts with.
func (c *Cluster) Config(i int) server.Config {
	c.t.Helper()
	config, err := server.LoadConfig(clusterdir.NodeConfigPath(c.Dir, c.members[i].ID), &c.log, hclog.Info)
	c.must(err)
	config.Tuning, config.Dial = c.options.Tuning, c.network.dialer(c.members[i].Peer)
	config.Webhooks = c.options.Webhooks
	if c.options.Configure != nil {
		c.options.Configure(i, &config)
	}
	return config
}

// Stop stops node i, if it runs. It does not transfer leadership, so to the others it has crashed.
func (c *Cluster) Stop(i int) {
	n := c.Node(i)
	if n == nil {
		return
	}
	if err := cmp.Or(n.Close(), n.Err()); err != nil && !errors.Is(err, membership.ErrRemoved) && !c.options.AllowNodeFailures {
		c.t.Errorf("node %s: %v", c.members[i].ID, err)
	}
}

// Restart stops node i, if it runs, and starts it again. It does not wait for
// the node to be ready, which takes a majority; see AwaitReady.
func (c *Cluster) Restart(i int) {
	c.t.Helper()
	c.Stop(i)
	n, err := server.Start(c.Config(i), metrics.New)
	c.must(err)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.nodes[i] = n
}

// Snapshot makes node i take a snapshot and trim its log. A node that was
// down while the others did so can catch up only by installing one.
func (c *Cluster) Snapshot(i int) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), waitTimeout)
	defer cancel()
	c.Await("a snapshot", func() bool {
		err := c.Node(i).Snapshot(ctx)
		if err != nil && strings.Contains(err.Error(), "wait until the configuration entry") {
			// After a change of members Raft wants one more entry, which a read makes.
			_, _ = c.Client("operator").Tenant(ctx)
			return false
		}
		c.must(err)
		return true
	})
}

// Client returns a client that signs with the key called name: "admin", one of
// the development identities, or any that the test has put in the keys folder.
func (c *Cluster) Client(name string) *client.Client {
	c.t.Helper()
	return c.newClient(name, c.Profile.Endpoints)
}

// ClientAt is Client for one that talks to node i alone.
func (c *Cluster) ClientAt(i int, name string) *client.Client {
	c.t.Helper()
	return c.newClient(name, c.Profile.Endpoints[i:i+1])
}

func (c *Cluster) newClient(name string, endpoints []string) *client.Client {
	c.t.Helper()
	config := c.Profile.Config(c.Signer(name))
	config.Endpoints, config.Timeout = endpoints, c.options.ClientTimeout
	config.StateFile = "" // so that no client depends on an earlier one
	made, err := client.New(config)
	c.must(err)
	c.t.Cleanup(made.Close)
	return made
}

// Signer returns the key called name.
func (c *Cluster) Signer(name string) contract.Signer {
	c.t.Helper()
	signer, err := c.Profile.Signer(name, nil)
	c.must(err)
	return signer
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
