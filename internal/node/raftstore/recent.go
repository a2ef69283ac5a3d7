package raftstore

import (
	"sync"

	"github.com/hashicorp/raft"
)

// recent holds the newest entries. Raft reads each back several times, for every
// follower and to apply it, and a read from bolt copies and checks all of it.
type recent struct {
	mu      sync.RWMutex
	entries [8]raft.Log // by index, modulo the length
}

func (r *recent) slot(index uint64) *raft.Log { return &r.entries[index%uint64(len(r.entries))] }

func (r *recent) get(index uint64, entry *raft.Log) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if index == 0 || r.slot(index).Index != index {
		return false
	}
	*entry = *r.slot(index)
	return true
}

func (r *recent) add(entries []*raft.Log) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, entry := range entries {
		*r.slot(entry.Index) = *entry
	}
}

func (r *recent) remove(first, last uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, entry := range r.entries {
		if first <= entry.Index && entry.Index <= last {
			r.entries[i] = raft.Log{}
		}
	}
}
