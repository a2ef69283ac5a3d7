package server

import (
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
func (p *parts) dropArchived(ctx context.Context) {
	j := p.replica.Journal
	for {
		due, err := p.replica.Progress().Await(ctx, func(now replica.Progress) bool { return now.Archived != nil && now.Archived.Index > j.Pruned() })
		if err != nil {
			return
		}
		pause := backfillRetry
		if len(j.Missing()) == 0 {
			switch err := j.Prune(ctx, due.Archived.Index, due.Archived.Drops); {
			case ctx.Err() != nil:
			case err == nil:
				p.log.Info("dropped the archived records", "before", due.Archived.Before)
			case !errors.Is(err, journal.ErrNotPruned):
				p.fatal(fmt.Errorf("drop the archived records: %w", err))
			case len(j.Missing()) == 0:
				p.log.Warn("cannot drop the archived records yet", "error", p.replica.CheckRead(err))
				pause = pruneRetry
			}
		}
		if !watch.Sleep(ctx, pause) {
			return
		}
	}
}
