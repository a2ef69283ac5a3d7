package segments

import (
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

func open(t *testing.T, path string) (*Store, chan error) {
	t.Helper()
	faults := make(chan error, 8)
	s, err := Open(path, time.Hour, func(err error) { faults <- err })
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
	s, faults := open(t, filepath.Join(t.TempDir(), "raft"))
	if err := s.GetLog(1, &raft.Log{}); err != raft.ErrLogNotFound { //nolint:errorlint // as Raft does
		t.Errorf("a missing entry: %v", err)
	}
	_, termErr := s.GetUint64([]byte(keyVoteTerm))
	_, candidateErr := s.Get([]byte(keyVoteCandidate))
	if termErr.Error() != "not found" || candidateErr.Error() != "not found" || len(faults) > 0 {
		t.Errorf("a missing vote: %v, %v, %d faults", termErr, candidateErr, len(faults))
	}
}

func TestHalfSavedVoteLeavesTheOldOne(t *testing.T) {
	path := filepath.Join(t.TempDir(), "raft")
	s, _ := open(t, path)
	check(t, s.SetUint64([]byte(keyVoteTerm), 3))
	check(t, s.Set([]byte(keyVoteCandidate), []byte("n1")))
	check(t, s.SetUint64([]byte(keyVoteTerm), 4))
	check(t, s.Close())

	s, _ = open(t, path)
	term, _ := s.GetUint64([]byte(keyVoteTerm))
	candidate, _ := s.Get([]byte(keyVoteCandidate))
	if term != 3 || string(candidate) != "n1" {
		t.Errorf("the vote is for %q in term %d", candidate, term)
	}
}

// This fails if a release of Raft renames the keys that the store recognises.
func TestRaftVotesThroughOneRecord(t *testing.T) {
	s, _ := open(t, filepath.Join(t.TempDir(), "raft"))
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
}

func TestFailedAndStalledWritesAreFaults(t *testing.T) {
	s, faults := open(t, filepath.Join(t.TempDir(), "raft"))
	result, full := make(chan error, 1), errors.New("no space left")
	s.Around = func(string, func() error) error { return <-result }
	result <- full
	if err := s.StoreLog(&raft.Log{}); !errors.Is(err, full) || !errors.Is(<-faults, full) {
		t.Errorf("a failed write: %v", err)
	}

	s.stallLimit = time.Millisecond
	go func() { t.Log(<-faults); result <- nil }()
	check(t, s.StoreLog(&raft.Log{})) // returns only once the stall was reported
}

func TestARecentEntryIsNotServedOnceReplacedOrTrimmed(t *testing.T) {
	s, _ := open(t, filepath.Join(t.TempDir(), "raft"))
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
}
