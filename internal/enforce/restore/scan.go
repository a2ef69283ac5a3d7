package restore

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cain42/cain/internal/util/realpath"
)

// A File is a file, link or folder of a workspace.
type File struct {
	// Path is relative to the root. That of a folder ends in a slash.
	Path string
	Size int64
	Mode fs.FileMode
	// Tracked says that the index lists it, and Ignored that it does not and an ignore rule matches.
	Tracked, Ignored bool
	// InGit says that it is tracked and has the contents that the index gives. See also Scan.Staged.
	InGit bool
	// TooLarge says that it is past Limits.File, or among the largest of more than Limits.Point.
	TooLarge bool
	// Regenerated and Unread mark the folders whose files are not listed: those that a
	// tool fills, and those that cannot be read or are on another file system.
	Regenerated, Unread bool

	stamp stamp
	// staged is its entry in the index, if it has one.
	staged *indexEntry
}

// A Scan lists a workspace, or the named part of it, without the repository's own .git folder.
type Scan struct {
	// Files is sorted by path, so a folder comes just before its files.
	Files []File
	// Outside lists the named paths that were left out, because they are outside the workspace or in .git.
	Outside []string

	workspace *Workspace
	extent    extent
	started   int64
	// known is the latest restore point, whose digests hold for the files that have not changed.
	known *Point
}

// An extent is the part of a workspace that a scan covers.
type extent struct {
	Whole bool
	Named []string
}

func (x extent) covers(path string) bool {
	return x.Whole || slices.ContainsFunc(x.Named, func(name string) bool {
		return path == name || strings.HasPrefix(path, name+"/") || strings.HasSuffix(path, "/") && strings.HasPrefix(name, path)
	})
}

// Scan lists the workspace. If paths are named, absolute or relative to Root, it lists
// only what they lead to and the folders above that. It fails if ctx ends first.
func (w *Workspace) Scan(ctx context.Context, only ...string) (*Scan, error) {
	x := extent{Whole: len(only) == 0}
	var outside []string
	for _, name := range only {
		path := name
		if !filepath.IsAbs(path) {
			path = filepath.Join(w.Root, path)
		}
		target, err := resolve(path)
		if err != nil {
			return nil, err
		}
		rel, ok := w.Rel(target)
		switch {
		case target == w.Root:
			x.Whole = true
		case !ok || strings.HasPrefix(rel+"/", gitPrefix) || w.isPrivate(target):
			outside = append(outside, name)
		default:
			x.Named = append(x.Named, rel)
		}
		// The action may replace a link, rather than write through it.
		if dir, err := resolve(filepath.Dir(path)); err == nil && ok {
			if link, ok := w.Rel(filepath.Join(dir, filepath.Base(path))); ok && link != rel && !strings.HasPrefix(link+"/", gitPrefix) {
				x.Named = append(x.Named, link)
			}
		}
	}
	s, err := w.scan(ctx, x, nil)
	if err != nil {
		return nil, err
	}
	s.Outside = outside
	return s, s.markIgnored(ctx)
}

// private is the folder that no scan lists: the store, or CAIN's folder if the store is in that.
func (w *Workspace) private() string {
	if parent := filepath.Dir(string(w.store)); filepath.Base(parent) == "cain" && !strings.HasPrefix(w.Root+"/", parent+"/") {
		return parent
	}
	return string(w.store)
}

func (w *Workspace) isPrivate(path string) bool { return realpath.Within(path, w.private()) }

// scan enters the same folders as the point like did, if there is one, whatever has become of the ignore rules.
func (w *Workspace) scan(ctx context.Context, x extent, like *Point) (*Scan, error) {
	s := &Scan{workspace: w, extent: x, started: time.Now().UnixNano(), known: &Point{}}
	var loading sync.WaitGroup
	defer loading.Wait()
	staged := &index{}
	loading.Go(func() {
		if w.Repository != nil {
			if found, err := w.Repository.readIndex(ctx); err == nil { // without it, every file is copied
				staged = found
			}
		}
		if x.Whole {
			s.known = w.latestPoint(like)
		}
	})
	private, _ := w.Rel(w.private())
	ownGit := w.Repository != nil && !isRegular(filepath.Join(w.Root, ".git"))
	walk := &walker{root: w.Root, limit: w.Limits.Entries,
		omit: func(path string) bool { return path == private || path == ".git" && ownGit },
		postpone: func(f *File, siblings []File) bool {
			if e := like.find(f.Path); e != nil {
				f.Regenerated = e.Flags&regenerated != 0
				return f.Regenerated
			}
			return looksRegenerated(f, siblings)
		}}
	tops := []*folder{{self: &File{}}}
	if !x.Whole {
		s.Files, tops = w.named(x.Named)
	}
	for level := tops; len(level) > 0; {
		if err := walk.walk(ctx, level); err != nil {
			return nil, err
		}
		loading.Wait()
		undecided := slices.DeleteFunc(walk.postponed, func(dir *folder) bool { return dir.self.Regenerated })
		level, walk.postponed = w.markRegenerated(ctx, undecided, staged), nil
	}
	loading.Wait()
	s.Files = slices.Grow(s.Files, int(walk.count.Load()))
	for _, top := range tops {
		if top.self.Unread {
			return nil, &fs.PathError{Op: "scan", Path: filepath.Join(w.Root, top.self.Path), Err: errors.New("cannot be read")}
		}
		s.Files = top.appendTo(s.Files)
	}
	if !x.Whole {
		slices.SortFunc(s.Files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
		s.Files = slices.CompactFunc(s.Files, func(a, b File) bool { return a.Path == b.Path })
	}
	s.markTracked(ctx, staged)
	s.markTooLarge()
	return s, ctx.Err()
}

func isRegular(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular()
}

// named lists the paths and the folders above them, and returns those of the paths that are folders.
func (w *Workspace) named(paths []string) (files []File, folders []*folder) {
	for _, path := range paths {
		at := ""
		for name := range strings.SplitSeq(path, "/") {
			var st unix.Stat_t
			if unix.Lstat(filepath.Join(w.Root, at, name), &st) != nil {
				break
			}
			f := newFile(at+name, &st)
			if at = f.Path; f.Mode.IsDir() || at == path {
				files = append(files, f)
			}
			if !f.Mode.IsDir() {
				break
			}
			if at == path+"/" {
				folders = append(folders, &folder{self: &f})
			}
		}
	}
	return files, folders
}

func (s *Scan) markTracked(ctx context.Context, x *index) {
	var doubtful []*File
	entries, known := x.entries, cursor(s.known.entries)
	for i := range s.Files {
		f := &s.Files[i]
		for len(entries) > 0 && entries[0].path < f.Path {
			entries = entries[1:]
		}
		if f.Mode.IsDir() {
			f.Tracked = x.hasBelow(f.Path)
			continue
		}
		if f.Tracked = len(entries) > 0 && entries[0].path == f.Path; !f.Tracked || entries[0].flags&(stageBits|intentToAdd) != 0 {
			continue
		}
		f.staged = &entries[0]
		described := f.staged.describes(f)
		switch e := known.seek(f.Path); {
		case described && f.stamp.Ctime < x.written:
			f.InGit = true
		case e.describes(f) && e.Blob == f.staged.blob:
			f.InGit = true
		case f.Size <= s.workspace.Limits.File && (f.staged.stat == "" || f.staged.number(9) == uint32(f.Size) || f.staged.number(9) == 0):
			doubtful = append(doubtful, f)
		}
	}
	inParallel(len(doubtful), func(i int) {
		f := doubtful[i]
		f.InGit = ctx.Err() == nil && s.workspace.blobOf(f) == f.staged.blob
	})
}

// blobOf is git's name for a file's bytes, or empty if they cannot be read.
func (w *Workspace) blobOf(f *File) string {
	path, hash := filepath.Join(w.Root, f.Path), w.Repository.blobHash(f.Size)
	if f.Mode&fs.ModeSymlink != 0 {
		target, _ := readLink(path)
		hash.Write([]byte(target))
		return string(hash.Sum(nil))
	}
	if !f.Mode.IsRegular() {
		return ""
	}
	file, err := openFile(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	if _, err := copyBytes(hash, io.LimitReader(file, f.Size)); err != nil {
		return ""
	}
	return string(hash.Sum(nil))
}

func copyBytes(to io.Writer, from io.Reader) (int64, error) {
	buffer := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buffer)
	return io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, buffer[:])
}

func (s *Scan) markTooLarge() {
	var (
		copied []*File
		total  int64
	)
	limits := s.workspace.Limits
	for i := range s.Files {
		f := &s.Files[i]
		if f.InGit && s.extent.Whole || !f.Mode.IsRegular() {
			continue
		}
		if f.TooLarge = f.Size > limits.File; !f.TooLarge {
			copied, total = append(copied, f), total+f.Size
		}
	}
	if total > limits.Point {
		slices.SortStableFunc(copied, func(a, b *File) int { return cmp.Compare(b.Size, a.Size) })
		for i := 0; total > limits.Point; i++ {
			copied[i].TooLarge, total = true, total-copied[i].Size
		}
	}
}

// markIgnored leaves the files unmarked if git cannot read the repository.
func (s *Scan) markIgnored(ctx context.Context) error {
	if s.workspace.Repository == nil {
		return nil
	}
	var (
		files []*File
		paths []string
	)
	for i := range s.Files {
		if f := &s.Files[i]; !f.Tracked && !f.Regenerated && f.Path != ".git" {
			files, paths = append(files, f), append(paths, f.Path)
		}
	}
	ignored, _ := s.workspace.Repository.ignored(ctx, paths)
	for _, f := range files {
		f.Ignored = ignored[f.Path]
	}
	return ctx.Err()
}

// Below returns the file at a path relative to the root, or the folder there and all that is in it.
func (s *Scan) Below(path string) []File {
	search := func(p string) (int, bool) {
		return slices.BinarySearchFunc(s.Files, p, func(f File, p string) int { return strings.Compare(f.Path, p) })
	}
	if path = strings.TrimSuffix(path, "/"); path == "" || path == "." {
		return s.Files
	}
	if i, found := search(path); found {
		return s.Files[i : i+1]
	}
	from, _ := search(path + "/")
	to, _ := search(path + "0") // the character after the slash
	return s.Files[from:to]
}

// Staged returns the paths that differ between the index and HEAD. No commit need have
// their contents, even where InGit is set.
func (s *Scan) Staged(ctx context.Context) (map[string]bool, error) {
	r, staged := s.workspace.Repository, map[string]bool{}
	if r == nil {
		return staged, nil
	}
	out, err := r.Git(ctx, "", "diff-index", "--cached", "--name-only", "--no-renames", "--ignore-submodules", "-z", "HEAD", "--")
	if err != nil { // there is no commit yet
		out, err = r.Git(ctx, "", "ls-files", "-z")
	}
	for path := range strings.SplitSeq(string(out), "\x00") {
		staged[path] = true
	}
	delete(staged, "")
	return staged, err
}
