package consensus

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/raft"

	"github.com/cain42/cain/internal/failpoint"
	"github.com/cain42/cain/internal/util/durable"
)

// sumFile, in a snapshot's folder, is a checksum of its meta.json. Raft has none for that file,
// though it lists the voters: one wrong bit can let a node elect itself.
const sumFile = "meta.sum"

func metaSum(m *raft.SnapshotMeta) []byte {
	text := fmt.Appendf(nil, "%d %q %d %d %d %d", m.Version, m.ID, m.Index, m.Term, m.ConfigurationIndex, m.Size)
	for _, s := range m.Configuration.Servers {
		text = fmt.Appendf(text, " %d %q %q", s.Suffrage, s.ID, s.Address)
	}
	return fmt.Appendf(nil, "%x\n", sha256.Sum256(text))
}

func writeSum(dir string, meta *raft.SnapshotMeta) error {
	return durable.Replace(filepath.Join(dir, sumFile), metaSum(meta))
}

// checkMeta compares meta.json with its checksum. Of a snapshot that an earlier release wrote,
// which has none, it checks what it can.
func (s *snapshotStore) checkMeta(meta *raft.SnapshotMeta) error {
	damaged := func(why string) error {
		return fmt.Errorf("the snapshot %q is damaged: its meta.json %s", filepath.Join(s.dir, meta.ID), why)
	}
	if !strings.HasPrefix(meta.ID, fmt.Sprintf("%d-%d-", meta.Term, meta.Index)) {
		return damaged(fmt.Sprintf("gives term %d and index %d", meta.Term, meta.Index))
	}
	if failpoint.Planted(failpoint.UncheckedSnapshotMeta) {
		return nil
	}
	switch sum, err := os.ReadFile(filepath.Join(s.dir, meta.ID, sumFile)); {
	case err == nil && !bytes.Equal(sum, metaSum(meta)):
		return damaged("does not match " + sumFile)
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	listed := map[raft.ServerID]bool{}
	for _, server := range meta.Configuration.Servers {
		if listed[server.ID] {
			return damaged(fmt.Sprintf("lists the node %q twice", server.ID))
		}
		listed[server.ID] = true
	}
	return nil
}

// List implements raft.SnapshotStore.
func (s *snapshotStore) List() ([]*raft.SnapshotMeta, error) {
	saved, err := s.SnapshotStore.List()
	if err != nil || len(saved) == 0 {
		return nil, err
	}
	if err := s.checkMeta(saved[0]); err != nil {
		s.disk.Fatal(err)
		return nil, err
	}
	return saved, nil
}

// addMissingSum gives a checksum to a snapshot that an earlier release wrote.
func (s *snapshotStore) addMissingSum() error {
	saved, err := s.List()
	if err != nil || len(saved) == 0 {
		return err
	}
	dir := filepath.Join(s.dir, saved[0].ID)
	if _, err := os.Stat(filepath.Join(dir, sumFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := writeSum(dir, saved[0]); err != nil {
		return fmt.Errorf("the snapshot %q is damaged or cannot be written to: %w", dir, err)
	}
	return nil
}
