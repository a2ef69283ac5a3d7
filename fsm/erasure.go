package fsm

import (
	"maps"
	"slices"
	"strconv"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm/internal/corpus"
)

const (
	// maxErasures bounds those that a tenant remembers. One that leaves nothing before a time replaces many, and is never refused.
	maxErasures = 4096
	// replacedErasureMS is how long a replaced erasure is remembered, so that an export in progress can tell whether its mark came first.
	replacedErasureMS = 10 * 60 * 1000
	// Details outlive the retention by a tenth of it, within these bounds, because each erasure costs every node a snapshot.
	minErasureGapMS, maxErasureGapMS = 1000, 60 * 60 * 1000
)

// retention is the state of a tenant whose policy has, or once had, a retention. It is replaced, never changed in place.
type retention struct {
	// Oldest and Newest bound the times of the details that are not erased. They are 0 if there are none.
	Oldest   int64     `json:"oldest"`
	Newest   int64     `json:"newest"`
	Erasures []erasure `json:"erasures"`
	// Notes has the sources of the quarantined notes, by resource.
	Notes map[string]source `json:"notes"`
}

// An erasure is the ERASURE record at Record.
type erasure struct {
	api.EraseArgs
	Record int64 `json:"record"`
	At     int64 `json:"at"`
}

func (e *erasure) covers(index, at int64, mission string) bool {
	return index < e.Record && e.Selects(index, at, mission)
}

// byAgeAlone reports whether the erasure leaves nothing that is older than Before.
func (e *erasure) byAgeAlone() bool { return e.EraseArgs == api.EraseArgs{Before: e.Before} }

// replaces reports whether e covers all that an earlier erasure does.
func (e *erasure) replaces(earlier *erasure) bool {
	return e.byAgeAlone() && earlier.Record < e.Record && (earlier.At < e.Before || earlier.Before != 0 && earlier.Before <= e.Before)
}

// Erasures say which details are erased, by tenant. Later entries do not change them.
type Erasures struct{ tenants map[string][]erasure }

// Erasures returns those so far.
func (s *State) Erasures() Erasures { return s.erasures }

// Used reports whether any tenant has ever had a retention.
func (e Erasures) Used() bool { return len(e.tenants) > 0 }

// Covering returns the index of the first ERASURE record that is known to cover a record, or 0.
func (e Erasures) Covering(r DetailsRef) int64 {
	list := e.tenants[r.Tenant]
	for i := range list {
		if list[i].covers(r.Index, r.At, r.Mission) {
			return list[i].Record
		}
	}
	return 0
}

// MayCover reports whether an erasure after the record at index may cover some of a tenant's details, the oldest of which are from the time oldest.
func (e Erasures) MayCover(tenant string, oldest, after int64) bool {
	return slices.ContainsFunc(e.tenants[tenant], func(e erasure) bool { return e.Record > after && (e.Before == 0 || oldest < e.Before) })
}

// Latest returns the index of the last ERASURE record of any tenant, or 0.
func (e Erasures) Latest() (index int64) {
	for _, list := range e.tenants {
		index = max(index, latestErasure(list))
	}
	return index
}

func latestErasure(list []erasure) int64 {
	if len(list) == 0 {
		return 0
	}
	return list[len(list)-1].Record
}

// deriveErasures publishes a tenant's erasures, and sets its timer.
func (s *State) deriveErasures(t *tenant) {
	if t.Retention == nil {
		return
	}
	tenants := map[string][]erasure{}
	maps.Copy(tenants, s.erasures.tenants)
	tenants[t.Name], s.erasures = t.Retention.Erasures, Erasures{tenants}
	id, keep := timerID{tenant: t.Name, kind: timerRetention}, t.Policy.RetentionMS
	if keep == 0 || t.Retention.Oldest == 0 {
		s.timers.stop(id)
		return
	}
	s.timers.set(id, t.Retention.Oldest+keep+min(max(keep/10, minErasureGapMS), maxErasureGapMS))
}

// applyRetention follows a new policy.
func (tx *txn) applyRetention() {
	t := tx.tenant
	if t.Retention == nil && t.Policy.RetentionMS > 0 {
		t.Retention = &retention{}
		t.Corpus.HashKeys()
		for _, m := range t.Missions {
			for _, a := range m.Actions {
				a.HistoryKey = corpus.HashedKey(a.HistoryKey)
			}
		}
	}
	tx.deriveErasures(t)
}

// historyKey keeps the names of programs out of the state of a tenant that erases details.
func (t *tenant) historyKey(key string) string {
	if t.Retention == nil {
		return key
	}
	return corpus.HashedKey(key)
}

// changeRetention returns a copy that may be changed, since a snapshot in progress shares the old one.
func (t *tenant) changeRetention() *retention {
	t.Retention = new(*t.Retention)
	return t.Retention
}

// noteDetails makes sure of a later erasure. Even an action that is refused without a record has its details in the log.
func (s *State) noteDetails(t *tenant) {
	r := t.changeRetention()
	if r.Newest = s.now; r.Oldest == 0 {
		r.Oldest = s.now
		s.deriveErasures(t)
	}
}

// setNoteSource records where a quarantined note's summary is from.
func (t *tenant) setNoteSource(resource string, from source) {
	if t.Retention == nil || t.Retention.Notes[resource] == from {
		return
	}
	notes := map[string]source{}
	maps.Copy(notes, t.Retention.Notes)
	if notes[resource] = from; from == (source{}) {
		delete(notes, resource)
	}
	t.changeRetention().Notes = notes
}

func handleDetailsErase(tx *txn, args *api.EraseArgs) *refusal {
	t, e := tx.tenant, erasure{EraseArgs: *args}
	switch {
	case t.Retention == nil:
		return refusePlain(api.CodeNoRetention)
	case args.MissionID != "" && t.findMission(args.MissionID) == nil:
		return refuseMissing(args.MissionID)
	case len(t.Retention.Erasures) >= maxErasures && !e.byAgeAlone():
		return refuseCapacity("tenant", "erasures within the retention", maxErasures)
	}
	tx.record.MissionID = args.MissionID
	tx.erase(e)
	return nil
}

// eraseExpired journals the erasure of the details that are older than the retention.
func (s *State) eraseExpired(t *tenant, out *Applied) {
	tx, args := s.begin(t, api.KindErasure, out), api.EraseArgs{Before: s.now - t.Policy.RetentionMS}
	tx.result(args)
	tx.erase(erasure{EraseArgs: args})
	tx.commit()
}

// erase remembers the open record's erasure, and removes from the state what it covers.
func (tx *txn) erase(e erasure) {
	e.Record, e.At = tx.size, tx.now
	r := tx.tenant.changeRetention()
	r.Erasures = append(slices.Clone(r.Erasures), e)
	for _, later := range slices.Backward(r.Erasures) {
		if later.byAgeAlone() && later.At <= tx.now-replacedErasureMS {
			r.Erasures = slices.DeleteFunc(r.Erasures, func(earlier erasure) bool { return later.replaces(&earlier) })
			break
		}
	}
	switch {
	case !e.byAgeAlone():
	case r.Newest < e.Before:
		r.Oldest, r.Newest = 0, 0
	default:
		r.Oldest = max(r.Oldest, e.Before)
	}
	tx.deriveErasures(tx.tenant)
	tx.tenant.eraseCopies(&e)
}

func (t *tenant) eraseCopies(e *erasure) {
	covers := func(from source, mission string) bool {
		return from.Index != 0 && e.covers(from.Index, from.At, mission)
	}
	for id, m := range t.Missions {
		for _, a := range m.Actions {
			if covers(a.Source, id) {
				a.Source, a.Summary = source{}, api.Erased
			}
		}
		for _, r := range m.Requests {
			if covers(r.Source, id) {
				r.Source, r.Summary, r.Rules, r.Hazards = source{}, api.Erased, rulesWithoutQuotes(r.Rules), hazardsWithoutParts(r.Hazards)
			}
		}
	}
	notes := maps.Clone(t.Retention.Notes)
	for resource, from := range notes {
		if note := *t.Quarantine[resource]; covers(from, note.MissionID) {
			note.Summary, t.Quarantine[resource] = api.Erased, &note
			delete(notes, resource)
		}
	}
	t.changeRetention().Notes = notes
}

// readErasure leaves it to the node to say who is waiting.
func (q *query) readErasure() (any, *refusal) {
	var view api.ErasureView
	if r := q.tenant.Retention; r != nil {
		view.Index = latestErasure(r.Erasures)
	}
	if asked, err := strconv.ParseInt(q.After, 10, 64); err == nil && asked > 0 {
		view.Index = min(view.Index, asked)
	}
	return view, q.caller.require(nonAgents...)
}
