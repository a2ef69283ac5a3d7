package fsm

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/cj1"
)

// A query is one read by a known caller.
type query struct {
	api.Query
	tenant *tenant
	caller caller
	now    int64
	// waiting is set by a route whose answer is not final, so that the caller may long-poll for a change.
	waiting bool
}

var routes = map[api.Route]func(*query) (any, *refusal){
	api.RouteTenant:      (*query).readTenant,
	api.RouteIdentities:  (*query).listIdentities,
	api.RouteFacts:       (*query).listFacts,
	api.RoutePolicy:      (*query).readPolicy,
	api.RouteCalibration: (*query).readCalibration,
	api.RouteQuarantine:  (*query).listQuarantine,
	api.RouteProposals:   (*query).listProposals,
	api.RouteProposal:    (*query).readProposal,
	api.RouteMissions:    (*query).listMissions,
	api.RouteMission:     (*query).readMission,
	api.RouteVersions:    (*query).listVersions,
	api.RouteDelegations: (*query).listDelegations,
	api.RouteActions:     (*query).listActions,
	api.RouteAction:      (*query).readAction,
	api.RouteRequests:    (*query).listRequests,
	api.RouteRequest:     (*query).readRequest,
}

// Read answers a query from the holder of key, whose token the caller has
// checked. waiting says that the thing asked about has yet to be settled, so
// that a caller who is prepared to wait should ask again after the next entry.
func (s *State) Read(tenant string, key contract.Key, q api.Query, now int64) (reply api.Reply, waiting bool) {
	if q.Route == api.RouteRosters && s.Knows(tenant, key) {
		return api.Success(cj1.MustMarshal(api.RostersView{Rosters: s.trust.Records()})), false
	}
	if q.Route == api.RouteMembers && s.isAdmin(key) {
		return api.Success(cj1.MustMarshal(api.MembersView{Members: s.Members()})), false
	}
	who, code := s.identify(tenant, key)
	if code != api.CodeOK {
		return api.Refusal(code, nil), false
	}
	if q.Route == api.RouteMembers {
		return api.Refusal(api.CodeForbidden, &api.Details{Cause: "ROLE", Names: []string{"cluster admin"}}), false
	}
	route := routes[q.Route]
	if route == nil {
		return api.Refusal(api.CodeNotFound, nil), false
	}
	// A delegate whose delegation has ended may still learn that its action must stop.
	if d := who.delegation; d != nil && d.Ended != "" && q.Route != api.RouteAction {
		return api.Refusal(api.CodeDelegationEnded, &api.Details{Cause: d.Ended}), false
	}
	read := &query{Query: q, tenant: s.tenants[tenant], caller: who, now: max(now, s.now)}
	view, refused := route(read)
	if refused != nil {
		return refused.reply(), false
	}
	return api.Success(cj1.MustMarshal(view)), read.waiting
}

// sees reports whether the caller may read a mission: an agent only its own.
func (q *query) sees(m *mission) bool {
	return !q.caller.can(api.RoleAgent) || m.includes(q.caller)
}

// seesWorkOf reports whether the caller may read an action or a request: an
// agent its own and its delegates', a delegate only its own.
func (q *query) seesWorkOf(m *mission, agent, actor string) bool {
	if q.caller.delegation != nil {
		return q.caller.mission == m.id() && q.caller.actor == actor
	}
	return !q.caller.can(api.RoleAgent) || q.caller.actor == agent
}

func (q *query) mission() (*mission, *refusal) {
	if m := q.tenant.Missions[q.Mission]; m != nil && q.sees(m) {
		return m, nil
	}
	return nil, refuseMissing(sanitize(q.Mission))
}

// missions returns the mission that the query names, or else all that the caller sees.
func (q *query) missions() ([]*mission, *refusal) {
	if q.Mission == "" {
		return sortedWhere(q.tenant.Missions, q.sees), nil
	}
	m, refused := q.mission()
	return []*mission{m}, refused
}

func (q *query) wants(status string) bool {
	return q.Status == "" || strings.EqualFold(q.Status, status)
}

// page returns the views of the items that follow the query's cursor. Cursors
// are keys rather than positions, so items that come and go shift nothing.
func page[T, V any](q *query, items []T, key func(T) string, view func(T) V) api.Page[V] {
	type keyed struct {
		key  string
		item T
	}
	var rest []keyed
	for _, item := range items {
		if k := key(item); k > q.After {
			rest = append(rest, keyed{k, item})
		}
	}
	slices.SortFunc(rest, func(a, b keyed) int { return cmp.Compare(a.key, b.key) })
	var result api.Page[V]
	if size := min(cmp.Or(max(q.Limit, 0), api.DefaultPageSize), api.MaxPageSize); len(rest) > size {
		rest, result.Next = rest[:size], rest[size-1].key
	}
	for _, k := range rest {
		result.Items = append(result.Items, view(k.item))
	}
	return result
}

// sanitize truncates text from a URL and makes it valid UTF-8, so that a reply can include it.
func sanitize(text string) string { return strings.ToValidUTF8(text[:min(len(text), 128)], "?") }
