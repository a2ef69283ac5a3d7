package fsm

import (
	"maps"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/fsm/internal/authority"
	"github.com/cain42/cain/internal/match"
)

// graph collects the part of the authority graph that an action can affect. Its lists are
// sorted where they are used.
func (d *decision) graph(s *State) forecast.Graph {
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
	if d.Class != contract.ClassMemoryWrite || !d.inScope && (d.meter.Out() || d.permitted() != nil) {
		return g
	}
	readers, ownReaders := d.readers(s.newMeter())
	g.Readers, g.ReadersUnknown = sortedKeys(readers), readers == nil
	for _, name := range ownReaders { // the caller may not see the names of other missions' delegates
		m.addDelegates(&g, name, "")
	}
	return g
}

// readers finds the agents that may read the action's resource: in any mission, and in its own.
// It returns nil if the meter runs out. The work is the same in any order of the missions.
func (d *decision) readers(meter *match.Meter) (readers map[string]bool, own []string) {
	reads := func(permissions *authority.Permissions) bool {
		return permissions == nil || permissions.AllowsClass(contract.ClassMemoryRead) && permissions.Allows(d.path, false, meter)
	}
	t := d.mission.tenant
	readers = map[string]bool{}
	for _, other := range t.Missions {
		if other.status() != api.MissionActive || !meter.Spend(20) || !reads(other.terms.permissions) ||
			!meter.Spend(4*len(other.Contract.ParticipatingAgents)) {
			continue
		}
		for _, name := range other.Contract.ParticipatingAgents {
			if _, known := readers[name]; !known && meter.Spend(40) {
				id := t.Registry.Identities[name]
				readers[name] = id.Can(api.RoleAgent) && reads(id.Grant)
			}
			if other == d.mission && readers[name] {
				own = append(own, name)
			}
		}
	}
	if meter.Out() {
		return nil, nil
	}
	maps.DeleteFunc(readers, func(_ string, reads bool) bool { return !reads })
	return readers, own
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
