package restore

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// expireEvery is how often the store is held to its limits, unless it grows fast.
	expireEvery = time.Hour
	// lateFinish is how long a superseded action can still be finished.
	lateFinish = 24 * time.Hour
	// tallyUnit is how many added bytes one byte of the file "added" stands for.
	tallyUnit = 1 << 20
)

// tally notes that the store has grown. Appending needs no lock.
func (s store) tally(added int64) error {
	if added < tallyUnit/2 {
		return nil
	}
	file, err := os.OpenFile(s.path("added"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(make([]byte, (added+tallyUnit/2)/tallyUnit))
	return errors.Join(err, file.Close())
}

func (s store) expireIfDue(ctx context.Context, limits Limits) error {
	last, err := os.Stat(s.path("expired"))
	if err != nil { // a new store
		return os.WriteFile(s.path("expired"), nil, 0o600)
	}
	added, err := os.Stat(s.path("added"))
	if time.Since(last.ModTime()) < expireEvery && (err != nil || added.Size()*tallyUnit < limits.Store/20) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	lock, err := lockFile(ctx, s.path("lock"), unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer lock.Close()
	return s.expire(limits, time.Now())
}

// A holder is a file that keeps contents in the store: an action's record, or a workspace's state.
type holder struct {
	path    string
	time    time.Time
	root    string
	point   string
	needs   []entry
	running bool
}

// holders returns the newest first.
func (s store) holders(now time.Time) ([]holder, error) {
	var all []holder
	for _, folder := range []string{"actions", "running", "workspaces"} {
		files, err := names(s.path(folder))
		if err != nil {
			return nil, err
		}
		for _, name := range files {
			h := holder{path: s.path(folder, name)} // without a time if it is damaged, and so it expires
			var (
				r  record
				st state
			)
			if folder == "workspaces" {
				h.path = filepath.Join(h.path, "state")
				if info, err := os.Stat(h.path); err == nil && readValue(h.path, &st) == nil {
					h.time, h.root, h.point = info.ModTime(), st.Root, st.Latest
				}
			} else if readValue(h.path, &r) == nil && (!r.Superseded || now.Sub(r.Began) < lateFinish) {
				if h.time, h.root = r.Began, r.Root; folder == "running" {
					h.point, h.running = r.Point, r.supervised() || !r.Superseded && now.Sub(r.Began) < lateFinish
				}
			}
			for _, c := range r.Changes {
				if c.Before != nil {
					h.needs = append(h.needs, *c.Before)
				}
			}
			all = append(all, h)
		}
	}
	slices.SortFunc(all, func(a, b holder) int { return b.time.Compare(a.time) })
	return all, nil
}

// expire removes the holders that are past the limits, oldest first, and then all that no
// other needs. The caller has the store to itself.
func (s store) expire(limits Limits, now time.Time) error {
	holders, err := s.holders(now)
	if err != nil {
		return err
	}
	var total, room int64
	keep, used, dropped := map[string]bool{}, map[string]bool{}, map[string][]droppedObject{}
	var kept []holder
	for _, h := range holders {
		w, needed := &Workspace{Root: h.root, store: s}, map[string]int64{}
		if !h.time.IsZero() {
			if _, seen := dropped[w.folder()]; !seen {
				dropped[w.folder()] = w.droppedObjects(now)
			}
			needed = w.neededBy(h)
		}
		for path, size := range needed {
			if !keep[path] {
				total += size
			}
		}
		// A running action is kept whatever its size, since it was admitted on its point.
		if now.Sub(h.time) > limits.Age || total > limits.Store && !h.running {
			if err := unlessMissing(os.Remove(h.path)); err != nil {
				return err
			}
			continue
		}
		used[w.folder()], kept, room = true, append(kept, h), limits.Store-total
		for path := range needed {
			keep[path] = true
		}
	}
	// Objects get the room that copies leave, so that repacking one large repository expires no action.
	// For a day they are kept whatever their size, which the disk had room for before.
	for _, h := range kept {
		for _, d := range dropped[s.path("workspaces", nameFor(h.root))] {
			if !keep[d.path] && !d.since.Before(h.time) && (now.Sub(h.time) < lateFinish || d.size <= max(room, 0)) {
				keep[d.path], room = true, room-d.size
			}
		}
	}
	crashPoint()
	var errs []error
	workspaces, _ := names(s.path("workspaces"))
	for _, name := range workspaces {
		folder := s.path("workspaces", name)
		if !used[folder] {
			errs = append(errs, os.RemoveAll(folder))
			continue
		}
		errs = append(errs, removeExcept(filepath.Join(folder, "points"), keep, now))
		for _, d := range dropped[folder] {
			if !keep[d.path] {
				errs = append(errs, os.Remove(d.path))
			}
		}
	}
	return errors.Join(append(errs, removeExcept(s.path("contents"), keep, now), removeExcept(s.path("tmp"), nil, now),
		unlessMissing(os.Remove(s.path("added"))), os.WriteFile(s.path("expired"), []byte(now.Format(time.RFC3339)), 0o600))...)
}

// neededBy returns the point and the contents that a holder needs, with their sizes.
func (w *Workspace) neededBy(h holder) map[string]int64 {
	needed := map[string]int64{}
	if info, err := os.Stat(w.folder("points", h.point)); h.point != "" && err == nil {
		needed[w.folder("points", h.point)] = info.Size()
		h.needs, _ = readPoint(w.folder("points", h.point))
	}
	for i := range h.needs {
		if e := &h.needs[i]; e.copied() {
			needed[w.store.contentPath(e.Value)] = e.Size
		}
	}
	return needed
}

// A droppedObject is an object file that the store has and the repository no longer does.
type droppedObject struct {
	path  string
	size  int64
	since time.Time
}

func (w *Workspace) droppedObjects(now time.Time) (list []droppedObject) {
	st, dropped := w.readState(), map[string]int64{}
	for _, name := range heldObjects(w.folder()) {
		path := w.folder("git", "objects", name)
		info, err := os.Lstat(path)
		if err != nil || st.Objects != "" && exists(filepath.Join(st.Objects, name)) {
			continue
		}
		delete(st.Held, filepath.Dir(name)) // the repository may come back as it was, after this file has expired
		since, seen := st.Dropped[name]
		if !seen {
			since = now.UnixNano()
		}
		d := droppedObject{path: path, since: time.Unix(0, since)}
		if info.Sys().(*syscall.Stat_t).Nlink == 1 {
			d.size = info.Size()
		}
		dropped[name], list = since, append(list, d)
	}
	// The state's time says when the workspace was last saved, so it is put back.
	if info, err := os.Stat(w.folder("state")); err == nil && len(dropped)+len(st.Dropped) > 0 {
		if st.Dropped = dropped; w.writeState(st) == nil {
			_ = os.Chtimes(w.folder("state"), now, info.ModTime())
		}
	}
	return list
}

// removeExcept spares the files that are new, since their point may be about to begin.
func removeExcept(folder string, keep map[string]bool, now time.Time) error {
	return filepath.WalkDir(folder, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() || keep[path] {
			return unlessMissing(err)
		}
		info, err := d.Info()
		if err == nil && now.Sub(info.ModTime()) > time.Minute {
			err = os.Remove(path)
		}
		return unlessMissing(err)
	})
}
