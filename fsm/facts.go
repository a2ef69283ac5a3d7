package fsm

import (
	"maps"

	"github.com/cain42/cain/api"
)

const maxFacts = 4096 // for each mission, and separately for the tenant

type fact struct {
	api.Fact
	By string `json:"by"`
	At int64  `json:"at"`
	// Seq is the record that asserted it.
	Seq int64 `json:"seq"`
}

type facts map[string]*fact

func (f *fact) isTrue(now int64) bool {
	return f != nil && (f.ValidUntil == nil || now < *f.ValidUntil)
}

func (f *fact) view(now int64) api.FactView {
	return api.FactView{Fact: f.Fact, AssertedBy: f.By, AssertedAt: f.At, Holds: f.isTrue(now)}
}

// trueFact returns the mission's own fact of that name or else the tenant's, if it is true at
// now and accept returns true for it.
func (m *mission) trueFact(name string, now int64, accept func(*fact) bool) *fact {
	for _, f := range [...]*fact{m.Facts[name], m.tenant.Facts[name]} {
		if f.isTrue(now) && accept(f) {
			return f
		}
	}
	return nil
}

// requireFacts checks what an action under step s relies on.
func (m *mission) requireFacts(s *step, now int64, accept func(*fact) bool) *refusal {
	check := func(holder, field string, names []string) *refusal {
		for _, name := range names {
			if m.trueFact(name, now, accept) != nil {
				continue
			}
			cause := "NOT_ASSERTED"
			if m.trueFact(name, now, all) != nil {
				cause = "SUPPOSED_FALSE"
			} else if m.Facts[name] != nil || m.tenant.Facts[name] != nil {
				cause = "PAST_ITS_VALIDITY"
			}
			return refuse(api.CodePreconditionMissing, api.Details{Holder: holder, Field: field, Value: name, Cause: cause})
		}
		return nil
	}
	if refused := check(holderMission, "environmental_assumptions", m.Contract.EnvironmentalAssumptions); refused != nil {
		return refused
	}
	return check(s.holder(), "preconditions", s.Preconditions)
}

// factsOf returns the table that a fact belongs in, and the missions that see it.
func factsOf(tx *txn, f *api.Fact) (facts, map[string]*mission, *refusal) {
	if f.MissionID == "" {
		return tx.tenant.Facts, tx.tenant.Missions, nil
	}
	m, refused := tx.liveMission(f.MissionID)
	if refused != nil {
		return nil, nil, refused
	}
	return m.Facts, map[string]*mission{f.MissionID: m}, nil
}

func handleFactAssert(tx *txn, args *api.Fact) *refusal {
	table, missions, refused := factsOf(tx, args)
	if refused != nil {
		return refused
	}
	cancelled := sortedWhere(missions, func(m *mission) bool {
		return m.live() && inSet(m.Contract.CancellationConditions, args.Name)
	})
	if table[args.Name] == nil && len(table) >= maxFacts {
		maps.DeleteFunc(table, func(_ string, f *fact) bool { return !f.isTrue(tx.now) })
		// A full table must not block a cancellation.
		if len(table) >= maxFacts && len(cancelled) == 0 {
			return refuseCapacity("tenant", "facts", maxFacts)
		}
	}
	table[args.Name] = &fact{Fact: *args, By: tx.caller.actor, At: tx.now, Seq: tx.record.TenantSeq}
	for _, m := range cancelled {
		tx.setState(m, api.MissionCancelled, "CANCELLATION_CONDITION")
	}
	if len(cancelled) > 0 {
		tx.reportStop(cancelled...)
	}
	return nil
}

func handleFactRetract(tx *txn, args *api.Fact) *refusal {
	table, missions, refused := factsOf(tx, args)
	if refused != nil {
		return refused
	}
	if table[args.Name] == nil {
		return refuse(api.CodeFactNotFound, api.Details{Value: args.Name})
	}
	delete(table, args.Name)
	if !tx.legacy().retractsSilently {
		tx.result(stillHolding(missions, args.Name, tx.now))
	}
	return nil
}

// stillHolding lists the facts of that name that are true in any of the missions.
func stillHolding(missions map[string]*mission, name string, now int64) (result api.RetractResult) {
	holding := sortedWhere(missions, func(m *mission) bool { return m.trueFact(name, now, all) != nil })
	for _, m := range holding[:min(len(holding), api.MaxStillHolds)] {
		result.StillHolds = append(result.StillHolds, m.trueFact(name, now, all).view(now))
	}
	return result
}
