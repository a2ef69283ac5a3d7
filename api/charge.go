package api

import (
	"cmp"

	"github.com/cain42/cain/contract"
)

// ChargeArgs raises what a running action is charged. It needs rules version 2.
type ChargeArgs struct {
	MissionID       string `json:"mission_id"`
	AuthorizationID string `json:"authorization_id"`
	// Cost is the new total, not an increase. It has "bytes_egress" and nothing else. A total
	// that is no higher than the present one changes nothing.
	Cost contract.Cost `json:"cost"`
}

// Validate checks the arguments' form.
func (a *ChargeArgs) Validate() error {
	_, named := a.Cost[contract.MaxBytesEgress.CostName()]
	return cmp.Or(checkActionID(a.MissionID, a.AuthorizationID), a.Cost.Validate(),
		require(named && len(a.Cost) == 1, "cost must have bytes_egress and nothing else: no other cost can be raised while an action runs"))
}

// ChargeResult is the result of action.charge. A refusal by a budget, a limit or a rule on the cost has it too.
type ChargeResult struct {
	AuthorizationID string `json:"authorization_id"`
	// Cost is the total that the action is now charged.
	Cost contract.Cost `json:"cost"`
	// Left is how much more every budget, limit and rule on the cost has room for, or contract.Unlimited.
	Left contract.Cost `json:"left"`
}
