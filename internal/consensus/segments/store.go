// Package segments keeps Raft's log and votes in a folder:
//
//	state        the term, the vote and the list of segments; replaced in one step
//	NUMBER.log   a segment: changes to the log, a frame for each, in order
//
// An append is one write and one sync, where a B-tree such as bolt takes two syncs
// and rewrites its neighbours. Everything has a checksum, and every disk fault is
// reported, which Raft itself would only log.
package segments

import (
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

var errDamaged = errors.New("damaged")

func damaged(path, format string, args ...any) error {
	return fmt.Errorf("%s is %w: %s", path, errDamaged, fmt.Sprintf(format, args...))
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// A Store is a raft.LogStore and a raft.StableStore.
type Store struct {
	// Around, if set before the first write, is called in place of each, and calls write.
	Around func(step string, write func() error) error

	dir          *os.File // locked against other processes
	segmentBytes int64
	stallLimit   time.Duration
	fault        func(error)
	voteTerm     uint64 // awaits its candidate; only Raft's main goroutine votes

	writeMu sync.Mutex
	failed  error // once set, nothing more is written
	buffer  []byte

	mu        sync.RWMutex // changing these takes writeMu too, so either lock allows reading
	state     state
	locations locations
	recent    recent
}

var (
	_ raft.LogStore    = (*Store)(nil)
	_ raft.StableStore = (*Store)(nil)
)

// Open opens or creates the store in dir, reads all of it, and refuses a damaged
// one. Later it calls fault on damage, on a failed read or write, and on a write
// that lasts longer than stallLimit.
func Open(dir string, stallLimit time.Duration, fault func(error)) (s *Store, err error) {
	s = &Store{segmentBytes: 8 << 20, stallLimit: stallLimit, fault: fault}
	if s.dir, err = lockDir(dir); err != nil {
		return nil, err
	}
	if err := s.load(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close closes the store. Closing again does nothing.
func (s *Store) Close() (err error) {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if errors.Is(s.failed, os.ErrClosed) {
		return nil
	}
	s.failed = os.ErrClosed
	for _, g := range s.state.Segments {
		if g.file != nil {
			err = errors.Join(err, g.file.Close())
		}
	}
	return errors.Join(err, unlockDir(s.dir))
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
