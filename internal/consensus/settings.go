package consensus

import (
	"context"
	"time"

	"github.com/hashicorp/raft"

	"github.com/cain42/cain/internal/util/watch"
)

// The log's size is checked every logCheckInterval while entries are stored or applied.
const logCheckInterval, idleLogCheckInterval = 250 * time.Millisecond, 5 * time.Second

// reload changes Raft's live settings. Raft replaces them all at once, so
// concurrent changes would undo each other.
func (n *Node) reload(change func(*raft.ReloadableConfig)) error {
	n.settings.Lock()
	defer n.settings.Unlock()
	config := n.raft.ReloadableConfig()
	change(&config)
	return n.raft.ReloadConfig(config)
}

// checkLeaderNow makes a follower check at once how long its leader has been
// silent. Raft does so whenever its heartbeat timeout is lowered.
func (n *Node) checkLeaderNow() {
	_ = n.reload(func(c *raft.ReloadableConfig) { // both settings are valid, because the current ones are
		raised := *c
		raised.HeartbeatTimeout++
		raised.ElectionTimeout++
		_ = n.raft.ReloadConfig(raised)
	})
}

// limitLogBytes adds limits in bytes to Raft's, which count entries.
func (n *Node) limitLogBytes(ctx context.Context) {
	for watch.Tick(ctx, logCheckInterval) {
		_, grown := n.Marks.reached.Watch()
		// A disk fault stops the node. Other errors are temporary, such as a membership change in progress.
		if err := n.trimLog(ctx); err != nil {
			n.config.Log.Debug("postponed a snapshot", "error", err)
		} else {
			watch.TickOr(ctx, idleLogCheckInterval, grown)
		}
	}
}

func (n *Node) trimLog(ctx context.Context) error {
	s := n.Storage
	keep := min(n.config.TrailingEntries, max(s.log.EntriesWithin(n.config.TrailingBytes), 1))
	if err := n.reload(func(c *raft.ReloadableConfig) { c.TrailingLogs = keep }); err != nil {
		return err
	}
	if s.log.BytesBetween(s.snapshots.newest.Get(), n.machine.AppliedIndex()) < n.config.SnapshotBytes {
		return nil
	}
	return n.Snapshot(ctx)
}
