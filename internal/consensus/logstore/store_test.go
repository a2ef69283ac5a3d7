package logstore

import (
	"errors"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

func eachKind(t *testing.T, test func(*testing.T, Kind)) {
	t.Parallel()
	for _, kind := range []Kind{Bolt, Segments} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, kind)
		})
	}
}

const sectorBytes, blockBytes = 512, 4096

// mustOpen uses small segments.
func mustOpen(t *testing.T, kind Kind, path string) (*Store, chan error) {
	t.Helper()
	faults := make(chan error, 8)
	s, err := open(path, kind, 5*blockBytes, time.Hour, func(err error) { faults <- err })
	check(t, err)
	t.Cleanup(func() { s.Close() })
	return s, faults
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAbsenceIsNoFault(t *testing.T) {
	eachKind(t, func(t *testing.T, kind Kind) {
		s, faults := mustOpen(t, kind, filepath.Join(t.TempDir(), "raft"))
		if err := s.GetLog(1, &raft.Log{}); err != raft.ErrLogNotFound { //nolint:errorlint // as Raft does
			t.Errorf("a missing entry: %v", err)
		}
		_, termErr := s.GetUint64([]byte(keyVoteTerm))
		_, candidateErr := s.Get([]byte(keyVoteCandidate))
		if termErr.Error() != "not found" || candidateErr.Error() != "not found" || len(faults) > 0 {
			t.Errorf("a missing vote: %v, %v, %d faults", termErr, candidateErr, len(faults))
		}
	})
}

func TestHalfSavedVoteLeavesTheOldOne(t *testing.T) {
	eachKind(t, func(t *testing.T, kind Kind) {
		path := filepath.Join(t.TempDir(), "raft")
		s, _ := mustOpen(t, kind, path)
		check(t, s.SetUint64([]byte(keyVoteTerm), 3))
		check(t, s.Set([]byte(keyVoteCandidate), []byte("n1")))
		check(t, s.SetUint64([]byte(keyVoteTerm), 4))
		check(t, s.Close())

		s, _ = mustOpen(t, kind, path)
		term, _ := s.GetUint64([]byte(keyVoteTerm))
		candidate, _ := s.Get([]byte(keyVoteCandidate))
		if term != 3 || string(candidate) != "n1" {
			t.Errorf("the vote is for %q in term %d", candidate, term)
		}
	})
}

// This fails if a release of Raft renames the keys that the store recognises.
func TestRaftVotesThroughOneRecord(t *testing.T) {
	eachKind(t, func(t *testing.T, kind Kind) {
		s, _ := mustOpen(t, kind, filepath.Join(t.TempDir(), "raft"))
		address, transport := raft.NewInmemTransport("")
		check(t, s.Bootstrap(raft.Configuration{Servers: []raft.Server{{ID: "n1", Address: address}}}))
		config := raft.DefaultConfig()
		config.LocalID, config.LogLevel = "n1", "off"
		config.HeartbeatTimeout, config.LeaderLeaseTimeout = 10*time.Millisecond, 10*time.Millisecond
		r, err := raft.NewRaft(config, &raft.MockFSM{}, s, s, raft.NewInmemSnapshotStore(), transport)
		check(t, err)
		<-r.LeaderCh()
		check(t, r.Shutdown().Error())

		check(t, s.Bootstrap(raft.Configuration{})) // too late to matter
		current, _ := s.GetUint64([]byte(keyCurrentTerm))
		if term, candidate, err := s.vote(); term != r.CurrentTerm() || term != current || string(candidate) != string(address) {
			t.Errorf("in term %d the vote is for %q in term %d: %v", current, candidate, term, err)
		}
	})
}

func TestFailedAndStalledWritesAreFaults(t *testing.T) {
	eachKind(t, func(t *testing.T, kind Kind) {
		s, faults := mustOpen(t, kind, filepath.Join(t.TempDir(), "raft"))
		result, full := make(chan error, 1), errors.New("no space left")
		s.Around = func(string, func() error) error { return <-result }
		result <- full
		if err := s.StoreLog(&raft.Log{}); !errors.Is(err, full) || !errors.Is(<-faults, full) {
			t.Errorf("a failed write: %v", err)
		}

		s.stallLimit = time.Millisecond
		go func() { t.Log(<-faults); result <- nil }()
		check(t, s.StoreLog(&raft.Log{})) // returns only once the stall was reported
	})
}

func TestARecentEntryIsNotServedOnceReplacedOrTrimmed(t *testing.T) {
	eachKind(t, func(t *testing.T, kind Kind) {
		s, _ := mustOpen(t, kind, filepath.Join(t.TempDir(), "raft"))
		check(t, s.StoreLogs([]*raft.Log{{Index: 1, Term: 1}, {Index: 2, Term: 1}, {Index: 3, Term: 1}}))
		check(t, s.DeleteRange(2, 3))
		check(t, s.StoreLog(&raft.Log{Index: 2, Term: 2}))
		var entry raft.Log
		if check(t, s.GetLog(2, &entry)); entry.Term != 2 {
			t.Errorf("entry 2 has term %d", entry.Term)
		}
		for _, index := range []uint64{0, 3, 9} {
			if err := s.GetLog(index, &entry); !errors.Is(err, raft.ErrLogNotFound) {
				t.Errorf("entry %d: %v", index, err)
			}
		}
	})
}

func TestAGapIsRefusedBeforeItIsWritten(t *testing.T) {
	eachKind(t, func(t *testing.T, kind Kind) {
		for _, change := range []func(*Store) error{
			func(s *Store) error { return s.StoreLog(&raft.Log{Index: 5}) },
			func(s *Store) error { return s.DeleteRange(2, 2) },
		} {
			h := newHistory(t, kind, 1, 0)
			h.entries = []raft.Log{{Index: 1}, {Index: 2}, {Index: 3}}
			check(t, h.store.StoreLogs([]*raft.Log{&h.entries[0], &h.entries[1], &h.entries[2]}))
			if change(h.store) == nil {
				t.Error("it succeeded")
			}
			h.reopen()
			check(t, holds(h.store, h.content))
		}
	})
}

func TestNothingIsWrittenAfterAFailure(t *testing.T) {
	eachKind(t, func(t *testing.T, kind Kind) {
		h := newHistory(t, kind, 1, 0)
		h.append()
		failure := h.store.StoreLogs([]*raft.Log{{Index: h.next}, {Index: h.next + 2}})
		if err := h.store.MarkUsed(); failure == nil || !errors.Is(err, errors.Unwrap(failure)) {
			t.Errorf("got %v, and then %v", failure, err)
		}
		h.reopen()
		check(t, holds(h.store, h.content))
	})
}

func TestSizesCountOnlyData(t *testing.T) {
	eachKind(t, func(t *testing.T, kind Kind) {
		h := newHistory(t, kind, 1, 0)
		for index := uint64(5); index < 10; index++ {
			check(t, h.store.StoreLog(&raft.Log{Index: index, Data: make([]byte, index), Extensions: []byte("x")}))
		}
		check(t, h.store.DeleteRange(0, 5))
		for range 2 {
			s := h.store
			got := [...]uint64{s.BytesBetween(0, 99), s.BytesBetween(6, 8), s.EntriesWithin(16), s.EntriesWithin(17), s.EntriesWithin(30)}
			if want := [...]uint64{30, 15, 1, 2, ^uint64(0)}; got != want {
				t.Errorf("got %v, want %v", got, want)
			}
			h.reopen()
		}
	})
}

func TestReadsRunAlongsideChanges(t *testing.T) {
	eachKind(t, func(t *testing.T, kind Kind) {
		h := newHistory(t, kind, 5, 0)
		var stop atomic.Bool
		var reader sync.WaitGroup
		defer reader.Wait()
		defer stop.Store(true)
		reader.Go(func() {
			for !stop.Load() {
				first, _ := h.store.FirstIndex()
				var entry raft.Log
				if err := h.store.GetLog(first+1, &entry); !errors.Is(err, raft.ErrLogNotFound) && (err != nil || entry.Index != first+1) {
					t.Errorf("entry %d: got entry %d, %v", first+1, entry.Index, err)
					return
				}
				runtime.Gosched()
			}
		})
		for range 100 {
			h.step()
		}
	})
}
