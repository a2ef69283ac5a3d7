// Package archive moves old records from a cluster to files.
//
// An archive is a folder with one batch for each run. A batch is a folder named CLUSTER-FROM-TO, which
// has every record from the index FROM up to, but not including, TO, in one compressed part for each tenant.
// A batch gets its name only once it is synced and verified.
package archive

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/util/durable"
)

// Options configure Run.
type Options struct {
	// Until returns the time before which records are archived, given the cluster's.
	Until func(now int64) (int64, error)
	// Keep leaves the records on the nodes.
	Keep     bool
	Progress func(done, total int64)
}

// A Result says what a run did.
type Result struct {
	// Folder is the new batch, if there is one, and Records counts its records.
	Folder  string `json:"folder,omitzero"`
	Records int64  `json:"records"`
	// The files reach up to the index Saved, and the nodes drop records below Before.
	Saved  int64 `json:"saved"`
	Before int64 `json:"before"`
	// Elsewhere, unless it is zero, is the end of the dropped records that this archive lacks.
	Elsewhere int64 `json:"elsewhere,omitzero"`
}

// Run adds a batch to the archive in dir, and lets the nodes drop what it has verified. admin must sign as a cluster admin.
func Run(ctx context.Context, admin *client.Client, dir string, options Options) (Result, error) {
	mark, err := admin.DropArchived(ctx, 0)
	if err != nil {
		return Result{}, err
	}
	until, err := options.Until(mark.Record.At)
	if err != nil {
		return Result{}, err
	}
	trust, err := admin.Rosters(ctx)
	if err != nil {
		return Result{}, err
	}
	folder, err := lock(dir)
	if err != nil {
		return Result{}, err
	}
	defer folder.Close()
	a := &archive{dir: dir, cluster: admin.Cluster(), rosters: trust.Records()}
	if a.trust, err = json.Marshal(a.rosters[0]); err != nil {
		return Result{}, err
	}
	result := Result{Before: mark.Result.Before}
	var droppable int64
	if result.Saved, result.Elsewhere, droppable, err = a.resume(ctx, result.Before, until); err != nil {
		return result, err
	}
	if droppable == result.Saved {
		b, err := a.write(ctx, admin.AllRecords(ctx, result.Saved, mark.Certificate), result.Saved, until, func(done int64) {
			options.Progress(done, mark.Receipt.Index-result.Saved)
		})
		if err != nil {
			return result, err
		}
		result.Folder, result.Records, result.Saved, droppable = b.path, b.to-b.from, b.to, b.to
	}
	if options.Keep || droppable == 0 {
		return result, nil
	}
	// An earlier run may have stopped before its batch's name was durable.
	if err := errors.Join(folder.Sync(), durable.SyncDir(filepath.Join(dir, ".."))); err != nil {
		return result, err
	}
	dropped, err := admin.DropArchived(ctx, droppable)
	result.Before = dropped.Result.Before
	return result, err
}

func lock(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot lock %s; is another run using it? %w", dir, err), folder.Close())
	}
	return folder, nil
}

// resume verifies the batches that have records from the index before on, which the nodes still have. It returns
// where they end, where the last gap below before ends, and up to where their records are older than until.
func (a *archive) resume(ctx context.Context, before, until int64) (saved, elsewhere, droppable int64, err error) {
	entries, err := os.ReadDir(a.dir) // in the order of their first records
	if err != nil {
		return 0, 0, 0, err
	}
	var reached int64
	saved, droppable = before, before
	for _, entry := range entries {
		b := batch{path: filepath.Join(a.dir, entry.Name())}
		if _, err := fmt.Sscanf(strings.TrimPrefix(entry.Name(), a.cluster), "-%d-%d", &b.from, &b.to); err != nil || entry.Name() != a.name(b) {
			continue
		}
		if b.from > saved {
			return 0, 0, 0, fmt.Errorf("no folder in %s has the records from index %d to %d; put it back, or archive to another folder", a.dir, saved, b.from-1)
		}
		if b.from > reached {
			elsewhere = b.from
		}
		if reached = max(reached, b.to); b.to <= saved {
			continue
		}
		newer, err := a.verify(ctx, b, until)
		if err != nil {
			return 0, 0, 0, fmt.Errorf("%w; the nodes still have its records from index %d on, so move %s away and run this again", err, before, b.path)
		}
		if droppable == saved {
			droppable = max(droppable, newer)
		}
		saved = b.to
	}
	if reached < before {
		elsewhere = before
	}
	return saved, elsewhere, droppable, nil
}
