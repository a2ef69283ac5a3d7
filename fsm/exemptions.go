package fsm

import (
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/fsm/internal/authority"
	"github.com/cain42/cain/fsm/internal/corpus"
	"github.com/cain42/cain/internal/match"
)

// Exemptions change only what the rules of required_approvals see. They are applied after every
// check that can deny, and the forecast, the gate and the charge are those of the whole action.

// exemptions are a contract's, by who matches them.
type exemptions struct {
	commands  []string // sorted
	resources []exemptResource
	// scope has all the resources' patterns, so that an action that is in none costs one search.
	scope *authority.Permissions
}

type exemptResource struct {
	text    string
	pattern contract.Pattern
}

func parseExemptions(texts []string) (e exemptions) {
	patterns := []string{}
	for _, text := range texts {
		if rest, isResource := strings.CutPrefix(text, string(contract.ExemptResource)+":"); isResource {
			pattern, _ := contract.ParsePattern(rest)
			e.resources, patterns = append(e.resources, exemptResource{text, pattern}), append(patterns, rest)
		} else {
			e.commands = append(e.commands, text)
		}
	}
	e.scope = authority.NewPermissions(nil, patterns)
	return e
}

// first returns the first exemption whose pattern has something, or "".
func (e *exemptions) first(meter *match.Meter, has func(contract.Pattern) bool) string {
	for _, r := range e.resources {
		if meter.Spend(2+strings.Count(r.text, "/")) && has(r.pattern) {
			return r.text
		}
	}
	return ""
}

// ofResource returns the exemption of an action's own resource. That of a command line is only the folder that it starts in.
func (e *exemptions) ofResource(s *subject) string {
	if s.Class == contract.ClassExec || !e.scope.Allows(s.path, s.writes, s.meter) {
		return ""
	}
	return e.first(s.meter, func(p contract.Pattern) bool { return p.Allows(s.resource, s.writes) })
}

// ofTarget returns the exemption that a target is certainly inside, without the runner's word for its path.
func (e *exemptions) ofTarget(t target, meter *match.Meter) string {
	if t.Unresolved || t.Floating || t.Tail != "" || len(e.resources) == 0 {
		return ""
	}
	if t.Access == forecast.AccessRead && !t.path.ReadOnly {
		t.path.ReadOnly = true
		t.pattern, _ = contract.ParsePattern("read:" + t.Pattern)
	}
	if !e.scope.Covers(t.path, meter) {
		return ""
	}
	return e.first(meter, t.pattern.Inside)
}

// applyExemptions finds those that apply, and what remains of the action.
func (d *decision) applyExemptions() *refusal {
	e := &d.mission.terms.exemptions
	if len(d.mission.Contract.Exemptions) == 0 || d.assessment.Opaque {
		return nil
	}
	rest, by := d.withoutExemptCommands()
	if text := e.ofResource(d.subject); text != "" {
		rest, by = nil, []string{text}
	}
	if rest != nil {
		withoutCommands := len(by) > 0
		rest.Targets = nil
		for _, t := range d.targets {
			if withoutCommands && t.Exempt {
				continue
			}
			if text := e.ofTarget(t, d.meter); text != "" {
				by = append(by, text)
			} else {
				rest.Targets = append(rest.Targets, *t.Target)
			}
		}
	}
	if len(by) == 0 {
		return nil
	}
	slices.Sort(by)
	if d.exempted = (&api.Exempted{By: slices.Compact(by), Whole: rest == nil}); rest != nil {
		d.rest = subjectOf(d.Action, d.variant.Assessment(rest), d.keptAsRead, d.modelCall, d.meter, d.old)
		d.rest.worktree = d.worktree
		d.rest.costsAtLeast(d.step.MinCost)
	}
	return nil
}

// withoutExemptCommands returns a copy of the assessment, but for its targets without the commands that
// the leader found exempt, and their exemptions. It is nil if the line has no other command.
func (d *decision) withoutExemptCommands() (rest *forecast.Assessment, by []string) {
	found := d.assessment.Commands
	foreign := func(text string) bool { return !inSet(d.mission.terms.exemptions.commands, text) }
	// If the head exempts any command, assessedForHead has checked that the line was matched against it.
	if d.Class != contract.ClassExec || found == nil || len(found.Exempt) == 0 || slices.ContainsFunc(found.Exempt, foreign) {
		return new(*d.assessment), nil
	}
	if r := found.Rest; r != nil {
		rest = &forecast.Assessment{Effects: r.Effects, Programs: r.Programs, Hazards: r.Hazards, Pushes: r.Pushes, Irreversible: r.Irreversible,
			Commands: &forecast.CommandMatches{Matched: r.Matched, Possible: r.Possible}}
	}
	return rest, slices.Clone(found.Exempt)
}

// restExpectedBP forecasts what remains of the action. The stakes are the whole line's, so they are at least its own.
func (d *decision) restExpectedBP() int64 {
	if d.rest == nil {
		return 0
	}
	in := forecast.Input{Class: d.Class, Resource: d.Resource, Assessment: d.rest.assessment, Stakes: d.args.Stakes,
		CostMicros: d.rest.charge[contract.MaxCostMicros], Graph: forecast.Graph{ReadersUnknown: true}}
	// The action's own history has the outcomes of what is exempt, which must not make it ask again.
	if key := d.mission.tenant.historyKey(corpus.HistoryKey(d.Class, d.Resource, in.Assessment)); key != d.historyKey() {
		in.Basis = d.mission.tenant.Corpus.Basis(key)
	}
	return d.variant.Build(in).HighestExpectedBP()
}
