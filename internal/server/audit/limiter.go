package audit

import (
	"cmp"
	"sync"

	"github.com/cain42/cain/api"
)

// slots caps long requests for the node, for a tenant and for a holder, so that
// neither of the last two can take all the places above it.
type slots struct {
	what   string
	limits [3]int

	mu    sync.Mutex
	taken map[scope]int
}

type scope struct{ tenant, holder string }

func newSlots(what string, node, tenant, holder int) *slots {
	return &slots{what: what, limits: [3]int{node, tenant, holder}, taken: map[scope]int{}}
}

// take counts a delegate against its root agent, since keys cost an agent nothing.
func (s *slots) take(r reader) (release func(), refusal *api.Reply) {
	scopes := [3]scope{{}, {tenant: r.tenant}, {r.tenant, cmp.Or(r.Agent, string(r.key))}}
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, whose := range []string{"in all", "for one tenant", "for one identity"} {
		if s.taken[scopes[i]] >= s.limits[i] {
			return nil, new(api.Refusalf(api.CodeRateLimited, "a node serves %d %s at once %s; close one, or try later", s.limits[i], s.what, whose))
		}
	}
	for _, scope := range scopes {
		s.taken[scope]++
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, scope := range scopes {
			if s.taken[scope]--; s.taken[scope] == 0 {
				delete(s.taken, scope)
			}
		}
	}, nil
}
