package permit

import (
	"context"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
)

// Charge raises what the action is charged to a new total, which it may use once the error is nil.
// Any refusal leaves the charge as it was, and the lease running.
func (l *Lease) Charge(ctx context.Context, total contract.Cost) error {
	_, err := l.agent.Charge(ctx, api.ChargeArgs{MissionID: l.mission, AuthorizationID: l.ID, Cost: total})
	return err
}
