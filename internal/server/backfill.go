package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cain42/cain/internal/server/journal"
)

const (
	chunkTimeout  = 10 * time.Second
	backfillPause = 250 * time.Millisecond
)

// backfill fetches the records that a snapshot skipped over.
func (n *Node) backfill(ctx context.Context) {
	for {
		_, restored := n.replica.restores.Watch()
		if len(n.journal.Missing()) > 0 {
			n.fillHoles(ctx)
		}
		select {
		case <-restored:
		case <-ctx.Done():
			return
		}
	}
}

// fillHoles keeps to one peer for as long as it helps.
func (n *Node) fillHoles(ctx context.Context) {
	for len(n.journal.Missing()) > 0 {
		for _, peer := range n.peers() {
			for n.fillFrom(ctx, peer) {
			}
		}
		if len(n.journal.Missing()) > 0 && !pause(ctx, backfillPause) {
			return
		}
	}
	if err := n.journal.Sync(); err != nil {
		n.fatal(fmt.Errorf("backfill the journal: %w", err))
		return
	}
	n.log.Info("fetched the journal's older records")
}

// fillFrom stores one chunk from peer, and reports whether it had one.
func (n *Node) fillFrom(ctx context.Context, peer string) bool {
	ctx, cancel := context.WithTimeout(ctx, chunkTimeout)
	defer cancel()
	for _, hole := range n.journal.Missing() {
		chunk, err := call[[]byte](ctx, n, peer, methodChunk, hole)
		if err != nil {
			n.log.Debug("no older records from a peer", "peer", peer, "error", err)
			continue
		}
		if err = n.journal.Fill(chunk); errors.Is(err, journal.ErrBadChunk) {
			n.log.Warn("refused a peer's older records", "peer", peer, "error", err)
			continue
		} else if err != nil {
			n.fatal(fmt.Errorf("backfill the journal: %w", err))
		}
		return err == nil
	}
	return false
}

func (n *Node) answerChunk(_ context.Context, hole journal.Range) ([]byte, error) {
	chunk, err := n.journal.Chunk(hole)
	return chunk, n.replica.checkRead(err)
}
