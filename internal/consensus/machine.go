package consensus

import (
	"fmt"
	"io"

	"github.com/hashicorp/raft"

	"github.com/cain42/cain/internal/consensus/highwater"
)

// A StateMachine is what the log is applied to. Apply, Snapshot and Restore are
// called one at a time. Raft cannot be told that one of them failed, so after
// an error the machine must stop the node itself.
type StateMachine interface {
	// Expect may be told of an entry that a follower is about to store, and that may never commit.
	// It runs alongside the other calls, and must not wait.
	Expect(index uint64, entry []byte)
	// Apply applies a committed entry. On the leader, Propose returns its result.
	Apply(index uint64, entry []byte) (result any, err error)
	// Snapshot captures the state, and returns a function that writes it. That
	// function runs alongside later calls, or not at all.
	Snapshot() (write func(io.Writer) error, err error)
	// Restore replaces the state with a snapshot's.
	Restore(snapshot io.Reader) error
	// AppliedIndex returns the index of the last entry applied. Raft's own
	// AppliedIndex also counts entries that are still queued.
	AppliedIndex() uint64
}

// An adapter makes a StateMachine a raft.FSM.
type adapter struct {
	machine   StateMachine
	committed func(highwater.Position)
	fatal     func(error)
}

type applyResult struct {
	value any
	err   error
}

func (a adapter) Apply(entry *raft.Log) any {
	a.committed(highwater.Position{Term: entry.Term, Index: entry.Index}) // first, so that the followers apply it at the same time
	value, err := a.machine.Apply(entry.Index, entry.Data)
	return applyResult{value, err}
}

func (a adapter) Restore(snapshot io.ReadCloser) error { return a.machine.Restore(snapshot) }

func (a adapter) Snapshot() (raft.FSMSnapshot, error) {
	write, err := a.machine.Snapshot()
	if err != nil {
		a.fatal(fmt.Errorf("take a snapshot: %w", err))
		return nil, err
	}
	return pendingSnapshot{write, a.fatal}, nil
}

type pendingSnapshot struct {
	write func(io.Writer) error
	fatal func(error)
}

func (s pendingSnapshot) Persist(sink raft.SnapshotSink) error {
	err := s.write(sink)
	if err == nil {
		err = sink.Close() // here, because Raft would only log a failure
	}
	if err != nil {
		s.fatal(fmt.Errorf("take a snapshot: %w", err))
	}
	return err
}

func (pendingSnapshot) Release() {}
