package permit

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
)

// Charge raises what the action is charged to a new total, which it may use once the error is nil.
// Any refusal leaves the charge as it was, and the lease running. Left says whether less would fit.
func (l *Lease) Charge(ctx context.Context, total contract.Cost) error {
	_, err := l.agent.Charge(ctx, api.ChargeArgs{MissionID: l.mission, AuthorizationID: l.ID, Cost: total})
	return err
}

// Left returns how much could still be added to a charge that was refused for its size. It is nil after any other error.
func Left(err error) contract.Cost {
	var result api.ChargeResult
	if refusal, ok := errors.AsType[*client.Error](err); !ok || json.Unmarshal(refusal.Result, &result) != nil {
		return nil
	}
	return result.Left
}
