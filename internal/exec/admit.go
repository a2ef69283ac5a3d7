package exec

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
)

// admit gets leave to run, waiting for approvals if need be. The client has
// checked the certificate whenever Invoke returns no error. Each request has
// its own first snapshot, so that what an approver edits is not laid to the command.
func (r *Runner) admit(ctx context.Context, args api.InvokeArgs, line string, o *observer) (*lease, error) {
	waiting, cancel := context.WithTimeout(ctx, r.Wait)
	defer cancel()
	for {
		o.begin(ctx)
		sent := time.Now()
		leave, err := r.Agent.Invoke(ctx, args, &line)
		if err == nil {
			l := &lease{agent: r.Agent, mission: r.Mission, id: leave.Result.AuthorizationID,
				length: time.Duration(args.LeaseMS) * time.Millisecond, charge: leave.Record.Charge}
			l.startAt(sent)
			return l, nil
		}
		request, pending := pendingRequest(err)
		if !pending {
			return nil, err
		}
		if waiting.Err() == nil && r.OnWait != nil {
			r.OnWait(request.RequestID, request.Approvers)
		}
		switch waitErr := r.awaitApproval(waiting, request.RequestID); {
		case waitErr == nil:
		case waiting.Err() == nil:
			return nil, waitErr
		default:
			return nil, fmt.Errorf("request %s is still open: %w", request.RequestID, err)
		}
	}
}

func pendingRequest(err error) (request api.AdmitResult, pending bool) {
	refusal, ok := errors.AsType[*client.Error](err)
	if !ok || refusal.Code != api.CodeApprovalRequired {
		return request, false
	}
	pending = json.Unmarshal(refusal.Result, &request) == nil
	return request, pending && request.RequestID != ""
}

// awaitApproval returns nil when it is worth asking again: the request was
// answered, or is gone. Only that second decision is certified, so a rejection
// too is left for it to word.
func (r *Runner) awaitApproval(ctx context.Context, id string) error {
	for ; ctx.Err() == nil; pause(ctx, retryPause) {
		request, err := r.Agent.Request(ctx, r.Mission, id, pollWait)
		switch {
		case err == nil && request.Status != api.RequestPending, client.CodeOf(err) == api.CodeRequestNotFound:
			return nil
		case refused(err):
			return err
		}
	}
	return ctx.Err()
}
