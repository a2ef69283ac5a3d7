package consensus

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cain42/cain/internal/util/disk"
	"github.com/cain42/cain/internal/util/durable"
)

// Scrub leaves no byte of the entries up to last in any file, nor a snapshot from before the entry applied,
// which must not be earlier. A follower that still needs those entries gets a snapshot instead.
func (n *Node) Scrub(ctx context.Context, applied, last uint64) error {
	s := n.Storage
	if s.snapshots.newest.Get() < applied {
		if err := n.Snapshot(ctx); err != nil {
			return err
		}
	}
	if newest := s.snapshots.newest.Get(); newest < applied {
		return fmt.Errorf("the newest snapshot ends at entry %d, before entry %d", newest, applied)
	}
	if err := s.snapshots.removeBefore(applied); err != nil {
		return err
	}
	// On a goroutine of its own, which a storage fault ends.
	err, done := errStorageFault, make(chan struct{})
	go func() {
		defer close(done)
		if deleted := s.log.DeleteRange(0, last); deleted == nil {
			err = s.log.Scrub()
		}
	}()
	<-done
	return err
}

// removeBefore removes for good the snapshots that end before index. Raft does so only as it saves
// a newer one, so a crash can leave an old one, or part of it. A newer one must exist.
func (s *snapshotStore) removeBefore(index uint64) error {
	return s.must(disk.StepSnapshotSave, func() error {
		entries, err := os.ReadDir(s.dir)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			var term, last uint64
			_, unnamed := fmt.Sscanf(entry.Name(), "%d-%d-", &term, &last)
			if unnamed != nil || last >= index || filepath.Ext(entry.Name()) == ".tmp" { // that one is being written
				continue
			}
			if err := os.RemoveAll(filepath.Join(s.dir, entry.Name())); err != nil {
				return err
			}
		}
		return durable.SyncDir(s.dir)
	})
}
