package fsm

import (
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/authority"
)

// graph collects what the authority graph has around an action. Its lists are
// sorted where they are used.
func (d *decision) graph() forecast.Graph {
	m, own := d.mission, d.caller.delegation
	g := forecast.Graph{Scope: m.Contract.ResourceScope}
	if own != nil {
		g.Scope, g.Chain = own.Reach.Scope, []string{own.Agent}
		for ancestor := range m.Delegations.Lineage(own.Parent) {
			g.Chain = append(g.Chain, ancestor.Actor())
		}
	}
	m.addDelegates(&g, d.caller.identity.Name, d.caller.delegationName(), all)
	if d.Class != contract.ClassMemoryWrite {
		return g
	}
	reads := func(reach *authority.Reach) bool {
		return reach == nil || reach.AllowsClass(contract.ClassMemoryRead) && reach.Allows(d.resource, false)
	}
	for _, other := range m.tenant.Missions {
		if other.status() != api.MissionActive || !reads(other.terms.reach) {
			continue
		}
		for _, name := range other.Contract.ParticipatingAgents {
			if id := m.tenant.Registry.Identities[name]; id.Can(api.RoleAgent) && reads(id.Grant) {
				g.Readers = append(g.Readers, name)
				other.addDelegates(&g, name, "", reads)
			}
		}
	}
	slices.Sort(g.Readers)
	g.Readers = slices.Compact(g.Readers)
	return g
}

// addDelegates adds the live delegations below one of an agent's, or below the
// agent itself, as far as keep accepts their reach.
func (m *mission) addDelegates(g *forecast.Graph, agent, from string, keep func(*authority.Reach) bool) {
	level := m.children(agent, from)
	for depth := 1; len(level) > 0; depth++ {
		var next []string
		for _, name := range level {
			d := m.Delegations[name]
			switch {
			case !keep(d.Reach):
			case depth > forecast.MaxRadiusDepth:
				g.Deeper = true
			default:
				g.Delegates, next = append(g.Delegates, d.Actor()), append(next, d.Children...)
			}
		}
		level = next
	}
}

// children names the live delegations that an agent, or one of its delegates, made.
func (m *mission) children(agent, delegation string) []string {
	if delegation != "" {
		return m.Delegations[delegation].Children
	}
	return m.Delegated[agent]
}
