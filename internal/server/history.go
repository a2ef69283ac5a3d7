package server

import (
	"context"
	"errors"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/consensus"
	"github.com/cain42/cain/internal/failpoint"
	"github.com/cain42/cain/internal/server/history"
	"github.com/cain42/cain/internal/server/journal"
	"github.com/cain42/cain/internal/server/peers"
	"github.com/cain42/cain/internal/server/refusal"
	"github.com/cain42/cain/quorum"
)

func (n *Node) openHistory() (err error) {
	n.history, err = history.Open(history.Config{
		NodeIdentity: n.config.NodeIdentity, DataDir: n.config.DataDir, Log: n.log,
		Marks: n.raft.Marks, Replica: n.replica, Members: n.members, Peers: n.peers,
		CaughtUp: n.caughtUp.Load, Leading: n.syncer.leading, Sync: n.syncer.sync, Now: n.time.cluster,
		Certify: n.cosigner.Certify, Submit: n.Submit, Fatal: n.fatal, MinInterval: n.config.MinCheckInterval,
	})
	return err
}

// handleHello answers peers.GetStatus.
func (n *Node) handleHello(_ context.Context, hello peers.Hello) (status peers.Status, err error) {
	status = n.peers.OwnStatus()
	if hello.History != nil {
		status.History, err = n.history.Answer(hello.History)
	}
	return status, err
}

// CheckCheckpoint implements backend.Node.
func (n *Node) CheckCheckpoint(ctx context.Context, note string) (fork *quorum.Fork, refused *api.Reply) {
	if n.history.Has(note) {
		return nil, nil
	}
	ctx, cancel := n.withTimeout(ctx, n.config.RequestTimeout)
	defer cancel()
	// A fork begins with an election, so that is when the first such checkpoint is likely to arrive.
	if !n.atLeader(ctx, func(ctx context.Context, leader string) bool {
		var err error
		fork, err = n.history.Check(ctx, note, leader)
		return err == nil
	}) {
		return nil, new(refusal.Unavailable(refusal.NoLeader))
	}
	return fork, nil
}

// checkJournalAgainstLog runs once the snapshot is restored. The journal is derived from the log,
// so the log must have an entry that is as new as the journal's last record.
func (n *Node) checkJournalAgainstLog() error {
	size := n.replica.Journal.Size()
	if size <= n.replica.Progress().Get().Size || failpoint.TrustsDisk() {
		return nil
	}
	last, _, err := n.leader.readRecord(size - 1)
	if _, missing := errors.AsType[*journal.MissingError](err); missing {
		return consensus.Forgot("its journal continues from a snapshot of %d records, which is gone", size)
	} else if err != nil {
		return err
	}
	var newest int64
	if err := n.replica.View(func(state *fsm.State) { newest = state.Now() }); err != nil {
		return err
	}
	if err := n.raft.Storage.EntriesBackward(func(entry []byte) (more bool) {
		items, err := fsm.DecodeEntry(entry)
		if err != nil { // applying it will say why, if it is ever committed
			newest = last.At
		}
		for _, item := range items {
			newest = max(newest, item.At)
		}
		return newest < last.At
	}); err != nil || newest >= last.At {
		return err
	}
	return consensus.Forgot("its journal has a record of %s, and its Raft log ends before that", time.UnixMilli(last.At).UTC().Format(time.RFC3339Nano))
}
