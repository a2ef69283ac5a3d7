package server

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/cain42/cain/internal/consensus"
	"github.com/cain42/cain/internal/server/cosign"
	"github.com/cain42/cain/internal/server/details"
	"github.com/cain42/cain/internal/server/index"
	"github.com/cain42/cain/internal/server/journal"
	"github.com/cain42/cain/internal/server/membership"
	"github.com/cain42/cain/internal/server/peers"
	"github.com/cain42/cain/internal/server/replica"
	"github.com/cain42/cain/internal/util/disk"
)

// open opens the data folder and the ports, connects the node's parts, and starts Raft.
func (n *Node) open() (err error) {
	c := &n.config
	if err := c.checkDataDir(); err != nil {
		return err
	}
	n.members, err = membership.Open(c.NodeIdentity, c.Members, c.DataDir, c.firstStart())
	if err := errors.Join(err, c.Validate(), c.Webhooks.Validate()); err != nil {
		return err
	}
	if err := os.MkdirAll(c.DataDir, 0o700); err != nil {
		return err
	}
	watchdog := disk.Watchdog{Hooks: c.Disk, StallLimit: c.DiskStallLimit, Fatal: n.fatal}
	if n.raft, err = consensus.Open(consensus.Config{ID: c.ID, DataDir: c.DataDir, Tuning: c.Tuning, DefaultLogStore: c.defaultLogStore(), Log: n.log, Disk: watchdog, Done: n.Done()}); err != nil {
		return err
	}
	n.members.Raft = n.raft
	n.listeners = &listeners{config: c}
	if err := n.listeners.open(n.members); err != nil {
		return err
	}
	j, err := journal.Open(filepath.Join(c.DataDir, "journal"))
	if err != nil {
		return err
	}
	n.replica = replica.New(j, c.Trust, watchdog)
	if n.replica.Details, err = details.Open(filepath.Join(c.DataDir, details.Dir)); err != nil {
		return err
	}
	n.details = newDetailsReader(n.parts)
	n.index = index.New(filepath.Join(c.DataDir, "summaries"), j, index.SegmentRecords)
	n.replica.Appended = n.index.Appended
	n.connect(watchdog)
	if err := n.openHistory(); err != nil {
		return err
	}
	err = n.raft.Start(consensus.StartOptions{
		Network: n.listeners.network, Locate: n.members.Address, Allow: n.history.Allow, Machine: n.replica,
		Prepare:       func() error { return bootstrap(c, n.raft.Storage, n.members) },
		ExpectHistory: c.IsFounder() || n.members.FromLog(),
		Campaign:      c.Members[0].ID == c.ID, // so that a cluster that starts together need not wait for a timeout
	})
	if err == nil {
		err = n.checkJournalAgainstLog()
	}
	return cmp.Or(n.Err(), err)
}

// connect creates the parts that own no file or port.
func (n *Node) connect(watchdog disk.Watchdog) {
	c := &n.config
	n.time, n.syncer = newTimekeeper(n.parts), newSyncer(n.parts)
	n.replica.WallMS = n.time.Wall
	n.peers = &peers.Client{ID: c.ID, Network: n.listeners.network, Address: n.members.Address, OwnStatus: func() peers.Status {
		return peers.Status{WallMS: n.time.Wall(), Rules: c.supportedRules(), JournalSize: n.replica.Progress().Get().Size, JournalMissing: n.replica.MissingRecords(),
			Problem: n.health.leaderProblem(), Scrubbed: n.details.Scrubbed()}
	}}
	n.cosigner = cosign.New(cosign.Config{
		ID:     c.ID,
		Signer: c.Signer,
		Head:   func() cosign.Head { return n.replica.Progress().Get().Head() },
		HeadAt: n.replica.HeadAt,
		Ask: func(ctx context.Context, peer string, request cosign.Request) (cosign.Response, error) {
			return peers.Cosign.Call(ctx, n.peers, peer, request)
		},
		Certified: func(note string) { n.history.Certified(note) },
		Spares:    n.raft.SetSpares,
		Diverged:  func(err error) { n.history.Diverged(err) },
		Fatal:     n.fatal,
	})
	members := membership.Config{Directory: n.members, Replica: n.replica, Peers: n.peers, Log: n.log,
		RequestTimeout: c.RequestTimeout, Leading: n.syncer.leading, CaughtUp: n.caughtUp.Load}
	n.reconciler = &membership.Reconciler{Config: members}
	n.leader = newLeader(n.parts, membership.Guard{Config: members}, watchdog)
	n.health = &healthMonitor{parts: n.parts, leader: n.leader}
}
