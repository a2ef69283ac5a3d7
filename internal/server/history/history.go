// Package history compares a node's history with those of its peers and clients.
//
// Raft assumes that no node forgets. One that has, through a faulty disk or an older copy of its
// folder, could help to elect a leader that lacks decided entries. So nodes tell each other how far
// each has come, and Raft talks to no peer before the two have compared (exchange.go).
//
// If every node that knew better is out of reach, the cluster may still certify a second history.
// Nodes of different histories then keep apart, and none overwrites another. Each keeps its latest
// certificate (certificate.go), and two that conflict are reported as a fork (fork.go).
package history

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/consensus"
	"github.com/cain42/cain/internal/server/cosign"
	"github.com/cain42/cain/internal/server/membership"
	"github.com/cain42/cain/internal/server/peers"
	"github.com/cain42/cain/internal/server/replica"
	"github.com/cain42/cain/internal/util/watch"
)

const (
	// Raft's configuration can name a peer before the state does, mostly while the node catches up.
	catchUpPeerInterval = 100 * time.Millisecond
	peerListInterval    = time.Second
	callTimeout         = 2 * time.Second
)

// Config is what a Checker needs from its node.
type Config struct {
	clusterdir.NodeIdentity
	DataDir string
	Log     hclog.Logger
	Marks   *consensus.Marks
	Replica *replica.Replica
	Members *membership.Directory
	Peers   *peers.Client
	// CaughtUp reports whether the node has had the whole log at some time since it started.
	CaughtUp func() bool
	// Leading reports whether the node is the leader and has applied all earlier entries.
	Leading func() bool
	// Sync waits until the node has applied all that was committed before the call.
	Sync    func(context.Context) error
	Certify func(ctx context.Context, size int64) (*cosign.Certificate, error)
	Submit  func(context.Context, []api.Request) []api.Reply
	// Now is the cluster's time, in Unix milliseconds.
	Now func() int64
	// Fatal stops the node.
	Fatal func(error)
	// MinInterval is the least time between comparisons while no certificate is new.
	MinInterval time.Duration
}

// A Checker makes a node's comparisons.
type Checker struct {
	Config
	compared    watch.Value[map[string]comparison] // by peer; replaced, never changed in place
	certificate *savedNote
	// unreported is a certificate of another history that the state does not know of.
	unreported *savedNote
	// ahead is a peer's certificate for more records than this node has.
	ahead     watch.Value[string]
	reporting sync.Mutex
}

// Open reads the certificates that the node has saved.
func Open(config Config) (c *Checker, err error) {
	c = &Checker{Config: config}
	if c.certificate, err = openNote(filepath.Join(c.DataDir, "certificate")); err != nil {
		return nil, err
	}
	if c.unreported, err = openNote(filepath.Join(c.DataDir, "fork")); err != nil {
		return nil, errors.Join(err, c.certificate.close())
	}
	return c, nil
}

// Close closes the files, after Run has returned.
func (c *Checker) Close() error { return errors.Join(c.certificate.close(), c.unreported.close()) }

// Run compares with each peer regularly, and reports the forks that this finds, until ctx ends.
func (c *Checker) Run(ctx context.Context) {
	var loops sync.WaitGroup
	defer loops.Wait()
	loops.Go(func() { c.reportRegularly(ctx) })
	loops.Go(func() { c.syncRegularly(ctx) })
	var running sync.Map
	for {
		changed, interval := c.Members.Changed(), peerListInterval
		if !c.CaughtUp() {
			interval = catchUpPeerInterval
		}
		for _, peer := range c.Members.Peers() {
			if _, found := running.LoadOrStore(peer, true); !found {
				loops.Go(func() {
					defer running.Delete(peer)
					c.exchangeRegularly(ctx, peer)
				})
			}
		}
		if !watch.TickOr(ctx, interval, changed) {
			return
		}
	}
}
