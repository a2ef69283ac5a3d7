package raftnet

import (
	"github.com/hashicorp/raft"

	"github.com/cain42/cain/internal/consensus/highwater"
	"github.com/cain42/cain/internal/util/bigstack"
)

// Raft tells followers of a commit only with the next append, or after its
// commit timeout, and until then they cannot sign. A commit hint tells them at once.
// It is an ordinary empty AppendEntries whose previous entry and commit index
// are both the committed entry, so a follower acts on it only if its log
// matches up to there. It is sent only in a term in which Raft itself sent
// entries from this node, that is, one in which this node was the leader.

// A follower is what one follower has acknowledged.
type follower struct {
	target  raft.ServerAddress
	header  raft.RPCHeader
	term    uint64 // this node's, when it was acknowledged
	matched uint64
	told    uint64 // the highest commit index that it was sent
	hinting bool
}

// Committed tells the followers, without waiting, that an entry
// is committed. On a node that did not lead its term it does nothing.
func (t *Transport) Committed(at highwater.Position) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.committed = at
	for id, f := range t.followers {
		t.hint(id, f)
	}
}

// appended notes a request that a follower accepted.
func (t *Transport) appended(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f := t.followers[id]
	if f == nil || f.term < request.Term {
		f = &follower{header: request.RPCHeader, term: request.Term}
		t.followers[id] = f
	}
	if f.term != request.Term {
		return
	}
	f.target = target
	f.matched = request.PrevLogEntry + uint64(len(request.Entries))
	f.told = max(f.told, min(request.LeaderCommitIndex, f.matched))
	t.hint(id, f)
}

// hint notes that a follower has the committed entry, if it has, and sends a hint if one would help.
// The caller holds t.mu.
func (t *Transport) hint(id raft.ServerID, f *follower) {
	at, target := t.committed, f.target
	if f.term != at.Term || f.matched < at.Index {
		return
	}
	t.guard.Saw(id, highwater.Mark{Term: at.Term, Committed: at})
	if f.hinting || f.told >= at.Index {
		return
	}
	f.hinting, f.told = true, at.Index
	request := &raft.AppendEntriesRequest{
		RPCHeader:         f.header,
		Term:              at.Term,
		PrevLogTerm:       at.Term,
		PrevLogEntry:      at.Index,
		LeaderCommitIndex: at.Index,
	}
	go func() {
		bigstack.Grow()
		// A lost hint costs only time: the next append says the same.
		_ = t.NetworkTransport.AppendEntries(id, target, request, &raft.AppendEntriesResponse{})
		t.mu.Lock()
		defer t.mu.Unlock()
		f.hinting = false
		t.hint(id, f)
	}()
}
