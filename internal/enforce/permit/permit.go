// Package permit is what exec, the hooks and the MCP gateway share: it gets a certified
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
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
)

// reportTimeout bounds how long a finished action's result is held back.
const reportTimeout = 8 * time.Second

// An Asker requests authorizations as one agent.
type Asker struct {
	Agent *client.Client
	// Wait is how long to wait for an approval. OnWait, if set, is called for each approval request.
	Wait   time.Duration
	OnWait func(requestID string, approvers []string)
	// BeforeAsking, if set, runs before each decision: again after an approval.
	BeforeAsking func()
}

// Pending says that an action still awaits approval. It wraps the refusal.
type Pending struct {
	RequestID string
	Approvers []string
	refusal   error
}

func (p *Pending) Error() string {
	return fmt.Sprintf("request %s is still open: %v", p.RequestID, p.refusal)
}

func (p *Pending) Unwrap() error { return p.refusal }

// Ask invokes an action, waiting for approvals if need be. A nil error means
// that the client has checked the certificate of its dispatch. args.LeaseMS
// must be set, and input may be nil.
//
// A command line is first checked for links, which the cluster cannot see.
func (a *Asker) Ask(ctx context.Context, args api.InvokeArgs, input *string) (*Lease, error) {
	waiting, cancel := context.WithTimeout(ctx, a.Wait)
	defer cancel()
	for {
		if a.BeforeAsking != nil {
			a.BeforeAsking()
		}
		if args.Action.Class == contract.ClassExec && input != nil {
			if err := checkLinks(ctx, a.Agent, args.MissionID, args.Action.Resource, *input); err != nil {
				return nil, err
			}
		}
		sent := time.Now()
		reply, err := a.Agent.Invoke(ctx, args, input)
		if err == nil {
			l := &Lease{ID: reply.Result.AuthorizationID, Record: reply.Record, agent: a.Agent, mission: args.MissionID,
				length: time.Duration(args.LeaseMS) * time.Millisecond, asked: sent}
			l.startAt(sent)
			return l, nil
		}
		pending := pendingRequest(err)
		if pending == nil {
			return nil, err
		}
		if waiting.Err() == nil && a.OnWait != nil {
			a.OnWait(pending.RequestID, pending.Approvers)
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

func pendingRequest(err error) *Pending {
	refusal, ok := errors.AsType[*client.Error](err)
	if !ok || refusal.Code != api.CodeApprovalRequired {
		return nil
	}
	var request api.AdmitResult
	if json.Unmarshal(refusal.Result, &request) == nil && request.RequestID != "" {
		return &Pending{request.RequestID, request.Approvers, err}
	}
	return nil
}

// awaitApproval returns nil when it is worth asking again: the request was answered, or
// is gone. Only that second decision is certified, so even a rejection is reported by
// asking again.
func (a *Asker) awaitApproval(ctx context.Context, mission, id string) error {
	for ; ctx.Err() == nil; pause(ctx, retryPause) {
		request, err := a.Agent.Request(ctx, mission, id, pollWait)
		switch {
		case err == nil && request.Status != api.RequestPending, client.CodeOf(err) == api.CodeRequestNotFound:
			return nil
		case refused(err):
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
