package fsm

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm/internal/authority"
)

func (q *query) readTenant() (any, *refusal) {
	t, who := q.tenant, q.caller
	view := api.TenantView{Name: t.Name, Halted: t.Halted, Epoch: t.Epoch, Limits: t.Limits.View(q.now), Now: q.now, Rules: q.rules,
		Caller: q.identityView(who.identity)}
	if who.delegation != nil {
		view.Caller.Name, view.Caller.Key = who.actor, who.delegation.Key
	}
	return view, nil
}

func (q *query) listIdentities() (any, *refusal) {
	if refused := q.caller.require(nonAgents...); refused != nil {
		return nil, refused
	}
	return page(q, maps.Values(q.tenant.Registry.Identities),
		func(id *authority.Identity) string { return id.Name },
		q.identityView), nil
}

func (q *query) identityView(id *authority.Identity) api.IdentityView {
	view := id.View(q.now)
	if id.Can(api.RoleAgent) {
		view.Autonomy = new(q.tenant.autonomy(id.Name, &q.tenant.Policy, q.now))
	}
	return view
}

func (q *query) readPolicy() (any, *refusal) {
	return api.PolicyView{Policy: q.tenant.Policy, Digest: q.tenant.PolicyDigest}, q.caller.require(nonAgents...)
}

func (q *query) readCalibration() (any, *refusal) {
	return q.tenant.Corpus.View(q.rules), q.caller.require(nonAgents...)
}

func (q *query) listQuarantine() (any, *refusal) {
	if refused := q.caller.require(nonAgents...); refused != nil {
		return nil, refused
	}
	return page(q, maps.Values(q.tenant.Quarantine), func(n *api.QuarantineView) string { return n.Resource },
		func(n *api.QuarantineView) api.QuarantineView { return *n }), nil
}

// listFacts gives the tenant's facts, and those of the missions asked about.
func (q *query) listFacts() (any, *refusal) {
	missions, refused := q.missions()
	if refused != nil {
		return nil, refused
	}
	// A mission whose facts all sort before the cursor, or after a full page, is not visited.
	slices.SortFunc(missions, func(a, b *mission) int { return cmp.Compare(a.id()+"/", b.id()+"/") })
	list, following := slices.Collect(maps.Values(q.tenant.Facts)), 0
	for _, m := range missions {
		if prefix := m.id() + "/"; prefix > q.After && following <= q.pageSize() {
			following += len(m.Facts)
		} else if !strings.HasPrefix(q.After, prefix) {
			continue
		}
		list = slices.AppendSeq(list, maps.Values(m.Facts))
	}
	return page(q, slices.Values(list), func(f *fact) string { return f.MissionID + "/" + f.Name }, func(f *fact) api.FactView { return f.view(q.now) }), nil
}

func (q *query) listProposals() (any, *refusal) {
	if refused := q.caller.require(nonAgents...); refused != nil {
		return nil, refused
	}
	return page(q, maps.Values(q.tenant.Proposals), func(p *api.ProposalView) string { return p.MissionID },
		func(p *api.ProposalView) api.ProposalView {
			brief := *p
			brief.Version = nil
			return brief
		}), nil
}

func (q *query) readProposal() (any, *refusal) {
	if refused := q.caller.require(nonAgents...); refused != nil {
		return nil, refused
	}
	if p := q.tenant.Proposals[q.Mission]; p != nil {
		return p, nil
	}
	return nil, refuse(api.CodeNotFound, api.Details{Cause: "PROPOSAL"})
}

func (a *action) view() api.ActionView {
	view := api.ActionView{MissionID: a.mission.id(), AuthorizationID: a.id(), Status: a.Status, Actor: a.Actor, Class: a.Class,
		Resource: a.Resource, Step: a.Step, Summary: a.Summary, AdmittedAt: a.AdmittedAt, Deadline: a.Deadline}
	if stop := a.mustStop(); stop != nil {
		view.Stop = stop.code
	}
	return view
}

func (q *query) listActions() (any, *refusal) {
	missions, refused := q.missions()
	if refused != nil {
		return nil, refused
	}
	list := inMissions(missions, func(m *mission) map[int64]*action { return m.Actions }, func(m *mission, a *action) bool {
		if a.lapsedModelCall() && !q.wants("") { // whoever asks for the unknown actions wants those to reconcile
			return false
		}
		return q.seesWorkOf(m, a.Agent, a.Actor) && q.wants(string(a.Status))
	})
	return page(q, list, func(a *action) string { return numberKey(a.Index) }, (*action).view), nil
}

var stopCodes = map[api.ActionStatus]api.Code{
	api.ActionVoid:    api.CodeAdmissionVoid,
	api.ActionExpired: api.CodeAdmissionExpired,
	api.ActionSettled: api.CodeAlreadySettled,
}

func (q *query) readAction() (any, *refusal) {
	index := authorizationIndex(q.ID)
	// An agent that has been dropped from the mission may still read its action.
	if m := q.tenant.Missions[q.Mission]; m != nil {
		if a := m.Actions[index]; a != nil && q.seesWorkOf(m, a.Agent, a.Actor) {
			view := a.view()
			q.waiting = view.Stop == ""
			return view, nil
		}
	}
	return q.withMission(false, func(m *mission) (any, *refusal) {
		if status := m.ended(index).Status; status != "" {
			return api.ActionView{MissionID: m.id(), AuthorizationID: q.ID, Status: status, Stop: stopCodes[status]}, nil
		}
		return nil, refuse(api.CodeAdmissionNotFound, api.Details{Value: sanitize(q.ID)})
	})
}

func (q *query) listRequests() (any, *refusal) {
	missions, refused := q.missions()
	if refused != nil {
		return nil, refused
	}
	list := inMissions(missions, func(m *mission) map[string]*request { return m.Requests }, func(m *mission, r *request) bool {
		return q.seesWorkOf(m, r.Agent, r.Actor) && q.wants(string(r.Status))
	})
	return page(q, list, func(r *request) string { return numberKey(r.OpenedAt) + r.RequestID },
		func(r *request) api.RequestView { return r.RequestView }), nil
}

func (q *query) readRequest() (any, *refusal) {
	m, refused := q.mission()
	if refused != nil {
		return nil, refused
	}
	r := m.Requests[q.ID]
	if r == nil || !q.seesWorkOf(m, r.Agent, r.Actor) {
		return nil, refusePlain(api.CodeRequestNotFound)
	}
	q.waiting = r.Status == api.RequestPending
	return r.RequestView, nil
}
