package restore

import (
	"context"
	"errors"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"
)

// An Undo reverts some actions in one workspace. It names paths, and never has a file's contents.
type Undo struct {
	// ID is set once it has changed something. With it, the undo can itself be undone.
	ID        string `json:"id,omitzero"`
	Workspace string `json:"workspace"`
	// Actions has the newest first.
	Actions []Action `json:"actions"`
	Steps   []Step   `json:"steps"`
	Skipped []Skip   `json:"skipped"`

	workspace *Workspace
}

// A Step is what an undo does to one path. Git's own files and refs are below ".git/".
type Step struct {
	Path string `json:"path"`
	// Operation is "restore" for what is missing, "revert" for what differs, or "remove".
	Operation string `json:"operation"`
}

// A Skip is a path that an undo leaves as it is.
type Skip struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
	// Failed says that the reason is an error, rather than a rule of undo.
	Failed bool `json:"failed,omitzero"`
}

// A refusal is a reason for leaving a path alone.
type refusal string

func (r refusal) Error() string { return string(r) }

// withValueOf adds what a ref pointed to, so that a person can get back to it. It accepts nil.
func (r refusal) withValueOf(e *entry) refusal {
	if e == nil || e.Flags&ref == 0 {
		return r
	}
	return r + refusal("; it was "+e.Value)
}

const (
	changedSince refusal = "changed again since"
	notSaved     refusal = "too large or unreadable, so it was not saved"
	cannotSave   refusal = "too large or unreadable to save first; move it away, and undo the action again"
	notEmpty     refusal = "has files that no restore point covers, or that are newer"
	inTheWay     refusal = "something else is in its place, or in that of its folder"
	usedSince    refusal = "this repository has been used since"
	checkedOut   refusal = "checked out in another worktree"
)

func (u *Undo) skip(path string, reason error) {
	_, rule := errors.AsType[refusal](reason)
	if !rule || !u.workspace.isBookkeeping(path) {
		u.Skipped = append(u.Skipped, Skip{path, reason.Error(), !rule})
	}
}

// describe sets Steps, and sorts Skipped.
func (u *Undo) describe(changes []change) {
	u.Steps = []Step{}
	for _, c := range changes {
		step := Step{c.path(), "revert"}
		if c.Before == nil {
			step.Operation = "restore"
		} else if c.After == nil {
			step.Operation = "remove"
		}
		if !u.workspace.isBookkeeping(step.Path) {
			u.Steps = append(u.Steps, step)
		}
	}
	slices.SortStableFunc(u.Skipped, func(a, b Skip) int { return strings.Compare(a.Path, b.Path) })
}

// plan returns the changes that the undo would make to the workspace as it is now, in order.
func (u *Undo) plan(ctx context.Context, t *tree) ([]change, error) {
	history := map[string][]pastChange{}
	for _, a := range u.Actions {
		// What was saved of .git before it became a repository does not fit what was saved after.
		sameRepository := reflect.DeepEqual(a.record.Repository, u.workspace.Repository)
		for _, c := range a.record.Changes {
			if sameRepository || !strings.HasPrefix(c.path(), gitPrefix) {
				later := history[c.path()]
				overlaps := len(later) > 0 && later[len(later)-1].began.Before(a.record.Ended)
				history[c.path()] = append(later, pastChange{c, a.Began, overlaps})
			}
		}
	}
	u.Skipped = []Skip{}
	var changes []change
	elsewhere, used := t.Repository.checkedOutElsewhere(), map[string]bool{}
	for _, path := range slices.Sorted(maps.Keys(history)) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		now, err := t.inspect(history[path][0].either())
		if err != nil {
			u.skip(path, err)
			continue
		}
		target, reason := rewind(now, history[path])
		if elsewhere[path] && now != nil && !same(now, target) {
			target, reason = now, checkedOut.withValueOf(target)
		}
		// A mere "git status" rewrites the index.
		if dir := t.nestedGit(path); dir != "" && errors.Is(reason, changedSince) && path != dir+"index" {
			used[dir] = true
		}
		if reason != nil {
			u.skip(path, reason)
		}
		if !same(now, target) {
			changes = append(changes, change{now, target})
		}
	}
	changes = u.feasible(t, u.spareNested(t, changes, used))
	u.describe(changes)
	return changes, nil
}

// A pastChange is an action's change. It overlaps if the next action to change the path began before this one ended.
type pastChange struct {
	change
	began    time.Time
	overlaps bool
}

// rewind takes a path back through its changes, newest first, as far as each left it as the
// next one found it. It gives a reason if that is not all the way. Actions that ran at the same time
// may have seen the same changes, so one can also be taken back from where another began.
func rewind(now *entry, changes []pastChange) (target *entry, reason error) {
	lacks := func(e *entry) bool { return e != nil && e.Flags&unsaved != 0 }
	target = now
	var passed []*entry
	for _, c := range changes {
		reached := same(target, c.After) || c.overlaps && slices.ContainsFunc(passed, func(e *entry) bool { return same(e, c.After) })
		passed = append(passed, target)
		switch bothFolders := c.Before != nil && c.After != nil && c.Before.Mode.IsDir(); {
		case same(target, c.Before):
			reason = nil
		case lacks(c.Before) && !bothFolders:
			reason = notSaved
		case target == nil && lacks(c.After) && !c.After.Mode.IsDir(): // what could not be saved was moved away
			target, reason = c.Before, nil
		case !reached:
			reason = changedSince.withValueOf(c.Before)
		case (lacks(c.After) || lacks(target)) && !bothFolders:
			reason = cannotSave
		default:
			target, reason = c.Before, nil
		}
	}
	return target, reason
}

// feasible leaves out the removal of a folder that keeps some file, and whatever has no place to go.
func (u *Undo) feasible(t *tree, changes []change) []change {
	removed, refused := map[string]bool{}, map[string]bool{}
	for _, c := range slices.Backward(changes) {
		if c.After != nil {
			continue
		}
		if c.Before.Mode.IsDir() && !t.emptyWithout(c.path(), removed) {
			refused[c.path()] = true
			u.skip(c.path(), notEmpty)
		} else {
			removed[c.path()] = true
		}
	}
	for _, c := range changes {
		if c.Before == nil && !t.hasRoomFor(c.After, removed) {
			refused[c.path()] = true
			u.skip(c.path(), inTheWay)
		}
	}
	return slices.DeleteFunc(changes, func(c change) bool { return refused[c.path()] })
}

func (t *tree) emptyWithout(folder string, removed map[string]bool) bool {
	root, name, err := t.reach(folder, false)
	if err != nil {
		return false
	}
	dir, err := root.OpenFile(name, readFlags, 0)
	if err != nil {
		return false
	}
	defer dir.Close()
	files, err := dir.Readdirnames(-1)
	return err == nil && !slices.ContainsFunc(files, func(file string) bool {
		return file != tempName && !removed[folder+file] && !removed[folder+file+"/"]
	})
}

func (t *tree) hasRoomFor(e *entry, removed map[string]bool) bool {
	own := strings.TrimSuffix(e.Path, "/")
	if e.Flags&ref != 0 {
		for name := range t.refs {
			if other := gitPrefix + name; !removed[other] && (strings.HasPrefix(other, own+"/") || strings.HasPrefix(own, other+"/")) {
				return false
			}
		}
		return true
	}
	for at := own; at != "." && (at != ".git" || at == e.Path || t.Repository == nil); at = path.Dir(at) {
		root, name, err := t.reach(at, false)
		if err != nil {
			continue // the cause is further up
		}
		if info, err := root.Lstat(name); err == nil {
			return removed[at] || removed[at+"/"] || at != own && info.IsDir()
		}
	}
	return true
}
