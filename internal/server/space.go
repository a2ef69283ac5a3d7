package server

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/util/disk"
)

const (
	spaceCheckInterval = 250 * time.Millisecond
	// transferInterval is how often a leader that is low on space transfers to the
	// same voter, so that leadership stops moving when all of them are low.
	transferInterval = 10 * time.Minute
	// transferRetry follows a failed transfer, which delayed urgent commands while it lasted.
	transferRetry = 5 * time.Second
)

// A spaceMonitor watches the free space on the data folder's disk.
type spaceMonitor struct {
	*parts
	disk disk.Watchdog
	low  atomic.Bool // free space is below min_free_bytes
}

func (m *spaceMonitor) run(ctx context.Context) {
	notBefore := map[string]time.Time{} // when each voter may next be made the leader
	for live := true; live; live = m.config.tick(ctx, spaceCheckInterval) {
		free, err := m.disk.FreeBytes(m.config.DataDir)
		if err != nil {
			m.fatal(err)
			return
		}
		low := free < m.config.MinFreeBytes
		switch was := m.low.Swap(low); {
		case low && !was:
			m.log.Warn("the disk is nearly full; as leader, this node takes only urgent commands",
				"folder", m.config.DataDir, "free_bytes", free, "min_free_bytes", m.config.MinFreeBytes)
		case was && !low:
			m.log.Info("the disk has room again", "free_bytes", free)
			clear(notBefore)
		}
		if low && m.syncer.leading() {
			m.transferLeadership(ctx, notBefore)
		}
	}
}

// transferLeadership picks the first voter to answer that has caught up.
func (m *spaceMonitor) transferLeadership(ctx context.Context, notBefore map[string]time.Time) {
	ctx, cancel := context.WithTimeout(ctx, m.config.RequestTimeout)
	defer cancel()
	others := slices.DeleteFunc(m.members.Voters(), func(id string) bool { return id == m.config.ID || time.Now().Before(notBefore[id]) })
	size := m.replica.Progress().Get().Size
	replies := m.peers.Poll(ctx, others)
	for range others {
		peer := <-replies
		if peer.Err != nil || peer.JournalSize < size {
			continue
		}
		if err := m.raft.TransferLeadershipTo(ctx, peer.ID, m.members.Address(peer.ID)); err != nil {
			notBefore[peer.ID] = time.Now().Add(transferRetry)
			m.log.Warn("could not transfer leadership", "to", peer.ID, "error", err)
			return
		}
		notBefore[peer.ID] = time.Now().Add(transferInterval)
		m.log.Info("transferred leadership, because the disk is nearly full", "to", peer.ID)
		return
	}
}

// check refuses new work that the disk has no room for. What is left is kept
// for urgent commands, so that agents can still be stopped, and for archiving, which frees space.
func (m *spaceMonitor) check(command *fsm.Command, urgent bool) *api.Reply {
	if urgent || command.Op() == api.OpJournalArchive && command.Tenant() == "" || !m.low.Load() {
		return nil
	}
	return new(api.Refusalf(api.CodeUnavailable,
		"the disk of the leader, %s, is nearly full, so nothing was done; try again, and have an operator free some space", m.config.ID))
}
