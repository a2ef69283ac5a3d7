// Package index keeps a summary of each record of a journal, so that filtered reads and reports
// need not read the records.
//
// The index is a folder with a file for each complete segment: a fixed run of records. A file depends
// on those records alone and never changes. It has a checksum, and the journal's root hash at its end.
// Both are compared at every read, and a file that is missing or fails is made again. So there is
// nothing to sync or to recover at start.
package index

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/cain42/cain/internal/report"
	"github.com/cain42/cain/internal/server/journal"
	"github.com/cain42/cain/internal/util/watch"
)

// SegmentRecords is the length of a node's segments. It bounds what is read from the journal itself, at its end.
const SegmentRecords = 4096

const updateInterval = time.Second

// An Index is safe for concurrent use.
type Index struct {
	dir     string
	journal *journal.Journal
	length  int64

	building sync.Mutex
	recent   recent
}

// New returns the index of j in dir, with segments of length records. It touches no file.
func New(dir string, j *journal.Journal, length int64) *Index {
	return &Index{dir: dir, journal: j, length: length}
}

// Bounds returns the records of the segment that has this one, or will have.
func (x *Index) Bounds(index int64) journal.Range {
	from := index - index%x.length
	return journal.Range{From: from, To: from + x.length}
}

func (x *Index) path(bounds journal.Range) string {
	return filepath.Join(x.dir, fmt.Sprintf("%015d-%d", bounds.From, x.length))
}

// Stored returns the segment that has a record, or nil if there is no valid file for it.
func (x *Index) Stored(index int64) *Segment {
	bounds := x.Bounds(index)
	data, err := os.ReadFile(x.path(bounds))
	if err != nil {
		return nil
	}
	root, err := x.journal.RootAt(bounds.To)
	if err != nil {
		return nil
	}
	return parse(data, root)
}

// Build returns the segment that has a record, and stores it if it is not stored. It fails if the
// journal lacks some of the segment. If only the file cannot be written, both results are set.
func (x *Index) Build(index int64) (*Segment, error) {
	x.building.Lock()
	defer x.building.Unlock()
	if s := x.Stored(index); s != nil {
		return s, nil
	}
	bounds := x.Bounds(index)
	root, err := x.journal.RootAt(bounds.To)
	if err != nil {
		return nil, err
	}
	e := x.recent.take(bounds.From)
	if e == nil {
		e = newEncoder()
		if err := x.Summarize(bounds, e.add); err != nil {
			return nil, err
		}
	}
	data, pending := e.file(root), filepath.Join(x.dir, "pending")
	if err = errors.Join(os.MkdirAll(x.dir, 0o700), os.WriteFile(pending, data, 0o600)); err == nil {
		err = os.Rename(pending, x.path(bounds))
	}
	return parse(data, root), err
}

// Summarize reads summaries from the journal itself.
func (x *Index) Summarize(span journal.Range, visit func(*report.Summary)) error {
	return x.journal.Scan(span.From, span.To, func(index int64, record []byte) error {
		s, err := report.Summarize(record)
		if s.Index = index; err == nil {
			visit(&s)
		}
		return err
	})
}

// Update builds each complete segment that has no file, from the record from on. It returns where to
// start next time: before any hole, which it passes over.
func (x *Index) Update(ctx context.Context, from int64) (next int64, err error) {
	next = from
	for bounds := x.Bounds(from); bounds.To <= x.journal.Size() && ctx.Err() == nil; bounds = x.Bounds(bounds.To) {
		if _, err = os.Stat(x.path(bounds)); err != nil {
			_, err = x.Build(bounds.From)
		}
		if _, hole := errors.AsType[*journal.MissingError](err); err != nil && !hole {
			return next, err
		}
		if err == nil && next == bounds.From {
			next = bounds.To
		}
	}
	return next, nil
}

// Drop removes the segments all of whose records are below an index.
func (x *Index) Drop(before int64) error {
	files, err := os.ReadDir(x.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, file := range files {
		if path := filepath.Join(x.dir, file.Name()); path < x.path(x.Bounds(before)) {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}

// Run keeps the index up to date from the first record that is not archived, until ctx ends.
// Reads do not depend on it: they build what they lack.
func (x *Index) Run(ctx context.Context, archived func() int64, failed func(error)) {
	var next, dropped int64
	for pause := updateInterval; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(watch.UntilTick(pause)):
		}
		var err error
		if before := archived(); before > dropped {
			if err = x.Drop(before); err == nil {
				dropped, next = before, max(next, x.Bounds(before).From)
			}
		}
		if err == nil {
			next, err = x.Update(ctx, next)
		}
		if pause = updateInterval; err != nil {
			pause = time.Minute
			failed(err)
		}
	}
}
