package restore

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
)

// Save saves what a scan lists; for a whole repository also its refs, index and stashes.
// It reads only the files that changed since the last time. If ctx ends first it
// fails, and the next call goes on from there.
func (w *Workspace) Save(ctx context.Context, s *Scan) (*Point, error) {
	unlock, err := w.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	return w.save(ctx, s)
}

func (w *Workspace) save(ctx context.Context, s *Scan) (*Point, error) {
	p, known, st := &Point{extent: s.extent}, s.known, w.readState()
	if s.extent.Whole && st.Latest != known.Digest { // its contents may have expired since the scan
		known = w.latestPoint(nil)
	}
	v := &saver{Workspace: w, started: s.started, known: known, useGit: s.extent.Whole}
	var own []entry
	if w.Repository != nil && s.extent.Whole {
		var err error
		if own, err = v.saveGitFiles(ctx); err != nil {
			return nil, err
		}
	}
	p.entries = v.saveFiles(ctx, w.Root, "", s.Files, len(own))
	at, _ := p.search(gitPrefix)
	p.entries = slices.Insert(p.entries, at, own...)
	if err := v.failure.Load(); err != nil {
		return nil, *err
	}
	if !s.extent.Whole {
		p.Digest = digestOf(encodeEntries(p.entries))
		return p, errors.Join(ctx.Err(), w.store.tally(v.added.Load()))
	}
	changed := false
	if w.Repository != nil {
		p.HoldsCommits, changed = v.holdObjects(ctx, &st)
		p.HoldsCommits = p.HoldsCommits && !w.Repository.Reftable && !slices.ContainsFunc(own, func(e entry) bool { return e.Flags&unsaved != 0 })
	}
	if p.Digest = known.Digest; p.Digest == "" || !slices.Equal(p.entries, known.entries) {
		data := encodeEntries(p.entries)
		p.Digest, changed = digestOf(data), true
		if err := w.store.write(w.folder("points", p.Digest), bytes.NewReader(data)); err != nil {
			return nil, err
		}
	}
	if changed {
		st.Root, st.Latest = w.Root, p.Digest
		if err := errors.Join(w.writeState(st), w.store.tally(v.added.Load())); err != nil {
			return nil, err
		}
		w.removeUnusedPoints(p.Digest)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return p, nil
}

// A saver copies files into the store.
type saver struct {
	*Workspace
	started int64
	known   *Point
	// useGit says that a file which git has, byte for byte, need not be copied.
	useGit bool

	added atomic.Int64
	// failure is an error of the store. A file that cannot be read is merely unsaved.
	failure atomic.Pointer[error]
}

// saveFiles returns the entries of sorted files below root, with room for spare more.
func (v *saver) saveFiles(ctx context.Context, root, prefix string, files []File, spare int) []entry {
	entries := make([]entry, len(files), len(files)+spare)
	known := cursor(v.known.entries)
	var changed []int
	for i := range files {
		f, path := &files[i], prefix+files[i].Path
		if e := known.seek(path); !f.Mode.IsDir() && e.describes(f) && (e.Blob == "" || f.staged != nil && f.staged.blob == e.Blob) {
			entries[i] = *e
			continue
		}
		entries[i] = entry{Path: path, Mode: f.Mode, Size: f.Size, Stamp: f.stamp}
		switch {
		case f.Regenerated:
			entries[i].Flags = regenerated
		case f.Unread || f.TooLarge || f.Mode&fs.ModeIrregular != 0:
			entries[i].Flags = unsaved
		case !f.Mode.IsDir():
			changed = append(changed, i)
		}
	}
	inParallel(len(changed), func(n int) {
		f, e := &files[changed[n]], &entries[changed[n]]
		if ctx.Err() != nil || v.failure.Load() != nil || !v.saveFile(filepath.Join(root, f.Path), f, e) {
			e.Flags = unsaved
		} else if f.stamp.recentAt(v.started) {
			e.Flags = recent
		}
	})
	v.flushCopies(ctx, entries, changed)
	return entries
}

// flushCopies marks as unsaved those of the chosen entries whose copies have not reached the disk.
// Copies that were found in the store count too, since a save that was killed may have left them.
func (v *saver) flushCopies(ctx context.Context, entries []entry, chosen []int) {
	chosen = slices.DeleteFunc(chosen, func(i int) bool { return !entries[i].copied() })
	paths := make([]string, len(chosen))
	for n, i := range chosen {
		paths[n] = v.store.contentPath(entries[i].Value)
	}
	for n, err := range flushAll(ctx, paths) {
		if err != nil {
			entries[chosen[n]].Flags = unsaved
		}
	}
}

// saveFile fills in e, and reports whether the file can be brought back. If the file has changed
// since the scan, e keeps the older stamp, and so the next save reads the file again.
func (v *saver) saveFile(path string, f *File, e *entry) bool {
	if f.Mode&fs.ModeSymlink != 0 {
		target, err := readLink(path)
		e.Value = target
		return err == nil
	}
	file, err := openFile(path)
	if err != nil {
		return false
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > max(f.Size, v.Limits.File) {
		return false
	}
	e.Size = info.Size()
	sum := sha256.New()
	var (
		blob hash.Hash
		to   io.Writer = sum
	)
	if v.useGit && f.InGit {
		blob = v.Repository.blobHash(e.Size)
		to = io.MultiWriter(sum, blob)
	}
	if e.Size, err = copyBytes(to, io.LimitReader(file, e.Size)); err != nil {
		return false
	}
	e.Value = string(sum.Sum(nil))
	// A filter, or a conversion of line ends, makes the blob differ from the file.
	if blob != nil && string(blob.Sum(nil)) == f.staged.blob {
		e.Blob = f.staged.blob
		return true
	}
	if !v.store.has(e.Value, e.Size) {
		if e.Size > v.Limits.File || !v.reserve(e.Size) {
			return false
		}
		if e.Value, e.Size, err = v.store.put(io.NewSectionReader(file, 0, e.Size)); err != nil {
			v.failure.Store(&err)
			return false
		}
	}
	v.noteStaged(e)
	return true
}

// reserve reports whether this save may add so many bytes to the store.
func (v *saver) reserve(size int64) bool {
	if v.added.Add(size) > v.Limits.Point {
		v.added.Add(-size)
		return false
	}
	return true
}

func (w *Workspace) isIndex(path string) bool {
	return w.Repository != nil && strings.HasPrefix(path, gitPrefix) && path == gitPrefix+w.Repository.ownPrefix()+"index"
}

func (v *saver) noteStaged(e *entry) {
	if !v.isIndex(e.Path) {
		return
	}
	if old := v.known.find(e.Path); old != nil && old.Value == e.Value {
		e.Staged = old.Staged
	} else if data, err := os.ReadFile(v.store.contentPath(e.Value)); err == nil {
		e.Staged = v.Repository.stagedDigest(data)
	}
}

// removeUnusedPoints keeps the latest point, and those of running actions.
func (w *Workspace) removeUnusedPoints(latest string) {
	running, err := w.running()
	if err != nil {
		return
	}
	digests, _ := names(w.folder("points"))
	for _, digest := range digests {
		if digest != latest && !slices.ContainsFunc(running, func(r *record) bool { return r.Point == digest }) {
			_ = os.Remove(w.folder("points", digest))
		}
	}
}
