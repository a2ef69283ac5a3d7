package consensus

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/raft"

	"github.com/cain42/cain/internal/consensus/highwater"
	"github.com/cain42/cain/internal/failpoint"
	"github.com/cain42/cain/internal/util/disk"
	"github.com/cain42/cain/internal/util/watch"
)

const (
	marksFile         = "highwater"
	marksSyncInterval = time.Second
)

// ErrForgot reports a node whose disk has lost something that it had stored.
var ErrForgot = errors.New("this node has lost data that it had stored")

// Forgot returns the error for such a node, given the evidence.
func Forgot(format string, args ...any) error {
	return fmt.Errorf("%w: %s; its disk is faulty, or its folder is an older copy. Its votes could undo decisions, so it cannot rejoin under this id: use 'cainctl cluster remove', and add a node with a new id",
		ErrForgot, fmt.Sprintf(format, args...))
}

// A Mark is how far a node has come: its term, and its last committed entry.
type Mark = highwater.Mark

// Marks compare a node's log with how far the node is known to have come.
type Marks struct {
	id   string
	file *highwater.File
	disk disk.Watchdog
	// reached is the furthest that the log has been since the node started.
	reached watch.Value[highwater.Position]
}

func openMarks(c *Config) (*Marks, error) {
	file, err := highwater.Open(filepath.Join(c.DataDir, marksFile))
	if err != nil {
		return nil, err
	}
	return &Marks{id: c.ID, file: file, disk: c.Disk}, nil
}

func (m *Marks) must(err error) {
	if err != nil && !errors.Is(err, os.ErrClosed) { // an RPC may end after the node has
		m.disk.Fatal(fmt.Errorf("save the high-water marks: %w", err))
	}
}

// stored notes what has become durable.
func (m *Marks) stored(own highwater.Own) {
	m.reached.Update(func(p *highwater.Position) bool { *p = p.Max(own.Last).Max(own.Committed); return true })
	m.must(m.file.Raise(own))
}

func (m *Marks) committed(at highwater.Position) {
	m.stored(highwater.Own{Mark: highwater.Mark{Committed: at}})
}

// check refuses a storage that is behind the marks.
func (m *Marks) check(s *Storage) error {
	have, snapshot, err := s.extent()
	want := m.file.Own()
	switch {
	case err != nil, failpoint.TrustsDisk():
		return err
	case have.Term < want.Term:
		return Forgot("it had reached term %d, and now has %d", want.Term, have.Term)
	case have.VoteTerm < want.VoteTerm:
		return Forgot("it had voted in term %d, and its last vote is now in %d", want.VoteTerm, have.VoteTerm)
	}
	end := have.Last.Max(snapshot)
	for _, p := range []highwater.Position{want.Committed, want.Last} {
		// A leader's snapshot settles every index that it covers, whatever the terms were.
		if end.Before(p) && snapshot.Index < p.Index {
			return Forgot("its Raft log had reached %v, and now ends at %v", p, end)
		}
	}
	return nil
}

// start runs repair, which may shorten the log, and then marks what the storage has.
func (m *Marks) start(s *Storage, repair func() error) error {
	if err := m.check(s); err != nil {
		return err
	}
	if err := m.file.ForgetLast(); err != nil {
		return err
	}
	if err := repair(); err != nil {
		return err
	}
	have, snapshot, err := s.extent()
	have.Committed = snapshot
	m.stored(have)
	return err
}

func (m *Marks) syncRegularly(ctx context.Context) {
	for watch.Tick(ctx, marksSyncInterval) {
		m.must(m.disk.Do(disk.StepMarksSync, m.file.Sync))
	}
}

// Of returns how far a node, which may be this one, is known to have come.
func (m *Marks) Of(id string) highwater.Mark {
	if id == m.id {
		return m.file.Own().Mark
	}
	return m.file.Peer(id)
}

// Saw notes how far a peer has come.
func (m *Marks) Saw(id string, mark highwater.Mark) {
	if id != m.id && mark != (highwater.Mark{}) {
		m.must(m.file.RaisePeer(id, mark))
	}
}

// CheckSeen compares this node with how far a peer has seen it come. If the node is behind that,
// the peer's mark becomes its own, so that it also refuses to start while that peer is down.
func (m *Marks) CheckSeen(peer string, seen highwater.Mark) (err error) {
	switch term, end := m.file.Own().Term, m.reached.Get(); {
	case failpoint.TrustsDisk(), failpoint.Planted(failpoint.IgnoredPeerMarks):
		return nil
	case end.Before(seen.Committed):
		err = Forgot("%s has seen it store %v, and its Raft log ends at %v", peer, seen.Committed, end)
	case term < seen.Term:
		err = Forgot("%s has seen it in term %d, and it has %d", peer, seen.Term, term)
	default:
		return nil
	}
	return errors.Join(err, m.file.Raise(highwater.Own{Mark: seen}), m.file.Sync())
}

// The keys under which Raft saves its term and its vote.
var (
	keyTerm     = []byte("CurrentTerm")
	keyVoteTerm = []byte("LastVoteTerm")
)

// votes returns the term, and that of the last vote.
func votes(store raft.StableStore) highwater.Own {
	// The store stops the node at any error but a missing key.
	term, _ := store.GetUint64(keyTerm)
	voteTerm, _ := store.GetUint64(keyVoteTerm)
	return highwater.Own{Mark: highwater.Mark{Term: term}, VoteTerm: voteTerm}
}

// extent returns what the log store has, and the last entry of the snapshot.
func (s *Storage) extent() (have highwater.Own, snapshot highwater.Position, err error) {
	have = votes(s.log)
	saved, err := s.snapshots.List()
	if err != nil {
		return have, snapshot, err
	}
	if len(saved) > 0 {
		snapshot = highwater.Position{Term: saved[0].Term, Index: saved[0].Index}
	}
	last, err := s.log.LastIndex()
	if err != nil || last == 0 {
		return have, snapshot, err
	}
	var entry raft.Log
	err = s.log.GetLog(last, &entry)
	have.Last = highwater.Position{Term: entry.Term, Index: last}
	return have, snapshot, err
}

// A markedLog keeps the marks in step with the log.
type markedLog struct {
	logStore
	marks *Marks
}

func (l markedLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l markedLog) StoreLogs(entries []*raft.Log) error {
	err := l.logStore.StoreLogs(entries)
	if last := entries[len(entries)-1]; err == nil {
		l.marks.stored(highwater.Own{Last: highwater.Position{Term: last.Term, Index: last.Index}})
	}
	return err
}

func (l markedLog) DeleteRange(first, last uint64) error {
	// Entries that a snapshot covers may go with no change to the marks.
	if end, _ := l.LastIndex(); last >= end && end > l.snapshots.newest.Get() {
		if err := l.marks.disk.Do(disk.StepMarksSync, l.marks.file.ForgetLast); err != nil {
			l.marks.must(err)
			return err
		}
	}
	return l.logStore.DeleteRange(first, last)
}

func (l markedLog) Set(key, value []byte) error {
	defer func() { l.marks.stored(votes(l.logStore)) }()
	return l.logStore.Set(key, value)
}

func (l markedLog) SetUint64(key []byte, value uint64) error {
	defer func() { l.marks.stored(votes(l.logStore)) }()
	return l.logStore.SetUint64(key, value)
}
