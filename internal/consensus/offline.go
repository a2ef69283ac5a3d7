package consensus

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/util/disk"
)

// SeedIndex is where the log of a seeded cluster starts. If it were 1, a node
// that joins would be sent only the log, and never the snapshot with the state.
const SeedIndex = 2

func openOffline(dataDir, newStore string) (*Storage, error) {
	return openStorage(dataDir, newStore, disk.Offline(), hclog.NewNullLogger(), func(error) {})
}

// OpenStopped opens the storage of a stopped node, which cannot start until Close.
func OpenStopped(dataDir string) (*Storage, error) {
	if _, err := os.Stat(filepath.Join(dataDir, logDir)); err != nil { // opening would create it
		return nil, fmt.Errorf("the node has no Raft log: %w", err)
	}
	return openOffline(dataDir, clusterdir.StoreSegments) // which every release reads
}

// Replay gives machine the newest snapshot and every later entry, committed or not.
func (s *Storage) Replay(machine StateMachine) error {
	covered, err := s.alignLog()
	if err != nil {
		return err
	}
	if covered > 0 {
		if err := s.restoreNewest(machine); err != nil {
			return err
		}
	}
	return s.Entries(covered+1, func(index uint64, entry []byte) error {
		_, err := machine.Apply(index, entry)
		return err
	})
}

func (s *Storage) restoreNewest(machine StateMachine) error {
	saved, err := s.snapshots.List()
	if err != nil {
		return err
	}
	_, source, err := s.snapshots.Open(saved[0].ID)
	if err != nil {
		return err
	}
	return errors.Join(machine.Restore(source), source.Close())
}

// SnapshotIndex returns the last entry that the newest snapshot covers, or 0 if there is none.
func (s *Storage) SnapshotIndex() (uint64, error) { return s.alignLog() }

// Entries visits the proposed entries from index first on. It skips Raft's own.
func (s *Storage) Entries(first uint64, visit func(index uint64, entry []byte) error) error {
	last, err := s.log.LastIndex()
	for index := first; err == nil && index <= last; index++ {
		var entry raft.Log
		if err := s.log.GetLog(index, &entry); err != nil {
			return fmt.Errorf("entry %d: %w", index, err)
		}
		if entry.Type == raft.LogCommand {
			err = visit(index, entry.Data)
		}
	}
	return err
}

// EntriesBackward visits the proposed entries, newest first, until visit returns false.
func (s *Storage) EntriesBackward(visit func(entry []byte) (more bool)) error {
	last, err := s.log.LastIndex()
	for index := last; err == nil && index > 0; index-- {
		var entry raft.Log
		if err = s.log.GetLog(index, &entry); errors.Is(err, raft.ErrLogNotFound) || err == nil && entry.Type == raft.LogCommand && !visit(entry.Data) {
			return nil
		}
	}
	return err
}

// Seed fills a new data folder as if its node had taken a snapshot at SeedIndex,
// and trimmed its log.
func Seed(dataDir, store string, servers []Server, writeSnapshot func(io.Writer) error) (err error) {
	const term = 1
	s, err := openOffline(dataDir, store)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	members := configuration(servers)
	_, addresses := raft.NewInmemTransport("") // Create uses it only to encode them
	sink, err := s.snapshots.Create(raft.SnapshotVersionMax, SeedIndex, term, members, SeedIndex, addresses)
	if err != nil {
		return err
	}
	if err := errors.Join(writeSnapshot(sink), sink.Close()); err != nil {
		return err
	}
	entry := &raft.Log{Index: SeedIndex, Term: term, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(members)}
	return errors.Join(s.log.Bootstrap(members), s.log.StoreLog(entry), s.log.DeleteRange(1, SeedIndex-1))
}
