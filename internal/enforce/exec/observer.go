package exec

import (
	"context"
	"path/filepath"
	"time"

	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/enforce/permit"
	"github.com/cain42/cain/internal/enforce/workspace"
	"github.com/cain42/cain/internal/util/realpath"
)

// An observer finds what a command changes: from its restore point, or without one from
// snapshots of its working directory. All methods accept nil, which stands for not observing.
type observer struct {
	command   Command
	workspace *permit.Workspace
	// profileDir is Runner.ProfileDir.
	profileDir string
	began      time.Time
	before     chan *workspace.Snapshot
	cancel     context.CancelFunc
}

// begin starts the first snapshot in the background, in place of any earlier one.
func (o *observer) begin(ctx context.Context) {
	if o == nil {
		return
	}
	if o.close(); o.workspace.Saved() {
		return
	}
	ctx, o.cancel = context.WithCancel(ctx)
	before := make(chan *workspace.Snapshot, 1)
	o.before = before
	go func() { before <- workspace.Take(ctx, o.command.Dir) }()
}

// await returns once the first snapshot is finished. The function that it
// returns takes the second, even after the command was stopped.
func (o *observer) await() (finish func(context.Context) *workspace.Report) {
	if o == nil {
		return func(context.Context) *workspace.Report { return nil }
	}
	c := o.command
	if o.workspace.Saved() {
		return func(ctx context.Context) *workspace.Report {
			return o.workspace.Finish(ctx, c.Stdout, c.Stderr).From(c.Dir, o.isClientState)
		}
	}
	before := <-o.before
	before.Ignore = o.isClientState
	return func(ctx context.Context) *workspace.Report {
		return new(workspace.Compare(before, workspace.Take(context.WithoutCancel(ctx), c.Dir), c.Stdout, c.Stderr))
	}
}

func (o *observer) isClientState(path string) bool {
	if o.profileDir == "" || !clusterdir.IsClientState(filepath.Base(path)) {
		return false
	}
	dir, err := realpath.Resolve(o.profileDir)
	return err == nil && dir == filepath.Dir(path)
}

func (o *observer) close() {
	if o != nil && o.cancel != nil {
		o.cancel()
	}
}
