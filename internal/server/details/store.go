// Package details keeps what decisions quote from their inputs, for tenants whose policy has a retention:
//
//	NUMBER.txt   a line for each of 4,096 consecutive records that has details
//	marks        how far the folder is known to be complete, and to have no erased text
//
// The folder is created with its first line. Like the journal it is derived from the log, and synced
// before a snapshot. Each record has the digest of its details, so a lost line can come from any peer.
package details

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/util/durable"
)

// Dir names the store's folder within a data folder.
const Dir = "details"

const marksFile = "marks"

// A Store is safe for concurrent use.
type Store struct {
	dir string

	mu       sync.Mutex
	erasures fsm.Erasures
	marks    marks
	files    map[int64]*file
	cached   int // how many files have their spans in memory
}

type marks struct {
	// complete counts the records, from the first, whose details are all here or erased.
	complete int64
	// scrubbed is the last ERASURE record whose text is in no file of the node.
	scrubbed int64
}

func (m marks) encode() []byte {
	text := fmt.Appendf(nil, "%d %d", m.complete, m.scrubbed)
	return fmt.Appendf(text, " %08x\n", crc32.ChecksumIEEE(text))
}

// Open opens the store in dir, which need not exist.
func Open(dir string) (*Store, error) {
	s := &Store{dir: dir, files: map[int64]*file{}}
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	for _, entry := range entries {
		var number int64
		_, _ = fmt.Sscanf(entry.Name(), "%d", &number) // the name is compared below
		switch name := entry.Name(); {
		case name == fileName(number):
			s.files[number] = &file{number: number}
		case name != marksFile && entry.Type().IsRegular(): // what a crash left of a replacement
			err = errors.Join(err, os.Remove(filepath.Join(dir, name)))
		}
	}
	// Without intact marks, the work that they stand for is done again.
	text, _ := os.ReadFile(filepath.Join(dir, marksFile))
	var saved marks
	if _, _ = fmt.Sscanf(string(text), "%d %d", &saved.complete, &saved.scrubbed); string(saved.encode()) == string(text) {
		s.marks = saved
	}
	return s, err
}

// Applied stores the details of an entry's records, and adopts the erasures of the state after it.
func (s *Store) Applied(applied *fsm.Applied, erasures fsm.Erasures) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.erasures = erasures
	if err := s.put(applied.Details); err != nil {
		return err
	}
	s.extend(applied.First, applied.First+int64(len(applied.Bytes)))
	return nil
}

// Restored adopts the erasures of a snapshot that has size records.
func (s *Store) Restored(size int64, erasures fsm.Erasures) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.erasures, s.marks.scrubbed = erasures, min(s.marks.scrubbed, erasures.Latest())
	if !erasures.Used() {
		s.extend(0, size)
	}
}

// Put stores those of list that are neither here nor erased.
func (s *Store) Put(list ...fsm.Details) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.put(list)
}

func (s *Store) put(list []fsm.Details) error {
	for len(list) > 0 {
		number, count := list[0].Index/fileRecords, 1
		for count < len(list) && list[count].Index/fileRecords == number {
			count++
		}
		if err := s.appendTo(number, list[:count]); err != nil {
			return err
		}
		list = list[count:]
	}
	return nil
}

// Get returns a record's details, or nil. Erased ones are here until the next Purge.
func (s *Store) Get(index int64) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f := s.files[index/fileRecords]; f != nil {
		return s.read(f, index)
	}
	return nil, nil
}

// Erasures returns those that the node has applied.
func (s *Store) Erasures() fsm.Erasures {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.erasures
}

// Complete counts the records, from the first, whose details are all here or erased.
func (s *Store) Complete() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.marks.complete
}

// MarkComplete notes that the details of the records in [from, to) are all here or erased.
func (s *Store) MarkComplete(from, to int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.extend(from, to)
}

func (s *Store) extend(from, to int64) {
	if s.marks.complete >= from {
		s.marks.complete = max(s.marks.complete, to)
	}
}

// Scrubbed returns the index of the last ERASURE record that Purge has finished.
func (s *Store) Scrubbed() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.marks.scrubbed
}

// Purge removes the erased lines, and notes that the node has finished the ERASURE record at index. The
// log must no longer have the entries before that record, or a replay would write the lines again.
func (s *Store) Purge(index int64) error {
	after := s.Scrubbed()
	for _, f := range s.list() {
		if err := s.purge(f, after); err != nil {
			return err
		}
	}
	s.mu.Lock()
	s.marks.scrubbed = min(index, s.erasures.Latest())
	s.mu.Unlock()
	return s.Sync()
}

func (s *Store) list() (files []*file) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.files {
		files = append(files, f)
	}
	return files
}

// Sync makes all lines so far durable, and then the marks.
func (s *Store) Sync() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.erasures.Used() {
		return nil
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	for _, f := range s.files {
		if err := s.sync(f); err != nil {
			return err
		}
	}
	if err := errors.Join(durable.SyncDir(s.dir), durable.SyncDir(filepath.Dir(s.dir))); err != nil {
		return err
	}
	return durable.Replace(filepath.Join(s.dir, marksFile), s.marks.encode())
}
