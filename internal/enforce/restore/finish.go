package restore

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/cain42/cain/internal/enforce/workspace"
)

// ErrNotBegun says that no restore point was recorded for an action, or that it has finished already.
var ErrNotBegun = errors.New("the action has no restore point")

// Finish scans again, records what the action changed, and reports that with absolute paths.
// The report leaves out writes to outputs, the files that the caller opened for the command.
// It has nothing about the files in regenerated folders.
func Finish(ctx context.Context, storeFolder, actionID string, outputs ...*os.File) (report *workspace.Report, err error) {
	err = withRunning(ctx, storeFolder, actionID, func(w *Workspace, r *record) error {
		changes, partial, err := w.changesOf(ctx, r)
		if err != nil {
			return err
		}
		report = w.report(changes, partial, outputs)
		r.Changes, r.Ended, r.Finished, r.Superseded = undoable(changes), time.Now(), true, false
		if path := w.store.path("actions", r.fileName()); w.matters(r.Changes) {
			err = w.store.writeRecord(path, r)
		} else {
			err = unlessMissing(os.Remove(path))
		}
		if err != nil {
			return err
		}
		crashPoint()
		return os.Remove(w.store.runningPath(r.ID))
	})
	return report, err
}

// LeaveRunning is Finish for an action that goes on in the background. It reports
// the changes so far, and keeps the restore point, so that undo covers later ones too.
func LeaveRunning(ctx context.Context, storeFolder, actionID string) (report *workspace.Report, err error) {
	err = withRunning(ctx, storeFolder, actionID, func(w *Workspace, r *record) error {
		// A later point may have been taken as its end already.
		r.Background, r.Superseded = true, false
		if err := w.store.writeRecord(w.store.runningPath(r.ID), r); err != nil {
			return err
		}
		if err := unlessMissing(os.Remove(w.store.path("actions", r.fileName()))); err != nil {
			return err
		}
		changes, partial, err := w.changesOf(ctx, r)
		if err == nil {
			report = w.report(changes, partial, nil)
		}
		return err
	})
	return report, err
}

// Abandon ends an action whose end will never be reported, and which may not have run.
// It stays unfinished, and is not credited with what came after a later point.
func Abandon(ctx context.Context, storeFolder, actionID string) error {
	return withRunning(ctx, storeFolder, actionID, func(w *Workspace, r *record) error {
		if !r.Superseded {
			changes, err := w.changesSoFar(ctx, r, nil)
			if err != nil {
				return err
			}
			if err := w.endEarly(r, changes); err != nil {
				return err
			}
		}
		return os.Remove(w.store.runningPath(r.ID))
	})
}

// withRunning calls do with a running action's record, and with its workspace locked.
func withRunning(ctx context.Context, storeFolder, actionID string, do func(*Workspace, *record) error) error {
	storeFolder, err := resolve(storeFolder)
	if err != nil {
		return err
	}
	s, r := store(storeFolder), new(record)
	read := func() error {
		err := readValue(s.runningPath(actionID), r)
		if errors.Is(err, os.ErrNotExist) {
			return ErrNotBegun
		}
		return err
	}
	if err := read(); err != nil {
		return err
	}
	w := s.workspaceOf(r)
	unlock, err := w.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if err := read(); err != nil { // another process may have ended it meanwhile
		return err
	}
	return do(w, r)
}

// changesOf returns all that differs from an action's point, as compare does.
func (w *Workspace) changesOf(ctx context.Context, r *record) (changes []change, partial bool, err error) {
	start, end, err := w.startAndNow(ctx, r)
	if err == nil {
		changes, partial = w.compare(start, end)
	}
	return changes, partial, err
}

// changesSoFar is changesUntil, up to now.
func (w *Workspace) changesSoFar(ctx context.Context, r *record, unrecorded []*record) ([]change, error) {
	_, now, err := w.startAndNow(ctx, r)
	if err != nil {
		return nil, err
	}
	return w.changesUntil(r, now, unrecorded)
}

// startAndNow returns an action's point, and saves the same part of the workspace again.
func (w *Workspace) startAndNow(ctx context.Context, r *record) (start, now *Point, err error) {
	if start, err = w.pointOf(r); err != nil {
		return nil, nil, err
	}
	s, err := w.scan(ctx, start.extent, start)
	if err != nil {
		return nil, nil, err
	}
	now, err = w.save(ctx, s)
	return start, now, err
}
