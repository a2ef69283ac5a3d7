package fsm

import (
	"errors"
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
	rules  int64
	// waiting is set by a route whose answer is not final, so that the caller may long-poll for a change.
	waiting bool
}

var routes = map[api.Route]func(*query) (any, *refusal){
	api.RouteTenant:      (*query).readTenant,
	api.RouteIdentities:  (*query).listIdentities,
	api.RoutePasskeys:    (*query).listPasskeys,
	api.RouteInvitations: (*query).listInvitations,
	api.RouteFacts:       (*query).listFacts,
	api.RoutePolicy:      (*query).readPolicy,
	api.RouteCalibration: (*query).readCalibration,
	api.RouteQuarantine:  (*query).listQuarantine,
	api.RouteErasure:     (*query).readErasure,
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
//
// Read has no journal, so it answers UNAVAILABLE where the answer is in a tombstone's records. Query can read them.
func (s *State) Read(tenant string, key contract.Key, q api.Query, now int64) (reply api.Reply, waiting bool) {
	answer, waiting := s.Query(tenant, key, q, now)
	return answer(func(int64) ([]byte, error) { return nil, errors.ErrUnsupported }), waiting
}

// Query is Read in two steps. It takes what it needs from the state, and returns a function that
// completes the reply from the journal. That function may run while later entries are applied.
func (s *State) Query(tenant string, key contract.Key, q api.Query, now int64) (answer func(RecordReader) api.Reply, waiting bool) {
	read := &query{Query: q, tenant: s.tenants[tenant], now: max(now, s.now), rules: s.rules}
	view, refused := read.run(s, tenant, key)
	finish, needsJournal := view.(fromJournal)
	if refused == nil && needsJournal {
		return finish.reply, false
	}
	reply := refused.replyOr(view)
	return func(RecordReader) api.Reply { return reply }, read.waiting
}

func (r *refusal) replyOr(view any) api.Reply {
	if r != nil {
		return r.reply()
	}
	return api.Success(cj1.MustMarshal(view))
}

// A fromJournal is what a route returns in place of a view that needs a tombstone's records. It must not use the state.
type fromJournal func(RecordReader) (any, *refusal, error)

func (finish fromJournal) reply(read RecordReader) api.Reply {
	view, refused, err := finish(read)
	if err != nil {
		return api.Refusalf(api.CodeUnavailable, "this node cannot read a finished mission from its journal; try another node")
	}
	return refused.replyOr(view)
}

// withMission gives the view of the mission that the query names. For a tombstone, view runs
// later, on the mission as the journal has it; whole asks for all its versions and delegations.
func (q *query) withMission(whole bool, view func(*mission) (any, *refusal)) (any, *refusal) {
	m, refused := q.mission()
	switch {
	case refused != nil:
		return nil, refused
	case m.tombstone == nil:
		return view(m)
	}
	return fromJournal(func(read RecordReader) (any, *refusal, error) {
		loaded, err := m.tombstone.load(read, whole)
		if err != nil {
			return nil, nil, err
		}
		result, refused := view(loaded)
		return result, refused, nil
	}), nil
}

func (q *query) run(s *State, tenant string, key contract.Key) (any, *refusal) {
	if q.Route == api.RouteRosters && s.Knows(tenant, key) {
		return api.RostersView{Rosters: s.trust.Records()}, nil
	}
	if q.Route == api.RouteFork && s.Knows(tenant, key) {
		return api.ForkView{Open: s.forks.Open}, nil
	}
	if q.Route == api.RouteMembers && s.isAdmin(key) {
		return api.MembersView{Members: s.Members(), BackupKeys: s.backupKeys}, nil
	}
	if q.Route == api.RouteMembers && s.MayBackUp(key) {
		return api.MembersView{Members: []api.Member{}, BackupKeys: []api.NamedKey{s.backupKeys[s.backupKeyIndex(key)]}}, nil
	}
	who, code := s.identify(tenant, key)
	if code != api.CodeOK {
		return nil, refusePlain(code)
	}
	if q.Route == api.RouteMembers {
		return nil, refuse(api.CodeForbidden, api.Details{Cause: "ROLE", Names: []string{"cluster admin"}})
	}
	route := routes[q.Route]
	if route == nil {
		return nil, refusePlain(api.CodeNotFound)
	}
	// A delegate whose delegation has ended may still learn that its action must stop.
	if d := who.delegation; d != nil && d.Ended != "" && q.Route != api.RouteAction {
		return nil, refuse(api.CodeDelegationEnded, api.Details{Cause: d.Ended})
	}
	if who.can(api.RoleApprovalPage) && !slices.Contains(pageRoutes, q.Route) {
		return nil, refusePage()
	}
	q.caller = who
	return route(q)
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
	if m := q.tenant.findMission(q.Mission); m != nil && q.sees(m) {
		return m, nil
	}
	return nil, refuseMissing(sanitize(q.Mission))
}

// missions returns the mission that the query names, or else all that the caller sees but the tombstones.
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

// sanitize truncates text from a URL and makes it valid UTF-8, so that a reply can include it.
func sanitize(text string) string { return strings.ToValidUTF8(text[:min(len(text), 128)], "?") }
