package restore

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// ErrTooManyFiles says that a workspace has more files than Limits.Entries.
var ErrTooManyFiles = errors.New("the workspace has too many files for a restore point")

// A stamp changes whenever a file does, unless the change comes within the same tick of the clock.
type stamp struct {
	Inode        uint64
	Mtime, Ctime int64
}

// recentAt reports whether a write after the time now could leave the stamp as it is.
func (s stamp) recentAt(now int64) bool {
	margin := int64(50e6)
	if s.Ctime%1e7 == 0 { // a file system that counts in seconds, or in hundredths
		margin = 3e9
	}
	return s.Ctime > now-margin
}

func stampOf(st *unix.Stat_t) stamp { return stamp{st.Ino, st.Mtim.Nano(), st.Ctim.Nano()} }

// stampAt is zero if there is no such file.
func stampAt(path string) stamp {
	var st unix.Stat_t
	if unix.Lstat(path, &st) != nil {
		return stamp{}
	}
	return stampOf(&st)
}

//nolint:unconvert // the fields' types differ between systems
func newFile(path string, st *unix.Stat_t) File {
	mode := uint32(st.Mode)
	f := File{Path: path, Mode: fs.FileMode(mode & 0o777)}
	if mode&unix.S_ISUID != 0 {
		f.Mode |= fs.ModeSetuid
	}
	if mode&unix.S_ISGID != 0 {
		f.Mode |= fs.ModeSetgid
	}
	if mode&unix.S_ISVTX != 0 {
		f.Mode |= fs.ModeSticky
	}
	switch mode & unix.S_IFMT {
	case unix.S_IFDIR:
		f.Path, f.Mode = path+"/", f.Mode|fs.ModeDir
		return f
	case unix.S_IFLNK:
		f.Mode = fs.ModeSymlink
	case unix.S_IFREG:
	default:
		f.Mode |= fs.ModeIrregular
		return f
	}
	f.Size, f.stamp = st.Size, stampOf(st)
	return f
}

// A folder is a directory's sorted files, and the folders among them that are to be entered.
type folder struct {
	self  *File
	files []File
	below []*folder
}

// A walker lists a tree in parallel. It follows no link, and enters no other file system.
type walker struct {
	root string
	// omit selects the paths that are not listed, and postpone the folders that are not entered yet.
	omit     func(path string) bool
	postpone func(f *File, siblings []File) bool
	limit    int64

	count     atomic.Int64
	mu        sync.Mutex
	postponed []*folder
}

// walk fills in the folders, and all that is below them.
func (w *walker) walk(ctx context.Context, level []*folder) error {
	done := make(chan struct{})
	go func() {
		defer close(done)
		for len(level) > 0 {
			below := make([][]*folder, len(level))
			inParallel(len(level), func(i int) {
				if ctx.Err() == nil && w.count.Load() <= w.limit {
					below[i] = w.visit(level[i])
				}
			})
			level = slices.Concat(below...)
		}
	}()
	select {
	case <-done:
	case <-ctx.Done(): // a call into a dead network mount may never return
	}
	if w.count.Load() > w.limit {
		return ErrTooManyFiles
	}
	return ctx.Err()
}

func inParallel(n int, do func(i int)) {
	var (
		wg    sync.WaitGroup
		taken atomic.Int64
	)
	for range min(n, runtime.GOMAXPROCS(0), 8) {
		wg.Go(func() {
			for i := int(taken.Add(1)) - 1; i < n; i = int(taken.Add(1)) - 1 {
				do(i)
			}
		})
	}
	wg.Wait()
}

var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

func (w *walker) visit(dir *folder) (enter []*folder) {
	if err := w.list(dir); err != nil {
		dir.files, dir.self.Unread = nil, !errors.Is(err, unix.ENOENT)
		return nil
	}
	slices.SortFunc(dir.files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	for i := range dir.files {
		f := &dir.files[i]
		if !f.Mode.IsDir() || f.Unread {
			continue
		}
		sub := &folder{self: f}
		dir.below = append(dir.below, sub)
		if w.postpone != nil && w.postpone(f, dir.files) {
			w.mu.Lock()
			w.postponed = append(w.postponed, sub)
			w.mu.Unlock()
		} else {
			enter = append(enter, sub)
		}
	}
	return enter
}

func (w *walker) list(dir *folder) error {
	fd, err := openFolder(filepath.Join(w.root, dir.self.Path))
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var own, st unix.Stat_t
	if err := unix.Fstat(fd, &own); err != nil {
		return err
	}
	buffer := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buffer)
	var names []string
	for w.count.Load() <= w.limit {
		n, err := unix.ReadDirent(fd, buffer[:])
		if err != nil {
			return err
		}
		if n == 0 {
			break
		}
		_, n, names = unix.ParseDirent(buffer[:n], -1, slices.Grow(names, n/24))
		w.count.Add(int64(n))
	}
	slices.Sort(names) // cheaper than sorting the files, which are then nearly in order
	dir.files = make([]File, 0, len(names))
	for _, name := range names {
		path := dir.self.Path + name
		if name == tempName || w.omit(path) {
			continue
		}
		if err := unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW); errors.Is(err, unix.ENOENT) {
			continue
		} else if err != nil {
			return err
		}
		f := newFile(path, &st)
		f.Unread = f.Mode.IsDir() && st.Dev != own.Dev
		dir.files = append(dir.files, f)
	}
	return nil
}

// appendTo appends all that is below dir, sorted by path.
func (dir *folder) appendTo(all []File) []File {
	below := dir.below
	for i := range dir.files {
		all = append(all, dir.files[i])
		if len(below) > 0 && below[0].self == &dir.files[i] {
			all, below = below[0].appendTo(all), below[1:]
		}
	}
	return all
}

// tempName is the file that an undo writes before it renames it. Scans leave it out.
const tempName = ".cain-undo.tmp"
