package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cain42/cain/internal/server/journal"
	"github.com/cain42/cain/internal/server/replica"
	"github.com/cain42/cain/internal/util/watch"
)

// pruneRetry is long because an attempt may fail late, for lack of space.
const pruneRetry = time.Minute

// dropArchived frees the space of the records that the cluster has archived.
func (m *spaceMonitor) dropArchived(ctx context.Context) {
	j := m.replica.Journal
	for {
		due, err := m.replica.Progress().Await(ctx, func(now replica.Progress) bool { return now.Archived != nil && now.Archived.Index > j.Pruned() })
		if err != nil {
			return
		}
		pause := backfillRetry
		if len(j.Missing()) == 0 {
			switch err := j.Prune(due.Archived.Index, due.Archived.Drops, func() error { return cmp.Or(ctx.Err(), m.checkRoomToCopy()) }); {
			case ctx.Err() != nil:
			case err == nil:
				m.log.Info("dropped the archived records", "before", due.Archived.Before)
			case !errors.Is(err, journal.ErrNotPruned):
				m.fatal(fmt.Errorf("drop the archived records: %w", err))
			case len(j.Missing()) == 0:
				m.log.Warn("cannot drop the archived records yet", "error", m.replica.CheckRead(err))
				pause = pruneRetry
			}
		}
		if !watch.Sleep(ctx, pause) {
			return
		}
	}
}

// checkRoomToCopy keeps the copy from filling the disk, which would stop the node at its next write to
// Raft's log, and all nodes copy at once. It allows most of min_free_bytes, so that a nearly full disk can be freed.
func (m *spaceMonitor) checkRoomToCopy() error {
	free, err := m.disk.FreeBytes(m.config.DataDir)
	if err == nil && free < m.config.MinFreeBytes/4 {
		err = errors.New("there is too little free space for a copy of the remaining records")
	}
	return err
}
