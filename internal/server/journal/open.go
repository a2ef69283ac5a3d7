package journal

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/cain42/cain/internal/util/durable"
)

// Open opens the journal in dir, or creates it, and repairs whatever a crash did to the unsynced tail.
// Damage to synced data is a *CorruptError, here or from the read that finds it.
func Open(dir string) (*Journal, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("journal: %w", err)
	}
	d, err := os.Open(dir)
	if err != nil {
		return nil, fmt.Errorf("journal: %w", err)
	}
	j := &Journal{dir: d, index: table{width: offsetBytes}, hashes: table{width: tlog.HashSize}, readers: new(sync.WaitGroup)}
	if err := j.open(); err != nil {
		_ = j.closeFiles() // some were never opened
		return nil, err
	}
	return j, nil
}

func (j *Journal) open() error {
	if err := syscall.Flock(int(j.dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return fmt.Errorf("journal: cannot lock %s; is another node using it? %w", j.dir.Name(), err)
	}
	if err := j.settlePrune(); err != nil {
		return err
	}
	s, err := readState(j.dir.Name())
	if errors.Is(err, fs.ErrNotExist) {
		s, err = j.create()
	}
	if err != nil {
		return err
	}
	if j.records, err = j.openFile(recordsFile, s.End); err != nil {
		return err
	}
	if j.index.File, err = j.openFile(indexFile, j.index.offset(s.Size)); err != nil {
		return err
	}
	if j.hashes.File, err = j.openFile(hashesFile, j.hashes.offset(tlog.StoredHashCount(s.Size))); err != nil {
		return err
	}
	j.tip.size, j.end, j.holes, j.pruned = s.Size, s.End, s.holes, s.pruned
	if j.tip.frontier, err = j.Frontier(s.Size); err != nil {
		return err
	}
	if j.tip.root() != s.Root {
		return &CorruptError{j.hashes.Name(), headerBytes, "its root is not the one that was synced"}
	}
	j.recent.addFrontier(j.tip)
	if err := j.recoverTail(); err != nil {
		return err
	}
	// The cut must be durable before anything is appended, or frames beyond it could come back.
	return j.Sync()
}

// create writes empty data files. The state file comes last, so a crash before it leaves no data.
func (j *Journal) create() (state, error) {
	dir, names := j.dir.Name(), []string{recordsFile, indexFile, hashesFile}
	for _, name := range names {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && info.Size() > headerBytes {
			return state{}, &CorruptError{filepath.Join(dir, stateFile), 0, "the file is gone, though " + name + " holds data"}
		}
	}
	for _, name := range names {
		if err := durable.Write(filepath.Join(dir, name), header(name, format)); err != nil {
			return state{}, fmt.Errorf("journal: %w", err)
		}
	}
	parent, err := os.Open(filepath.Join(dir, ".."))
	if err == nil {
		err = errors.Join(j.dir.Sync(), parent.Sync(), parent.Close())
	}
	if err != nil {
		return state{}, fmt.Errorf("journal: %w", err)
	}
	return state{summary: summary{End: headerBytes, Root: tree{}.root()}}, nil
}

func (j *Journal) openFile(name string, syncedBytes int64) (*os.File, error) {
	path := filepath.Join(j.dir.Name(), name)
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, &CorruptError{path, 0, "the file is gone"}
	} else if err != nil {
		return nil, fmt.Errorf("journal: %w", err)
	}
	if err := checkFile(f, name, syncedBytes); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func checkFile(f *os.File, kind string, syncedBytes int64) error {
	head, err := io.ReadAll(io.LimitReader(f, headerBytes))
	if err != nil {
		return fmt.Errorf("journal: %w", err)
	}
	if err := checkHeader(f.Name(), kind, head); err != nil {
		return err
	}
	info, err := f.Stat()
	if err != nil {
		return fmt.Errorf("journal: %w", err)
	}
	if info.Size() < syncedBytes {
		return &CorruptError{f.Name(), info.Size(), fmt.Sprintf("the file ends there, though %d bytes were synced", syncedBytes)}
	}
	return nil
}

// recoverTail indexes and hashes again the intact frames after the last Sync, and cuts off the rest.
// Frames that Fill wrote need no second check: they were proved before they were written.
func (j *Journal) recoverTail() error {
	r := framesAt(j.records, j.end, 1<<20)
	for {
		f, err := readFrame(r)
		if errors.Is(err, errBadFrame) {
			break
		} else if err != nil {
			return fmt.Errorf("journal: %w", err)
		}
		fills := slices.ContainsFunc(j.holes, func(h Range) bool { return h.From == f.start && f.end() <= h.To })
		if f.start != j.tip.size && !fills {
			break
		}
		frontier, err := j.Frontier(f.start)
		if err != nil {
			return err
		}
		b := batch{start: f.start, offsets: make([]int64, len(f.records))}
		b.after, b.hashes = tree{f.start, frontier}.extend(f.records)
		if err := j.link(b, f.length); err != nil {
			return err
		}
	}
	if err := errors.Join(j.records.Truncate(j.end), j.resizeTables(j.tip.size)); err != nil {
		return j.fail(err)
	}
	return nil
}

func (j *Journal) resizeTables(size int64) error {
	return errors.Join(j.index.Truncate(j.index.offset(size)), j.hashes.Truncate(j.hashes.offset(tlog.StoredHashCount(size))))
}

func framesAt(records *os.File, offset int64, bufferBytes int) *bufio.Reader {
	return bufio.NewReaderSize(io.NewSectionReader(records, offset, math.MaxInt64-offset), bufferBytes)
}

// Close syncs the journal and releases its directory. Closing again does nothing.
func (j *Journal) Close() error {
	j.syncMu.Lock()
	defer j.syncMu.Unlock()
	j.writeMu.Lock()
	defer j.writeMu.Unlock()
	err := j.failed
	if errors.Is(err, ErrClosed) {
		return nil
	}
	if err == nil {
		if err = j.commit(j.current()); err != nil {
			err = j.fail(err)
		}
	}
	j.failed = ErrClosed
	return errors.Join(err, j.closeFiles())
}

func (j *Journal) closeFiles() error {
	return errors.Join(j.records.Close(), j.index.Close(), j.hashes.Close(), j.dir.Close())
}
