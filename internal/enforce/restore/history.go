package restore

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// An Action is a governed action that changed files or refs, or an undo.
type Action struct {
	ID      string    `json:"id"`
	Session string    `json:"session,omitzero"`
	Summary string    `json:"summary"`
	Began   time.Time `json:"-"`
	// BeganAt is Began in Unix milliseconds.
	BeganAt   int64  `json:"began_at"`
	Workspace string `json:"workspace"`
	// Changes counts the files, folders and refs.
	Changes int `json:"changes"`
	// Finished is false if its end was never reported, or if it is an undo that was interrupted.
	Finished bool `json:"finished"`
	Undone   bool `json:"undone"`
	// Undoes lists the actions that an undo reverts.
	Undoes []string `json:"undoes,omitempty"`

	record    *record
	workspace *Workspace
}

// A Selection chooses actions: the one whose id starts with Action, or those of
// Session, wherever they ran; or else those of the workspace.
type Selection struct{ Action, Session string }

// History returns the chosen actions, newest first. The workspace is that of the folder dir.
func History(ctx context.Context, storeFolder, dir string, choice Selection) ([]Action, error) {
	here, err := Open(storeFolder, dir)
	if err != nil {
		return nil, err
	}
	if dir, err = resolve(dir); err != nil {
		return nil, err
	}
	// An action may have made or removed the repository, so each folder up to its root may be a workspace.
	roots := map[string]bool{nameFor(dir): true}
	for dir != "/" && (dir != here.Root || here.Repository == nil) {
		dir = filepath.Dir(dir)
		roots[nameFor(dir)] = true
	}
	chosen := func(r *record) bool {
		if choice == (Selection{}) {
			return roots[nameFor(r.Root)]
		}
		return strings.HasPrefix(r.ID, choice.Action) && (choice.Session == "" || r.Session == choice.Session)
	}
	s := here.store
	// An action that finishes meanwhile is then in both lists, rather than in neither.
	running, err := s.running()
	if err != nil {
		return nil, err
	}
	records, err := s.records("actions", func(name string) bool {
		parts := strings.Split(name, "-")
		return choice != (Selection{}) || len(parts) == 3 && roots[parts[1]]
	})
	if err != nil {
		return nil, err
	}
	unrecorded := map[string][]*record{}
	for _, r := range running {
		wanted := slices.ContainsFunc(running, func(o *record) bool { return o.Root == r.Root && !o.Began.After(r.Began) && chosen(o) })
		if r.Superseded || !wanted || slices.ContainsFunc(records, func(o *record) bool { return o.fileName() == r.fileName() }) {
			continue
		}
		r.problem = s.workspaceOf(r).readChangesSoFar(ctx, r, unrecorded[r.Root])
		records, unrecorded[r.Root] = append(records, r), append(unrecorded[r.Root], r)
	}
	sortNewestFirst(records)
	var actions []Action
	undone := map[string]bool{}
	for _, r := range records {
		if a := s.actionOf(r, undone); (a.Changes > 0 || r.problem != nil) && chosen(r) {
			actions = append(actions, a)
		}
	}
	return actions, ctx.Err()
}

// actionOf must be given records newest first. It keeps in undone what the undos among them revert.
func (s store) actionOf(r *record, undone map[string]bool) Action {
	for _, id := range r.Undoes {
		undone[id] = undone[id] || r.Finished && !undone[r.ID]
	}
	a := Action{ID: r.ID, Session: r.Session, Summary: r.Summary, Began: r.Began, BeganAt: r.Began.UnixMilli(), Workspace: r.Root,
		Finished: r.Finished, Undone: undone[r.ID], Undoes: r.Undoes, record: r, workspace: s.workspaceOf(r)}
	for _, c := range r.Changes {
		if !a.workspace.isBookkeeping(c.path()) {
			a.Changes++
		}
	}
	return a
}

func (w *Workspace) readChangesSoFar(ctx context.Context, r *record, later []*record) error {
	unlock, err := w.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if !exists(w.store.runningPath(r.ID)) { // it has just finished
		return unlessMissing(readValue(w.store.path("actions", r.fileName()), r))
	}
	r.Changes, err = w.changesSoFar(ctx, r, later)
	return err
}

// ErrNothingToUndo says that no recorded action fits a Selection.
var ErrNothingToUndo = errors.New("nothing to undo")

// Prepare plans an undo for each workspace that the chosen actions changed. Of a workspace's
// actions it takes the latest; if that is an interrupted undo, it plans the rest of it.
func Prepare(ctx context.Context, storeFolder, dir string, choice Selection) ([]*Undo, error) {
	actions, err := History(ctx, storeFolder, dir, choice)
	if err != nil {
		return nil, err
	}
	if len(actions) == 0 {
		return nil, ErrNothingToUndo
	}
	switch latest := actions[0]; {
	case choice.Action != "":
		if exact := slices.IndexFunc(actions, func(a Action) bool { return a.ID == choice.Action }); exact >= 0 {
			actions = actions[exact : exact+1]
		} else if len(actions) > 1 {
			return nil, fmt.Errorf("the ids of %d actions start with %q", len(actions), choice.Action)
		}
	case choice.Session != "":
	case latest.record.interrupted():
		actions = slices.DeleteFunc(actions, func(a Action) bool { return !slices.Contains(latest.Undoes, a.ID) })
		if len(actions) == 0 { // they have expired
			actions = []Action{latest}
		}
	default:
		actions = actions[:1]
	}
	if storeFolder, err = resolve(storeFolder); err != nil {
		return nil, err
	}
	var undos []*Undo
	for _, a := range actions {
		if a.record.problem != nil {
			return nil, fmt.Errorf("cannot tell what action %q changed: %w", a.ID, a.record.problem)
		}
		i := slices.IndexFunc(undos, func(u *Undo) bool { return u.Workspace == a.Workspace })
		if i < 0 {
			i, undos = len(undos), append(undos, &Undo{Workspace: a.Workspace, workspace: store(storeFolder).workspaceOf(a.record)})
		}
		undos[i].Actions = append(undos[i].Actions, a)
	}
	for _, u := range undos {
		t, err := u.workspace.openTree()
		if err != nil {
			return nil, err
		}
		_, err = u.plan(ctx, t)
		t.close()
		if err != nil {
			return nil, err
		}
	}
	return undos, nil
}

func (r *record) interrupted() bool { return len(r.Undoes) > 0 && !r.Finished }
