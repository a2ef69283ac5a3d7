// Package segments keeps Raft's log and votes in a folder:
//
//	state        the term, the vote and the list of segments; replaced in one step
//	NUMBER.log   a segment: changes to the log, a frame for each, in order
//
// An append is one write and one sync, where bolt takes two syncs and rewrites
// the entry's neighbours. Everything has a checksum.
package segments

import (
	"errors"
	"maps"
	"path/filepath"
	"sync"
)

// A Store is a backend of package logstore, which locks the folder, checks the
// arguments, and makes one change at a time.
type Store struct {
	dir          string
	segmentBytes int64
	buffer       []byte

	mu        sync.RWMutex // the goroutine that makes a change reads these without it
	state     state
	locations locations
}

// Open opens or creates the store in dir, reads all of it, and refuses a damaged one.
// New segments have at least segmentBytes.
func Open(dir string, segmentBytes int64) (*Store, error) {
	s := &Store{dir: dir, segmentBytes: segmentBytes}
	if err := s.load(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close closes the files.
func (s *Store) Close() (err error) {
	for _, g := range s.state.Segments {
		if g.file != nil {
			err = errors.Join(err, g.file.Close())
		}
	}
	return err
}

// Value returns what SetValue saved.
func (s *Store) Value(key string) (value []byte, ok bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	value, ok = s.state.Values[key]
	return value, ok
}

// SetValue saves a value.
func (s *Store) SetValue(key string, value []byte) error {
	next := s.state
	next.Values = maps.Clone(next.Values)
	next.Values[key] = value
	return s.save(next)
}

func (s *Store) path(name string) string { return filepath.Join(s.dir, name) }
