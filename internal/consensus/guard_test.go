package consensus

import (
	"errors"
	"io"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/consensus/highwater"
	"github.com/cain42/cain/internal/util/disk"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openNode(t *testing.T, dir string) *Node {
	t.Helper()
	n, err := Open(Config{ID: "n1", DataDir: dir, DefaultLogStore: clusterdir.StoreBolt, Tuning: clusterdir.Tuning{}.WithDefaults(),
		Log: hclog.NewNullLogger(), Disk: disk.Watchdog{StallLimit: time.Minute, Fatal: func(err error) { t.Error(err) }}})
	check(t, err)
	return n
}

// entries returns a run of commands that starts at first, with the given terms.
func entries(first uint64, terms ...uint64) (run []*raft.Log) {
	for i, term := range terms {
		run = append(run, &raft.Log{Index: first + uint64(i), Term: term, Type: raft.LogCommand})
	}
	return run
}

func saveSnapshot(t *testing.T, n *Node, term, index uint64) {
	t.Helper()
	_, transport := raft.NewInmemTransport("")
	sink, err := n.Storage.snapshots.Create(raft.SnapshotVersionMax, index, term, raft.Configuration{}, 0, transport)
	check(t, err)
	check(t, sink.Close())
}

type emptyMachine struct{ raft.FSM }

func (emptyMachine) Restore(io.ReadCloser) error { return nil }

// guarded returns the guard of a follower in term 5. Its log has the terms 1, 2, 2, 4, 4 and 4, and
// entry 4 is the last that is committed.
func guarded(t *testing.T, snapshotAtCommit bool) guard {
	n := openNode(t, t.TempDir())
	store := markedLog{logStore{n.Storage.log, n.Storage.snapshots}, n.Marks}
	check(t, errors.Join(store.SetUint64(keyTerm, 5), store.StoreLogs(entries(1, 1, 2, 2, 4, 4, 4))))
	n.Marks.committed(highwater.Position{Term: 4, Index: 4})
	if snapshotAtCommit {
		saveSnapshot(t, n, 4, 4)
	}
	_, transport := raft.NewInmemTransport("")
	var err error
	n.raft, err = raft.NewRaft(n.config.raftConfig(), emptyMachine{}, store, store, n.Storage.snapshots, transport)
	check(t, err)
	t.Cleanup(func() { check(t, errors.Join(n.Wait(), n.Close())) })
	return guard{node: n}
}

func appendAfter(term, prevTerm, prevIndex uint64, terms ...uint64) *raft.AppendEntriesRequest {
	return &raft.AppendEntriesRequest{Term: term, PrevLogTerm: prevTerm, PrevLogEntry: prevIndex, Entries: entries(prevIndex+1, terms...)}
}

func TestTheGuardRefusesOnlyALeaderThatContradictsCommittedEntries(t *testing.T) {
	t.Parallel()
	withLog, withSnapshot := guarded(t, false), guarded(t, true)
	for name, c := range map[string]struct {
		request any
		// A snapshot keeps the term of its last entry only, so it shows less than the log.
		byLog, bySnapshot bool
	}{
		"a heartbeat":                     {request: appendAfter(5, 0, 0)},
		"a vote request":                  {request: &raft.RequestVoteRequest{Term: 6, LastLogTerm: 1, LastLogIndex: 1}},
		"new entries":                     {request: appendAfter(5, 4, 6, 5, 5)},
		"entries that it has":             {request: appendAfter(5, 0, 0, 1, 2, 2, 4, 4)},
		"a new tail":                      {request: appendAfter(6, 4, 4, 6, 6)},
		"a probe within another tail":     {request: appendAfter(7, 6, 6)},
		"a deposed leader":                {request: appendAfter(3, 2, 3, 3, 3)},
		"a later snapshot":                {request: &raft.InstallSnapshotRequest{Term: 6, LastLogTerm: 6, LastLogIndex: 9}},
		"an earlier snapshot":             {request: &raft.InstallSnapshotRequest{Term: 5, LastLogTerm: 2, LastLogIndex: 3}},
		"a later term at the commit":      {appendAfter(6, 2, 3, 6), true, true},
		"an earlier term at the commit":   {appendAfter(6, 2, 3, 2), true, true},
		"an earlier term after it":        {appendAfter(6, 3, 7, 3), true, true},
		"another term before it":          {appendAfter(6, 2, 2, 3), true, false},
		"entries that follow another one": {appendAfter(6, 6, 4, 6), true, true},
		"a snapshot that replaces it":     {&raft.InstallSnapshotRequest{Term: 6, LastLogTerm: 6, LastLogIndex: 4}, true, true},
		"a snapshot that skips its term":  {&raft.InstallSnapshotRequest{Term: 6, LastLogTerm: 3, LastLogIndex: 9}, true, true},
	} {
		if err := withLog.Check("n2", c.request); (err != nil) != c.byLog {
			t.Errorf("%s, with the whole log: %v", name, err)
		}
		if err := withSnapshot.Check("n2", c.request); (err != nil) != c.bySnapshot {
			t.Errorf("%s, with a snapshot: %v", name, err)
		}
	}
}

func TestTheGuardCreditsAnEntryOnlyToTheLeaderOfItsTerm(t *testing.T) {
	t.Parallel()
	g := guarded(t, false)
	check(t, errors.Join(g.Check("n2", appendAfter(4, 0, 0)), g.Check("n3", appendAfter(3, 0, 0)), g.Check("n3", &raft.RequestVoteRequest{Term: 4})))
	if got, want := g.node.Marks.Of("n2"), (highwater.Mark{Term: 4, Committed: highwater.Position{Term: 4, Index: 4}}); got != want {
		t.Errorf("the leader's mark is %v, want %v", got, want)
	}
	if got := g.node.Marks.Of("n3"); got != (highwater.Mark{}) {
		t.Errorf("another node's mark is %v", got)
	}
}
