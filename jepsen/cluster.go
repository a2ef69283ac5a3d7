package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/failpoint"
	"github.com/cain42/cain/internal/failpoint/control"
	"github.com/cain42/cain/internal/testkit/ports"
)

const (
	requestTimeout = time.Second
	// diskStallLimit exceeds the longest pause, which a node cannot distinguish from a stalled write.
	diskStallLimit = 3 * time.Second
)

// A cluster is cainnode processes on loopback, with a network between them.
type cluster struct {
	binary     string
	oldBinary  string // the previous release, if the nodes start on it
	bug        failpoint.Bug
	dir        string // keys and data
	logDir     string
	flags      []string
	violations *violations
	logf       func(format string, args ...any)

	profile   *client.Profile
	network   *network
	peerProxy string
	endpoints []string // a proxy for each slot
	cleanups  []func()

	mu    sync.Mutex
	slots []*member // a node that replaces another takes its slot
	all   []*member // including the removed ones
}

func nodeFlags(snapshotEntries int) []string {
	return []string{
		"--request-timeout", requestTimeout.String(), "--disk-stall-limit", diskStallLimit.String(), "--min-free-bytes", "1",
		"--snapshot-interval", "50ms", "--snapshot-entries", strconv.Itoa(snapshotEntries), "--trailing-entries", strconv.Itoa(snapshotEntries / 2),
	}
}

// open starts size nodes, and gives them a tenant. Call close whatever it returns.
func (c *cluster) open(ctx context.Context, size int) (err error) {
	networkCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	c.cleanups = append(c.cleanups, cancel)
	c.network = &network{ctx: networkCtx, peers: map[string]string{}}
	if c.peerProxy, err = c.network.listen(c.network.routePeer); err != nil {
		return err
	}
	nodes := make([]clusterdir.Node, size)
	for i := range nodes {
		if nodes[i], err = c.reserve(i + 1); err != nil {
			return err
		}
	}
	if c.profile, err = clusterdir.Init(c.dir, nodes, clusterdir.Options{}); err != nil {
		return err
	}
	for _, node := range nodes {
		m, err := c.newMember(node, c.oldBinary != "")
		if err != nil {
			return err
		}
		c.slots = append(c.slots, m)
	}
	for slot := range nodes {
		address, err := c.network.listen(func(*bufio.Reader) (flow, string) {
			m := c.members()[slot]
			return flow{from: clients, to: m.ID}, m.API
		})
		if err != nil {
			return err
		}
		c.endpoints = append(c.endpoints, "http://"+address)
	}
	if err := startAll(c.slots); err != nil {
		return err
	}
	return retry(ctx, "the tenant", func() error { return clusterdir.SetUpDev(ctx, c.profile) })
}

func (c *cluster) reserve(number int) (clusterdir.Node, error) {
	port, release, err := ports.Reserve(2)
	if err != nil {
		return clusterdir.Node{}, err
	}
	c.cleanups = append(c.cleanups, release)
	return clusterdir.Node{ID: "n" + strconv.Itoa(number), API: ports.Address(port), Peer: ports.Address(port + 1)}, nil
}

func (c *cluster) newMember(node clusterdir.Node, old bool) (m *member, err error) {
	m = &member{Node: node, cluster: c, events: map[control.Event]int{}}
	m.old.Store(old)
	if m.admin, err = c.client("admin", "http://"+node.API); err != nil {
		return nil, err
	}
	if m.log, err = os.OpenFile(filepath.Join(c.logDir, node.ID+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644); err != nil {
		return nil, err
	}
	c.cleanups = append(c.cleanups, m.admin.Close, func() { m.log.Close() })
	c.network.addPeer(node.ID, node.Peer)
	c.all = append(c.all, m)
	return m, nil
}

func (c *cluster) close() {
	kill(c.all...)
	for _, cleanup := range c.cleanups {
		cleanup()
	}
}

// client signs with the key called name. With no endpoints, it connects to every node directly.
func (c *cluster) client(name string, endpoints ...string) (*client.Client, error) {
	signer, err := c.profile.Signer(name, nil)
	if err != nil {
		return nil, err
	}
	config := c.profile.Config(signer)
	config.StateFile = ""
	if config.Endpoints = endpoints; len(endpoints) == 0 {
		for _, m := range c.members() {
			config.Endpoints = append(config.Endpoints, "http://"+m.API)
		}
	}
	return client.New(config)
}

func (c *cluster) members() []*member {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.slots)
}

// leader waits until one of candidates says that it leads.
func (c *cluster) leader(ctx context.Context, candidates []*member) (leader *member, err error) {
	err = await(ctx, fmt.Sprint("a leader among ", candidates), func() bool {
		var term int64
		for _, m := range candidates {
			if s := m.status(ctx); s.Role == "leader" && s.Term > term {
				leader, term = m, s.Term
			}
		}
		return leader != nil
	})
	return leader, err
}

// awaitCaughtUp waits until each node has every record that any node had when it was called.
func (c *cluster) awaitCaughtUp(ctx context.Context) (err error) {
	var size int64
	for _, m := range c.members() {
		size = max(size, m.status(ctx).JournalSize)
	}
	for _, m := range c.members() {
		err = errors.Join(err, await(ctx, m.ID+" to catch up", func() bool {
			s := m.status(ctx)
			return s.Ready && s.JournalSize >= size && s.JournalMissing == 0
		}))
	}
	return err
}
