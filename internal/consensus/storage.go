package consensus

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/cain42/cain/internal/consensus/logstore"
	"github.com/cain42/cain/internal/failpoint"
	"github.com/cain42/cain/internal/util/disk"
)

// logDir contains the Raft log and votes, within the data folder.
const logDir = "raft"

// ErrWiped reports a node that has lost its data.
var ErrWiped = errors.New("the node's data is missing")

// Storage is a node's Raft log, votes and snapshots.
type Storage struct {
	log       *logstore.Store
	snapshots *snapshotStore
}

// openStorage uses newStore if the folder has no log yet. It calls fault for any later error of the log.
func openStorage(dataDir, newStore string, watchdog disk.Watchdog, logger hclog.Logger, fault func(error)) (*Storage, error) {
	log, err := logstore.Open(filepath.Join(dataDir, logDir), logstore.Kind(newStore), watchdog.StallLimit, fault)
	if err != nil {
		return nil, err
	}
	log.Around = watchdog.Around
	snapshots, err := openSnapshots(dataDir, watchdog, logger)
	if err != nil {
		return nil, errors.Join(err, log.Close())
	}
	return &Storage{log, snapshots}, nil
}

// Close releases the folder.
func (s *Storage) Close() error { return s.log.Close() }

// Used reports whether the storage was ever part of a cluster.
func (s *Storage) Used() bool { return s.log.Used() }

// Bootstrap writes the first entry of a new cluster, unless the storage is Used.
func (s *Storage) Bootstrap(servers []Server) error { return s.log.Bootstrap(configuration(servers)) }

// MarkUsed prepares a node that will join a cluster, and get its log from the leader.
func (s *Storage) MarkUsed() error { return s.log.MarkUsed() }

// recover readies the storage for Raft after a restart.
func (s *Storage) recover(expectHistory bool) error {
	if err := s.snapshots.addMissingSum(); err != nil {
		return err
	}
	snapshotIndex, err := s.alignLog()
	if err != nil {
		return err
	}
	last, err := s.log.LastIndex()
	if err == nil && last == 0 && snapshotIndex == 0 && expectHistory {
		return fmt.Errorf("%w: the Raft log is empty, and the snapshot that replaced it is missing or damaged: see %s", ErrWiped, s.snapshots.dir)
	}
	// The planted bug drops what a crash would take from a log that acknowledged entries before it synced them.
	if lost := uint64(20); failpoint.Planted(failpoint.UnsyncedLog) && last > max(snapshotIndex, lost) {
		_ = s.log.DeleteRange(max(snapshotIndex, last-lost)+1, last)
	}
	s.snapshots.newest.Set(snapshotIndex)
	return err
}

// alignLog makes sure that the log continues from the snapshot, and returns the
// snapshot's index. At a gap between them Raft would panic.
func (s *Storage) alignLog() (uint64, error) {
	first, firstErr := s.log.FirstIndex()
	last, lastErr := s.log.LastIndex()
	saved, err := s.snapshots.List()
	if err := errors.Join(firstErr, lastErr, err); err != nil {
		return 0, err
	}
	var snapshot raft.SnapshotMeta
	if len(saved) > 0 {
		snapshot = *saved[0]
	}
	switch {
	case first > snapshot.Index+1:
		return 0, fmt.Errorf("the Raft log was trimmed, and the snapshot that replaced its start is missing or damaged: see %s", s.snapshots.dir)
	case first == 0 || first == snapshot.Index+1:
		return snapshot.Index, nil
	}
	var entry raft.Log
	if err := s.log.GetLog(snapshot.Index, &entry); err != nil && !errors.Is(err, raft.ErrLogNotFound) {
		return 0, err
	}
	if entry.Term == snapshot.Term {
		return snapshot.Index, nil
	}
	// A crash came between saving a leader's snapshot and dropping the old log,
	// whose entries may never have committed.
	return snapshot.Index, s.log.DeleteRange(first, last)
}
