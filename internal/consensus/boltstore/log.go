package boltstore

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"sync"

	"github.com/hashicorp/raft"
	"github.com/klauspost/compress/s2"

	"github.com/cain42/cain/internal/consensus/storefile"
)

// checksum covers every field of an entry. On disk it follows the entry's extensions.
func checksum(entry *raft.Log) uint32 {
	header := make([]byte, 0, 48)
	for _, n := range []uint64{entry.Index, entry.Term, uint64(entry.Type), uint64(entry.AppendedAt.Unix()), uint64(entry.AppendedAt.Nanosecond()), uint64(len(entry.Data))} {
		header = binary.BigEndian.AppendUint64(header, n)
	}
	return storefile.Checksum(header, entry.Data, entry.Extensions)
}

// Each commit writes the last few entries again, since they share a page with the new one. So an entry
// with many commands, which repeat much of each other, is stored as an S2 block and marked in its type.
const (
	minCompressedBytes              = 4 << 10
	compressedMark     raft.LogType = 0x80
)

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// seal returns an entry as it is stored, and its checksum.
func seal(entry raft.Log) (*raft.Log, uint32) {
	if len(entry.Data) >= minCompressedBytes {
		buffer := buffers.Get().(*[]byte)
		defer buffers.Put(buffer)
		if *buffer = s2.Encode((*buffer)[:cap(*buffer)], entry.Data); len(*buffer) < len(entry.Data) {
			entry.Type, entry.Data = entry.Type|compressedMark, slices.Clone(*buffer)
		}
	}
	sum := checksum(&entry)
	entry.Extensions = binary.BigEndian.AppendUint32(slices.Clip(entry.Extensions), sum)
	return &entry, sum
}

// unseal reverses seal, or reports that the entry is not intact.
func unseal(entry *raft.Log) (sum uint32, intact bool) {
	end := len(entry.Extensions) - crc32.Size
	if end < 0 {
		return 0, false
	}
	sum, entry.Extensions = binary.BigEndian.Uint32(entry.Extensions[end:]), entry.Extensions[:end:end]
	if sum != checksum(entry) {
		return 0, false
	}
	var err error
	if entry.Type&compressedMark != 0 {
		entry.Type &^= compressedMark
		entry.Data, err = s2.Decode(nil, entry.Data)
	}
	return sum, err == nil
}

// Sizes returns the first entry's index, and the length of each entry's data, as Open found them.
func (s *Store) Sizes() (first uint64, sizes []uint64) { return s.first, s.sizes }

// Read reads an entry that the log has.
func (s *Store) Read(index uint64, entry *raft.Log) error {
	s.mu.RLock()
	want := s.sums[index-s.first]
	s.mu.RUnlock()
	stored, sum, err := s.read(index)
	if err != nil {
		return err
	}
	if sum != want {
		return s.damaged("entry %d is not the one that was stored last", index)
	}
	*entry = stored
	return nil
}

func (s *Store) read(index uint64) (entry raft.Log, sum uint32, err error) {
	if err := s.guard(func() error {
		if err := s.bolt.GetLog(index, &entry); err != nil { // not wrapped: a missing entry is damage here
			return s.damaged("entry %d cannot be read: %.200q", index, err.Error())
		}
		return nil
	}); err != nil {
		return entry, 0, err
	}
	if sum, intact := unseal(&entry); intact && entry.Index == index {
		return entry, sum, s.touch(1, len(entry.Data))
	}
	return entry, 0, s.damaged("at entry %d, a checksum does not match", index)
}

// Append stores consecutive entries, in place of any from the first one's index on.
func (s *Store) Append(entries []*raft.Log) error {
	next, after := entries[0].Index, entries[len(entries)-1].Index+1
	// Bolt overwrites entries, but would keep those that follow them.
	if end := s.first + uint64(len(s.sums)); len(s.sums) > 0 && after < end {
		if err := s.Delete(max(after, s.first), end-1); err != nil {
			return err
		}
	}
	sealed, sums, bytes := make([]*raft.Log, len(entries)), make([]uint32, len(entries)), 0
	for i, entry := range entries {
		sealed[i], sums[i] = seal(*entry)
		bytes += len(sealed[i].Data)
	}
	if err := s.commit(func() error { return s.bolt.StoreLogs(sealed) }, func() {
		if len(s.sums) > 0 {
			s.forget(int(max(next, s.first)-s.first), len(s.sums))
		}
		s.first = next - uint64(len(s.sums))
		for _, sum := range sums {
			s.noteEntry(sum)
		}
	}); err != nil {
		return err
	}
	return s.touch(1, bytes)
}

// Delete deletes entries at one end of the log.
func (s *Store) Delete(first, last uint64) error {
	if err := s.commit(func() error { return s.bolt.DeleteRange(first, last) }, func() {
		s.forget(int(first-s.first), int(last-s.first)+1)
		if first == s.first {
			s.first = last + 1
		}
	}); err != nil {
		return err
	}
	return s.touch(int(last-first)+1, 0)
}

func (s *Store) noteEntry(sum uint32) {
	s.sums = append(s.sums, sum)
	s.state.Sum += uint64(sum)
}

// forget drops sums[from:to].
func (s *Store) forget(from, to int) {
	for _, sum := range s.sums[from:to] {
		s.state.Sum -= uint64(sum)
	}
	s.sums = slices.Delete(s.sums, from, to)
}
