package server

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/server/ratelimit"
	"github.com/cain42/cain/internal/util/inflight"
)

// readBytesFactor is how many times more bytes may be read than written, since reads fill no disk.
const readBytesFactor = 16

// limitQueue names the refusal of a command that the leader's queue has no room for.
const limitQueue = "queue"

// LimitNames lists the values that Meter.Limited is called with.
func LimitNames() []string {
	return []string{ratelimit.LimitRate, ratelimit.LimitBytes, ratelimit.LimitWork, ratelimit.LimitWaiting, limitQueue,
		inflight.LimitBodies, inflight.LimitSlowBody, inflight.LimitSlowReply, inflight.LimitConnections, inflight.LimitHeaders}
}

// rateLimits keep one caller, and then one tenant, from taking the whole node. Each
// kind of work has allowances of its own, so that too much of one does not stop the others.
type rateLimits struct {
	commands    *ratelimit.Limiter // on the leader: their size, and the estimate of applying them
	assessments *ratelimit.Limiter // on the leader
	reads       *ratelimit.Limiter // queries, previews and pages of the journal
	scans       *ratelimit.Limiter // only for turns at reading the journal
	exceeded    func(limit string)
}

// newRateLimits lets a caller fill a quarter of the queue and a tenant three quarters.
// With reads, a caller may hold a quarter of the connections and a group half.
func newRateLimits(t clusterdir.Tuning, exceeded func(string)) rateLimits {
	caller := ratelimit.Limit{Requests: int(t.AgentRate), Bytes: clampBytes(t.AgentRateBytes), Work: t.AgentRateWork,
		Waiting: int(t.QueueCommands) / 4, WaitingBytes: maxQueueBytes / 4}
	tenant := ratelimit.Limit{Requests: int(t.TenantRate), Bytes: clampBytes(t.TenantRateBytes), Work: t.TenantRateWork,
		Waiting: int(t.QueueCommands) * 3 / 4, WaitingBytes: maxQueueBytes * 3 / 4}
	r := rateLimits{commands: ratelimit.New(caller, tenant), assessments: ratelimit.New(caller, tenant), scans: ratelimit.New(caller, tenant), exceeded: exceeded}
	caller.Bytes, caller.Waiting = readBytesFactor*caller.Bytes, int(t.MaxConnections)/4
	tenant.Bytes, tenant.Waiting = readBytesFactor*tenant.Bytes, int(t.MaxConnections)/2
	r.reads = ratelimit.New(caller, tenant)
	return r
}

// clampBytes keeps a setting that stands for "no limit" from overflowing.
func clampBytes(setting uint64) int64 { return int64(min(setting, math.MaxInt64/(2*readBytesFactor))) }

// refusal returns the reply for a limit that was met, if one was.
func (r rateLimits) refusal(refused *ratelimit.Refusal) *api.Reply {
	if refused == nil {
		return nil
	}
	r.exceeded(refused.Limit)
	who := "this caller"
	if refused.OfGroup {
		who = "this tenant"
	}
	what := map[string]string{
		ratelimit.LimitRate: "requests a second", ratelimit.LimitBytes: "bytes a second",
		ratelimit.LimitWork: "processor time", ratelimit.LimitWaiting: "requests in progress",
	}[refused.Limit]
	return new(api.Refusalf(api.CodeRateLimited, "%s is over its share of %s; nothing was applied, so send the request again shortly", who, what))
}

// sender returns who a command counts against. Delegates count as their root agent.
func sender(command *fsm.Command, screening fsm.Screening) ratelimit.Caller {
	who := ratelimit.Caller{Group: command.Tenant(), Name: cmp.Or(screening.Agent, string(command.Key()))}
	if screening.Agent == "" && stops(command.Op()) {
		// Even one that is not urgent, such as a repeat after a lost reply, must not wait for the tenant's agents.
		who.Group += " stops"
	}
	return who
}

func stops(op api.Op) bool {
	switch op {
	case api.OpMissionCancel, api.OpMissionSuspend, api.OpTenantHalt, api.OpIdentityRevoke, api.OpIdentityEndOverlap, api.OpPasskeyRemove, api.OpDelegationRevoke:
		return true
	}
	return false
}

// takeCommand lets a proposal through, or refuses it. An urgent one, such as a
// cancellation, is counted and never refused.
func (r rateLimits) takeCommand(who ratelimit.Caller, p *proposal) (release func(), refused *api.Reply) {
	cost := ratelimit.Cost{Bytes: p.bytes, Work: p.work}
	if p.urgent {
		r.commands.Charge(who, cost, time.Now())
		return func() {}, nil
	}
	release, limit := r.commands.Take(who, cost, time.Now())
	return release, r.refusal(limit)
}

// reader returns who a known key's read counts against. A tenant has three groups, so that its
// agents' queries can keep neither its people from looking, nor an action from learning that it must stop.
func reader(tenant, agent string, key contract.Key, route api.Route) ratelimit.Caller {
	who := ratelimit.Caller{Group: tenant, Name: cmp.Or(agent, string(key))}
	switch {
	case route == api.RouteAction:
		who.Group += " actions"
	case agent != "":
		who.Group += " agents"
	}
	return who
}

// read counts a request of that size while answer runs, and then the size of its reply.
func (r rateLimits) read(who ratelimit.Caller, size int, answer func() api.Reply) api.Reply {
	release, refused := r.reads.Take(who, ratelimit.Cost{Bytes: size, MoreBytes: true}, time.Now())
	if refused != nil {
		return *r.refusal(refused)
	}
	defer release()
	reply := answer()
	r.reads.Charge(who, ratelimit.Cost{Bytes: len(reply.Result)}, time.Now())
	return reply
}

// runRead runs the part of a read that takes processor time, or refuses to.
func (p *parts) runRead(ctx context.Context, who ratelimit.Caller, work func()) *api.Reply {
	ctx, cancel := context.WithTimeout(ctx, p.config.RequestTimeout)
	defer cancel()
	return p.limits.refusal(p.limits.reads.Run(ctx, who, work))
}

// Inflight returns the node's limits on connections, and on the bytes of requests and replies.
func (n *Node) Inflight() *inflight.Limits { return n.inflight }
