package logstore

import (
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/cain42/cain/internal/util/disk"
)

// recent holds the newest entries written, by index modulo its length. Raft reads
// each back several times: for every follower, and to apply it.
type recent [32]raft.Log

func (r *recent) slot(index uint64) *raft.Log { return &r[index%uint64(len(r))] }

// FirstIndex implements raft.LogStore.
func (s *Store) FirstIndex() (uint64, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	first, _ := s.live.bounds()
	return first, nil
}

// LastIndex implements raft.LogStore.
func (s *Store) LastIndex() (uint64, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	_, last := s.live.bounds()
	return last, nil
}

// GetLog implements raft.LogStore.
func (s *Store) GetLog(index uint64, entry *raft.Log) error {
	if err := s.read(index, entry); err != nil {
		return s.check(fmt.Sprintf("read entry %d of the Raft log", index), err)
	}
	return nil
}

func (s *Store) read(index uint64, entry *raft.Log) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	first, last := s.live.bounds()
	switch {
	case len(s.live.sizes) == 0 || index < first || index > last:
		return raft.ErrLogNotFound
	case s.recent.slot(index).Index == index:
		*entry = *s.recent.slot(index)
		return nil
	}
	return s.backend.Read(index, entry)
}

// StoreLog implements raft.LogStore.
func (s *Store) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

// StoreLogs implements raft.LogStore. The entries must be consecutive, and leave no
// gap. If they overlap the log, they replace its end.
func (s *Store) StoreLogs(entries []*raft.Log) error {
	if len(entries) == 0 {
		return nil
	}
	return s.write(disk.StepLogAppend, func() error {
		next := entries[0].Index
		if _, last := s.live.bounds(); len(s.live.sizes) > 0 && next > last+1 {
			return fmt.Errorf("entry %d cannot follow entry %d", next, last)
		}
		for i, entry := range entries {
			if entry.Index != next+uint64(i) {
				return fmt.Errorf("entry %d is out of order", entry.Index)
			}
		}
		_ = s.hide(next, ^uint64(0)) // an end is never the middle
		if err := s.backend.Append(entries); err != nil {
			return err
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.live.first = next - uint64(len(s.live.sizes))
		for _, entry := range entries {
			s.live.sizes = append(s.live.sizes, uint64(len(entry.Data)))
			*s.recent.slot(entry.Index) = *entry
		}
		return nil
	})
}

// DeleteRange implements raft.LogStore. The range must reach one end of the log.
func (s *Store) DeleteRange(from, to uint64) error {
	return s.write(disk.StepLogTrim, func() error {
		before := s.live
		if err := s.hide(from, to); err != nil || len(s.live.sizes) == len(before.sizes) {
			return err
		}
		first, last := before.bounds()
		return s.backend.Delete(max(from, first), min(to, last))
	})
}

// hide takes entries from readers before the backend deletes or replaces them.
func (s *Store) hide(from, to uint64) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.live, err = s.live.without(from, to)
	return err
}
