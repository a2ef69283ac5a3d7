package logstore

import (
	"fmt"
	"slices"
)

// A span is the entries that the log has. Their indexes are consecutive.
type span struct {
	first uint64
	sizes []uint64 // of each entry's data
}

func (p span) bounds() (first, last uint64) {
	if len(p.sizes) == 0 {
		return 0, 0
	}
	return p.first, p.first + uint64(len(p.sizes)) - 1
}

// without returns what deleting a range leaves, which must not be two parts.
func (p span) without(from, to uint64) (span, error) {
	switch first, last := p.bounds(); {
	case len(p.sizes) == 0 || from > to || to < first || from > last:
		return p, nil
	case from <= first:
		next := min(to, last) + 1
		return span{next, p.sizes[next-first:]}, nil
	case to >= last:
		return span{first, p.sizes[:from-first]}, nil
	}
	return p, fmt.Errorf("entries %d to %d are in the middle of the log", from, to)
}

// BytesBetween returns the size of the entries after one index, up to and including another.
func (s *Store) BytesBetween(after, last uint64) (bytes uint64) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for i, size := range s.live.sizes {
		if index := s.live.first + uint64(i); after < index && index <= last {
			bytes += size
		}
	}
	return bytes
}

// EntriesWithin returns how many of the newest entries fit in limit bytes. If
// the whole log does, there is no limit, and it returns the largest number.
func (s *Store) EntriesWithin(limit uint64) (count uint64) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, size := range slices.Backward(s.live.sizes) {
		if size > limit {
			return count
		}
		limit -= size
		count++
	}
	return ^uint64(0)
}
