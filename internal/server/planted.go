package server

import (
	"encoding/json"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/failpoint"
)

// This file holds deliberate bugs, which do nothing without the build tag planted.

// plantedEarlyAck acknowledges an invoke that is merely queued.
func plantedEarlyAck(p *proposal) (reply api.Reply, planted bool) {
	if !failpoint.Planted(failpoint.EarlyAck) || p.item.Command.Op() != api.OpInvoke {
		return reply, false
	}
	return api.Success(json.RawMessage(`{}`)), true
}

// plantedOwnClock corrects a stamp that looks old by this machine's clock.
func (r *replica) plantedOwnClock(items []fsm.Item) {
	const toleranceMS = 60_000
	if !failpoint.Planted(failpoint.OwnClock) {
		return
	}
	for i := range items {
		items[i].At = max(items[i].At, r.wallMS()-toleranceMS)
	}
}

// plantedUnsyncedLog drops the entries that a log would lose to a crash if it
// acknowledged them before they were on disk.
func (n *Node) plantedUnsyncedLog(snapshotIndex uint64) {
	const lost = 20
	if !failpoint.Planted(failpoint.UnsyncedLog) {
		return
	}
	if last, err := n.store.LastIndex(); err == nil && last > max(snapshotIndex, lost) {
		_ = n.store.DeleteRange(max(snapshotIndex, last-lost)+1, last)
	}
}
