package consensus

import (
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/cain42/cain/internal/consensus/highwater"
	"github.com/cain42/cain/internal/failpoint"
)

// A guard is the raftnet.Guard of a node. Raft trusts its peers: a leader that has lost committed
// entries would make this node drop them too. The guard refuses such a leader, and the node runs on.
type guard struct {
	node  *Node
	allow func(peer string) error
}

func (g guard) Allow(peer raft.ServerID) error { return g.allow(string(peer)) }

func (g guard) Saw(peer raft.ServerID, mark highwater.Mark) { g.node.Marks.Saw(string(peer), mark) }

func (g guard) AwaitStored(index uint64) { g.node.log.awaitStored(index) }

func (g guard) Check(peer raft.ServerID, request any) error {
	committed := g.node.Marks.file.Own().Committed
	var term uint64
	var claimed []highwater.Position // entries of the sender's log
	switch r := request.(type) {
	case *raft.AppendEntriesRequest:
		if term = r.Term; term == committed.Term { // the leader of a term wrote all of its entries
			g.Saw(peer, highwater.Mark{Term: term, Committed: committed})
		}
		// Raft never compares a previous entry that the snapshot covers.
		if r.PrevLogEntry > 0 {
			claimed = append(claimed, highwater.Position{Term: r.PrevLogTerm, Index: r.PrevLogEntry})
		}
		for _, entry := range r.Entries {
			claimed = append(claimed, highwater.Position{Term: entry.Term, Index: entry.Index})
		}
	case *raft.InstallSnapshotRequest:
		term, claimed = r.Term, []highwater.Position{{Term: r.LastLogTerm, Index: r.LastLogIndex}}
	}
	// A deposed leader may differ with no fault, and Raft refuses it.
	if term < g.node.raft.CurrentTerm() || failpoint.TrustsDisk() {
		return nil
	}
	for _, p := range claimed {
		if g.contradicts(p, committed) {
			return fmt.Errorf("%v of %s contradicts what %s has committed", p, peer, g.node.config.ID)
		}
	}
	return nil
}

// contradicts reports whether no log can have both p and this node's committed entries.
func (g guard) contradicts(p, committed highwater.Position) bool {
	if p.Index >= committed.Index && p.Term < committed.Term || p.Index <= committed.Index && p.Term > committed.Term {
		return true
	}
	// The marks leave out Raft's own entries. Below the snapshot, the log may have stale ones.
	s := g.node.Storage
	if p.Index > max(committed.Index, g.node.raft.CommitIndex()) || p.Index <= s.snapshots.newest.Get() {
		return false
	}
	var own raft.Log
	return s.log.GetLog(p.Index, &own) == nil && own.Term != p.Term
}
