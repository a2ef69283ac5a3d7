package server

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/consensus/segments"
	"github.com/cain42/cain/internal/server/backup"
	"github.com/cain42/cain/internal/server/journal"
)

const (
	// seedIndex is where a restored cluster's log starts. Were it 1, a node that
	// joins would be sent the log alone, and never the snapshot with the state.
	seedIndex, seedTerm = 2, 1
	seedBatchBytes      = 1 << 20
	offlineStallLimit   = time.Minute
)

// RestoreCluster writes to dir a new cluster that continues a backup from the
// time now. It reads and verifies the rest of b, and changes b.State.
func RestoreCluster(b *backup.Backup, dir string, nodes []clusterdir.Node, options clusterdir.Options, now time.Time) (*client.Profile, error) {
	return clusterdir.InitSeeded(dir, nodes, options, func(stage string) error {
		config, err := LoadConfig(clusterdir.NodeConfigPath(stage, nodes[0].ID), io.Discard, hclog.Off)
		if err != nil {
			return err
		}
		s, err := seedJournal(filepath.Join(config.DataDir, "journal"), b, config, now)
		if err != nil {
			return err
		}
		for i, node := range nodes {
			file, err := clusterdir.LoadNodeConfig(clusterdir.NodeConfigPath(stage, node.ID))
			if err == nil && i > 0 {
				err = copyPrivate(filepath.Join(file.DataDir, "journal"), filepath.Join(config.DataDir, "journal"))
			}
			if err != nil {
				return err
			}
			if err := errors.Join(seedRaft(file.DataDir, nodes, s), os.Remove(file.BootstrapMarker())); err != nil {
				return err
			}
		}
		return nil
	})
}

// seedJournal writes the backup's records and those of the restore, and returns the snapshot that goes with them.
func seedJournal(dir string, b *backup.Backup, config Config, now time.Time) (s *snapshot, err error) {
	j, err := journal.Open(dir)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, j.Close()) }()
	var batch [][]byte
	var held int
	flush := func() error {
		_, err := j.Append(j.Size(), batch)
		batch, held = nil, 0
		return err
	}
	if err := b.Records(func(record []byte) error {
		if batch, held = append(batch, record), held+len(record); held < seedBatchBytes {
			return nil
		}
		return flush()
	}); err != nil {
		return nil, err
	}
	applied, err := b.State.Refound(config.Trust.Records()[0], b.Origin(), now.UnixMilli())
	if err != nil {
		return nil, err
	}
	batch = append(batch, applied.Bytes...)
	if err := flush(); err != nil {
		return nil, err
	}
	s = &snapshot{header: snapshotHeader{snapshotMagic, snapshotFormat, seedIndex, j.Size()}, state: b.State.Snapshot()}
	s.frontier, err = j.Frontier(j.Size())
	return s, err
}

// copyPrivate copies a folder's files to a new one that only its owner may enter.
func copyPrivate(to, from string) error {
	if err := os.Mkdir(to, 0o700); err != nil {
		return err
	}
	return os.CopyFS(to, os.DirFS(from))
}

// seedRaft leaves a data folder as that of a node that has taken the snapshot s and trimmed its log.
func seedRaft(dataDir string, nodes []clusterdir.Node, s *snapshot) error {
	var members raft.Configuration
	for _, m := range nodes {
		members.Servers = append(members.Servers, raft.Server{ID: raft.ServerID(m.ID), Address: raft.ServerAddress(m.Peer)})
	}
	snapshots, err := openSnapshots(dataDir, hclog.NewNullLogger())
	if err != nil {
		return err
	}
	_, addresses := raft.NewInmemTransport("") // Create uses it only to encode them
	sink, err := snapshots.Create(raft.SnapshotVersionMax, seedIndex, seedTerm, members, seedIndex, addresses)
	if err != nil {
		return err
	}
	if err := errors.Join(s.write(sink), sink.Close()); err != nil {
		return err
	}
	store, err := segments.Open(filepath.Join(dataDir, logDir), offlineStallLimit, func(error) {})
	if err != nil {
		return err
	}
	entry := &raft.Log{Index: seedIndex, Term: seedTerm, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(members)}
	return errors.Join(store.Bootstrap(members), store.StoreLog(entry), store.DeleteRange(1, seedIndex-1), store.Close())
}
