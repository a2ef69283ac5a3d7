package consensus

import (
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/cain42/cain/internal/consensus/logstore"
)

func TestOnlyAGapThatTheSnapshotCoversIsClosed(t *testing.T) {
	for next, covered := range map[uint64]bool{101: true, 102: false} {
		store, err := logstore.Open(t.TempDir(), logstore.Bolt, time.Minute, func(error) {})
		if err != nil {
			t.Fatal(err)
		}
		defer store.Close()
		log := logStore{store, &snapshotStore{}}
		log.snapshots.newest.Set(100)
		if err := log.StoreLog(&raft.Log{Index: 41}); err != nil {
			t.Fatal(err)
		}
		err = log.StoreLog(&raft.Log{Index: next})
		if first, _ := log.FirstIndex(); (err == nil) != covered || (first == next) != covered {
			t.Errorf("after entry %d the log begins at %d: %v", next, first, err)
		}
	}
}
