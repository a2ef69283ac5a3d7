package server

import (
	"github.com/hashicorp/raft"

	"github.com/cain42/cain/fsm"
)

// PileUp hands Raft count entries without waiting, which the node itself never does.
func (n *Node) PileUp(count int, command *fsm.Command) {
	for range count {
		n.raft.Apply(fsm.EncodeEntry([]fsm.Item{{At: n.clock.Now(0), Command: command}}), 0)
	}
}

// LogBytes returns the size of the entries in the Raft log.
func (n *Node) LogBytes() uint64 { return n.store.BytesBetween(0, ^uint64(0)) }

// LogEnd returns the index of the Raft log's last entry.
func (n *Node) LogEnd() uint64 { return n.raft.LastIndex() }

// Raft lets a test decide elections, and go round the checks before a transfer.
func (n *Node) Raft() *raft.Raft { return n.raft }

// Reload changes Raft's live settings.
func (n *Node) Reload(change func(*raft.ReloadableConfig)) error { return n.reload(change) }
