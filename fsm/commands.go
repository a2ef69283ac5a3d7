package fsm

import (
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
)

// Replicas never see a command line, so the leader matches a mission's "command:" rules and its
// exemptions of commands, and its assessment says for which version it did.

const causeComputed = "COMPUTED"

func commandSelectors(lists ...selectors) (texts []string) {
	for _, rules := range lists {
		for _, s := range rules.list {
			if s.Kind == contract.SelectCommand {
				texts = append(texts, commandText(s))
			}
		}
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

func commandText(s contract.Selector) string { return string(s.Kind) + ":" + s.Name }

// needsLeader reports whether the terms have anything that only the leader can match.
func (t *terms) needsLeader() bool { return len(t.commands)+len(t.exemptions.commands) > 0 }

// CommandRules returns the rules that the command's action must be assessed with, or nil if there are none.
func (s *State) CommandRules(c *Command) *forecast.CommandRules {
	args, t := c.admitArgs(), s.tenants[c.body.Tenant]
	if args == nil || args.Action.Class != contract.ClassExec || t == nil {
		return nil
	}
	m := t.Missions[args.MissionID]
	if m == nil || !m.terms.needsLeader() {
		return nil
	}
	if who, code := s.identify(c.body.Tenant, c.signed.Key); code != api.CodeOK || !m.includes(who) {
		return nil // or the record of its refusal would show it the rules
	}
	return &forecast.CommandRules{MissionDigest: m.head().Digest, Selectors: m.terms.commands, Exemptions: m.terms.exemptions.commands}
}

func (d *decision) assessedForHead() *refusal {
	m, found := d.mission, d.assessment.Commands
	if d.Class != contract.ClassExec || !m.terms.needsLeader() || found != nil && found.MissionDigest == m.head().Digest {
		return nil
	}
	return refuse(api.CodeStaleBase, api.Details{Seq: m.head().Seq, Cause: "NEW_VERSION"})
}

// matchCommand is match for a "command:" selector.
func (s *subject) matchCommand(selector contract.Selector) *api.Details {
	switch found, text := s.assessment.Commands, commandText(selector); {
	case found == nil:
	case inSet(found.Matched, text):
		return &api.Details{Part: s.part("")}
	case inSet(found.Possible, text):
		return &api.Details{Part: s.part(""), Cause: causeComputed}
	}
	return nil
}
