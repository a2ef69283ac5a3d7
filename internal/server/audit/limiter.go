package audit

import (
	"cmp"
	"sync"

	"github.com/cain42/cain/api"
)

// A limiter caps concurrent long-running requests per node, per tenant and per identity,
// so that one tenant cannot use up the node's limit, nor one identity its tenant's.
type limiter struct {
	what   string
	limits [3]int

	mu     sync.Mutex
	active map[scope]int
}

type scope struct{ tenant, holder string }

func newLimiter(what string, node, tenant, holder int) *limiter {
	return &limiter{what: what, limits: [3]int{node, tenant, holder}, active: map[scope]int{}}
}

// acquire counts a delegate against its root agent, since an agent can create keys freely.
func (s *limiter) acquire(r reader) (release func(), refusal *api.Reply) {
	scopes := [3]scope{{}, {tenant: r.tenant}, {r.tenant, cmp.Or(r.Agent, string(r.key))}}
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, whose := range []string{"in all", "for one tenant", "for one identity"} {
		if s.active[scopes[i]] >= s.limits[i] {
			return nil, new(api.Refusalf(api.CodeRateLimited, "a node serves %d %s at once %s; close one, or try later", s.limits[i], s.what, whose))
		}
	}
	for _, scope := range scopes {
		s.active[scope]++
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, scope := range scopes {
			if s.active[scope]--; s.active[scope] == 0 {
				delete(s.active, scope)
			}
		}
	}, nil
}
