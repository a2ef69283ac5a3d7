package consensus

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/cain42/cain/internal/consensus/highwater"
	"github.com/cain42/cain/internal/util/disk"
	"github.com/cain42/cain/internal/util/watch"
)

// openSnapshots keeps one snapshot: the log is trimmed to the newest, so Raft
// could not start from an older one.
func openSnapshots(dataDir string, watchdog disk.Watchdog, log hclog.Logger) (*snapshotStore, error) {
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
	return &snapshotStore{SnapshotStore: store, dir: dir, disk: watchdog, saved: func(highwater.Position) {}}, err
}

// A snapshotStore stops the node at any disk error with a snapshot, whether taken
// here or received. Raft would only log it, and retry for ever.
type snapshotStore struct {
	raft.SnapshotStore
	dir    string
	disk   disk.Watchdog
	newest watch.Value[uint64] // the index of the newest snapshot
	saved  func(last highwater.Position)
}

func (s *snapshotStore) must(step string, do func() error) error {
	err := s.disk.Do(step, do)
	if err != nil {
		s.disk.Fatal(err)
	}
	return err
}

func (s *snapshotStore) Create(version raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, transport raft.Transport) (raft.SnapshotSink, error) {
	sink := &snapshotSink{store: s, meta: raft.SnapshotMeta{Version: version, Index: index, Term: term, Configuration: members, ConfigurationIndex: membersIndex}}
	err := s.must(disk.StepSnapshotCreate, func() (err error) {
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
	err = s.disk.Do(disk.StepSnapshotOpen, func() (err error) {
		if meta, source, err = s.SnapshotStore.Open(id); err != nil {
			return err
		}
		if err = s.checkMeta(meta); err != nil {
			source.Close()
		}
		return err
	})
	if err == nil {
		return meta, source, nil
	}
	if !errors.Is(err, fs.ErrNotExist) || !s.replaced(id) {
		s.disk.Fatal(fmt.Errorf("%w; %s is damaged or cannot be read", err, filepath.Join(s.dir, id)))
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
	meta   raft.SnapshotMeta
	closed bool
}

func (s *snapshotSink) Write(p []byte) (written int, err error) {
	err = s.store.must(disk.StepSnapshotWrite, func() (err error) {
		written, err = s.SnapshotSink.Write(p)
		return err
	})
	s.meta.Size += int64(written)
	return written, err
}

// Close is called by both Persist and Raft.
func (s *snapshotSink) Close() error {
	if s.closed {
		return nil
	}
	s.closed = true
	s.meta.ID = s.ID()
	if err := s.store.must(disk.StepSnapshotSave, func() error {
		// Close renames the folder, so a snapshot never lacks its checksum.
		if err := writeSum(filepath.Join(s.store.dir, s.ID()+".tmp"), &s.meta); err != nil {
			return err
		}
		return s.SnapshotSink.Close()
	}); err != nil {
		return err
	}
	s.store.newest.Update(func(newest *uint64) bool { *newest = max(*newest, s.meta.Index); return true })
	s.store.saved(highwater.Position{Term: s.meta.Term, Index: s.meta.Index})
	return nil
}
