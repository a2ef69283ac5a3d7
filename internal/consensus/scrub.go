package consensus

import (
	"context"
	"fmt"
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
