package restore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A record is what the store knows about an action, or about an undo.
type record struct {
	ID, Session, Summary string
	Began, Ended         time.Time
	Root                 string
	Repository           *Repository
	Limits               Limits
	// Point and Extent are those of the restore point that it began with.
	Point  string
	Extent extent
	// Changes is sorted by path.
	Changes []change
	// Finished says that its end was reported.
	Finished bool
	// Superseded says of a running action that a later point has been taken as its end, until that is reported.
	Superseded bool
	// Background says of a running action that it was started in the background, and no end will be reported.
	Background bool
	// Supervisor is Workspace.Supervisor.
	Supervisor int
	// Undoes lists the actions that an undo reverts.
	Undoes []string
	// ReadOnly has the folders that an undo makes writable while it writes in them, with their proper modes.
	ReadOnly []entry

	// problem says why the changes of a running action could not be read.
	problem error
}

// A change is one path's entries before and after. Nil stands for a path that does not exist.
type change struct{ Before, After *entry }

func (c change) either() *entry {
	if c.Before != nil {
		return c.Before
	}
	return c.After
}

func (c change) path() string { return c.either().Path }

// supervised reports whether the process that will report a running action's end is still there.
func (r *record) supervised() bool { return r.Supervisor > 0 && syscall.Kill(r.Supervisor, 0) == nil }

// fileName sorts by time.
func (r *record) fileName() string {
	return fmt.Sprintf("%020d-%s-%s", r.Began.UnixNano(), nameFor(r.Root), nameFor(r.ID))
}

func (s store) workspaceOf(r *record) *Workspace {
	return &Workspace{Root: r.Root, Repository: r.Repository, Limits: r.Limits, store: s}
}

// records reads the chosen files of a folder. It leaves out those that are damaged.
func (s store) records(folder string, choose func(name string) bool) ([]*record, error) {
	files, err := names(s.path(folder))
	var list []*record
	for _, name := range files {
		if r := new(record); choose(name) && readValue(s.path(folder, name), r) == nil {
			list = append(list, r)
		}
	}
	return list, err
}

// running returns the actions of every workspace that have not finished, newest first.
func (s store) running() ([]*record, error) {
	list, err := s.records("running", func(string) bool { return true })
	sortNewestFirst(list)
	return list, err
}

func sortNewestFirst(records []*record) {
	slices.SortFunc(records, func(a, b *record) int { return b.Began.Compare(a.Began) })
}

func (w *Workspace) running() ([]*record, error) {
	list, err := w.store.running()
	return slices.DeleteFunc(list, func(r *record) bool { return r.Root != w.Root }), err
}

// recordsAfter returns the workspace's records that sort after a file name, oldest first.
func (w *Workspace) recordsAfter(fileName string) ([]*record, error) {
	own := "-" + nameFor(w.Root) + "-"
	return w.store.records("actions", func(name string) bool { return name > fileName && strings.Contains(name, own) })
}

// Begin records that an action is about to run from a point, so that it can be undone even
// if Finish is never called. The summary is shown to people, and must hold no file's contents.
// Beginning an action that is already running does nothing.
func (w *Workspace) Begin(ctx context.Context, p *Point, actionID, session, summary string) error {
	err := w.begin(ctx, p, actionID, session, summary)
	if err == nil {
		_ = w.store.expireIfDue(ctx, w.Limits) // the next action tries again
	}
	return err
}

func (w *Workspace) begin(ctx context.Context, p *Point, actionID, session, summary string) error {
	unlock, err := w.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	path := w.store.runningPath(actionID)
	if exists(path) {
		return nil
	}
	if file := w.folder("points", p.Digest); !exists(file) {
		if slices.ContainsFunc(p.entries, func(e entry) bool { return e.copied() && !w.store.has(e.Value, e.Size) }) {
			return errors.New("the restore point has expired")
		}
		if err := w.store.write(file, bytes.NewReader(encodeEntries(p.entries))); err != nil {
			return err
		}
	}
	if err := flushPath(w.folder("points", p.Digest)); err != nil {
		return err
	}
	if p.extent.Whole {
		if err := w.supersede(p); err != nil {
			return err
		}
	}
	return w.store.writeRecord(path, &record{ID: actionID, Session: session, Summary: summary, Began: time.Now(),
		Root: w.Root, Repository: w.Repository, Limits: w.Limits, Point: p.Digest, Extent: p.extent, Supervisor: w.Supervisor})
}

const (
	// startingTime is how long an action is still expected to change things, if it has changed nothing or is in the background.
	startingTime = 10 * time.Minute
	// maxRunning is how many actions of a workspace keep their points, in case their ends are reported.
	maxRunning = 32
)

// supersede takes a point as the end of the running actions. An agent may never report
// their ends, and what is changed from here on must not be put down to them.
func (w *Workspace) supersede(p *Point) error {
	running, err := w.running()
	if err != nil {
		return err
	}
	for i, r := range slices.DeleteFunc(running, (*record).supervised) {
		starting := time.Since(r.Began) < startingTime && i < maxRunning
		if !r.Superseded && (!r.Background || !starting) {
			changes, err := w.changesUntil(r, p, nil) // an error of a damaged point must not stop later actions
			if err == nil && !w.matters(changes) && starting {
				continue
			}
			if err := w.endEarly(r, changes); err != nil {
				return err
			}
		}
		if i >= maxRunning {
			_ = os.Remove(w.store.runningPath(r.ID))
		}
	}
	return nil
}

// endEarly records the changes of an action whose end has not been reported.
func (w *Workspace) endEarly(r *record, changes []change) error {
	ended := *r
	ended.Changes = changes
	if path := w.store.path("actions", r.fileName()); w.matters(changes) && !exists(path) {
		if err := w.store.writeRecord(path, &ended); err != nil {
			return err
		}
	}
	r.Superseded = true
	return w.store.writeRecord(w.store.runningPath(r.ID), r)
}

func (w *Workspace) pointOf(r *record) (*Point, error) {
	entries, err := readPoint(w.folder("points", r.Point))
	return &Point{Digest: r.Point, extent: r.Extent, entries: entries}, err
}

// changesUntil returns what an action without a reported end changed: all that differs at
// a later point, but for what later actions did. Unrecorded has those that are not in the store.
func (w *Workspace) changesUntil(r *record, end *Point, unrecorded []*record) ([]change, error) {
	later, err := w.recordsAfter(r.fileName())
	later = append(later, unrecorded...)
	sortNewestFirst(later)
	if err != nil || r.Point == end.Digest && len(later) == 0 {
		return nil, err
	}
	start, err := w.pointOf(r)
	if err != nil {
		return nil, err
	}
	changes, _ := w.compare(start, end)
	byPath := map[string]change{}
	for _, c := range changes {
		byPath[c.path()] = c
	}
	for _, l := range later {
		for _, c := range l.Changes {
			if path := c.path(); r.Extent.covers(path) && !start.hides(path) {
				byPath[path] = change{start.find(path), c.Before}
			}
		}
	}
	changes = changes[:0]
	for _, c := range byPath {
		if !same(c.Before, c.After) {
			changes = append(changes, c)
		}
	}
	sortChanges(changes)
	return undoable(changes), nil
}

func sortChanges(changes []change) {
	slices.SortFunc(changes, func(a, b change) int { return strings.Compare(a.path(), b.path()) })
}
