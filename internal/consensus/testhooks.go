package consensus

import (
	"errors"
	"time"

	"github.com/hashicorp/raft"
)

// TestHooks let the tests of other packages control Raft directly, without the
// checks and timeouts of Node.
type TestHooks struct{ n *Node }

// TestHooks returns the node's hooks. Only tests call it.
func (n *Node) TestHooks() TestHooks { return TestHooks{n} }

// SetTimeouts changes the timeouts that start an election.
func (h TestHooks) SetTimeouts(heartbeat, election time.Duration) error {
	return h.n.reload(func(c *raft.ReloadableConfig) { c.HeartbeatTimeout, c.ElectionTimeout = heartbeat, election })
}

// Append submits an entry, and does not wait for it.
func (h TestHooks) Append(entry []byte) { h.n.raft.Apply(entry, 0) }

// Transfer starts a leadership transfer. wait reports whether Raft began it.
func (h TestHooks) Transfer(id, address string) (wait func() (begun bool)) {
	future := h.n.raft.LeadershipTransferToServer(raft.ServerID(id), raft.ServerAddress(address))
	return func() bool { return !NotAppended(future.Error()) }
}

// Transferring reports whether Raft refuses writes because of a transfer.
func (h TestHooks) Transferring() bool {
	return errors.Is(h.n.raft.Barrier(0).Error(), raft.ErrLeadershipTransferInProgress)
}

// LastContact returns when the node last heard from a leader.
func (h TestHooks) LastContact() time.Time { return h.n.raft.LastContact() }

// LastIndex returns the index of the log's last entry.
func (h TestHooks) LastIndex() uint64 { return h.n.raft.LastIndex() }

// LogBytes returns the size of the entries in the log.
func (h TestHooks) LogBytes() uint64 { return h.n.Storage.log.BytesBetween(0, ^uint64(0)) }

// CommitIndex returns the last entry that the node knows to be committed.
func (h TestHooks) CommitIndex() uint64 { return h.n.raft.CommitIndex() }

// Servers returns Raft's latest configuration.
func (h TestHooks) Servers() []Server { return h.n.Servers() }
