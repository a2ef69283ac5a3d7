// Package server runs one member of a cluster. It joins the HTTP API, Raft, the
// state machine and the journal:
//
//	submit.go    a command goes to the leader, here or through peers.go
//	lead.go      the leader authenticates, screens and assesses it
//	propose.go   waiting commands are stamped and share one Raft entry
//	replica.go   every node applies the entry and appends to its journal
//	receipt.go   the leader has a majority sign, and replies
//
// A node that cannot be sure of its own state stops rather than carry on.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/cain42/cain/internal/consensus/raftnet"
	"github.com/cain42/cain/internal/consensus/segments"
	"github.com/cain42/cain/internal/server/clock"
	"github.com/cain42/cain/internal/server/cosign"
	"github.com/cain42/cain/internal/server/journal"
	"github.com/cain42/cain/internal/server/notify"
	"github.com/cain42/cain/internal/util/watch"
	"github.com/cain42/cain/transport"
)

// drainTimeout is how long Close lets replies that are on their way go out.
const drainTimeout = time.Second

var errClosed = errors.New("the node is shutting down")

// A Node is a running member. It is a backend.Node.
type Node struct {
	config Config
	log    hclog.Logger
	clock  *clock.Clock

	ctx     context.Context // ends when the node stops; its cause says why
	stop    context.CancelCauseFunc
	failure atomic.Pointer[error]
	workers sync.WaitGroup
	close   func() error

	store     *segments.Store
	journal   *journal.Journal
	replica   *replica
	network   *transport.PeerNetwork
	stream    *raftnet.Transport
	raft      *raft.Raft
	reloading sync.Mutex // of its settings
	cosigner  *cosign.Cosigner
	notifier  *notify.Notifier
	apiPort   net.Listener
	api       *http.Server

	leader      watch.Value[reign]
	established watch.Value[uint64] // the latest term in which this node took office
	caughtUp    atomic.Bool         // it has had the whole log, at some time since it started
	queue       *queue
	barriers    *shared
	readIndexes *shared
	timeChecks  *shared
	rations     rations
	futures     chan struct{} // a slot for each goroutine that waits on Raft

	draining atomic.Bool
	busy     watch.Value[int] // requests that Shutdown waits for
	blockage blockage

	members membership
	ports   ports
	storage storage
	meter   Meter
}

// Start opens the node's data and serves until Close. It does not wait for a
// quorum; Ready tells when there is one.
func Start(config Config, newMeter func(*Node) Meter) (*Node, error) {
	config.Tuning = config.WithDefaults()
	n := &Node{
		config:  config,
		log:     config.Log,
		clock:   clock.New(*cmp.Or(config.Clock, new(clock.System()))),
		queue:   newQueue(int(config.QueueCommands)),
		rations: newRations(config.Tuning),
		futures: make(chan struct{}, maxFutures),
	}
	n.notifier = notify.New(config.Webhooks, n.log)
	n.ctx, n.stop = context.WithCancelCause(context.Background())
	n.close = sync.OnceValue(n.shutdown)
	n.barriers, n.readIndexes = newShared(n.barrierIndex), newShared(n.leaderIndex)
	n.timeChecks, n.meter = newShared(n.confirmTime), newMeter(n)
	if err := n.open(); err != nil {
		_ = n.Close()
		return nil, fmt.Errorf("node %s: %w", config.ID, err)
	}
	for _, work := range []func(context.Context){
		n.followLeaders, n.propose, n.barriers.run, n.readIndexes.run, n.cosigner.Run, n.catchUp, n.backfill, n.notifier.Run,
		n.timeChecks.run, n.survey, n.reconcile, n.watchStorage, n.watchPorts, n.watchSilence, n.meter.Run,
	} {
		n.workers.Go(func() { work(n.ctx) })
	}
	n.api = &http.Server{
		Handler:           transport.NewHandler(n),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      2 * time.Minute,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          n.log.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn}),
	}
	go n.network.Serve(n.answerPeer)
	go func() {
		if err := n.api.Serve(n.apiPort); !errors.Is(err, http.ErrServerClosed) {
			n.fatal(fmt.Errorf("serve the API: %w", err))
		}
	}()
	// A stopped node leaves the cluster at once, whenever its owner gets round to Close.
	context.AfterFunc(n.ctx, func() { _ = n.Close() })
	n.log.Info("started", "api", config.API, "peer", config.Peer)
	return n, nil
}

// Done is closed when the node stops, by Close or by a fault.
func (n *Node) Done() <-chan struct{} { return n.ctx.Done() }

// Err returns the fault that stopped the node, if one did.
func (n *Node) Err() error {
	if err := n.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Close stops the node and releases its ports and data. It may be repeated.
func (n *Node) Close() error { return n.close() }

// Journal returns the node's journal, for reading.
func (n *Node) Journal() *journal.Journal { return n.journal }

// Snapshot takes a snapshot now and trims the log, unless nothing has happened
// since the node started.
func (n *Node) Snapshot(ctx context.Context) error {
	err := n.await(ctx, func() raft.Future { return n.raft.Snapshot() })
	if errors.Is(err, raft.ErrNothingNewToSnapshot) {
		return nil
	}
	return err
}

// fatal stops the node for a fault after which its state cannot be trusted.
func (n *Node) fatal(err error) {
	// After Close, a request that is still on its way may find the files shut.
	if errors.Is(context.Cause(n.ctx), errClosed) || !n.failure.CompareAndSwap(nil, &err) {
		return
	}
	n.log.Error("stopping", "cause", err)
	n.stop(err)
	if n.config.OnFatal != nil {
		n.config.OnFatal(err)
	}
}

// shutdown releases whatever open got as far as making.
func (n *Node) shutdown() error {
	n.stop(errClosed)
	var stopping raft.Future
	if n.raft != nil {
		stopping = n.raft.Shutdown()
	}
	if n.stream != nil {
		n.stream.Close()
	}
	if n.network != nil {
		n.network.Close() // before the wait for Raft, which may be in an RPC
	}
	if n.api != nil {
		ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
		defer cancel()
		_ = n.api.Shutdown(ctx)
		n.api.Close()
	}
	if n.apiPort != nil {
		n.apiPort.Close()
	}
	var errs []error
	if stopping != nil {
		errs = append(errs, stopping.Error())
	}
	n.workers.Wait()
	if n.journal != nil {
		errs = append(errs, n.journal.Close())
	}
	if n.store != nil {
		errs = append(errs, n.store.Close())
	}
	return errors.Join(errs...)
}

// bound limits a request to timeout and to the node's life.
func (n *Node) bound(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	release := context.AfterFunc(n.ctx, cancel)
	return ctx, func() { release(); cancel() }
}

// retryPause separates tries at a leader that is not there yet.
const retryPause = 20 * time.Millisecond

// pause waits for d, and reports whether ctx is still live.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
