package restore

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path/filepath"
	"slices"
	"time"
)

// Recorded yields the actions and undos that began since a time, newest first, and then those that are running.
// Unlike History it takes no lock and scans no workspace, so the running ones have no changes yet.
func Recorded(storeFolder string, since time.Time) iter.Seq2[Action, error] {
	return func(yield func(Action, error) bool) {
		s := store(storeFolder)
		// An action that finishes meanwhile is then in both lists, rather than in neither.
		running, runningErr := s.running()
		files, err := names(s.path("actions"))
		if err = errors.Join(runningErr, err); err != nil {
			yield(Action{}, err)
			return
		}
		first, undone := fmt.Sprintf("%020d", since.UnixNano()), map[string]bool{}
		for _, name := range slices.Backward(files) {
			if name < first {
				break
			}
			if r := new(record); readValue(s.path("actions", name), r) == nil && !yield(s.actionOf(r, undone), nil) {
				return
			}
		}
		for _, r := range running {
			if !r.Superseded && !yield(s.actionOf(r, undone), nil) {
				return
			}
		}
	}
}

// Point returns the digest of the restore point that the action began with.
func (a Action) Point() string { return a.record.Point }

// A FileChange is what an action did to a file, a link or a ref.
type FileChange struct {
	// Path is absolute.
	Path string
	// Before and After are nil where it did not exist.
	Before, After *Version
}

// A Version is a file, a link or a ref at one time.
type Version struct {
	Size int64
	Mode fs.FileMode
	// Target is what a link or a ref points to.
	Target string
	// Digest is the SHA-256 of a file's contents. It is empty if they were not saved.
	Digest string

	workspace *Workspace
	entry     *entry
}

// Same reports whether two versions, which may be nil, are known to be equal.
func (v *Version) Same(other *Version) bool {
	if v == nil || other == nil {
		return v == other
	}
	return same(v.entry, other.entry)
}

// Files yields an action's changes in order of path, without folders.
func (a Action) Files() iter.Seq[FileChange] {
	return func(yield func(FileChange) bool) {
		w := a.workspace
		for _, c := range a.record.Changes {
			if !c.either().Mode.IsDir() && !w.isBookkeeping(c.path()) &&
				!yield(FileChange{filepath.Join(w.locate(c.path())), w.versionOf(c.Before), w.versionOf(c.After)}) {
				return
			}
		}
	}
}

func (w *Workspace) versionOf(e *entry) *Version {
	if e == nil {
		return nil
	}
	v := &Version{Size: e.Size, Mode: e.Mode, workspace: w, entry: e}
	switch {
	case e.Flags&ref != 0 || e.Mode&fs.ModeSymlink != 0:
		v.Target = e.Value
	case e.Flags&unsaved == 0:
		v.Digest = e.Value
	}
	return v
}

// Copies returns the absolute paths that have the contents of any of the versions, which may be nil,
// in the latest restore points of their workspaces. It leaves out empty files.
func Copies(versions []*Version) map[string]*Version {
	byDigest, workspaces, copies := map[string]*Version{}, map[string]*Workspace{}, map[string]*Version{}
	for _, v := range versions {
		if v != nil && v.Digest != "" && v.Size > 0 {
			byDigest[v.Digest], workspaces[v.workspace.Root] = v, v.workspace
		}
	}
	for _, w := range workspaces {
		for _, e := range w.latestPoint(nil).entries {
			if v := byDigest[e.Value]; v != nil {
				copies[filepath.Join(w.locate(e.Path))] = v
			}
		}
	}
	return copies
}

// Contents reads saved files. It reads only the store and git's objects, never the workspace's
// files. The zero value is ready to use, and must be closed.
type Contents struct{ source contentSource }

// Read returns a version's contents, which it has checked against their digest.
func (c *Contents) Read(ctx context.Context, v *Version) ([]byte, error) {
	if v.Digest == "" {
		return nil, notSaved
	}
	if c.source.Workspace == nil || c.source.Root != v.workspace.Root || v.entry.Blob != "" && c.source.git == nil {
		c.Close()
		c.source.Workspace = v.workspace
	}
	var data bytes.Buffer
	if err := c.source.write(ctx, &data, v.entry); err != nil {
		return nil, err
	}
	if sum := sha256.Sum256(data.Bytes()); string(sum[:]) != v.Digest {
		return nil, errors.New("the saved copy is damaged")
	}
	return data.Bytes(), nil
}

// Close ends the git process that Read may have started.
func (c *Contents) Close() { c.source.close() }
