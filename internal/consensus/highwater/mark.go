package highwater

import (
	"cmp"
	"fmt"
)

// A Position is an entry of the Raft log.
type Position struct {
	Term  uint64 `json:"term"`
	Index uint64 `json:"index"`
}

// Before orders positions as Raft orders logs in an election: by term, and then by index.
func (p Position) Before(q Position) bool {
	return cmp.Or(cmp.Compare(p.Term, q.Term), cmp.Compare(p.Index, q.Index)) < 0
}

// Max returns the later of two positions.
func (p Position) Max(q Position) Position {
	if p.Before(q) {
		return q
	}
	return p
}

func (p Position) String() string { return fmt.Sprintf("entry %d of term %d", p.Index, p.Term) }

// A Mark is how far a node is known to have come. A node with a sound disk never falls behind it.
type Mark struct {
	Term uint64 `json:"term"`
	// Committed is a committed entry that the node has stored.
	Committed Position `json:"committed"`
}

func (m *Mark) raise(to Mark) {
	m.Term, m.Committed = max(m.Term, to.Term), m.Committed.Max(to.Committed)
}

// Own is what a node records of itself, which is more than its peers can know.
type Own struct {
	Mark
	VoteTerm uint64
	// Last is the end of the log. It may not be committed, so a leader can lower it.
	Last Position
}

// Raise lifts each part to the one in to, if that is higher.
func (o *Own) Raise(to Own) {
	o.raise(to.Mark)
	o.VoteTerm, o.Last = max(o.VoteTerm, to.VoteTerm), o.Last.Max(to.Last)
}
