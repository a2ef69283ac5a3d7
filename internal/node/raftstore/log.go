package raftstore

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/hashicorp/raft"
)

// On disk, an entry's Extensions start with a seal: a format byte, then the
// big-endian CRC-32C of its index, term, type, data and own extensions.
const (
	sealFormat = 1
	sealBytes  = 5
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(entry *raft.Log) uint32 {
	header := binary.BigEndian.AppendUint64(make([]byte, 0, 25), entry.Index)
	header = binary.BigEndian.AppendUint64(header, entry.Term)
	header = binary.BigEndian.AppendUint64(append(header, byte(entry.Type)), uint64(len(entry.Data)))
	sum := crc32.Checksum(header, castagnoli)
	return crc32.Update(crc32.Update(sum, castagnoli, entry.Data), castagnoli, entry.Extensions)
}

// seal returns a copy, because Raft goes on using the entry.
func seal(entry raft.Log) *raft.Log {
	prefix := binary.BigEndian.AppendUint32([]byte{sealFormat}, checksum(&entry))
	entry.Extensions = append(prefix, entry.Extensions...)
	return &entry
}

func unseal(entry *raft.Log, index uint64) error {
	sealed := entry.Extensions
	if len(sealed) < sealBytes {
		return errors.New("it is damaged: it has no checksum")
	}
	if sealed[0] != sealFormat {
		return fmt.Errorf("it has format %d: it is damaged, or a newer release wrote it", sealed[0])
	}
	entry.Extensions = append([]byte(nil), sealed[sealBytes:]...)
	if entry.Index != index || checksum(entry) != binary.BigEndian.Uint32(sealed[1:]) {
		return errors.New("it is damaged: its checksum does not match")
	}
	return nil
}

// FirstIndex implements raft.LogStore.
func (s *Store) FirstIndex() (uint64, error) {
	index, err := s.bolt.FirstIndex()
	return index, s.check("read the Raft log", err)
}

// LastIndex implements raft.LogStore.
func (s *Store) LastIndex() (uint64, error) {
	index, err := s.bolt.LastIndex()
	return index, s.check("read the Raft log", err)
}

// GetLog implements raft.LogStore.
func (s *Store) GetLog(index uint64, entry *raft.Log) error {
	if err := s.read(index, entry); err != nil {
		return s.check(fmt.Sprintf("read entry %d of the Raft log", index), err)
	}
	return nil
}

func (s *Store) read(index uint64, entry *raft.Log) error {
	*entry = raft.Log{}
	if err := s.bolt.GetLog(index, entry); err != nil {
		return err
	}
	return unseal(entry, index)
}

// StoreLog implements raft.LogStore.
func (s *Store) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

// StoreLogs implements raft.LogStore.
func (s *Store) StoreLogs(entries []*raft.Log) error {
	sealed := make([]*raft.Log, len(entries))
	for i, entry := range entries {
		sealed[i] = seal(*entry)
	}
	s.sizes.add(entries...)
	return s.write(StepAppend, func() error { return s.bolt.StoreLogs(sealed) })
}

// DeleteRange implements raft.LogStore.
func (s *Store) DeleteRange(first, last uint64) error {
	s.sizes.remove(first, last)
	return s.write(StepTrim, func() error { return s.bolt.DeleteRange(first, last) })
}
