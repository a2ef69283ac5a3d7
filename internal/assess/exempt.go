package assess

import (
	"slices"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
)

// maxExemptParts bounds what an assessment repeats of the contract. Further commands are not exempt.
const maxExemptParts = 16

// exempt adds to a the exemptions that match the walked line, and what the line does without those commands.
func (w *walker) exempt(r Request, a *forecast.Assessment) {
	search := w.exemptable()
	var applied []string
	leftOut := map[span]bool{}
	for _, c := range search.found {
		for _, kind := range []contract.ExemptionKind{contract.ExemptCommand, contract.ExemptLine} {
			at, found := slices.BinarySearch(r.Commands.Exemptions, string(kind)+":"+c.Words)
			if found && (c.Only || kind == contract.ExemptCommand) && len(leftOut) < maxExemptParts {
				applied, leftOut[c.at] = append(applied, r.Commands.Exemptions[at]), true
			}
		}
	}
	if len(leftOut) == 0 || len(leftOut) < search.commands && !w.describeRest(r, a, leftOut) {
		return
	}
	slices.Sort(applied)
	a.Commands.Exempt = slices.Compact(applied)
}

// describeRest walks the line again without some commands. It changes nothing, and returns false, if
// that shows anything that the whole line does not: the other commands then depend on them.
func (w *walker) describeRest(r Request, whole *forecast.Assessment, leftOut map[span]bool) bool {
	again := newWalker(w.line, r.Paths)
	again.leftOut, r.Summaries = leftOut, false
	again.walk(r.Resource)
	rest := again.result(r)
	if rest.Opaque || !subset(rest.Programs, whole.Programs) || !subset(rest.Targets, targetsOf(w)) || !subset(w.hazardsOutside(leftOut, whole), rest.Hazards) {
		return false
	}
	for i, t := range targetsOf(w) {
		// A runner cannot have measured a line that deletes something unresolved, and its stakes are the whole line's.
		whole.Targets[i].Exempt = !slices.Contains(rest.Targets, t) && (!t.Unresolved || t.Access != forecast.AccessDelete)
	}
	matches := matchCommands(r.Commands, again.calls, r.Paths.Home)
	whole.Commands.Rest = &forecast.Rest{Effects: rest.Effects, Programs: rest.Programs, Hazards: rest.Hazards, Pushes: rest.Pushes,
		Irreversible: rest.Irreversible, Matched: matches.Matched, Possible: matches.Possible}
	return true
}

// hazardsOutside returns the line's hazards that were found in a command that is not left out.
func (w *walker) hazardsOutside(leftOut map[span]bool, whole *forecast.Assessment) (hazards []forecast.Hazard) {
	for i, part := range w.hazardParts {
		exempt := false
		for at := range leftOut {
			exempt = exempt || part.Start < at.End && at.Start < part.End
		}
		if !exempt {
			hazards = append(hazards, forecast.Hazard{Name: whole.Hazards[i].Name, Extent: whole.Hazards[i].Extent})
		}
	}
	return hazards
}

// targetsOf returns a walk's targets in the assessment's order, without their parts.
func targetsOf(w *walker) []forecast.Target {
	targets := make([]forecast.Target, len(w.targets))
	for i, t := range w.targets {
		targets[i] = t.value
	}
	return targets
}

func subset[T comparable](some, all []T) bool {
	return !slices.ContainsFunc(some, func(member T) bool { return !slices.Contains(all, member) })
}
