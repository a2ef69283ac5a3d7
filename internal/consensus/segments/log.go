package segments

import (
	"github.com/hashicorp/raft"

	"github.com/cain42/cain/internal/consensus/storefile"
)

// Sizes returns the first entry's index, and the length of each entry's data.
func (s *Store) Sizes() (first uint64, sizes []uint64) {
	for _, p := range s.locations {
		sizes = append(sizes, p.dataBytes)
	}
	first, _ = s.locations.bounds()
	return first, sizes
}

// Read reads an entry that the log has.
func (s *Store) Read(index uint64, entry *raft.Log) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	text, err := s.locations[index-s.locations[0].index].read()
	if err == nil {
		*entry, _ = parseEntry(text)
	}
	return err
}

func (p location) read() ([]byte, error) {
	text := make([]byte, p.length)
	if _, err := p.segment.file.ReadAt(text, p.offset); err != nil {
		return nil, err
	}
	if storefile.Checksum(text) != p.sum {
		return nil, storefile.Damaged(p.segment.file.Name(), "at byte %d, a checksum does not match", p.offset)
	}
	return text, nil
}

// Append stores consecutive entries, in place of any from the first one's index on.
func (s *Store) Append(entries []*raft.Log) error {
	frame := beginFrame(s.buffer, kindAppend)
	for _, entry := range entries {
		frame = appendEntry(frame, entry)
	}
	return s.commit(frame)
}

// Delete deletes entries at one end of the log.
func (s *Store) Delete(first, last uint64) error {
	if err := s.commit(append(append(beginFrame(s.buffer, kindDelete), number(first)...), number(last)...)); err != nil {
		return err
	}
	return s.prune()
}
