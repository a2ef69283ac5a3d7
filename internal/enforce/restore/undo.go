package restore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"
)

// Apply makes the undo, and sets its steps and skips to what happened. It plans again
// first, and saves and records all that it is about to replace before it changes anything.
// If it is interrupted, the same undo can be prepared again, and goes on from there.
func (u *Undo) Apply(ctx context.Context) error {
	w := u.workspace
	unlock, err := w.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	t, err := w.openTree()
	if err != nil {
		return err
	}
	defer t.close()
	r, err := u.startRecord(t)
	if err != nil {
		return err
	}
	changes, err := u.plan(ctx, t)
	if err != nil {
		return err
	}
	if len(u.Steps) == 0 && len(r.Changes) == 0 {
		return nil
	}
	if changes, err = u.saveReplaced(ctx, t, changes); err != nil {
		return err
	}
	earlier, path := r.Changes, w.store.path("actions", r.fileName())
	r.Changes, r.ReadOnly = merge(earlier, changes), t.readOnlyFolders(changes)
	if err := w.store.writeRecord(path, r); err != nil {
		return err
	}
	u.ID = r.ID
	if err := t.returnObjects(ctx, changes); err != nil {
		return fmt.Errorf("cannot put back git's objects: %w", err)
	}
	changes = u.makeChanges(ctx, t, changes)
	u.describe(changes)
	if err := ctx.Err(); err != nil {
		return err
	}
	// After a failure, running undo again must try the rest, and not revert this one.
	r.Changes, r.Finished = merge(earlier, changes), !slices.ContainsFunc(u.Skipped, func(s Skip) bool { return s.Failed })
	if len(r.Changes) == 0 {
		u.ID = ""
		return os.Remove(path)
	}
	return w.store.writeRecord(path, r)
}

// startRecord returns the record of an interrupted undo of the same actions, or else a new one.
// It clears what interrupted undos left behind, and fixes the changes of actions that are still running.
func (u *Undo) startRecord(t *tree) (*record, error) {
	w := u.workspace
	r := &record{ID: "undo-" + strings.ToLower(rand.Text()[:10]), Began: time.Now(), Root: w.Root, Repository: w.Repository, Limits: w.Limits,
		Summary: fmt.Sprintf("undo of %d actions", len(u.Actions))}
	if len(u.Actions) == 1 {
		r.Summary = "undo of " + u.Actions[0].ID
	}
	for _, a := range u.Actions {
		r.Undoes = append(r.Undoes, a.ID)
		if running := new(record); readValue(w.store.runningPath(a.ID), running) == nil && !running.Superseded {
			if err := w.endEarly(running, a.record.Changes); err != nil {
				return nil, err
			}
		}
	}
	records, err := w.recordsAfter("")
	for i, old := range records {
		if !old.interrupted() {
			continue
		}
		t.clearLeftovers(old.Changes)
		if i == len(records)-1 && slices.Equal(old.Undoes, r.Undoes) {
			r = old
			t.restoreReadOnly(old.ReadOnly)
		}
	}
	return r, err
}

func (t *tree) clearLeftovers(changes []change) {
	paths := []string{gitPrefix + "packed-refs"}
	for _, c := range changes {
		paths = append(paths, c.path())
	}
	var found []string
	for _, p := range paths {
		root, name, err := t.reach(p, false)
		if err != nil {
			continue
		}
		temp, err := root.Lstat(path.Join(path.Dir(name), tempName))
		if err != nil {
			continue
		}
		// The path that has the lock goes first, while the temporary file still shows whose that is.
		if lock, err := root.Lstat(name + ".lock"); err == nil && os.SameFile(temp, lock) {
			found = slices.Insert(found, 0, p)
		} else {
			found = append(found, p)
		}
	}
	for _, p := range found {
		_ = t.inFolderOf(p, func(*os.Root, string) error { return nil })
	}
}

// merge joins two lists of changes that were made one after the other.
func merge(earlier, later []change) []change {
	all, at := slices.Clone(earlier), map[string]int{}
	for i, c := range all {
		at[c.path()] = i
	}
	for _, c := range later {
		if i, ok := at[c.path()]; ok {
			all[i] = c // its Before is what is really there now
		} else {
			all = append(all, c)
		}
	}
	sortChanges(all)
	return all
}

// saveReplaced copies to the store the files that the changes overwrite or remove.
func (u *Undo) saveReplaced(ctx context.Context, t *tree, changes []change) (ready []change, err error) {
	var (
		saved []string
		size  int64
	)
	for _, c := range changes {
		if c.Before.copied() {
			planned := *c.Before
			if err := t.readContent(c.Before, true); err != nil {
				return nil, fmt.Errorf("cannot save %q first, so nothing was changed: %w", c.path(), err)
			}
			if !same(&planned, c.Before) {
				u.skip(c.path(), changedSince)
				continue
			}
			saved, size = append(saved, t.store.contentPath(c.Before.Value)), size+c.Before.Size
		}
		ready = append(ready, c)
	}
	return ready, errors.Join(append(flushAll(ctx, saved), t.store.tally(size))...)
}

// makeChanges removes from the bottom up, and then writes from the top down. It returns the changes that it made.
func (u *Undo) makeChanges(ctx context.Context, t *tree, changes []change) (made []change) {
	source := &contentSource{Workspace: t.Workspace}
	defer source.close()
	removals := slices.DeleteFunc(slices.Clone(changes), func(c change) bool { return c.After != nil })
	slices.Reverse(removals)
	for _, c := range append(removals, slices.DeleteFunc(changes, func(c change) bool { return c.After == nil })...) {
		if ctx.Err() != nil {
			break
		}
		if err := t.apply(c, func(to io.Writer) error { return source.write(ctx, to, c.After) }); err != nil {
			u.skip(c.path(), err)
		} else {
			made = append(made, c)
		}
	}
	sortChanges(made)
	return made
}

// apply makes one change, by a single rename or removal.
func (t *tree) apply(c change, content func(io.Writer) error) error {
	isRef := c.either().Flags&ref != 0
	if isRef {
		defer t.pruneRefFolders(c.path())
	}
	return t.inFolderOf(c.path(), func(dir *os.Root, name string) error {
		if err := prepareTemp(dir, c, content); err != nil {
			return err
		}
		if t.Repository != nil && strings.HasPrefix(c.path(), gitPrefix) && c.either().Mode.IsRegular() {
			if err := lockForGit(dir, name); err != nil {
				return err
			}
		}
		crashPoint()
		if err := t.unchanged(c); err != nil {
			return err
		}
		switch {
		case c.After == nil && isRef:
			if err := t.unpackRef(strings.TrimPrefix(c.path(), gitPrefix)); err != nil {
				return err
			}
			crashPoint()
			return unlessMissing(dir.Remove(name))
		case c.After == nil:
			return dir.Remove(name)
		case c.Before != nil && c.Before.Mode.IsDir():
			return dir.Chmod(name, c.After.Mode)
		case c.Before == nil || isRef:
			if info, err := dir.Lstat(name); err == nil && isRef && info.IsDir() {
				_ = dir.Remove(name) // git leaves empty folders of refs
			} else if err == nil && !isRef {
				return inTheWay
			}
		}
		if lock, err := dir.Lstat(name + ".lock"); err == nil {
			if temp, err := dir.Lstat(tempName); err == nil && os.SameFile(lock, temp) {
				return dir.Rename(name+".lock", name)
			}
		}
		return dir.Rename(tempName, name)
	})
}

// prepareTemp makes the temporary file into what the path is to become.
func prepareTemp(dir *os.Root, c change, content func(io.Writer) error) error {
	switch e := c.After; {
	case e == nil && c.Before.Mode.IsRegular() && strings.HasPrefix(c.path(), gitPrefix):
		return writeTemp(dir, 0o600, "", text("")) // for the lock
	case e == nil || e.Mode.IsDir() && c.Before != nil:
		return nil
	case e.Flags&ref != 0:
		return writeTemp(dir, 0o644, "", text(e.Value+"\n"))
	case e.Mode.IsDir():
		if err := dir.Mkdir(tempName, 0o700); err != nil {
			return err
		}
		return dir.Chmod(tempName, e.Mode)
	case e.Mode&fs.ModeSymlink != 0:
		return dir.Symlink(e.Value, tempName)
	default:
		return writeTemp(dir, e.Mode, e.Value, content)
	}
}

// unpackRef takes a ref out of the file packed-refs.
func (t *tree) unpackRef(ref string) error {
	return t.inFolderOf(gitPrefix+"packed-refs", func(dir *os.Root, name string) error {
		if err := writeTemp(dir, 0o644, "", text("")); err != nil {
			return err
		}
		if err := lockForGit(dir, name); err != nil {
			return err
		}
		packed, err := dir.ReadFile(name)
		if err != nil {
			return unlessMissing(err)
		}
		var kept strings.Builder
		dropping := false
		for line := range strings.Lines(string(packed)) {
			// A line that starts with "^" belongs to the tag before it.
			if dropping = strings.HasSuffix(line, " "+ref+"\n") || dropping && line[0] == '^'; !dropping {
				kept.WriteString(line)
			}
		}
		if kept.Len() == len(packed) {
			return nil
		}
		if err := dir.WriteFile(tempName, []byte(kept.String()), 0o644); err != nil {
			return err
		}
		if err := flushPath(path.Join(t.Repository.CommonDir, tempName)); err != nil {
			return err
		}
		crashPoint()
		if err := dir.Rename(name+".lock", name); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return dir.Rename(tempName, name)
	})
}

// pruneRefFolders removes the empty folders above a ref, below those such as refs/heads.
func (t *tree) pruneRefFolders(entryPath string) {
	root, name, err := t.reach(entryPath, false)
	for name = path.Dir(name); err == nil && strings.Count(name, "/") > 1; name = path.Dir(name) {
		err = root.Remove(name)
	}
}
