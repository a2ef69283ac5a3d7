package server

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/hashicorp/raft"

	"github.com/cain42/cain/internal/consensus/raftnet"
	"github.com/cain42/cain/internal/consensus/segments"
	"github.com/cain42/cain/internal/server/journal"
)

// logDir holds the Raft log and votes, within the data folder.
const logDir = "raft"

// open opens the ports and the data folder, and starts Raft.
func (n *Node) open() (err error) {
	c := &n.config
	if err := errors.Join(n.openMembers(), c.Validate(), c.Webhooks.Validate()); err != nil {
		return err
	}
	if err := os.MkdirAll(c.DataDir, 0o700); err != nil {
		return err
	}
	if n.store, err = segments.Open(filepath.Join(c.DataDir, logDir), c.DiskStallLimit, n.diskFault); err != nil {
		return err
	}
	n.store.Around = c.Disk.Around
	if err := n.openPorts(); err != nil {
		return err
	}
	if n.journal, err = journal.Open(filepath.Join(c.DataDir, "journal")); err != nil {
		return err
	}
	n.stream = raftnet.New(n.network, c.ID, n.peerAddress, n.log.Named("raft"))
	n.replica = newReplica(n.journal, c.Trust, n.stream.Committed, n.fatal)
	n.replica.onDisk, n.replica.wallMS = n.onDisk, n.clock.Wall
	n.cosigner = n.newCosigner()

	// On a goroutine of its own, which diskFault may end.
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = n.startRaft()
	}()
	<-done
	if fault := n.Err(); fault != nil {
		return fault
	}
	return err
}

// diskFault stops the node, and ends the goroutine that met the fault. Handed
// the error, Raft would either panic or carry on with a log that it wrongly
// believes it has.
func (n *Node) diskFault(err error) {
	n.fatal(err)
	runtime.Goexit()
}

func (n *Node) startRaft() error {
	files, err := openSnapshots(n.config.DataDir, n.log.Named("raft"))
	if err != nil {
		return err
	}
	if err := n.bootstrap(); err != nil {
		return err
	}
	newest, err := joinLog(n.store, files)
	if err == nil {
		err = n.requireHistory(newest)
	}
	if err != nil {
		return err
	}
	n.plantedUnsyncedLog(newest)
	snapshots := &snapshotStore{SnapshotStore: files, node: n}
	snapshots.newest.Set(newest)
	n.storage.snapshots = snapshots
	if n.raft, err = raft.NewRaft(n.config.raftConfig(), n.replica, logStore{n.store, snapshots}, n.store, snapshots, n.stream); err != nil {
		return fmt.Errorf("start Raft: %w", err)
	}
	go n.stream.Receive(n.ctx.Done(), snapshots.newest.Get)
	n.stream.Attach(n.raft)
	// A cluster that starts together need not sit out a timeout. If there is a leader, pre-vote keeps it.
	if n.config.Members[0].ID == n.config.ID {
		n.checkLeaderNow()
	}
	return nil
}
