package server

import (
	"cmp"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/server/ratelimit"
)

// rateLimits keep one caller, and then one tenant, from taking the whole leader:
// a caller may fill a quarter of the queue, and a tenant three quarters.
type rateLimits struct{ callers, tenants *ratelimit.Table }

func newRateLimits(t clusterdir.Tuning) rateLimits {
	limit := func(perSecond uint32, quarters int) *ratelimit.Table {
		return ratelimit.New(ratelimit.Limit{PerSecond: int(perSecond), Waiting: int(t.QueueCommands) * quarters / 4, WaitingBytes: maxQueueBytes * quarters / 4})
	}
	return rateLimits{limit(t.AgentRate, 1), limit(t.TenantRate, 3)}
}

// take lets a command through, or refuses it. Delegates count as their root
// agent. Urgent commands, such as a cancellation, are never limited.
func (r rateLimits) take(command *fsm.Command, screening fsm.Screening) (release func(), refused *api.Reply) {
	if screening.Urgent {
		return func() {}, nil
	}
	limited := func(who string) (func(), *api.Reply) {
		return nil, new(api.Refusalf(api.CodeRateLimited, "%s is sending more than its share; the command was not applied, so send it again shortly", who))
	}
	now := time.Now()
	caller := r.callers.Take(command.Tenant()+" "+cmp.Or(screening.Agent, string(command.Key())), command.Size(), now)
	if caller == nil {
		return limited("this caller")
	}
	tenant := r.tenants.Take(command.Tenant(), command.Size(), now)
	if tenant == nil {
		caller()
		return limited("this tenant")
	}
	return func() { caller(); tenant() }, nil
}
