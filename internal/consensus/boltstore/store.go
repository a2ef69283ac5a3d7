// Package boltstore keeps Raft's log and votes with hashicorp/raft-boltdb, in a folder:
//
//	raft.db   the entries, the term and the vote, each with a checksum
//	state     the number of the last commit, and the sum of those checksums
//
// Bolt has checksums only on its two meta pages, and trusts the rest. So the file's
// pages are checked before bolt sees them, and its content before bolt writes to it.
package boltstore

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"github.com/cain42/cain/internal/consensus/storefile"
	"github.com/cain42/cain/internal/util/durable"
)

// File names bolt's file.
const File = "raft.db"

// A Store is a backend of package logstore, which locks the folder, checks the
// arguments, and makes one change at a time.
type Store struct {
	path      string
	bolt      *raftboltdb.BoltStore
	stateFile *os.File
	state     state
	sizes     []uint64 // as they were at Open

	touched  atomic.Int64 // bytes read or written since the mapped pages were released
	panicked atomic.Pointer[error]

	mu     sync.RWMutex // the goroutine that makes a change reads these without it
	first  uint64
	sums   []uint32 // of each entry, from first on
	values map[string][]byte
}

// Open opens or creates the store in dir, reads all of it, and refuses a damaged one,
// which it leaves as it is.
func Open(dir string) (*Store, error) {
	s := &Store{path: filepath.Join(dir, File), values: map[string][]byte{}}
	statePath := filepath.Join(dir, storefile.State)
	var saved state
	err := storefile.ReadState(dir, &saved)
	if errors.Is(err, fs.ErrNotExist) {
		err = durable.Replace(statePath, saved.encode())
	}
	if err != nil {
		return nil, err
	}
	if saved.Commit > 0 {
		err = s.verify(saved)
	} else if err = os.Remove(s.path); errors.Is(err, fs.ErrNotExist) { // what a crash left of a first Open
		err = nil
	}
	if err != nil {
		return nil, err
	}
	if s.stateFile, err = os.OpenFile(statePath, os.O_WRONLY, 0); err != nil {
		return nil, err
	}
	// This commits, which also syncs a commit that a killed process left in the page cache.
	if err := s.openBolt(false); err != nil {
		return nil, errors.Join(err, s.stateFile.Close())
	}
	if s.state.Commit, err = s.lastCommit(); err == nil {
		err = durable.SyncDir(dir)
	}
	if err == nil {
		err = errors.Join(s.writeState(), s.stateFile.Sync())
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Store) openBolt(readOnly bool) (err error) {
	s.bolt, err = raftboltdb.New(raftboltdb.Options{Path: s.path, MsgpackUseNewTimeFormat: true, BoltOptions: &bbolt.Options{
		ReadOnly: readOnly,
		Timeout:  time.Second, // for the file's lock; the default is to wait for ever
		// A saved list of free pages has no checksum, and is written whole at each commit.
		NoFreelistSync: true,
		FreelistType:   bbolt.FreelistMapType,
	}})
	if err != nil {
		return &fs.PathError{Op: "open", Path: s.path, Err: err}
	}
	return nil
}

// Close closes the files.
func (s *Store) Close() error {
	return errors.Join(s.closeBolt(), s.stateFile.Sync(), s.stateFile.Close())
}

func (s *Store) closeBolt() error {
	if s.panicked.Load() != nil { // it may still hold its own locks
		return nil
	}
	return s.bolt.Close()
}

// guard calls bolt, which panics or faults if its file is damaged while it is open.
func (s *Store) guard(call func() error) (err error) {
	if failure := s.panicked.Load(); failure != nil {
		return *failure
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			failure := s.damaged("bolt cannot read it: %v", cause)
			s.panicked.Store(&failure)
			err = failure
		}
	}()
	return call()
}

func (s *Store) damaged(format string, args ...any) error {
	return storefile.Damaged(s.path, format, args...)
}

// Value returns what SetValue saved.
func (s *Store) Value(key string) (value []byte, ok bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	value, ok = s.values[key]
	return value, ok
}

// SetValue saves a value, followed by a checksum of the key and the value.
func (s *Store) SetValue(key string, value []byte) error {
	sealed := storefile.Seal(append([]byte(key), value...))[len(key):]
	err := s.commit(func() error { return s.bolt.Set([]byte(key), sealed) }, func() { s.noteValue(key, value) })
	if err != nil {
		return err
	}
	return s.stateFile.Sync() // votes are rare, and must never be rolled back unnoticed
}

func (s *Store) noteValue(key string, value []byte) {
	if old, ok := s.values[key]; ok {
		s.state.Sum -= uint64(storefile.Checksum([]byte(key), old))
	}
	s.values[key] = value
	s.state.Sum += uint64(storefile.Checksum([]byte(key), value))
}
