package raftstore

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/hashicorp/raft"
	"go.etcd.io/bbolt"
)

// sizes holds the size of each entry's data, in order of index.
type sizes struct {
	mu      sync.Mutex
	entries []size
}

type size struct{ index, bytes uint64 }

// add records consecutive entries.
func (s *sizes) add(entries ...*raft.Log) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, entry := range entries {
		for len(s.entries) > 0 && s.entries[len(s.entries)-1].index >= entry.Index {
			s.entries = s.entries[:len(s.entries)-1]
		}
		s.entries = append(s.entries, size{entry.Index, uint64(len(entry.Data))})
	}
}

func (s *sizes) remove(first, last uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.entries = slices.DeleteFunc(s.entries, func(e size) bool { return first <= e.index && e.index <= last })
}

// measure reads the whole log, and so finds any gap before Raft starts.
func (s *Store) measure() error {
	first, firstErr := s.edge((*bbolt.Cursor).First)
	last, err := s.edge((*bbolt.Cursor).Last)
	if err := errors.Join(firstErr, err); err != nil {
		return err
	}
	for index := max(first, 1); index <= last; index++ {
		var entry raft.Log
		err := s.read(index, &entry)
		if errors.Is(err, raft.ErrLogNotFound) {
			return damaged("entry %d is missing", index)
		} else if err != nil {
			return fmt.Errorf("read entry %d of the Raft log: %w", index, err)
		}
		s.sizes.add(&entry)
	}
	return nil
}

// BytesBetween returns the size of the entries after one index, up to and including another.
func (s *Store) BytesBetween(after, last uint64) (bytes uint64) {
	s.sizes.mu.Lock()
	defer s.sizes.mu.Unlock()
	for _, e := range s.sizes.entries {
		if after < e.index && e.index <= last {
			bytes += e.bytes
		}
	}
	return bytes
}

// EntriesWithin returns how many of the newest entries fit in limit bytes. If
// the whole log does, there is no limit, and it returns the largest number.
func (s *Store) EntriesWithin(limit uint64) (count uint64) {
	s.sizes.mu.Lock()
	defer s.sizes.mu.Unlock()
	for _, e := range slices.Backward(s.sizes.entries) {
		if e.bytes > limit {
			return count
		}
		limit -= e.bytes
		count++
	}
	return ^uint64(0)
}
