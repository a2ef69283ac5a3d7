package server

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/cain42/cain/internal/util/watch"
)

// openSnapshots keeps one snapshot: the log is trimmed to the newest, so Raft
// could not start from an older one.
func openSnapshots(dataDir string, log hclog.Logger) (raft.SnapshotStore, error) {
	store, err := raft.NewFileSnapshotStoreWithLogger(dataDir, 1, log)
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(dataDir, "snapshots")
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".tmp" { // left by a crash; Raft never removes them
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return store, err
}

// joinLog makes sure that the log carries on from the snapshot, and returns the
// snapshot's index. At a gap between them Raft would panic.
func joinLog(log raft.LogStore, snapshots raft.SnapshotStore) (uint64, error) {
	first, firstErr := log.FirstIndex()
	last, lastErr := log.LastIndex()
	saved, err := snapshots.List()
	if err := errors.Join(firstErr, lastErr, err); err != nil {
		return 0, err
	}
	var snapshot raft.SnapshotMeta
	if len(saved) > 0 {
		snapshot = *saved[0]
		// meta.json has no checksum, but the id repeats the two figures that matter.
		if !strings.HasPrefix(snapshot.ID, fmt.Sprintf("%d-%d-", snapshot.Term, snapshot.Index)) {
			return 0, fmt.Errorf("the snapshot %q is damaged: its meta.json gives term %d and index %d", snapshot.ID, snapshot.Term, snapshot.Index)
		}
	}
	switch {
	case first > snapshot.Index+1:
		return 0, errors.New("the Raft log was trimmed, and the snapshot that replaced its start is missing or damaged")
	case first == 0 || first == snapshot.Index+1:
		return snapshot.Index, nil
	}
	var entry raft.Log
	if err := log.GetLog(snapshot.Index, &entry); err != nil && !errors.Is(err, raft.ErrLogNotFound) {
		return 0, err
	}
	if entry.Term == snapshot.Term {
		return snapshot.Index, nil
	}
	// A crash came between saving a leader's snapshot and dropping the old log,
	// whose entries may never have committed.
	return snapshot.Index, log.DeleteRange(first, last)
}

// A snapshotStore stops the node at any fault under a snapshot, taken here or
// received. Raft would only log it, and try again without end.
type snapshotStore struct {
	raft.SnapshotStore
	node   *Node
	newest watch.Value[uint64] // the index of the newest snapshot
}

func (s *snapshotStore) must(step string, do func() error) error {
	err := s.node.onDisk(step, do)
	if err != nil {
		s.node.fatal(err)
	}
	return err
}

func (s *snapshotStore) Create(version raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, transport raft.Transport) (raft.SnapshotSink, error) {
	sink := &snapshotSink{store: s, index: index}
	err := s.must(StepSnapshotCreate, func() (err error) {
		sink.SnapshotSink, err = s.SnapshotStore.Create(version, index, term, members, membersIndex, transport)
		return err
	})
	if err != nil {
		return nil, err
	}
	return sink, nil
}

// Open checks the whole snapshot against its checksum.
func (s *snapshotStore) Open(id string) (meta *raft.SnapshotMeta, source io.ReadCloser, err error) {
	err = s.node.onDisk(StepSnapshotOpen, func() (err error) {
		meta, source, err = s.SnapshotStore.Open(id)
		return err
	})
	if err == nil {
		return meta, source, nil
	}
	if !errors.Is(err, fs.ErrNotExist) || !s.replaced(id) {
		s.node.fatal(fmt.Errorf("%w; %s is damaged or cannot be read", err, filepath.Join(s.node.config.DataDir, "snapshots", id)))
	}
	return nil, nil, err
}

// replaced reports whether a newer snapshot has taken the place of one that Raft listed.
func (s *snapshotStore) replaced(id string) bool {
	saved, err := s.List()
	return err == nil && (len(saved) == 0 || saved[0].ID != id)
}

type snapshotSink struct {
	raft.SnapshotSink
	store  *snapshotStore
	index  uint64
	closed bool
}

func (s *snapshotSink) Write(p []byte) (written int, err error) {
	err = s.store.must(StepSnapshotWrite, func() (err error) {
		written, err = s.SnapshotSink.Write(p)
		return err
	})
	return written, err
}

// Close is called by both Persist and Raft.
func (s *snapshotSink) Close() error {
	if s.closed {
		return nil
	}
	s.closed = true
	if err := s.store.must(StepSnapshotSave, s.SnapshotSink.Close); err != nil {
		return err
	}
	s.store.newest.Update(func(newest *uint64) bool { *newest = max(*newest, s.index); return true })
	return nil
}
