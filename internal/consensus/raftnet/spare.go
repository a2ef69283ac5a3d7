package raftnet

import (
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

// A decision needs the disks and signatures of a bare majority. The other followers are spares: the leader
// pauses after each append to one, so that the next carries several entries and costs one sync. To Raft
// that is a slow network, which is safe. If a needed follower fails, a commit is late by one pause at most.

// sparePause is how long the leader waits between appends to a spare.
const sparePause = 25 * time.Millisecond

// MaxAppendEntries is Raft's setting of that name. Entries are large, and heartbeats wait while a follower stores an append.
const MaxAppendEntries = 16

// pacing says which followers get their entries late.
type pacing struct {
	spares []string
	// hurried is when somebody last needed every follower to be up to date.
	hurried time.Time
}

// SetSpares names the followers that the last decision did not need.
func (t *Transport) SetSpares(ids []string) {
	t.pacing.Update(func(p *pacing) bool {
		changed := !slices.Equal(p.spares, ids)
		p.spares = ids
		return changed
	})
}

// Hurry ends the pauses, and allows no new one for the length of a pause.
func (t *Transport) Hurry() {
	t.pacing.Update(func(p *pacing) bool { p.hurried = time.Now(); return true })
}

// pause follows an accepted append. Raft gathers the next one's entries once it returns.
func (t *Transport) pause(id raft.ServerID, request *raft.AppendEntriesRequest) {
	// After a full append, the follower is catching up.
	if count := len(request.Entries); count == 0 || count >= MaxAppendEntries || request.Entries[count-1].Type != raft.LogCommand {
		return
	}
	for end := time.After(sparePause); ; {
		p, changed := t.pacing.Watch()
		if !slices.Contains(p.spares, string(id)) || time.Since(p.hurried) < sparePause {
			return
		}
		select {
		case <-changed:
		case <-end:
			return
		}
	}
}
