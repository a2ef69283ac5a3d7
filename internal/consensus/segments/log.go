package segments

import (
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/cain42/cain/internal/util/disk"
)

// recent holds the newest entries written, by index modulo its length. Raft reads
// each back several times: for every follower, and to apply it.
type recent [8]raft.Log

func (r *recent) slot(index uint64) *raft.Log { return &r[index%uint64(len(r))] }

// FirstIndex implements raft.LogStore.
func (s *Store) FirstIndex() (uint64, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	first, _ := s.locations.bounds()
	return first, nil
}

// LastIndex implements raft.LogStore.
func (s *Store) LastIndex() (uint64, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	_, last := s.locations.bounds()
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
	first, last := s.locations.bounds()
	switch {
	case len(s.locations) == 0 || index < first || index > last:
		return raft.ErrLogNotFound
	case s.recent.slot(index).Index == index:
		*entry = *s.recent.slot(index)
		return nil
	}
	p := s.locations[index-first]
	text := make([]byte, p.length)
	if _, err := p.segment.file.ReadAt(text, p.offset); err != nil {
		return err
	}
	if checksum(text) != p.sum {
		return damaged(p.segment.file.Name(), "at byte %d, a checksum does not match", p.offset)
	}
	*entry, _ = parseEntry(text)
	return nil
}

// StoreLog implements raft.LogStore.
func (s *Store) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

// StoreLogs implements raft.LogStore. The entries must be consecutive.
func (s *Store) StoreLogs(entries []*raft.Log) error {
	return s.write(disk.StepLogAppend, func() error {
		if len(entries) > 0 {
			if err := s.locations.fits(entries[0].Index); err != nil {
				return err
			}
		}
		frame := beginFrame(s.buffer, kindAppend)
		for i, entry := range entries {
			if entry.Index != entries[0].Index+uint64(i) {
				return fmt.Errorf("entry %d is out of order", entry.Index)
			}
			frame = appendEntry(frame, entry)
		}
		// An entry that is being replaced is read from the disk meanwhile.
		s.remember(entries, func(*raft.Log) raft.Log { return raft.Log{} })
		if err := s.commit(frame); err != nil {
			return err
		}
		s.remember(entries, func(entry *raft.Log) raft.Log { return *entry })
		return nil
	})
}

func (s *Store) remember(entries []*raft.Log, as func(*raft.Log) raft.Log) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, entry := range entries {
		*s.recent.slot(entry.Index) = as(entry)
	}
}

// DeleteRange implements raft.LogStore. The range must reach one end of the log.
func (s *Store) DeleteRange(first, last uint64) error {
	return s.write(disk.StepLogTrim, func() error {
		if _, err := s.locations.without(first, last); err != nil {
			return err
		}
		if err := s.commit(append(append(beginFrame(s.buffer, kindDelete), number(first)...), number(last)...)); err != nil {
			return err
		}
		return s.prune()
	})
}
