// Package permit is what exec, the hooks and the gateways share: it gets a certified
// authorization to run one action, keeps its lease, and reports its outcome.
//
//	lease, err := asker.Ask(ctx, args, &input)
//	if err != nil {
//		return err // nothing may run
//	}
//	ctx, release := lease.Keep(ctx)
//	defer release()
package permit

import (
	"cmp"
	"context"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/util/watch"
)

// reportTimeout bounds how long a finished action's result is held back.
const reportTimeout = 8 * time.Second

// An Asker requests authorizations as one agent.
type Asker struct {
	Agent *client.Client
	// Reporter is the executor, if the action names one.
	Reporter *client.Client
	// Wait is how long to wait for an approval. OnWait, if set, is called for each approval request.
	Wait   time.Duration
	OnWait func(*Pending)
	// OnOpen, if set, is called when asking has opened a request, and not when it meets one that is open already.
	OnOpen func(*Pending)
	// Workspace, if set, gives the action its stakes and a restore point. Both are made again after an approval.
	Workspace *Workspace
	// BeforeAsking, if set, runs before each decision: again after an approval.
	BeforeAsking func()
	// Ready, if set, runs last before each decision. If it fails, nothing is asked or charged.
	Ready func() error
	// OnUnknown, if set, gets an invoke that may have been applied although Ask fails. See Recover.
	OnUnknown func(*client.Command)
}

// Ask invokes an action, waiting for approvals if need be. A nil error means
// that the client has checked the certificate of its dispatch. args.LeaseMS
// must be set, and input may be nil.
//
// A command line is first checked for links, which the cluster cannot see.
func (a *Asker) Ask(ctx context.Context, args api.InvokeArgs, input *string) (*Lease, error) {
	waiting, cancel := context.WithTimeout(ctx, a.Wait)
	defer cancel()
	const maxStale = 3
	for stale := 0; ; {
		if a.Workspace != nil {
			args.Stakes = a.Workspace.measure(ctx, args.Action, input)
		}
		if a.BeforeAsking != nil {
			a.BeforeAsking()
		}
		if args.Action.Class == contract.ClassExec && input != nil {
			if err := checkLinks(ctx, a.Agent, args.MissionID, requestOf(args.AdmitArgs, input), a.Workspace.view()); err != nil {
				return nil, err
			}
		}
		if err := checkSpellings(ctx, a.Agent, args.MissionID, requestOf(args.AdmitArgs, input)); err != nil {
			return nil, err
		}
		if a.Ready != nil {
			if err := a.Ready(); err != nil {
				return nil, err
			}
		}
		sent := time.Now()
		reply, err := sendStakes(ctx, a.Agent, args.AdmitArgs, func(admit api.AdmitArgs) (client.Certified[api.AdmitResult], error) {
			return a.invoke(ctx, api.InvokeArgs{AdmitArgs: admit, DispatchOptions: args.DispatchOptions}, input)
		})
		if err == nil && !a.Workspace.begin(ctx, reply.Result.AuthorizationID) {
			// The decision counted on a restore point that undo would not find.
			_, _ = Report(ctx, cmp.Or(a.Reporter, a.Agent), api.OutcomeArgs{ // if this fails, its lease expires
				MissionID: args.MissionID, AuthorizationID: reply.Result.AuthorizationID, Status: api.NotRun})
			continue
		}
		if err == nil {
			l := &Lease{ID: reply.Result.AuthorizationID, Record: reply.Record, agent: a.Agent, mission: args.MissionID,
				length: time.Duration(args.LeaseMS) * time.Millisecond, asked: sent}
			l.startAt(sent)
			return l, nil
		}
		if client.CodeOf(err) == api.CodeStaleBase && stale < maxStale { // the mission got a new version meanwhile
			stale++
			continue
		}
		pending := pendingRequest(err, args.AdmitArgs, input)
		if pending == nil {
			return nil, withRemedy(err, args.Action)
		}
		if pending.opened && a.OnOpen != nil {
			a.OnOpen(pending)
		}
		a.Workspace.Finish(ctx) // what changes during the wait is not the action's doing
		if waiting.Err() == nil && a.OnWait != nil {
			a.OnWait(pending)
		}
		switch err := a.awaitApproval(waiting, args.MissionID, pending.RequestID); {
		case err == nil:
		case waiting.Err() == nil:
			return nil, err
		default:
			return nil, pending
		}
	}
}

// awaitApproval returns nil when it is worth asking again: the request was answered, or
// is gone. Only that second decision is certified, so even a rejection is reported by
// asking again.
func (a *Asker) awaitApproval(ctx context.Context, mission, id string) error {
	for ; ctx.Err() == nil; watch.Sleep(ctx, retryPause) {
		request, err := a.Agent.Request(ctx, mission, id, pollWait)
		switch {
		case err == nil && request.Status != api.RequestPending, client.CodeOf(err) == api.CodeRequestNotFound:
			return nil
		case Refused(err):
			return err
		}
	}
	return ctx.Err()
}

// Report sends an outcome as reporter, even if ctx has ended.
func Report(ctx context.Context, reporter *client.Client, args api.OutcomeArgs) (*api.OutcomeResult, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reportTimeout)
	defer cancel()
	reply, err := reporter.Outcome(ctx, args)
	if err != nil {
		return nil, err
	}
	return &reply.Result, nil
}
