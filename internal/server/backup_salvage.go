package server

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/cain42/cain/internal/consensus/segments"
	"github.com/cain42/cain/internal/server/backup"
	"github.com/cain42/cain/internal/server/journal"
)

// Salvage saves at path a backup of a stopped node: its snapshot and all of its
// log, committed or not. No majority certifies it. The node's data stays as it is.
func Salvage(config Config, path string) (*backup.Backup, error) {
	logPath := filepath.Join(config.DataDir, logDir)
	if _, err := os.Stat(logPath); err != nil { // Open would create it
		return nil, fmt.Errorf("the node has no Raft log: %w", err)
	}
	// Its lock keeps the node from starting meanwhile. Faults come back as errors too.
	store, err := segments.Open(logPath, offlineStallLimit, func(error) {})
	if err != nil {
		return nil, err
	}
	defer store.Close()

	// Entries that never committed must not reach the node's own journal.
	scratch, err := os.MkdirTemp(filepath.Dir(path), ".salvage-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	if err := os.CopyFS(scratch, os.DirFS(filepath.Join(config.DataDir, "journal"))); err != nil {
		return nil, fmt.Errorf("copy the node's journal: %w", err)
	}
	j, err := journal.Open(scratch)
	if err != nil {
		return nil, fmt.Errorf("open a copy of the node's journal: %w", err)
	}
	defer j.Close()

	r := newReplica(j, config.Trust, func(_, _ uint64) {}, func(error) {})
	if err := replayAll(r, store, config.DataDir); err != nil {
		return nil, err
	}
	source, err := captureBackup(r, &config)
	if err != nil {
		return nil, err
	}
	return backup.Save(path, config.Trust, source.Write)
}

func replayAll(r *replica, store *segments.Store, dataDir string) error {
	snapshots, err := openSnapshots(dataDir, hclog.NewNullLogger())
	if err == nil {
		_, err = joinLog(store, snapshots)
	}
	if err != nil {
		return err
	}
	covered, err := replaySnapshot(r, snapshots)
	if err != nil {
		return err
	}
	last, err := store.LastIndex()
	if err != nil {
		return err
	}
	for index := covered + 1; index <= last; index++ {
		var entry raft.Log
		if err := store.GetLog(index, &entry); err != nil {
			return fmt.Errorf("entry %d: %w", index, err)
		}
		if entry.Type != raft.LogCommand {
			continue
		}
		if err, failed := r.Apply(&entry).(error); failed {
			return err
		}
	}
	return nil
}

// replaySnapshot returns the index of the last entry that the snapshot covers, or 0 if there is none.
func replaySnapshot(r *replica, snapshots raft.SnapshotStore) (uint64, error) {
	saved, err := snapshots.List()
	if err != nil || len(saved) == 0 {
		return 0, err
	}
	meta, source, err := snapshots.Open(saved[0].ID)
	if err != nil {
		return 0, fmt.Errorf("open the node's snapshot: %w", err)
	}
	return meta.Index, errors.Join(r.Restore(source), source.Close())
}
