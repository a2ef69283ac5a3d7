// Package server runs one member of a cluster. A command takes this path:
//
//	submit.go    any node takes it from the HTTP API, and forwards it to the leader
//	decide.go    the leader authenticates, screens, rate-limits and assesses it
//	queue.go     it waits for the next entry, and for its tenant's turn
//	propose.go   the waiting commands get a timestamp, and share one Raft entry
//	replica/     every node applies the entry with package fsm, and appends to its journal
//	receipt.go   the leader gets a majority's signatures, and replies
//
// A query (read.go) waits until the node is current (sync.go), and reads its replica.
//
// A node that cannot be sure of its own state stops.
package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/cain42/cain/internal/consensus"
	"github.com/cain42/cain/internal/server/cosign"
	"github.com/cain42/cain/internal/server/details"
	"github.com/cain42/cain/internal/server/history"
	"github.com/cain42/cain/internal/server/index"
	"github.com/cain42/cain/internal/server/journal"
	"github.com/cain42/cain/internal/server/membership"
	"github.com/cain42/cain/internal/server/peers"
	"github.com/cain42/cain/internal/server/replica"
	"github.com/cain42/cain/internal/util/inflight"
	"github.com/cain42/cain/transport"
)

// retryInterval separates attempts to reach a leader.
const retryInterval = 20 * time.Millisecond

// A Node is a running member. It is a backend.Node.
type Node struct {
	*parts
	reconciler *membership.Reconciler
	leader     *leader
	health     *healthMonitor
	listeners  *listeners
	api        *http.Server
	requests   requestCounter
	caughtUp   atomic.Bool // it has had the whole log, at some time since it started
	workers    sync.WaitGroup
	close      func() error
}

// parts are what the pieces of the request path share.
type parts struct {
	*lifetime
	config Config
	log    hclog.Logger

	raft     *consensus.Node
	replica  *replica.Replica
	details  *details.Reader
	index    *index.Index
	members  *membership.Directory
	peers    *peers.Client
	cosigner *cosign.Cosigner
	history  *history.Checker
	time     *timekeeper
	syncer   *syncer
	limits   rateLimits
	inflight *inflight.Limits
	meter    Meter
}

// Start opens the node's data and serves until Close. It does not wait for a
// quorum; Ready says when there is one.
func Start(config Config, newMeter func(*Node) Meter) (*Node, error) {
	config.Tuning = config.WithDefaults()
	n := &Node{parts: &parts{lifetime: newLifetime(config.Log, config.OnFatal), config: config, log: config.Log}}
	n.close = sync.OnceValue(n.release)
	n.meter = newMeter(n)
	n.limits = newRateLimits(config.Tuning, n.meter.Limited)
	n.inflight = inflight.New(inflight.Config{Bytes: clampBytes(config.InflightBytes), Connections: int(config.MaxConnections), Exceeded: n.meter.Limited})
	if err := n.open(); err != nil {
		_ = n.Close()
		return nil, fmt.Errorf("node %s: %w", config.ID, err)
	}
	for _, loop := range []func(context.Context){
		n.raft.Run, n.history.Run, n.cosigner.Run, n.time.run, n.syncer.run, n.leader.run, n.listeners.run, n.meter.Run, n.catchUp, n.health.run,
		n.scrubErased, n.fetchDetails,
		(&backfiller{n.parts}).run, n.leader.space.dropArchived, n.updateIndex,
		func(ctx context.Context) { n.reconciler.Run(ctx, n.fatal) },
	} {
		n.workers.Go(func() { loop(n.ctx) })
	}
	n.api = &http.Server{
		Handler:           transport.NewHandler(n),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      2 * time.Minute,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          n.log.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn}),
	}
	n.listeners.network.LimitCalls(string(peers.Submit), n.inflight.Bodies)
	go n.listeners.network.Serve(n.peerHandler())
	limited := n.inflight.Connections.Limit(n.api, n.listeners.api)
	go func() {
		if err := n.api.Serve(limited); !errors.Is(err, http.ErrServerClosed) {
			n.fatal(fmt.Errorf("serve the API: %w", err))
		}
	}()
	// A stopped node leaves the cluster at once, without waiting for its owner to call Close.
	context.AfterFunc(n.ctx, func() { _ = n.Close() })
	n.log.Info("started", "api", config.API, "peer", config.Peer)
	return n, nil
}

// peerHandler returns what answers the calls of other nodes.
func (n *Node) peerHandler() func(ctx context.Context, method string, request []byte) ([]byte, error) {
	mux := peers.Mux{}
	peers.Submit.Handle(mux, n.handleForwarded)
	peers.ReadIndex.Handle(mux, func(ctx context.Context, _ struct{}) (uint64, error) { return n.syncer.barriers.do(ctx) })
	peers.GetStatus.Handle(mux, n.handleHello)
	peers.JudgeCheckpoint.Handle(mux, n.history.Judge)
	peers.GetDetails.Handle(mux, n.details.Serve)
	exchangeNotices.Handle(mux, n.leader.notifier.Answer)
	peers.Cosign.Handle(mux, n.cosigner.Answer)
	peers.NotifyRemoved.Handle(mux, n.reconciler.HandleRemoved)
	peers.GetChunk.Handle(mux, func(_ context.Context, gap journal.Range) ([]byte, error) {
		chunk, err := n.replica.Journal.Chunk(gap)
		return chunk, n.replica.CheckRead(err)
	})
	return func(ctx context.Context, method string, request []byte) ([]byte, error) {
		ctx, cancel := n.withTimeout(ctx, n.config.RequestTimeout)
		defer cancel()
		return mux.Serve(ctx, method, request)
	}
}

// Journal returns the node's journal, for reading.
func (n *Node) Journal() *journal.Journal { return n.replica.Journal }

// Snapshot takes a snapshot now and trims the log, unless nothing has happened
// since the node started.
func (n *Node) Snapshot(ctx context.Context) error { return n.raft.Snapshot(ctx) }
