package hook

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/enforce/permit"
	"github.com/cain42/cain/internal/enforce/restore"
	"github.com/cain42/cain/internal/enforce/stakes"
	"github.com/cain42/cain/internal/enforce/workspace"
)

// expiryWait is long enough for a one-millisecond lease to expire by the cluster's clock.
const expiryWait = 3 * time.Millisecond

// observeTimeout leaves time to report the outcome before the hook must end.
const observeTimeout = 3 * time.Second

// A Governor handles a host's events under one mission.
type Governor struct {
	Agent   *client.Client
	Mission string
	// Identity distinguishes this agent and tenant from those of another hook on the same call.
	Identity string
	// Wait is how long one call may wait for approvals, in all.
	Wait time.Duration
	// RestoreStore is the folder of the restore points. If it is empty, none is saved and no call is observed.
	RestoreStore string

	// The rest is for the supervisor of an isolated agent. Folder replaces the user's for what is kept
	// between events, and Context is journaled with each action.
	View    *stakes.View
	Folder  string
	Context map[string]string
}

func (g *Governor) sessionKey(e *Event) string {
	return key(g.Agent.Cluster(), g.Identity, g.Mission, e.host.Name, e.session)
}

// callKey falls back on the arguments, since Gemini CLI and Copilot CLI give a call no id.
func (g *Governor) callKey(e *Event) string {
	if e.callID != "" {
		return g.sessionKey(e) + key(e.callID)
	}
	return g.sessionKey(e) + key(e.tool, e.canonicalInput())
}

// Admit returns nil only if every action of the call has a certified dispatch.
func (g *Governor) Admit(ctx context.Context, e *Event) error {
	e.view = g.View
	requests, err := e.requests()
	if err != nil {
		return err
	}
	calls, err := g.calls()
	if err != nil {
		return err
	}
	if r := &requests[0]; r.toolOn != nil {
		if err := g.settleServer(ctx, r); err != nil {
			return err
		}
	}
	w := g.workspace(e, requests)
	began := time.Now()
	ids, err := g.ask(ctx, e, w, requests)
	if err == nil {
		if err = calls.add(g.callKey(e), ids, w.Changing(), began); err != nil {
			err = fmt.Errorf("its outcome could not be reported later: %w", err)
		}
	}
	if err != nil {
		w.Finish(ctx)
		_ = g.report(ctx, ids, api.NotRun, 0, nil) // if this fails, their leases expire
	}
	return err
}

// workspace returns where a call runs, and the files that it edits.
func (g *Governor) workspace(e *Event, requests []request) *permit.Workspace {
	w := &permit.Workspace{Dir: e.dir, Store: g.RestoreStore, Session: e.session, View: g.View}
	for _, r := range requests {
		switch path := strings.TrimPrefix(r.Resource, "file:"); r.Class {
		case contract.ClassExec:
			w.Dir, w.Removed = path, r.removed
		case contract.ClassFileWrite:
			w.Files = append(w.Files, path)
		}
	}
	return w
}

// ask returns the ids of what was dispatched, even with an error.
func (g *Governor) ask(ctx context.Context, e *Event, w *permit.Workspace, requests []request) (ids []string, err error) {
	deadline, expired, notes := time.Now().Add(g.Wait), 0, e.context()
	for name, value := range g.Context {
		notes[name] = cmp.Or(notes[name], value)
	}
	if e.callID == "" && len(requests) > 1 { // so that readers of the journal can tell that they are one call
		notes["call"] = rand.Text()
	}
	for len(ids) < len(requests) {
		r := requests[len(ids)]
		args := api.InvokeArgs{
			AdmitArgs:       api.AdmitArgs{MissionID: g.Mission, Action: r.Action, Context: notes},
			DispatchOptions: api.DispatchOptions{LeaseMS: r.leaseMS},
		}
		asker := permit.Asker{Agent: g.Agent, Workspace: w, Wait: time.Until(deadline), OnOpen: RaiseNotice}
		lease, err := asker.Ask(ctx, args, r.input)
		switch {
		case err == nil:
			ids = append(ids, lease.ID)
		case IsConcurrencyLimit(err) && expired < len(ids):
			// A patch of many files must not be blocked by the concurrency slots of its own first files.
			if err := g.expireLeases(ctx, ids[expired:]); err != nil {
				return ids, err
			}
			expired = len(ids)
		default:
			return ids, err
		}
	}
	return ids, nil
}

// IsConcurrencyLimit reports whether err is a refusal because no concurrency slot is free.
func IsConcurrencyLimit(err error) bool {
	refusal, ok := errors.AsType[*client.Error](err)
	return ok && refusal.Code == api.CodeBudgetExhausted && refusal.Details != nil && refusal.Details.Field == contract.MaxConcurrency.String()
}

func (e *Event) context() map[string]string {
	context := map[string]string{"host": e.host.Name}
	for name, value := range map[string]string{"tool": e.tool, "session": e.session, "call": e.callID} {
		if value != "" {
			context[name] = fmt.Sprintf("%.128s", value)
		}
	}
	return context
}

// Finish handles any event but the one before a call.
func (g *Governor) Finish(ctx context.Context, e *Event) error {
	calls, err := g.calls()
	if err != nil {
		return err
	}
	g.forgetAnswers(e)
	if g.View == nil { // otherwise the hook's own process has done it
		e.linkNewWorktrees()
	}
	if e.phase == after || e.phase == afterFailure {
		call := calls.take(g.callKey(e))
		if e.host == Cursor && e.callID != "" { // before a Write it sends a Read, with the same id
			call.ids = append(calls.take(g.callKey(e)).ids, call.ids...)
		}
		return g.report(ctx, call.ids, e.status(), e.runtimeMS(), g.observe(ctx, e, call))
	}
	// Whether these calls ran is not known. The file stays for one that runs on
	// in the background, and reports after its turn.
	for _, name := range calls.find(g.sessionKey(e)) {
		if !strings.HasSuffix(name, expiredSuffix) {
			if err := g.expireLeases(ctx, calls.read(name).ids); err != nil {
				return err
			}
		}
		if e.phase == sessionEnd {
			g.abandon(ctx, calls.read(name))
			calls.remove(name)
		} else if !strings.HasSuffix(name, expiredSuffix) {
			calls.markExpired(name)
		}
	}
	return nil
}

// abandon ends the restore point of a call that may never have run.
func (g *Governor) abandon(ctx context.Context, call openCall) {
	if call.changing.Root == "" || g.RestoreStore == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, observeTimeout)
	defer cancel()
	for _, id := range call.ids {
		_ = restore.Abandon(ctx, g.RestoreStore, id) // if this fails, a later point ends it
	}
}

// observe records what a call changed, for undo. It returns that too, unless it may be another call's doing.
func (g *Governor) observe(ctx context.Context, e *Event, call openCall) *api.Observation {
	if call.changing.Root == "" || g.RestoreStore == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, observeTimeout)
	defer cancel()
	finish := func(id string) (*workspace.Report, error) { return restore.Finish(ctx, g.RestoreStore, id) }
	if e.inBackground() {
		finish = func(id string) (*workspace.Report, error) { return restore.LeaveRunning(ctx, g.RestoreStore, id) }
	}
	for _, id := range call.ids {
		report, err := finish(id)
		if err != nil {
			continue
		}
		if call.overlapped && call.changing.Whole {
			return nil
		}
		// Claude Code writes this file itself, when the user allows a command for good.
		byHost := func(path string) bool {
			return e.host == Claude && call.changing.Whole && path == e.host.ProjectSettings(filepath.Dir(filepath.Dir(path)))
		}
		return &report.From("", byHost).Observation
	}
	return nil
}

// report attributes the running time, the observation and a failure to one action of the call. The
// other actions of a failed call are reported as interrupted, so that it counts as one
// failure.
func (g *Governor) report(ctx context.Context, ids []string, status api.OutcomeStatus, runtimeMS int64, seen *api.Observation) error {
	var errs []error
	for _, id := range slices.Backward(ids) {
		args := api.OutcomeArgs{MissionID: g.Mission, AuthorizationID: id, Status: status, Observation: seen}
		seen = nil
		if runtimeMS > 0 {
			args.Cost, runtimeMS = contract.Cost{runtimeCost: runtimeMS}, 0
		}
		if status == api.Failed {
			status = api.Interrupted
		}
		_, err := permit.Report(ctx, g.Agent, args)
		if errs = append(errs, err); unanswered(err) {
			break
		}
	}
	return errors.Join(errs...)
}

// expireLeases makes actions UNKNOWN, which frees their slots and claims no outcome.
// One that the cluster refuses to extend has already ended, or will end when its lease expires.
func (g *Governor) expireLeases(ctx context.Context, ids []string) error {
	for _, id := range ids {
		if _, err := g.Agent.Extend(ctx, api.ExtendArgs{MissionID: g.Mission, AuthorizationID: id, LeaseMS: 1}); unanswered(err) {
			return err
		}
	}
	time.Sleep(expiryWait)
	return nil
}

func unanswered(err error) bool {
	code := client.CodeOf(err)
	return code == api.CodeUnavailable || code == api.CodeOutcomeUnknown || code == api.CodeRateLimited
}
