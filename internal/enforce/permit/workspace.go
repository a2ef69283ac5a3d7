package permit

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess"
	"github.com/cain42/cain/internal/enforce/restore"
	"github.com/cain42/cain/internal/enforce/stakes"
	"github.com/cain42/cain/internal/enforce/workspace"
	"github.com/cain42/cain/internal/util/gitdir"
	"github.com/cain42/cain/internal/util/realpath"
)

const (
	// saveTimeout, with the measurement after it, leaves a hook time to ask. A save that is cut short is continued by the next.
	saveTimeout   = 5 * time.Second
	beginTimeout  = 2 * time.Second
	finishTimeout = 30 * time.Second
)

// A Workspace is where the actions of one command or tool call run. It saves their restore point and measures their stakes.
type Workspace struct {
	// Dir is the working directory, and Files are the real paths of the files that the call edits.
	Dir   string
	Files []string
	// Removed are the files that a call which edits Files also removes, with a command line.
	Removed []string
	// Store is the folder of the restore points. If it is empty, none is saved.
	Store   string
	Session string
	// View is set if the actions are those of an isolated agent.
	View *stakes.View
	// Enclosing says that other actions run within this one, until this process calls Finish.
	// It gets a restore point whatever its own line does.
	Enclosing bool
	// Isolated says that the runner starts the action in a sandbox of its own, or not at all.
	Isolated bool
	// Unsaved is why no restore point was saved, if one should have been.
	Unsaved error

	// preview says that the restore point is only supposed.
	preview bool
	summary string
	// stakes are those of the command line measuredLine, or without one of all the edits. They hold until Finish.
	stakes       *forecast.Stakes
	measuredLine string
	saved        *savedPoint
	running      string
}

// Changing is the part of a workspace that a running action's restore point covers.
type Changing struct {
	// Root is empty if there is no such action.
	Root string
	// Whole is false if it covers only the files that the action names.
	Whole bool
}

// Changing returns what the admitted action may change.
func (w *Workspace) Changing() Changing {
	if w.running == "" {
		return Changing{}
	}
	return Changing{w.saved.workspace.Root, len(w.Files) == 0}
}

// Saved reports whether the action that is being asked for has a restore point.
func (w *Workspace) Saved() bool { return w.saved != nil }

// measure returns an action's stakes, or nil. For one that only reads, it lists no folder and starts no process.
func (w *Workspace) measure(ctx context.Context, action api.Action, input *string) *forecast.Stakes {
	isLine, isEdit := action.Class == contract.ClassExec && input != nil, action.Class == contract.ClassFileWrite && len(w.Files) > 0
	file, isFile := strings.CutPrefix(action.Resource, "file:")
	if isFile && action.Class == contract.ClassFileRead {
		if paths := w.View.At(file).Paths; paths.Worktree != "" {
			return &forecast.Stakes{Paths: paths}
		}
	}
	if !isLine && !isEdit && action.Class != contract.ClassTool {
		return nil
	}
	line := ""
	if isLine {
		line = *input
	}
	if w.stakes != nil && w.measuredLine == line {
		return w.stakes
	}
	dir, err := w.View.Resolve(w.Dir)
	if err != nil {
		return nil
	}
	place := w.View.At(dir)
	measured := forecast.Stakes{Paths: place.Paths}
	switch {
	case isLine:
		request := place.Request(*input)
		effects, irreversible := assess.EffectsOf(request)
		changes := slices.ContainsFunc(effects, func(effect string) bool { return effect != contract.EffectRead && effect != contract.EffectNetwork })
		if changes || irreversible {
			place = place.ForLine(*input)
		}
		place = place.ForReads(*input)
		request = place.Request(*input)
		measured.Paths.Worktree, measured.Paths.Main = place.Paths.Worktree, place.Paths.Main
		if changes || w.Enclosing {
			request.Summaries = true
			w.save(ctx, &place, assess.Assess(request).Summary)
		}
		if changes || irreversible {
			measured = place.Line(ctx, *input)
		}
	case isEdit:
		place = place.ForFile(w.Files[0])
		w.save(ctx, &place, "edit "+strings.Join(w.Files[:min(len(w.Files), 3)], ", "))
		measured = place.Edit(ctx, w.Files...)
	case strings.HasPrefix(action.Resource, "mcp:"): // a server may run in this folder
		w.save(ctx, &place, action.Resource)
	}
	if w.saved != nil {
		measured.RestorePoint = w.saved.digest()
	}
	measured.Paths.Isolated = w.Isolated
	w.stakes, w.measuredLine = &measured, line
	return w.stakes
}

// save makes one restore point for all the actions of a call.
func (w *Workspace) save(ctx context.Context, place *stakes.Place, summary string) {
	if w.saved != nil {
		place.Saved = w.saved
		return
	}
	if w.summary = summary; w.Store == "" {
		return
	}
	ctx, cancel := context.WithTimeoutCause(ctx, saveTimeout, fmt.Errorf("it took more than %s", saveTimeout))
	defer cancel()
	saved, err := w.savePoint(ctx, place)
	if w.Unsaved = err; err != nil && ctx.Err() != nil {
		w.Unsaved = context.Cause(ctx)
	}
	if saved != nil {
		w.saved, place.Saved = saved, saved
	}
}

// Prepare saves a restore point of the repository that dir is in, if there are both a repository and a store.
// The first one reads every file, and this spares an action that wait. If it fails, the next save goes on from there.
func Prepare(ctx context.Context, store, dir string) error {
	dir, err := realpath.Resolve(dir)
	if err != nil {
		return err
	}
	w, place := &Workspace{Store: store}, stakes.At(dir)
	if place.Paths.Root != "" {
		w.save(ctx, &place, "")
	}
	return w.Unsaved
}

func (w *Workspace) savePoint(ctx context.Context, place *stakes.Place) (_ *savedPoint, err error) {
	s := &savedPoint{}
	if s.workspace, err = restore.Open(w.Store, place.Workspace()); err != nil {
		return nil, err
	}
	// What was opened is checked, since the agent can change meanwhile where a path or a .git file leads.
	var layout *gitdir.Layout
	if r := s.workspace.Repository; r != nil {
		layout = &r.Layout
	}
	if !w.View.OwnsAs(s.workspace.Root, layout) {
		return nil, nil //nolint:nilnil // it is not the agent's to have copied
	}
	if w.Enclosing {
		s.workspace.Supervisor = os.Getpid()
	}
	home, _ := realpath.Resolve(place.Paths.Home) // without one, no folder is it
	if root := s.workspace.Root; len(w.Files) == 0 && (root == "/" || root == home && place.Paths.Home != "" && s.workspace.Repository == nil) {
		return nil, nil //nolint:nilnil // these are not a project's folders, and are not to be copied
	}
	named := w.Files
	if len(named) > 0 {
		named = slices.Concat(named, w.Removed)
	}
	if s.scan, err = s.workspace.Scan(ctx, named...); err != nil || len(named) > 0 && len(s.scan.Outside) == len(named) {
		return nil, err
	}
	if len(w.Files) == 0 {
		place.Scan = s.scan
	}
	if !w.preview {
		if s.point, err = s.workspace.Save(ctx, s.scan); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// begin ties the restore point, if there is one, to the first action that is admitted with it.
// If that fails, it switches restore points off and returns false. It accepts nil.
func (w *Workspace) begin(ctx context.Context, actionID string) bool {
	if w == nil || w.saved == nil || w.running != "" {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, beginTimeout)
	defer cancel()
	if err := w.saved.workspace.Begin(ctx, w.saved.point, actionID, w.Session, w.summary); err != nil {
		w.Unsaved, w.Store, w.saved, w.stakes = err, "", nil, nil
		return false
	}
	w.running = actionID
	return true
}

// Finish records what the admitted action changed, even if ctx has ended, and returns that if it is known.
// The next action is measured anew. It accepts nil. Outputs are as for restore.Finish.
func (w *Workspace) Finish(ctx context.Context, outputs ...*os.File) *workspace.Report {
	if w == nil {
		return nil
	}
	id := w.running
	if w.running, w.saved, w.stakes = "", nil, nil; id == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), finishTimeout)
	defer cancel()
	report, _ := restore.Finish(ctx, w.Store, id, outputs...) // undo works without it
	return report
}

// A savedPoint is a restore point or, if point is nil, the one that would be saved from a scan.
type savedPoint struct {
	workspace *restore.Workspace
	scan      *restore.Scan
	point     *restore.Point
}

func (s *savedPoint) digest() string {
	if s.point == nil {
		return contract.Digest(nil)
	}
	return "sha256:" + s.point.Digest
}

func (s *savedPoint) Holds(path string) bool {
	rel, inside := s.workspace.Rel(path)
	if !inside || s.point != nil {
		return inside && s.point.Holds(rel)
	}
	files := s.scan.Below(rel)
	return len(files) == 1 && !files[0].TooLarge
}

func (s *savedPoint) HoldsRefs() bool {
	if s.point == nil {
		return s.workspace.Repository != nil && !s.workspace.Repository.Reftable
	}
	return s.point.HoldsCommits
}

// view accepts nil.
func (w *Workspace) view() *stakes.View {
	if w == nil {
		return nil
	}
	return w.View
}
