package permit

import (
	"context"
	"encoding/json"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/util/watch"
)

// recoverTimeout is a little longer than the cluster accepts a command.
const recoverTimeout = 70 * time.Second

// invoke is Client.Invoke, but keeps the command for OnUnknown.
func (a *Asker) invoke(ctx context.Context, args api.InvokeArgs, input *string) (reply client.Certified[api.AdmitResult], err error) {
	if input != nil && args.Action.InputDigest == "" {
		args.Action.InputDigest = contract.Digest([]byte(*input))
	}
	cmd, err := a.Agent.Prepare(api.OpInvoke, args, input)
	if err != nil {
		return reply, err
	}
	reply, err = sendInvoke(ctx, a.Agent, cmd)
	if a.OnUnknown != nil && client.CodeOf(err) == api.CodeOutcomeUnknown {
		a.OnUnknown(cmd)
	}
	return reply, err
}

func sendInvoke(ctx context.Context, agent *client.Client, cmd *client.Command) (reply client.Certified[api.AdmitResult], err error) {
	if reply.Certificate, err = agent.Send(ctx, cmd); err != nil {
		return reply, err
	}
	return reply, json.Unmarshal(reply.Record.Result, &reply.Result)
}

// Recover sends an invoke whose reply was lost until the cluster answers, and returns the authorization id
// if it was allowed. The id is only for reporting that the action never ran, which frees its charge.
func Recover(ctx context.Context, agent *client.Client, cmd *client.Command) (id string, err error) {
	ctx, cancel := context.WithTimeout(ctx, recoverTimeout)
	defer cancel()
	for {
		reply, err := sendInvoke(ctx, agent, cmd)
		if err == nil || Refused(err) || !watch.Sleep(ctx, 5*retryPause) {
			return reply.Result.AuthorizationID, err
		}
	}
}
