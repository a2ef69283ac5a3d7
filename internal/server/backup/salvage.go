package backup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/consensus"
	"github.com/cain42/cain/internal/server/details"
	"github.com/cain42/cain/internal/server/journal"
	"github.com/cain42/cain/internal/server/replica"
	"github.com/cain42/cain/internal/util/disk"
)

// Salvage saves at path a backup of a stopped node: its snapshot and all of its
// log, committed or not. No majority certifies it. The node's data stays as it is.
func Salvage(node clusterdir.NodeIdentity, dataDir, path string) (*Backup, error) {
	storage, err := consensus.OpenStopped(dataDir)
	if err != nil {
		return nil, err
	}
	defer storage.Close()

	// Entries that never committed must not reach the node's own journal.
	scratch, err := os.MkdirTemp(filepath.Dir(path), ".salvage-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	if err := os.CopyFS(scratch, os.DirFS(filepath.Join(dataDir, "journal"))); err != nil {
		return nil, fmt.Errorf("copy the node's journal: %w", err)
	}
	j, err := journal.Open(scratch)
	if err != nil {
		return nil, fmt.Errorf("open a copy of the node's journal: %w", err)
	}
	defer j.Close()

	r := replica.New(j, node.Trust, disk.Offline())
	beside := filepath.Join(scratch, details.Dir)
	if err := copyDetails(beside, dataDir); err != nil {
		return nil, fmt.Errorf("copy the node's details: %w", err)
	}
	if r.Details, err = details.Open(beside); err != nil {
		return nil, err
	}
	if err := storage.Replay(r); err != nil {
		return nil, err
	}
	source, err := Capture(r, node)
	if err != nil {
		return nil, err
	}
	source.Details = func(index int64, record []byte) (string, error) {
		text, err := (&details.Reader{Store: r.Details}).Of(context.Background(), index, record, details.Now)
		if errors.Is(err, details.ErrMissing) {
			return "", nil
		}
		return text, err
	}
	return Save(path, node.Trust, source.Write)
}
