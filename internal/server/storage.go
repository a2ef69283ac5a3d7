package server

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/cain42/cain/api"
)

const (
	storageCheckEvery = 250 * time.Millisecond
	// handOverEvery is how often a leader that is short of space turns to any one
	// voter, so that the lead comes to rest when all of them are short.
	handOverEvery = 10 * time.Minute
	// handOverRetry follows a transfer that failed, and held up urgent commands meanwhile.
	handOverRetry = 5 * time.Second
)

// storage is what the node keeps about its disk.
type storage struct {
	snapshots *snapshotStore
	short     atomic.Bool // free space is below the floor
}

// watchStorage keeps the log within its bounds, and looks after free space.
func (n *Node) watchStorage(ctx context.Context) {
	var watching sync.WaitGroup
	watching.Go(func() { n.watchSpace(ctx) })
	watching.Go(func() { n.watchLog(ctx) })
	watching.Wait()
}

func (n *Node) watchLog(ctx context.Context) {
	for pause(ctx, storageCheckEvery) {
		if err := n.boundLog(ctx); err != nil { // the disk's faults stop the node; this one passes, as a change of members does
			n.log.Debug("put off a snapshot", "error", err)
		}
	}
}

// boundLog adds bounds in bytes to Raft's, which count entries.
func (n *Node) boundLog(ctx context.Context) error {
	keep := min(n.config.TrailingEntries, max(n.store.EntriesWithin(n.config.TrailingBytes), 1))
	if err := n.reload(func(c *raft.ReloadableConfig) { c.TrailingLogs = keep }); err != nil {
		return err
	}
	if n.store.BytesBetween(n.storage.snapshots.newest.Get(), n.replica.progress.Get().index) < n.config.SnapshotBytes {
		return nil
	}
	return n.Snapshot(ctx)
}

func (n *Node) watchSpace(ctx context.Context) {
	notBefore := map[string]time.Time{} // when each voter may next be offered the lead
	for live := true; live; live = pause(ctx, storageCheckEvery) {
		free, err := n.freeBytes()
		if err != nil {
			n.fatal(err)
			return
		}
		short := free < n.config.MinFreeBytes
		switch was := n.storage.short.Swap(short); {
		case short && !was:
			n.log.Warn("the disk is nearly full; as leader, this node takes only urgent commands",
				"folder", n.config.DataDir, "free_bytes", free, "min_free_bytes", n.config.MinFreeBytes)
		case was && !short:
			n.log.Info("the disk has room again", "free_bytes", free)
			clear(notBefore)
		}
		if short && n.leading() {
			n.offerLead(ctx, notBefore)
		}
	}
}

// offerLead hands the lead to the first voter to answer that has caught up.
// A transfer to one that lags can block writes for good (hashicorp/raft#696).
func (n *Node) offerLead(ctx context.Context, notBefore map[string]time.Time) {
	ctx, cancel := context.WithTimeout(ctx, n.config.RequestTimeout)
	defer cancel()
	others := slices.DeleteFunc(slices.Clone(n.voters()), func(id string) bool { return id == n.config.ID || time.Now().Before(notBefore[id]) })
	size := n.replica.progress.Get().size
	greetings := n.greet(ctx, others)
	for range others {
		g := <-greetings
		if g.err != nil || g.hello.JournalSize < size {
			continue
		}
		err := n.await(ctx, func() raft.Future {
			return n.raft.LeadershipTransferToServer(raft.ServerID(g.id), raft.ServerAddress(n.peerAddress(g.id)))
		})
		if err != nil {
			notBefore[g.id] = time.Now().Add(handOverRetry)
			n.log.Warn("could not hand over the lead", "to", g.id, "error", err)
			return
		}
		notBefore[g.id] = time.Now().Add(handOverEvery)
		n.log.Info("handed over the lead, because the disk is nearly full", "to", g.id)
		return
	}
}

// requireSpace refuses new work that the disk has no room for. What is left is
// kept for urgent commands, so that agents can still be stopped.
func (n *Node) requireSpace(urgent bool) *api.Reply {
	if urgent || !n.storage.short.Load() {
		return nil
	}
	return new(api.Refusalf(api.CodeUnavailable,
		"the disk of the leader, %s, is nearly full, so nothing was done; try again, and have an operator free some space", n.config.ID))
}
