// Package consensus replicates a log of opaque entries with Raft. It and the
// packages below it are the only importers of hashicorp/raft, and contain every
// workaround for that library; docs/reference/raft.md lists them.
//
//	n, err := consensus.Open(config)       // locks the folder and checks the log
//	err = n.Start(network, locate, machine)
//	go n.Run(ctx)
//	result, err := n.Propose(ctx, entry)   // on the leader
//
// Package raftnet is the peer transport, and package logstore the log store.
package consensus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/consensus/highwater"
	"github.com/cain42/cain/internal/consensus/raftnet"
	"github.com/cain42/cain/internal/util/disk"
	"github.com/cain42/cain/internal/util/watch"
	"github.com/cain42/cain/transport"
)

// Config is what a Node needs.
type Config struct {
	ID      string
	DataDir string
	clusterdir.Tuning
	// DefaultLogStore is for a folder with no log yet, if LogStore is not set.
	DefaultLogStore string

	Log hclog.Logger
	// Disk runs the disk operations. Its Fatal is also called for any other
	// fault after which the node must not go on.
	Disk disk.Watchdog
	// Done is closed as soon as the node stops. From then on it answers no RPC, and waits for nothing.
	Done <-chan struct{}
}

// A Node is one member of a Raft cluster. Before Start, only its Storage,
// Servers, LeaderAddress, Stop, Wait and Close may be used.
type Node struct {
	config  Config
	Storage *Storage
	Marks   *Marks

	log       *leaderLog
	transport *raftnet.Transport
	machine   StateMachine
	raft      *raft.Raft
	started   atomic.Bool // raft is set; peers may connect before that
	stop      func() raft.Future

	leader   watch.Value[Leader]
	futures  chan struct{} // a slot for each goroutine that waits on Raft
	transfer transferWatchdog
	settings sync.Mutex // serializes changes to Raft's live settings
}

// Open opens the node's Raft log, which it locks against other processes.
func Open(config Config) (*Node, error) {
	// Given a storage error, Raft would either panic or go on with a log that it
	// wrongly believes it has. So the goroutine that met the error ends here.
	storage, err := openStorage(config.DataDir, cmp.Or(config.LogStore, config.DefaultLogStore), config.Disk, config.Log.Named("raft"), func(err error) {
		config.Disk.Fatal(err)
		runtime.Goexit()
	})
	if err != nil {
		return nil, err
	}
	if has := string(storage.log.Kind()); config.LogStore != "" && config.LogStore != has {
		config.Log.Warn("log_store is ignored, because the data folder already has the other store; to change it, replace this node with a new one", "log_store", config.LogStore, "in_use", has)
	}
	marks, err := openMarks(&config)
	if err != nil {
		return nil, errors.Join(err, storage.Close())
	}
	storage.snapshots.saved = marks.committed
	n := &Node{config: config, Storage: storage, Marks: marks, futures: make(chan struct{}, maxFutures)}
	n.log = &leaderLog{
		markedLog: markedLog{logStore{storage.log, storage.snapshots}, marks},
		leads:     func() bool { return n.started.Load() && n.raft.State() == raft.Leader },
		expect:    func(index uint64, entry []byte) { n.machine.Expect(index, entry) },
	}
	n.stop = sync.OnceValue(n.beginShutdown)
	return n, nil
}

// StartOptions connect a Node to the rest of the server.
type StartOptions struct {
	Network *transport.PeerNetwork
	// Locate returns a node's peer address, or "" to use the one in the log.
	Locate func(id string) string
	// Allow says why Raft may not talk to a peer, or returns nil. It may wait briefly.
	Allow   func(peer string) error
	Machine StateMachine
	// Prepare runs first. It may bootstrap the Storage, or refuse to start.
	Prepare func() error
	// ExpectHistory says that the node has held entries before, so that an empty
	// folder means lost data.
	ExpectHistory bool
	// Campaign starts an election at once. If there is a leader, pre-vote keeps it.
	Campaign bool
}

// errStorageFault stands in for a fault that went to Disk.Fatal during Start.
var errStorageFault = errors.New("the Raft log could not be read or written")

// Start restores the newest snapshot, and joins the cluster.
func (n *Node) Start(options StartOptions) error {
	// On a goroutine of its own, which a storage fault may end.
	err, done := errStorageFault, make(chan struct{})
	go func() {
		defer close(done)
		err = n.start(options)
	}()
	<-done
	return err
}

func (n *Node) start(options StartOptions) (err error) {
	s := n.Storage
	n.transport = raftnet.New(options.Network, n.config.ID, options.Locate, guard{n, options.Allow}, n.config.Log.Named("raft"))
	n.machine = options.Machine
	if err := options.Prepare(); err != nil {
		return err
	}
	if err := n.Marks.start(s, func() error { return s.recover(options.ExpectHistory) }); err != nil {
		return err
	}
	store := n.log
	committed := func(at highwater.Position) {
		store.awaitStored(at.Index)
		if n.transport.Committed(at); store.leads() {
			runtime.Gosched() // the hints' goroutines would otherwise wait for this one to apply the entry
		}
		n.Marks.committed(at)
	}
	if n.raft, err = raft.NewRaft(n.config.raftConfig(), adapter{n.machine, committed, n.config.Disk.Fatal}, store, store, s.snapshots, n.transport); err != nil {
		return fmt.Errorf("start Raft: %w", err)
	}
	n.started.Store(true)
	go n.transport.Receive(n.config.Done, s.snapshots.newest.Get)
	n.transport.Attach(n.raft)
	if options.Campaign {
		n.Campaign()
	}
	return nil
}

// Campaign has a follower start an election at once, unless it has lately heard from a leader or voted.
func (n *Node) Campaign() { n.checkLeaderNow() }

// Run tracks the leader, detects its failure and limits the log's size, until ctx ends.
func (n *Node) Run(ctx context.Context) {
	var loops sync.WaitGroup
	for _, loop := range []func(context.Context){n.trackLeader, n.detectLeaderFailure, n.limitLogBytes, n.Marks.syncRegularly} {
		loops.Go(func() { loop(ctx) })
	}
	loops.Wait()
}

// Stop makes the node leave the cluster, without waiting, once Done is closed. It may be repeated.
func (n *Node) Stop() { n.stop() }

func (n *Node) beginShutdown() (stopping raft.Future) {
	if n.raft != nil {
		stopping = n.raft.Shutdown()
	}
	if n.transport != nil {
		n.transport.Close()
	}
	return stopping
}

// Wait stops the node, and returns once it applies nothing more. Close the peer
// network first, since Raft may be in the middle of an RPC.
func (n *Node) Wait() error {
	if stopping := n.stop(); stopping != nil {
		return stopping.Error()
	}
	return nil
}

// Close releases the node's files, after Wait.
func (n *Node) Close() error {
	n.log.awaitIdle()
	return errors.Join(n.Marks.file.Close(), n.Storage.Close())
}

const minCommitTimeout, maxCommitTimeout = 150 * time.Millisecond, time.Second

func (c *Config) raftConfig() *raft.Config {
	config := raft.DefaultConfig()
	config.LocalID, config.Logger, config.NoLegacyTelemetry = raft.ServerID(c.ID), c.Log.Named("raft"), true
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = c.HeartbeatTimeout, c.ElectionTimeout, c.LeaderLease
	config.SnapshotInterval, config.SnapshotThreshold, config.TrailingLogs = c.SnapshotInterval, c.SnapshotEntries, c.TrailingEntries
	config.MaxAppendEntries = raftnet.MaxAppendEntries
	// This matters only when a commit hint is lost, and costs an idle cluster an append each time.
	config.CommitTimeout = min(max(c.HeartbeatTimeout/2, minCommitTimeout), maxCommitTimeout)
	return config
}
