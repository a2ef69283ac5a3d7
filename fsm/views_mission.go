package fsm

import (
	"maps"
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm/internal/authority"
)

func (m *mission) summary(now int64) api.MissionSummary {
	var limits []api.LimitView
	if m.live() {
		limits = m.Limits.InForce(now)
	}
	pending := sortedWhere(m.Requests, func(r *request) bool { return r.Status == api.RequestPending })
	return api.MissionSummary{MissionID: m.id(), Status: m.status(), Cause: m.Cause, Seq: m.head().Seq, Digest: m.head().Digest,
		Principal: m.Contract.Principal, Objective: m.Contract.Objective, ExpiresAt: m.Contract.ExpiresAt,
		Budget: m.Account.View(), UnknownActions: m.unknownActions(), WrittenOff: m.WrittenOff, PendingRequests: len(pending),
		Overdrawn: m.Account.OverdrawnNames(), Limits: limits}
}

// A listedMission has its summary, or else the tombstone that leads to it.
type listedMission struct {
	api.MissionSummary
	tombstone *tombstone
}

func (q *query) listMissions() (any, *refusal) {
	list := sortedWhere(q.tenant.Missions, func(m *mission) bool { return q.sees(m) && q.wants(string(m.status())) })
	first, next := pageItems(q, slices.Values(append(list, q.nextTombstones()...)), (*mission).id)
	listed := make([]listedMission, len(first))
	for i, m := range first {
		if listed[i].tombstone = m.tombstone; m.tombstone == nil {
			listed[i].MissionSummary = m.summary(q.now)
		}
	}
	return fromJournal(func(read RecordReader) (any, *refusal, error) {
		result := api.Page[api.MissionSummary]{Next: next}
		size := 0
		counting := func(index int64) ([]byte, error) {
			text, err := read(index)
			size += len(text)
			return text, err
		}
		for i, item := range listed {
			if size >= 4*maxPageBytes {
				result.Next = result.Items[i-1].MissionID
				break
			}
			if item.tombstone != nil {
				m, err := item.tombstone.load(counting, false)
				if err != nil {
					return nil, nil, err
				}
				item.MissionSummary = m.summary(q.now)
			}
			result.Items, size = append(result.Items, item.MissionSummary), size+len(item.Objective)
		}
		return result, nil, nil
	}), nil
}

// nextTombstones returns the retired missions that could be on the page, and one more.
func (q *query) nextTombstones() (list []*mission) {
	t, who := q.tenant, q.caller
	// A delegate that can read is in a live mission, and sees no other.
	if who.delegation != nil || !q.wants(string(api.MissionCancelled)) && !q.wants(string(api.MissionCompleted)) {
		return nil
	}
	isAgent := who.can(api.RoleAgent)
	t.byID.AscendGreaterOrEqual(&tombstone{ID: q.After}, func(stone *tombstone) bool {
		if _, takesPart := slices.BinarySearch(t.Parties[stone.Parties].Agents, who.actor); stone.ID != q.After && q.wants(string(stone.State)) && (takesPart || !isAgent) {
			list = append(list, &mission{Contract: contract.Mission{MissionID: stone.ID}, tombstone: stone})
		}
		return len(list) <= q.pageSize()
	})
	return list
}

func (q *query) readMission() (any, *refusal) {
	return q.withMission(false, func(m *mission) (any, *refusal) {
		view := api.MissionView{MissionSummary: m.summary(q.now), Authority: m.Authority, Mission: m.Contract, Plan: m.Plan,
			Steps: map[string]api.StepView{}, Spend: m.spendView()}
		for _, s := range m.Plan.Steps {
			use := m.use(s.ID)
			view.Steps[s.ID] = api.StepView{Usage: api.Usage{Limit: s.MaxUses, Used: use.Used, Held: use.Held},
				Started: m.started(s.ID), Succeeded: use.Succeeded}
		}
		if m.live() && m.EffectsDigest != "" {
			view.Effects = &api.EffectsView{Digest: m.EffectsDigest, Declarations: m.tenant.Declarations[m.EffectsDigest].List}
		}
		return view, nil
	})
}

func (q *query) listVersions() (any, *refusal) {
	return q.withMission(true, func(m *mission) (any, *refusal) {
		return page(q, slices.Values(m.Versions), func(v api.VersionView) string { return numberKey(v.Seq) }, same), nil
	})
}

func (q *query) listDelegations() (any, *refusal) {
	return q.withMission(true, func(m *mission) (any, *refusal) {
		return page(q, maps.Values(m.Delegations), func(d *authority.Delegation) string { return d.Name },
			(*authority.Delegation).View), nil
	})
}
