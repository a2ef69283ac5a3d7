package fsm

import (
	"iter"
	"maps"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm/internal/budget"
)

// These reads are for a node's own notices and metrics, so they check no caller. They give things in
// no order. What they yield is valid only until the next item, and must not be changed.

// A Cap is a limit, or a budget that is not unlimited, with its use. A budget has no window, and its ResetsAt is zero.
type Cap struct {
	api.LimitView
	// Unsettled is the part of Used that executors may still give back.
	Unsettled int64
}

// A Standing is the status and the use of a mission that has neither finished nor expired.
type Standing struct {
	MissionID, Principal string
	Status               api.MissionStatus
	Cause                string
	CreatedAt, ExpiresAt int64
	// Caps are those that use adds up against: all but concurrency and delegations.
	Caps []Cap
}

// TenantNames yields every tenant's name.
func (s *State) TenantNames() iter.Seq[string] {
	return func(yield func(string) bool) {
		for name := range s.tenants {
			if name != "" && !yield(name) {
				return
			}
		}
	}
}

// Standings yields the missions of one of TenantNames.
func (s *State) Standings(tenant string, now int64) iter.Seq[*Standing] {
	return func(yield func(*Standing) bool) {
		var one Standing
		for _, m := range s.tenants[tenant].Missions {
			if !m.live() || m.Expired {
				continue
			}
			caps := one.Caps[:0]
			for d := range contract.MaxFailures + 1 {
				if a := &m.Account; a.Limit[d] != contract.Unlimited {
					caps = append(caps, Cap{a.AsLimit(d), a.Unsettled[d]})
				}
			}
			one = Standing{m.id(), m.Contract.Principal, m.State, m.Cause, m.Versions[0].At, m.Contract.ExpiresAt, appendCaps(caps, m.Limits, now)}
			if !yield(&one) {
				return
			}
		}
	}
}

func appendCaps(caps []Cap, meters budget.Meters, now int64) []Cap {
	for i := range meters {
		if meters[i].Limit.Amount != contract.Unlimited {
			view, unsettled := meters[i].Use(now)
			caps = append(caps, Cap{view, unsettled})
		}
	}
	return caps
}

// SharedCaps yields the limits of a tenant, under "", and those of each agent's grant, under its name.
func (s *State) SharedCaps(tenant string, now int64) iter.Seq2[string, []Cap] {
	return func(yield func(string, []Cap) bool) {
		t := s.tenants[tenant]
		if !yield("", appendCaps(nil, t.Limits, now)) {
			return
		}
		for name, id := range t.Registry.Identities {
			if len(id.Limits) > 0 && !id.Revoked && !yield(name, appendCaps(nil, id.Limits, now)) {
				return
			}
		}
	}
}

// PendingRequests yields a tenant's requests that await an answer.
func (s *State) PendingRequests(tenant string) iter.Seq[*api.RequestView] {
	return func(yield func(*api.RequestView) bool) {
		for _, m := range s.tenants[tenant].Missions {
			for _, r := range m.Requests {
				if r.Status == api.RequestPending && !yield(&r.RequestView) {
					return
				}
			}
		}
	}
}

// Proposals yields a tenant's versions that await their principals.
func (s *State) Proposals(tenant string) iter.Seq[*api.ProposalView] {
	return maps.Values(s.tenants[tenant].Proposals)
}
