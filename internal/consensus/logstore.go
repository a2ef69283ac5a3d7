package consensus

import (
	"github.com/hashicorp/raft"

	"github.com/cain42/cain/internal/consensus/logstore"
)

// A logStore is the Raft log, with the clean-up that must follow the
// installation of a leader's snapshot.
type logStore struct {
	*logstore.Store
	snapshots *snapshotStore
}

var _ raft.MonotonicLogStore = logStore{}

// IsMonotonic is what Raft calls once it has installed a snapshot, and neither
// answer is safe by itself. On false, entries that never committed stay below
// the snapshot, and could later be sent out as history. On true, Raft also drops
// those above it, which this node may have acknowledged, while it goes on
// believing that it has them. So the part below is dropped here.
func (l logStore) IsMonotonic() bool {
	// The store stops the node at any fault.
	if first, err := l.FirstIndex(); err == nil && first > 0 && first <= l.snapshots.newest.Get() {
		_ = l.DeleteRange(first, l.snapshots.newest.Get())
	}
	return false
}

// StoreLog implements raft.LogStore.
func (l logStore) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

// StoreLogs closes a gap that the snapshot covers. An append that was delayed
// until after an install leaves one: Raft stores its entries, though they are older.
func (l logStore) StoreLogs(entries []*raft.Log) error {
	last, _ := l.LastIndex() // it reads no disk
	if next := entries[0].Index; last > 0 && last+1 < next && next <= l.snapshots.newest.Get()+1 {
		if err := l.DeleteRange(0, last); err != nil {
			return err
		}
	}
	return l.Store.StoreLogs(entries)
}
