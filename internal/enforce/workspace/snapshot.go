// Package workspace detects what changed in a directory tree, by comparing two
// snapshots of its files' metadata. It reports only what both snapshots prove.
//
//	before := workspace.Take(ctx, dir)
//	// run the command
//	report := workspace.Compare(before, workspace.Take(ctx, dir), os.Stdout, os.Stderr)
package workspace

import (
	"context"
	"errors"
	"io"
	"os"
	"path"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// bounds limit one snapshot.
type bounds struct {
	entries int64
	depth   int
	time    time.Duration
}

var defaultBounds = bounds{entries: 250_000, depth: 64, time: 3 * time.Second}

// A Snapshot is a directory tree's metadata at one time.
type Snapshot struct {
	// Ignore, if set in the first of two snapshots, selects regular files whose changes Compare leaves out.
	Ignore func(path string) bool

	root string
	// top lists the root alone, as ".", so that the root too can be seen to vanish.
	top *listing
}

// A listing is what was seen of one directory.
type listing struct {
	entries map[string]*entry
	// complete says that a name which is not in entries was not there.
	complete bool
}

// unreadListing stands for a directory that was not read, and emptyListing for the
// contents of anything that is not a directory.
var unreadListing, emptyListing = &listing{}, &listing{complete: true}

type fileID struct{ device, inode uint64 }

type entry struct {
	id                 fileID
	mode               uint32
	size, mtime, ctime int64
	// children is atomic because a read that outlasts the time bound may still set it.
	children atomic.Pointer[listing]
}

//nolint:unconvert // the fields' types differ between systems
func newEntry(st *unix.Stat_t) *entry {
	return &entry{id: fileID{uint64(st.Dev), st.Ino}, mode: uint32(st.Mode),
		size: st.Size, mtime: st.Mtim.Nano(), ctime: st.Ctim.Nano()}
}

func (e *entry) kind() uint32 { return e.mode & unix.S_IFMT }

// contents accepts nil, which stands for a name that was not there.
func (e *entry) contents() *listing {
	if e == nil || e.kind() != unix.S_IFDIR {
		return emptyListing
	}
	if l := e.children.Load(); l != nil {
		return l
	}
	return unreadListing
}

// Take snapshots the tree at root, an absolute path. It follows no symbolic
// link and enters no other file system. What it cannot read, or does not reach
// within its bounds or before ctx ends, it marks as unread.
func Take(ctx context.Context, root string) *Snapshot { return take(ctx, root, defaultBounds) }

func take(ctx context.Context, root string, b bounds) *Snapshot {
	ctx, cancel := context.WithTimeout(ctx, b.time)
	defer cancel()
	var st unix.Stat_t
	if err := unix.Lstat(root, &st); errors.Is(err, unix.ENOENT) {
		return &Snapshot{root: root, top: emptyListing}
	} else if err != nil {
		return &Snapshot{root: root, top: unreadListing}
	}
	top := newEntry(&st)
	w := &walker{bounds: b, device: top.id.device}
	done := make(chan struct{})
	go func() {
		defer close(done)
		w.walk(ctx, directory{root, top})
	}()
	select {
	case <-done:
	case <-ctx.Done(): // a call into a dead network mount may never return
	}
	return &Snapshot{root: root, top: &listing{entries: map[string]*entry{".": top}, complete: true}}
}

type directory struct {
	path string
	*entry
}

type walker struct {
	bounds
	device uint64
	count  atomic.Int64
}

// walk goes level by level, so that a bound cuts off the deepest parts.
func (w *walker) walk(ctx context.Context, root directory) {
	level := []directory{root}
	for depth := 0; depth < w.depth && len(level) > 0; depth++ {
		var (
			wg    sync.WaitGroup
			taken atomic.Int64
		)
		below := make([][]directory, len(level))
		for range min(len(level), runtime.GOMAXPROCS(0), 8) {
			wg.Go(func() {
				for i := taken.Add(1) - 1; i < int64(len(level)) && !w.exhausted(ctx); i = taken.Add(1) - 1 {
					below[i] = w.visit(ctx, level[i])
				}
			})
		}
		wg.Wait()
		level = nil
		for _, dirs := range below {
			level = append(level, dirs...)
		}
	}
}

func (w *walker) exhausted(ctx context.Context) bool {
	return w.count.Load() > w.entries || ctx.Err() != nil
}

// visit lists dir, and returns the directories in it that are to be entered.
func (w *walker) visit(ctx context.Context, dir directory) (below []directory) {
	fd, err := unix.Open(dir.path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	file := os.NewFile(uintptr(fd), dir.path)
	defer file.Close()
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil || newEntry(&st).id != dir.id {
		return nil // it, or a directory above it, was swapped meanwhile
	}
	l := w.list(ctx, file, fd)
	if ctx.Err() != nil {
		return nil
	}
	dir.children.Store(l)
	for name, e := range l.entries {
		if e.kind() == unix.S_IFDIR && e.id.device == w.device {
			below = append(below, directory{path.Join(dir.path, name), e})
		}
	}
	return below
}

func (w *walker) list(ctx context.Context, dir *os.File, fd int) *listing {
	const batch = 512
	l := &listing{entries: map[string]*entry{}}
	missed := false
	for !w.exhausted(ctx) {
		names, err := dir.Readdirnames(batch)
		w.count.Add(int64(len(names)))
		for _, name := range names {
			var st unix.Stat_t
			if unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW) != nil {
				missed = true
				continue
			}
			l.entries[name] = newEntry(&st)
		}
		if err != nil {
			l.complete = errors.Is(err, io.EOF) && !missed
			break
		}
	}
	return l
}
