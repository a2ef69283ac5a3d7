package fsm

import (
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/fsm/internal/authority"
)

// graph collects the part of the authority graph that an action can affect. Its lists are
// sorted where they are used.
func (d *decision) graph() forecast.Graph {
	m, own := d.mission, d.caller.delegation
	g := forecast.Graph{Scope: m.Contract.ResourceScope}
	if own != nil {
		g.Scope, g.Chain = own.Permissions.Scope, []string{own.Agent}
		for ancestor := range m.Delegations.Lineage(own.Parent) {
			g.Chain = append(g.Chain, ancestor.Actor())
		}
	}
	m.addDelegates(&g, d.caller.identity.Name, d.caller.delegationName())
	// A preview must not reveal who reads where the caller cannot write.
	if d.Class != contract.ClassMemoryWrite || d.permitted() != nil {
		return g
	}
	reads := func(permissions *authority.Permissions) bool {
		return permissions == nil || permissions.AllowsClass(contract.ClassMemoryRead) && permissions.Allows(d.resource, false)
	}
	for _, other := range m.tenant.Missions {
		if other.status() != api.MissionActive || !reads(other.terms.permissions) {
			continue
		}
		for _, name := range other.Contract.ParticipatingAgents {
			if id := m.tenant.Registry.Identities[name]; id.Can(api.RoleAgent) && reads(id.Grant) {
				g.Readers = append(g.Readers, name)
				if other == m { // the caller may not see the names of other missions' delegates
					m.addDelegates(&g, name, "")
				}
			}
		}
	}
	slices.Sort(g.Readers)
	g.Readers = slices.Compact(g.Readers)
	return g
}

// addDelegates adds the live delegations below one of an agent's, or below the
// agent itself.
func (m *mission) addDelegates(g *forecast.Graph, agent, from string) {
	level := m.children(agent, from)
	for range forecast.MaxRadiusDepth {
		var next []string
		for _, name := range level {
			d := m.Delegations[name]
			g.Delegates, next = append(g.Delegates, d.Actor()), append(next, d.Children...)
		}
		level = next
	}
	g.Deeper = g.Deeper || len(level) > 0
}

// children names the live delegations that an agent, or one of its delegates, made.
func (m *mission) children(agent, delegation string) []string {
	if delegation != "" {
		return m.Delegations[delegation].Children
	}
	return m.Delegated[agent]
}
