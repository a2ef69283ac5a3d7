package backup

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/consensus"
	"github.com/cain42/cain/internal/server/details"
	"github.com/cain42/cain/internal/server/journal"
	"github.com/cain42/cain/internal/server/replica"
	"github.com/cain42/cain/quorum"
)

const seedBatchBytes = 1 << 20

// Restore writes to dir a new cluster that continues the backup from the time
// now. It reads and verifies the rest of b, and changes b.State.
func (b *Backup) Restore(dir string, nodes []clusterdir.Node, options clusterdir.Options, now time.Time) (*client.Profile, error) {
	return clusterdir.InitSeeded(dir, nodes, options, func(stage string) error {
		first, err := clusterdir.LoadNodeConfig(clusterdir.NodeConfigPath(stage, nodes[0].ID))
		if err != nil {
			return err
		}
		identity, err := first.LoadIdentity()
		if err != nil {
			return err
		}
		beside, err := details.Open(filepath.Join(first.DataDir, details.Dir))
		if err != nil {
			return err
		}
		beside.Restored(b.Size, b.State.Erasures())
		b.Details = func(d fsm.Details) error { return beside.Put(d) }
		writeSnapshot, err := b.seedJournal(filepath.Join(first.DataDir, "journal"), identity.Trust, now)
		if err == nil {
			err = beside.Sync()
		}
		if err != nil {
			return err
		}
		var servers []consensus.Server
		for _, node := range nodes {
			servers = append(servers, consensus.Server{ID: node.ID, Address: node.Peer, Voter: true})
		}
		for i, node := range nodes {
			file, err := clusterdir.LoadNodeConfig(clusterdir.NodeConfigPath(stage, node.ID))
			if err == nil && i > 0 {
				err = errors.Join(copyPrivate(filepath.Join(file.DataDir, "journal"), filepath.Join(first.DataDir, "journal")),
					copyDetails(filepath.Join(file.DataDir, details.Dir), first.DataDir))
			}
			if err != nil {
				return err
			}
			if err := errors.Join(consensus.Seed(file.DataDir, clusterdir.DefaultLogStore(b.State.RulesVersion()), servers, writeSnapshot), os.Remove(file.BootstrapMarker())); err != nil {
				return err
			}
		}
		return nil
	})
}

// seedJournal writes the backup's records and those of the restore, and returns the snapshot that goes with them.
func (b *Backup) seedJournal(dir string, trust *quorum.Trust, now time.Time) (writeSnapshot func(io.Writer) error, err error) {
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
	applied, err := b.State.Refound(trust.Records()[0], b.Origin(), now.UnixMilli())
	if err != nil {
		return nil, err
	}
	batch = append(batch, applied.Bytes...)
	if err := flush(); err != nil {
		return nil, err
	}
	return replica.NewSnapshot(consensus.SeedIndex, b.State.Snapshot, j, j.Size())
}

// copyPrivate copies a folder's files to a new one that only its owner may enter.
func copyPrivate(to, from string) error {
	if err := os.Mkdir(to, 0o700); err != nil {
		return err
	}
	return os.CopyFS(to, os.DirFS(from))
}

// copyDetails copies those of a data folder, if it has any.
func copyDetails(to, dataDir string) error {
	from := filepath.Join(dataDir, details.Dir)
	if _, err := os.Stat(from); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return copyPrivate(to, from)
}
