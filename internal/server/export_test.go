package server

import (
	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/consensus"
	"github.com/cain42/cain/internal/server/peers"
)

// Raft lets a test decide elections, and skip the checks before a transfer.
func (n *Node) Raft() consensus.TestHooks { return n.raft.TestHooks() }

// AppendMany submits count entries without waiting, which the node itself never does.
func (n *Node) AppendMany(count int, command *fsm.Command) {
	for range count {
		n.Raft().Append(fsm.EncodeEntry([]fsm.Item{{At: n.time.Now(0), Command: command}}))
	}
}

func (n *Node) RunningRequests() int { return n.requests.running.Get() }

func (n *Node) MarkOf(id string) consensus.Mark { return n.raft.Marks.Of(id) }

func (n *Node) CertifiedSize() int64 { return n.history.CertifiedSize() }

func (n *Node) OpenFork() (open *api.ReportedFork) {
	_ = n.replica.View(func(state *fsm.State) { open = state.OpenFork() })
	return open
}

// Hear gives the node a peer's side of a comparison.
func (n *Node) Hear(theirs *peers.History) error {
	_, err := n.history.Answer(theirs)
	return err
}
