package raftstore

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/hashicorp/raft"
	"go.etcd.io/bbolt"
)

// An entry's key is its index. Its content is a header, its data and its
// extensions. The header holds the term, the time of the append in Unix
// nanoseconds or else 0, the length of the data, and a byte for the type.
const headerBytes = 8 + 8 + 8 + 1

func number(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

func header(entry *raft.Log) []byte {
	h := make([]byte, headerBytes)
	binary.BigEndian.PutUint64(h, entry.Term)
	if !entry.AppendedAt.IsZero() {
		binary.BigEndian.PutUint64(h[8:], uint64(entry.AppendedAt.UnixNano()))
	}
	binary.BigEndian.PutUint64(h[16:], uint64(len(entry.Data)))
	h[24] = byte(entry.Type)
	return h
}

func (s *Store) read(index uint64, entry *raft.Log) error {
	content, err := s.get(bucketLog, number(index), raft.ErrLogNotFound)
	if err != nil {
		return err
	}
	if len(content) < headerBytes || binary.BigEndian.Uint64(content[16:]) > uint64(len(content)-headerBytes) {
		return damaged("the entry is too short")
	}
	*entry = raft.Log{Index: index, Term: binary.BigEndian.Uint64(content), Type: raft.LogType(content[24])}
	if at := binary.BigEndian.Uint64(content[8:]); at != 0 {
		entry.AppendedAt = time.Unix(0, int64(at))
	}
	body, length := content[headerBytes:], binary.BigEndian.Uint64(content[16:])
	if length > 0 {
		entry.Data = body[:length:length]
	}
	entry.Extensions = append([]byte(nil), body[length:]...)
	return nil
}

// edge returns the index at one end of the log, or 0 if the log is empty.
func (s *Store) edge(seek func(*bbolt.Cursor) (key, record []byte)) (index uint64, err error) {
	err = s.bolt.View(func(tx *bbolt.Tx) error {
		key, _ := seek(tx.Bucket([]byte(bucketLog)).Cursor())
		if len(key) == 8 {
			index = binary.BigEndian.Uint64(key)
		} else if key != nil {
			return damaged("a key of the Raft log is no index")
		}
		return nil
	})
	return index, err
}

// FirstIndex implements raft.LogStore.
func (s *Store) FirstIndex() (uint64, error) {
	index, err := s.edge((*bbolt.Cursor).First)
	return index, s.check("read the Raft log", err)
}

// LastIndex implements raft.LogStore.
func (s *Store) LastIndex() (uint64, error) {
	index, err := s.edge((*bbolt.Cursor).Last)
	return index, s.check("read the Raft log", err)
}

// GetLog implements raft.LogStore.
func (s *Store) GetLog(index uint64, entry *raft.Log) error {
	if s.recent.get(index, entry) {
		return nil
	}
	if err := s.read(index, entry); err != nil {
		return s.check(fmt.Sprintf("read entry %d of the Raft log", index), err)
	}
	return nil
}

// StoreLog implements raft.LogStore.
func (s *Store) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

// StoreLogs implements raft.LogStore.
func (s *Store) StoreLogs(entries []*raft.Log) error {
	s.sizes.add(entries...)
	err := s.write(StepAppend, bucketLog, func(log *bbolt.Bucket) error {
		for _, entry := range entries {
			if err := put(log, number(entry.Index), header(entry), entry.Data, entry.Extensions); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		s.recent.add(entries)
	}
	return err
}

// DeleteRange implements raft.LogStore.
func (s *Store) DeleteRange(first, last uint64) error {
	s.sizes.remove(first, last)
	s.recent.remove(first, last)
	return s.write(StepTrim, bucketLog, func(log *bbolt.Bucket) error { return remove(log, number(first), number(last)) })
}
