package replica

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"

	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/server/journal"
	"github.com/cain42/cain/internal/util/disk"
)

// A snapshot is a snapshotHeader, big-endian; the journal's frontier, a hash
// for each set bit of its size; and the state machine's bytes. Raft's snapshot
// store adds the checksum.
const snapshotFormat = 1

var snapshotMagic = [8]byte{'C', 'A', 'I', 'N', 'S', 'N', 'A', 'P'}

type snapshotHeader struct {
	Magic       [8]byte
	Format      uint32
	Applied     uint64
	JournalSize int64
}

type snapshot struct {
	header   snapshotHeader
	frontier []journal.Hash
	state    []byte
}

// Snapshot implements consensus.StateMachine. It only copies the state, which is encoded when it is written.
func (r *Replica) Snapshot() (func(io.Writer) error, error) {
	p := r.progress.Get()
	var state func() []byte
	if err := r.View(func(s *fsm.State) { state = s.Capture() }); err != nil {
		return nil, err
	}
	write, err := NewSnapshot(p.Index, state, r.Journal, p.Size)
	return func(w io.Writer) error {
		// First, because Raft then drops the entries that the journal could be derived from.
		if err := r.disk.Do(disk.StepJournalSync, r.syncFiles); err != nil {
			return err
		}
		return write(w)
	}, err
}

// NewSnapshot returns a function that writes the snapshot of a state that has
// applied the log up to index, and goes with the first size records of j.
func NewSnapshot(index uint64, state func() []byte, j *journal.Journal, size int64) (write func(io.Writer) error, err error) {
	s := &snapshot{header: snapshotHeader{snapshotMagic, snapshotFormat, index, size}}
	s.frontier, err = j.Frontier(size)
	return func(w io.Writer) error {
		whole := *s
		whole.state = state()
		return whole.write(w)
	}, err
}

func (s *snapshot) write(w io.Writer) error {
	if err := errors.Join(binary.Write(w, binary.BigEndian, s.header), binary.Write(w, binary.BigEndian, s.frontier)); err != nil {
		return err
	}
	_, err := w.Write(s.state)
	return err
}

func readSnapshot(source io.Reader) (*snapshot, error) {
	data, err := io.ReadAll(source)
	if err != nil {
		return nil, err
	}
	var s snapshot
	rest := bytes.NewBuffer(data)
	if err := binary.Read(rest, binary.BigEndian, &s.header); err != nil || s.header.Magic != snapshotMagic {
		return nil, errors.New("it is not a CAIN snapshot")
	}
	if s.header.Format != snapshotFormat {
		return nil, fmt.Errorf("it has format %d, and this release reads %d; upgrade this node", s.header.Format, snapshotFormat)
	}
	s.frontier = make([]journal.Hash, bits.OnesCount64(uint64(s.header.JournalSize)))
	if err := binary.Read(rest, binary.BigEndian, s.frontier); err != nil {
		return nil, errors.New("it is cut short")
	}
	s.state = rest.Bytes()
	return &s, nil
}

// Restore implements consensus.StateMachine. After a failure Raft would go on applying
// entries to the old state, so the node stops.
func (r *Replica) Restore(source io.Reader) error {
	return r.change(func() error {
		if err := r.restore(source); err != nil {
			return fmt.Errorf("restore a snapshot: %w", err)
		}
		return nil
	})
}

// restore checks all that it can before it changes the journal, which it does
// in one step, and then the state.
func (r *Replica) restore(source io.Reader) error {
	var s *snapshot
	if err := r.disk.Do(disk.StepSnapshotRead, func() (err error) {
		s, err = readSnapshot(source)
		return err
	}); err != nil {
		return err
	}
	state, err := fsm.Restore(s.state)
	if err != nil {
		return err
	}
	size := s.header.JournalSize
	if state.JournalSize() != size {
		return fmt.Errorf("its state has %d records and its journal %d", state.JournalSize(), size)
	}
	if err := r.checkGenesis(state); err != nil {
		return err
	}
	if err := r.disk.Do(disk.StepJournalRestore, func() error { return r.Journal.Restore(size, s.frontier) }); err != nil {
		return err
	}
	root, err := r.Journal.RootAt(size)
	if err != nil {
		return err
	}
	r.state = state
	r.restoreDetails(s.header.Applied)
	r.progress.Set(Progress{s.header.Applied, size, root, state.RulesVersion(), state.Trust(), state.OpenFork() != nil, state.Archived()})
	r.restores.Update(func(count *int) bool { *count++; return true })
	return nil
}

// NextRestore returns a channel that is closed when a snapshot is next restored.
func (r *Replica) NextRestore() <-chan struct{} {
	_, restored := r.restores.Watch()
	return restored
}
