package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cain42/cain/internal/server/journal"
	"github.com/cain42/cain/internal/server/peers"
	"github.com/cain42/cain/internal/util/watch"
)

const (
	chunkTimeout  = 10 * time.Second
	backfillRetry = 250 * time.Millisecond
)

// A backfiller fetches from peers the records that a restored snapshot skipped.
type backfiller struct{ *parts }

func (b *backfiller) run(ctx context.Context) {
	for {
		restored := b.replica.NextRestore()
		if len(b.replica.Journal.Missing()) > 0 {
			b.fillGaps(ctx)
		}
		select {
		case <-restored:
		case <-ctx.Done():
			return
		}
	}
}

// fillGaps stays with one peer for as long as it has records to give.
func (b *backfiller) fillGaps(ctx context.Context) {
	for len(b.replica.Journal.Missing()) > 0 {
		for _, peer := range b.members.Others() {
			for b.fillFrom(ctx, peer) {
			}
		}
		if len(b.replica.Journal.Missing()) > 0 && !watch.Sleep(ctx, backfillRetry) {
			return
		}
	}
	if err := b.replica.Journal.Sync(); err != nil {
		b.fatal(fmt.Errorf("backfill the journal: %w", err))
		return
	}
	b.log.Info("fetched the journal's older records")
}

// fillFrom stores one chunk from peer, and reports whether it had one.
func (b *backfiller) fillFrom(ctx context.Context, peer string) bool {
	ctx, cancel := context.WithTimeout(ctx, chunkTimeout)
	defer cancel()
	for _, gap := range b.replica.Journal.Missing() {
		chunk, err := peers.GetChunk.Call(ctx, b.peers, peer, gap)
		if err != nil {
			b.log.Debug("no older records from a peer", "peer", peer, "error", err)
			continue
		}
		if err = b.replica.Journal.Fill(chunk); errors.Is(err, journal.ErrBadChunk) {
			b.log.Warn("refused a peer's older records", "peer", peer, "error", err)
			continue
		} else if err != nil {
			b.fatal(fmt.Errorf("backfill the journal: %w", err))
		}
		return err == nil
	}
	return false
}
