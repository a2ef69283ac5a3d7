// Package logstore is Raft's log and stable store, over one of two backends: package
// boltstore or package segments. It locks the folder, keeps the log free of gaps, saves
// a vote in one write, and reports every disk fault, which Raft itself would only log.
package logstore

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// A backend keeps entries and values on disk, with checksums. It is given one change at
// a time, which is durable on return. Read and Value may run alongside a change, but
// Read is only asked for an entry that is there and that the change leaves alone.
type backend interface {
	// Sizes returns the first entry's index, and the length of each entry's data.
	Sizes() (first uint64, sizes []uint64)
	Read(index uint64, entry *raft.Log) error
	// Append stores consecutive entries, in place of any from the first one's index on.
	Append(entries []*raft.Log) error
	// Delete deletes entries that are there, at one end of the log.
	Delete(first, last uint64) error
	// Scrub does one step of Store.Scrub, from 0 or where the last step ended. No Read runs alongside it.
	Scrub(from int64) (next int64, done bool, err error)
	Value(key string) (value []byte, ok bool)
	SetValue(key string, value []byte) error
	Close() error
}

// A Store is a raft.LogStore and a raft.StableStore.
type Store struct {
	// Around, if set before the first write, is called in place of each, and calls write.
	Around func(step string, write func() error) error

	dir        *os.File // locked against other processes
	kind       Kind
	backend    backend
	stallLimit time.Duration
	fault      func(error)
	voteTerm   uint64 // awaits its candidate; only Raft's main goroutine votes

	writeMu sync.Mutex
	failed  error // once set, nothing more is written

	mu     sync.RWMutex // changing these takes writeMu too, so either lock allows reading
	live   span
	recent recent
}

var (
	_ raft.LogStore    = (*Store)(nil)
	_ raft.StableStore = (*Store)(nil)
)

// Open opens the store in dir, reads all of it, and refuses a damaged one. If there is
// none, it creates one of the given kind, or by default Bolt. Later it calls fault on
// damage, on a failed read or write, and on a write that lasts longer than stallLimit.
func Open(dir string, kind Kind, stallLimit time.Duration, fault func(error)) (*Store, error) {
	return open(dir, kind, 8<<20, stallLimit, fault)
}

func open(dir string, kind Kind, segmentBytes int64, stallLimit time.Duration, fault func(error)) (s *Store, err error) {
	s = &Store{stallLimit: stallLimit, fault: fault}
	if s.dir, err = lockDir(dir); err != nil {
		return nil, err
	}
	found, err := kindIn(dir)
	if err == nil {
		s.kind = cmp.Or(found, kind, Bolt)
		s.backend, err = s.kind.open(dir, segmentBytes)
	}
	if err != nil {
		return nil, errors.Join(err, unlockDir(s.dir))
	}
	s.live.first, s.live.sizes = s.backend.Sizes()
	return s, nil
}

// Kind returns the backend that the folder has.
func (s *Store) Kind() Kind { return s.kind }

// Close closes the store. Closing again does nothing.
func (s *Store) Close() error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if errors.Is(s.failed, os.ErrClosed) {
		return nil
	}
	s.failed = os.ErrClosed
	return errors.Join(s.backend.Close(), unlockDir(s.dir))
}

// write makes one change. A stalled one is reported but never abandoned, since
// it could still land later.
func (s *Store) write(what string, change func() error) error {
	write := func() error {
		s.writeMu.Lock()
		defer s.writeMu.Unlock()
		if s.failed == nil { // after a failure, nobody knows what the files hold
			s.failed = change()
		}
		return s.failed
	}
	watchdog := time.AfterFunc(s.stallLimit, func() {
		s.fault(fmt.Errorf("%s: the disk has not answered for %v", what, s.stallLimit))
	})
	var err error
	if s.Around != nil {
		err = s.Around(what, write)
	} else {
		err = write()
	}
	watchdog.Stop()
	return s.check(what, err)
}

// check reports err, unless it only says that an entry is absent. Raft
// compares that error literally, so it passes unwrapped.
func (s *Store) check(what string, err error) error {
	if err == nil || errors.Is(err, raft.ErrLogNotFound) {
		return err
	}
	err = fmt.Errorf("%s: %w", what, err)
	s.fault(err)
	return err
}
