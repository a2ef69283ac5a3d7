package fsm

import (
	"maps"
	"slices"

	"github.com/cain42/cain/fsm/internal/authority"
)

// These functions copy what a snapshot stores, so that it can be encoded while later
// entries are applied. They share whatever is never changed in place: contracts, plans,
// policies, facts, permissions, and lists that only grow.

func cloneValues[M ~map[K]*V, K comparable, V any](m M, clone func(V) V) M {
	cloned := maps.Clone(m)
	for key, value := range cloned {
		cloned[key] = new(clone(*value))
	}
	return cloned
}

func same[V any](value V) V { return value }

func (t *tenant) capture() *tenant {
	c := new(*t)
	c.Registry = authority.Registry{Keys: maps.Clone(t.Registry.Keys), Identities: cloneValues(t.Registry.Identities, func(id authority.Identity) authority.Identity {
		id.Limits, id.Passkeys = slices.Clone(id.Limits), slices.Clone(id.Passkeys)
		return id
	})}
	c.Limits, c.Corpus = slices.Clone(t.Limits), t.Corpus.Clone()
	c.Facts, c.Proposals, c.Autonomy, c.Quarantine = maps.Clone(t.Facts), maps.Clone(t.Proposals), maps.Clone(t.Autonomy), maps.Clone(t.Quarantine)
	c.Declarations = cloneValues(t.Declarations, same)
	c.Missions = make(map[string]*mission, len(t.Missions))
	for id, m := range t.Missions {
		c.Missions[id] = m.capture()
	}
	return c
}

func (m *mission) capture() *mission {
	c := *m
	c.Limits, c.Spend = slices.Clone(m.Limits), slices.Clone(m.Spend)
	c.Steps, c.Actions, c.Facts = cloneValues(m.Steps, same), cloneValues(m.Actions, same), maps.Clone(m.Facts)
	c.Requests = cloneValues(m.Requests, func(r request) request {
		r.ApprovedBy = slices.Clone(r.ApprovedBy)
		return r
	})
	c.Delegations = cloneValues(m.Delegations, func(d authority.Delegation) authority.Delegation {
		d.Children = slices.Clone(d.Children)
		return d
	})
	c.Delegated = maps.Clone(m.Delegated)
	for agent, names := range c.Delegated {
		c.Delegated[agent] = slices.Clone(names)
	}
	return &c
}
