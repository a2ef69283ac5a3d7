// Package raftstore keeps Raft's log and votes in bolt, and adds what bolt leaves
// out: checksums, a check of the whole file before it is used, a vote that is saved
// in one write, and a report of every disk fault, which Raft itself would only log.
package raftstore

import (
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// The writes to the log, as Around and faults name them.
const (
	StepAppend = "append to the Raft log"
	StepTrim   = "trim the Raft log"
)

// A Store is a raft.LogStore and a raft.StableStore.
type Store struct {
	// Around, if set before the first write, is called in place of each, and calls write.
	Around func(step string, write func() error) error

	sizes      sizes
	recent     recent
	bolt       *bbolt.DB
	stallLimit time.Duration
	fault      func(error)
	voteTerm   uint64 // awaits its candidate; only Raft's main goroutine votes
}

var (
	_ raft.LogStore    = (*Store)(nil)
	_ raft.StableStore = (*Store)(nil)
)

// Open opens or creates the store at path, and refuses a damaged file. Later it
// calls fault on damage, on a failed read or write, and on a write that lasts
// longer than stallLimit.
func Open(path string, stallLimit time.Duration, fault func(error)) (*Store, error) {
	bolt, err := openBolt(path, openVerified)
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%s is in use by another process; is this node already running?", path)
	} else if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	s := &Store{bolt: bolt, stallLimit: stallLimit, fault: fault}
	if err := s.measure(); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, err), bolt.Close())
	}
	return s, nil
}

// Close closes the store.
func (s *Store) Close() error { return s.bolt.Close() }

// write commits one change. A stalled one is reported but never abandoned, since
// it could still land later.
func (s *Store) write(what, bucket string, change func(*bbolt.Bucket) error) error {
	write := func() error {
		return s.bolt.Update(func(tx *bbolt.Tx) error { return change(tx.Bucket([]byte(bucket))) })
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

// check reports err, unless it only says that something is absent. Raft
// compares those errors literally, so they pass unwrapped.
func (s *Store) check(what string, err error) error {
	if err == nil || errors.Is(err, raft.ErrLogNotFound) || errors.Is(err, errKeyNotFound) {
		return err
	}
	err = fmt.Errorf("%s: %w", what, err)
	s.fault(err)
	return err
}
