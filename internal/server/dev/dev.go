// Package dev runs a three-node cluster in one process, for trying CAIN out.
package dev

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/server/metrics"
	"github.com/cain42/cain/internal/server/notify"
	"github.com/cain42/cain/internal/util/watch"
)

const (
	// DefaultPort is the first port of a new cluster.
	DefaultPort = 7400
	// Ports is how many ports a cluster takes: each node's API, then its peer port.
	Ports = 2 * nodeCount

	nodeCount    = 3
	startTimeout = 2 * time.Minute
	// heartbeatTimeout is long because the nodes end together, so none has to notice that another has.
	// Heartbeats, at a tenth of it, would otherwise be most of an idle cluster's work.
	heartbeatTimeout = 3 * time.Second
	// minCheckInterval has an idle cluster wake once a second for all its checks.
	minCheckInterval = time.Second
	// campaignWait is how long one node gets to win the first election before the next tries.
	campaignWait = 400 * time.Millisecond
)

// Options are the choices of Start.
type Options struct {
	Dir string
	// Port is the first port. Zero stands for the folder's own, or DefaultPort in a new one.
	Port     int
	Log      io.Writer
	LogLevel hclog.Level
	// Webhook, if set, is the URL that gets notices.
	Webhook string
	// Resume runs an existing cluster as it is: nothing is created, and its rules version stays.
	Resume bool
}

// A Cluster is a running development cluster.
type Cluster struct {
	Profile *client.Profile
	nodes   []*server.Node
	faults  chan error
}

// Start runs the cluster in a folder, creating whatever is missing. It returns
// once every node is ready and the tenant has its identities.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	if !clusterdir.Exists(options.Dir) {
		if options.Resume {
			return nil, fmt.Errorf("%s holds no cluster to resume", options.Dir)
		}
		if err := create(options.Dir, cmp.Or(options.Port, DefaultPort)); err != nil {
			return nil, err
		}
	}
	c := &Cluster{faults: make(chan error, nodeCount)}
	if err := c.start(ctx, options); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Faults delivers the fault of each node that stops by itself.
func (c *Cluster) Faults() <-chan error { return c.faults }

// Close stops the nodes.
func (c *Cluster) Close() error {
	results := make(chan error)
	for _, n := range c.nodes {
		go func() { results <- n.Close() }()
	}
	var err error
	for range c.nodes {
		err = errors.Join(err, <-results)
	}
	return err
}

func address(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

// create tries the ports first, since the folder will keep them.
func create(dir string, port int) error {
	for p := port; p < port+Ports; p++ {
		listener, err := net.Listen("tcp", address(p))
		if err != nil {
			return fmt.Errorf("%w; the cluster needs ports %d to %d, so choose others with --port", err, port, port+Ports-1)
		}
		listener.Close()
	}
	nodes := make([]clusterdir.Node, nodeCount)
	for i := range nodes {
		nodes[i] = clusterdir.Node{ID: "n" + strconv.Itoa(i+1), API: address(port + 2*i), Peer: address(port + 2*i + 1)}
	}
	_, err := clusterdir.Init(dir, nodes, clusterdir.Options{})
	return err
}

func (c *Cluster) start(ctx context.Context, options Options) (err error) {
	if c.Profile, err = client.LoadProfile(clusterdir.ProfilePath(options.Dir)); err != nil {
		return err
	}
	first, err := clusterdir.LoadNodeConfig(clusterdir.NodeConfigPath(options.Dir, "n1"))
	if err != nil {
		return err
	}
	if options.Port != 0 && first.API != address(options.Port) {
		return fmt.Errorf("the cluster in %s was made for ports from %s up; leave --port out, or choose another --dir", options.Dir, first.API)
	}
	// The first member starts last: it starts an election at once.
	for _, member := range slices.Backward(first.Peers) {
		config, err := server.LoadConfig(clusterdir.NodeConfigPath(options.Dir, member.ID), options.Log, options.LogLevel)
		if err != nil {
			return err
		}
		config.MinCheckInterval = minCheckInterval
		if config.ElectionTimeout == 0 { // it may not be the shorter
			config.HeartbeatTimeout = cmp.Or(config.HeartbeatTimeout, heartbeatTimeout)
		}
		if options.Webhook != "" {
			config.Webhooks = notify.URLs{notify.AnyTenant: options.Webhook}
		}
		config.OnFatal = func(err error) {
			select {
			case c.faults <- fmt.Errorf("node %s stopped: %w", member.ID, err):
			default:
			}
		}
		n, err := server.Start(config, metrics.New)
		if err != nil {
			return err
		}
		c.nodes = append(c.nodes, n)
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	go c.campaignInTurn(ctx)
	for _, n := range c.nodes {
		if err := n.AwaitReady(ctx); err != nil {
			return err
		}
	}
	if options.Resume {
		return nil
	}
	if err := c.raiseRules(ctx, options); err != nil {
		return fmt.Errorf("raise the cluster's rules version: %w", err)
	}
	return clusterdir.SetUpDev(ctx, c.Profile)
}

// campaignInTurn saves a heartbeat timeout when the first member cannot win, because its log is behind.
func (c *Cluster) campaignInTurn(ctx context.Context) {
	for _, n := range c.nodes {
		if watch.Sleep(ctx, campaignWait) {
			n.Campaign()
		}
	}
}

// raiseRules upgrades a cluster that an earlier release created. Without the admin's key,
// somebody manages it by hand, so it is left as it is.
func (c *Cluster) raiseRules(ctx context.Context, options Options) error {
	if c.nodes[0].View().Rules >= fsm.Rules {
		return nil
	}
	signer, err := c.Profile.Signer(clusterdir.AdminName, nil)
	if err != nil {
		fmt.Fprintf(options.Log, "the rules version stays as it is, and 'cainctl cluster upgrade' raises it: %v\n", err)
		return nil
	}
	admin, err := client.New(c.Profile.Config(signer))
	if err != nil {
		return err
	}
	defer admin.Close()
	_, err = admin.UpgradeCluster(ctx, fsm.Rules)
	return err
}
