package server

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"

	"github.com/hashicorp/raft"

	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/server/journal"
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
	replica  *replica
}

// Snapshot implements raft.FSM. Raft never runs it alongside Apply or Restore.
func (r *replica) Snapshot() (raft.FSMSnapshot, error) {
	p := r.progress.Get()
	s := &snapshot{header: snapshotHeader{snapshotMagic, snapshotFormat, p.index, p.size}, replica: r}
	err := r.view(func(state *fsm.State) { s.state = state.Snapshot() })
	if err == nil {
		s.frontier, err = r.journal.Frontier(p.size)
	}
	if err != nil {
		r.fatal(fmt.Errorf("take a snapshot: %w", err))
		return nil, err
	}
	return s, nil
}

// Persist syncs the journal first, because Raft then drops the entries that it
// could be derived from.
func (s *snapshot) Persist(sink raft.SnapshotSink) error {
	err := s.replica.onDisk(StepJournalSync, s.replica.journal.Sync)
	if err == nil {
		err = s.write(sink)
	}
	if err == nil {
		err = sink.Close() // here, or Raft would only log a failure
	}
	if err != nil {
		s.replica.fatal(fmt.Errorf("take a snapshot: %w", err))
	}
	return err
}

func (s *snapshot) Release() {}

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

// Restore implements raft.FSM. After a failure Raft would go on applying
// entries to the old state, so the node stops.
func (r *replica) Restore(source io.ReadCloser) error {
	return r.change(func() error {
		if err := r.restore(source); err != nil {
			return fmt.Errorf("restore a snapshot: %w", err)
		}
		return nil
	})
}

// restore checks all that it can before it changes the journal, which it does
// in one step, and then the state.
func (r *replica) restore(source io.Reader) error {
	var s *snapshot
	if err := r.onDisk(StepSnapshotRead, func() (err error) {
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
	if err := r.onDisk(StepJournalRestore, func() error { return r.journal.Restore(size, s.frontier) }); err != nil {
		return err
	}
	root, err := r.journal.RootAt(size)
	if err != nil {
		return err
	}
	r.state = state
	r.progress.Set(progress{s.header.Applied, size, root, state.Trust()})
	r.restores.Update(func(count *int) bool { *count++; return true })
	return nil
}
