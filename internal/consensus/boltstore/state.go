package boltstore

import (
	"fmt"

	"github.com/cain42/cain/internal/consensus/storefile"
)

// Format is that of the state file. A release that has only segments refuses it.
const Format = 2

// state says what bolt's file held after a commit. One flipped bit in a page's number can
// lead bolt to an older copy of that page, whose entries all have good checksums.
//
// It is written after each commit, within one sector and without a sync. So after
// a power cut it may be behind bolt's file, but it is never ahead.
type state struct {
	// Commit is bolt's transaction id, or 0 until the file has been created.
	Commit uint64 `json:"commit"`
	// Sum adds up the checksums of all entries and values.
	Sum uint64 `json:"sum"`
}

// encode always gives the same length.
func (t state) encode() []byte {
	return storefile.Seal(fmt.Appendf(nil, `{"format":%d,"commit":%20d,"sum":%20d}`, Format, t.Commit, t.Sum))
}

func (s *Store) writeState() error {
	_, err := s.stateFile.WriteAt(s.state.encode(), 0)
	return err
}

// commit runs one of bolt's transactions, and then note, which records its effect here.
func (s *Store) commit(transaction func() error, note func()) error {
	if err := s.guard(transaction); err != nil {
		return err
	}
	// If the newer meta page was damaged meanwhile, bolt has silently built on the older.
	if commit, err := s.lastCommit(); err != nil {
		return err
	} else if commit != s.state.Commit+1 {
		return s.damaged("commit %d followed commit %d", commit, s.state.Commit)
	}
	s.state.Commit++
	s.mu.Lock()
	note()
	s.mu.Unlock()
	return s.writeState()
}
