package fsm

import (
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/fsm/internal/authority"
	"github.com/cain42/cain/fsm/internal/budget"
	"github.com/cain42/cain/internal/match"
)

// A subject is an action as the rules see it: what the agent declared together
// with what the leader found in its input.
type subject struct {
	*api.Action
	assessment *forecast.Assessment
	resource   contract.Resource
	path       match.Path // of the resource
	meter      *match.Meter
	// writes says that it needs more than read access to its resource.
	writes bool
	// keptAsRead says that it is a read by the mission's declarations, whatever the policy has added.
	keptAsRead bool
	modelCall  bool
	old        *legacy
	targets    []target
	charge     budget.Amounts
	// worktree has the runner's paths, if the mission accepts the worktree among them.
	worktree forecast.Paths
}

type target struct {
	*forecast.Target
	pattern contract.Pattern
	path    match.Pattern
}

const (
	causeOpaque     = "OPAQUE"
	causeUnresolved = "UNRESOLVED"
)

func newSubject(state *State, action *api.Action, assessment *forecast.Assessment, keptAsRead, modelCall bool) *subject {
	return subjectOf(action, assessment, keptAsRead, modelCall, state.newMeter(), state.legacy())
}

func subjectOf(action *api.Action, assessment *forecast.Assessment, keptAsRead, modelCall bool, meter *match.Meter, old *legacy) *subject {
	s := &subject{Action: action, assessment: assessment, keptAsRead: keptAsRead, modelCall: modelCall, path: match.Split(action.Resource), meter: meter, old: old}
	s.resource, _ = contract.ParseResource(action.Resource) // validated with the command
	s.writes = slices.ContainsFunc(assessment.Effects, func(effect string) bool {
		// A command line's resource is its directory, which the network doesn't change.
		return effect != contract.EffectRead && (effect != contract.EffectNetwork || action.Class != contract.ClassExec)
	})
	var hosts int64
	for i := range assessment.Targets {
		t := &assessment.Targets[i]
		pattern, err := contract.ParsePattern(t.Pattern)
		if err == nil && t.Tail != "" {
			_, err = contract.ParsePattern(t.Tail)
		}
		if err != nil {
			t, pattern = &forecast.Target{Pattern: "file:/**", Access: forecast.AccessWrite, Unresolved: true, Part: t.Part}, anyFile
		}
		if t.Access == forecast.AccessConnect {
			hosts++
		}
		s.targets = append(s.targets, target{t, pattern, match.SplitPattern(t.Pattern)})
	}

	s.charge[contract.MaxActions], s.charge[contract.MaxConcurrency] = 1, 1
	// Model calls have budgets of their own, and must not use up the one that limits what an agent fetches.
	if s.opaqueLine() || assessment.Has(contract.EffectNetwork) && !modelCall {
		s.charge[contract.MaxNetworkCalls] = max(hosts, 1)
	}
	if s.opaqueLine() || assessment.Has(contract.EffectWrite) {
		s.charge[contract.MaxBytesWritten] = 1
		if action.Class != contract.ClassExec {
			s.charge[contract.MaxBytesWritten] = max(assessment.InputBytes, 1)
		}
	}
	if assessment.Irreversible || slices.ContainsFunc(irreversibleEffects, assessment.Has) {
		s.charge[contract.MaxIrreversibleActions] = 1
	}
	s.costsAtLeast(action.Cost)
	return s
}

var irreversibleEffects = []string{contract.EffectDelete, contract.EffectPrivilege, contract.EffectProcess, contract.EffectUnknown}

func (s *subject) costsAtLeast(cost contract.Cost) {
	for name, amount := range cost {
		d, _ := contract.ParseDimension(name)
		s.charge[d] = max(s.charge[d], amount)
	}
}

// part returns the part of a command line that a denial quotes. An assessment
// leaves out a part that is the whole line.
func (s *subject) part(named string) string {
	if named == "" && s.Class == contract.ClassExec {
		return s.assessment.Summary
	}
	return named
}

// A place is a resource or a pattern that an action needs a scope to have.
type place struct {
	text   string
	inside func(*authority.Permissions) bool
	// isResource is false for a target.
	isResource bool
}

func (s *subject) place(text string, pattern match.Pattern) place {
	return place{text, func(p *authority.Permissions) bool { return p.Covers(pattern, s.meter) }, false}
}

// everywhere is what a line that could do anything needs.
func (s *subject) everywhere() []place {
	return []place{s.place("file:/**", match.SplitPattern("file:/**")), s.place("net:**", match.SplitPattern("net:**"))}
}

// within checks the class, the resource and all that a command line changes or
// contacts against one holder's permissions. excused may accept a place that is outside them.
func (s *subject) within(holder string, permissions *authority.Permissions, excused func(place) bool) *refusal {
	if !permissions.AllowsClass(s.Class) {
		return refuse(api.CodeClassNotAllowed, api.Details{Holder: holder, Value: s.Class})
	}
	outside := func(p place) bool { return !p.inside(permissions) && !excused(p) }
	if outside(place{s.Resource, func(p *authority.Permissions) bool { return p.Allows(s.path, s.writes, s.meter) }, true}) {
		cause := "READ"
		if s.writes {
			cause = "CHANGE"
		}
		return refuse(api.CodeOutOfScope, api.Details{Holder: holder, Value: s.Resource, Cause: cause})
	}
	for _, t := range s.targets {
		if t.Access != forecast.AccessRead && outside(s.place(t.Pattern, t.path)) {
			cause := strings.ToUpper(string(t.Access))
			if t.Unresolved {
				cause = causeUnresolved
			}
			return refuse(api.CodeOutOfScope, api.Details{Holder: holder, Value: t.Pattern, Part: s.part(t.Part), Cause: cause})
		}
	}
	// A shell runs "rm /etc/x" before it meets the syntax error on the next line.
	if s.opaqueLine() && slices.ContainsFunc(s.everywhere(), outside) {
		return refuse(api.CodeOutOfScope, api.Details{Holder: holder, Value: s.assessment.Reason, Cause: causeOpaque})
	}
	return nil
}

// opaqueLine reports whether the action is a command line that could do anything.
func (s *subject) opaqueLine() bool { return s.assessment.Opaque && s.Class == contract.ClassExec }

var anyFile, _ = contract.ParsePattern("file:/**")

// match returns the details of how a selector matches, or nil. If the assessment cannot rule a
// match out, it counts as a match.
func (s *subject) match(selector contract.Selector) *api.Details {
	when := func(matches bool) *api.Details {
		if !matches {
			return nil
		}
		return &api.Details{Part: s.part(s.assessment.Parts[string(selector.Kind)+":"+selector.Name])}
	}
	var found *api.Details
	switch selector.Kind {
	case contract.SelectAll:
		return when(true)
	case contract.SelectClass:
		return when(s.Class == selector.Name)
	case contract.SelectCost:
		return when(s.charge[selector.Dimension] >= selector.AtLeast)
	case contract.SelectEffect:
		found = when(s.assessment.Has(selector.Name) || s.keptAsRead && selector.Name == contract.EffectRead)
	case contract.SelectProgram:
		found = when(slices.Contains(s.assessment.Programs, selector.Name))
	case contract.SelectCommand:
		if s.Class != contract.ClassExec {
			return nil
		}
		found = s.matchCommand(selector)
	case contract.SelectHazard:
		if hazard := s.assessment.Hazard(selector.Name); hazard != nil {
			found = &api.Details{Part: s.part(hazard.Part)}
		}
	case contract.SelectResource, contract.SelectWrite, contract.SelectChange: // matchPlaces found nothing
	default:
		return nil
	}
	if found == nil && s.assessment.Opaque {
		return &api.Details{Cause: causeOpaque}
	}
	return found
}
