// Package exec runs a command under a mission. It asks the cluster, runs the command
// only with a certified authorization, confines it to the scope, kills its whole
// process group when that authorization ends, and reports the outcome with what changed
// in its working directory.
//
//	command, err := exec.Argv("make", "test")
//	runner := exec.Runner{Agent: agent, Mission: "fix-build"}
//	result, err := runner.Run(ctx, command)
//
// A running command takes over the process's signals and terminal.
package exec

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/enforce/permit"
	"github.com/cain42/cain/internal/enforce/workspace"
	"github.com/cain42/cain/internal/util/realpath"
)

// A Runner runs commands under one mission. Agent and Mission are required.
type Runner struct {
	Agent   *client.Client
	Mission string
	Step    string
	// Cost is declared beforehand, with at least 1 ms of runtime so that a spent
	// runtime budget blocks the command. The real runtime is reported afterwards.
	Cost    contract.Cost
	Data    []string
	Context map[string]string
	// Lease is how long the command may keep running without a reply from the cluster.
	Lease time.Duration
	// NoObserve leaves out the snapshots of the working directory.
	NoObserve bool
	// RestoreStore is the folder of the restore points. If it is empty, none is saved.
	RestoreStore string
	// ProfileDir is where clients save their state. Those writes are not attributed to the command.
	ProfileDir string

	Confine Confinement
	// Hidden are the paths that a confined command must not open: the keys.
	// OnFrozen is called if hiding them prevents it from creating files in its own folder.
	Hidden   []string
	OnFrozen func()
	// Sandbox is required by ConfineIsolated, and unused otherwise.
	Sandbox Sandbox
	// WholeAgent says that the command is a long session, during which hooks report actions of their own and
	// people go on working. It always gets a restore point, and its outcome leaves out what others are known to have changed.
	WholeAgent bool

	// Executor, if set, reports the outcome as the identity ExecutorName.
	Executor     *client.Client
	ExecutorName string

	// Wait is how long to wait for an approval. OnWait is called for each approval request.
	Wait   time.Duration
	OnWait func(*permit.Pending)
}

// A Result describes what happened to a command that was admitted.
type Result struct {
	// Status is empty if the command was not admitted.
	Status          api.OutcomeStatus
	AuthorizationID string
	// ExitCode is the command's own, or 128+n if signal n ended it.
	ExitCode int
	Runtime  time.Duration
	// Stragglers says that the command left processes behind, which were killed.
	// Survivors says that some process could not be killed.
	Stragglers, Survivors bool
	// Observed is what changed in the working directory, if that was observed.
	Observed *workspace.Report
	// reported is the part of Observed that goes into the outcome.
	reported *workspace.Report
	// Confinement is what was enforced on the command, if it started.
	Confinement *api.Confinement
	// Blocked are the paths beyond its confinement that a failed command may have needed.
	Blocked []string
	// Unsaved is why no restore point was saved, if one should have been.
	Unsaved error
	// Reply is the cluster's answer to the outcome, if there was one.
	Reply *api.OutcomeResult
	// Unreported is why the outcome did not reach the cluster, if it did not.
	Unreported error
}

// Run runs c if the mission allows it. The error is nil if the command ended by
// itself, with whatever exit code. Otherwise it is the cluster's refusal, a
// *permit.Stopped, ErrNotFound or another failure, and the Result is still valid.
func (r *Runner) Run(ctx context.Context, c Command) (Result, error) {
	var err error
	if c.Dir, err = realpath.Resolve(c.Dir); err != nil {
		return Result{}, fmt.Errorf("find the working directory: %w", err)
	}
	args := r.invokeArgs(c)
	if err := args.Validate(); err != nil {
		return Result{}, err
	}
	sb, err := r.newSandbox()
	if err != nil {
		return Result{}, err
	}
	c.keepCredentials = r.Confine == ConfineOff
	var h *helpers
	if !sb.isolated() {
		h = startHelpers(c, sb != nil)
		defer h.close()
	}
	w := &permit.Workspace{Dir: c.Dir, Store: r.RestoreStore, Session: r.Context["session"], Enclosing: r.WholeAgent, Isolated: r.Confine == ConfineIsolated}
	defer w.Finish(ctx)
	var o *observer
	if !r.NoObserve {
		o = &observer{command: c, profileDir: r.ProfileDir, workspace: w, began: time.Now()}
	}
	defer o.close()
	// Each request has its own first snapshot, so that what an approver edits is not
	// attributed to the command.
	asker := permit.Asker{Agent: r.Agent, Reporter: r.Executor, Workspace: w, Wait: r.Wait, OnWait: r.OnWait, Ready: sb.ready, BeforeAsking: func() {
		o.begin(ctx)
		sb.begin(ctx)
	}}
	l, err := asker.Ask(ctx, args, &c.line)
	if err != nil {
		return Result{Unsaved: w.Unsaved}, err
	}
	result, err := runLeased(ctx, c, l, o, sb, h)
	result.AuthorizationID, result.Unsaved = l.ID, w.Unsaved
	result.Reply, result.Unreported = r.report(ctx, l, result)
	return result, err
}

var runtimeCost, writtenCost = contract.MaxRuntimeMS.CostName(), contract.MaxBytesWritten.CostName()

func (r *Runner) invokeArgs(c Command) api.InvokeArgs {
	cost := contract.Cost{}
	maps.Copy(cost, r.Cost)
	if cost[runtimeCost] == 0 {
		cost[runtimeCost] = 1
	}
	return api.InvokeArgs{
		AdmitArgs: api.AdmitArgs{
			MissionID: r.Mission, Step: r.Step, Executor: r.ExecutorName, Context: r.Context,
			Action: api.Action{
				Class: contract.ClassExec, Resource: realpath.Resource(c.Dir),
				InputDigest: contract.Digest([]byte(c.line)), Cost: cost, Data: r.Data,
			},
		},
		DispatchOptions: api.DispatchOptions{LeaseMS: cmp.Or(r.Lease, permit.DefaultLease).Milliseconds()},
	}
}

func runLeased(ctx context.Context, c Command, l *permit.Lease, o *observer, sb *sandbox, h *helpers) (result Result, err error) {
	finish := o.await()
	if c.policy, err = sb.preparePolicy(ctx, c, l); err == nil && !sb.isolated() { // isolate checks this later
		err = l.Fresh(ctx)
	}
	if err != nil {
		sb.close()
		return Result{Status: api.NotRun}, err
	}
	ctx, release := l.Keep(ctx)
	defer release()
	if sb.isolated() {
		result, err = sb.isolate(ctx, c, l)
	} else {
		result, err = h.supervise(ctx, c, func() error { return l.Confirm(ctx) })
	}
	sb.close()
	if result.Status == api.NotRun {
		return result, err
	}
	result.Observed, result.Confinement = finish(ctx), &api.Confinement{Mechanism: api.MechanismNone}
	result.reported = o.ownPart(result.Observed, l.ID, sb)
	if c.policy != nil {
		result.Confinement = c.policy.Enforced()
		if result.Status == api.Failed && !sb.runner.WholeAgent {
			result.Blocked = likelyBlocked(c, sb.paths)
		}
	}
	return result, err
}

func (r *Runner) report(ctx context.Context, l *permit.Lease, result Result) (*api.OutcomeResult, error) {
	args := api.OutcomeArgs{
		MissionID: r.Mission, AuthorizationID: l.ID, Status: result.Status, Confinement: result.Confinement,
		Cost: contract.Cost{runtimeCost: (result.Runtime + time.Millisecond - 1).Milliseconds()},
	}
	if seen := result.reported; seen != nil {
		args.Observation = &seen.Observation
		// The command may have written elsewhere too, so a lower count does not justify a refund.
		if seen.BytesWritten > 0 && seen.BytesWritten > r.bytesCharged(ctx, l) {
			args.Cost[writtenCost] = seen.BytesWritten
		}
	}
	return permit.Report(ctx, cmp.Or(r.Executor, r.Agent), args)
}

// bytesCharged returns the bytes written that an action was charged at admission. It
// reads the plan only if there is an executor, because only an executor's report can
// lower the charge.
func (r *Runner) bytesCharged(ctx context.Context, l *permit.Lease) int64 {
	charged := r.Cost[writtenCost]
	if r.Executor == nil {
		return charged
	}
	mission, _ := r.Executor.Mission(context.WithoutCancel(ctx), r.Mission) // the report then fails too
	for _, step := range mission.Plan.Steps {
		if step.ID == l.Record.Step {
			charged = max(charged, step.MinCost[writtenCost])
		}
	}
	return charged
}
