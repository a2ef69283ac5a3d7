package remedy

import (
	"errors"
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess"
)

// maxParts bounds the search, which assesses the line once for each part.
const maxParts = 32

// WholeHost is the input of an action that stands for every path of its resource, as a tunnel does.
const WholeHost = "any request to this host"

// exemptionsFor returns what keeps the selectors of required_approvals from matching a request's action.
func exemptionsFor(r *api.RequestView, selectors []string) ([]string, error) {
	switch {
	case len(selectors) == 0:
		return nil, nil
	case r.Action.Class == contract.ClassExec:
		return commandExemptions(r, selectors)
	case strings.Contains(r.Action.Resource, "*"):
		return nil, errStar
	case r.Action.Class == contract.ClassHTTP && r.Action.InputDigest == contract.Digest([]byte(WholeHost)):
		return []string{"resource:" + r.Action.Resource + "/**"}, nil
	case onlyReads(r):
		return []string{"resource:read:" + r.Action.Resource}, nil
	}
	return []string{"resource:" + r.Action.Resource}, nil
}

func commandExemptions(r *api.RequestView, selectors []string) ([]string, error) {
	switch {
	case r.SummaryMasked:
		return nil, errors.New("the command has a credential in it")
	case r.SummaryCut:
		return nil, errors.New("the command is too long to be shown whole")
	case contract.Digest([]byte(r.Summary)) != r.Action.InputDigest:
		return nil, errors.New("the command's exact text is not known")
	}
	line := askingLine{Request: assess.Request{Class: contract.ClassExec, Resource: r.Action.Resource, Input: &r.Summary}, request: r, selectors: selectors}
	if r.Stakes != nil {
		line.Paths = r.Stakes.Paths
	}
	if assess.Assess(line.Request).Opaque {
		return nil, errors.New("what the command runs is only known when it runs")
	}
	parts := assess.ExemptableParts(line.Request)
	if len(parts) == 1 && parts[0].Only {
		return []string{"line:" + parts[0].Words}, nil
	}
	var exemptions []string
	for _, part := range parts[:min(len(parts), maxParts)] {
		exemptions = append(exemptions, "command:"+part.Words)
	}
	if exemptions = slices.Compact(slices.Sorted(slices.Values(exemptions))); line.asks(exemptions) {
		return nil, errors.New("what the part that asks would do depends on a variable, a wildcard, a redirection or an earlier command")
	}
	if !line.asks(nil) {
		return nil, errors.New("the risk comes from earlier outcomes, and not from one part of the line")
	}
	for _, exemption := range slices.Clone(exemptions) {
		if fewer := slices.DeleteFunc(slices.Clone(exemptions), func(e string) bool { return e == exemption }); !line.asks(fewer) {
			exemptions = fewer
		}
	}
	return exemptions, nil
}

// An askingLine is a command line, with the selectors that it matched.
type askingLine struct {
	assess.Request
	request   *api.RequestView
	selectors []string
}

// asks predicts whether a selector would still match. The cluster decides, so a wrong prediction allows nothing.
func (l askingLine) asks(exemptions []string) bool {
	commands := slices.DeleteFunc(slices.Clone(l.selectors), func(s string) bool { return !strings.HasPrefix(s, "command:") })
	l.Commands = &forecast.CommandRules{Selectors: slices.Sorted(slices.Values(commands)), Exemptions: exemptions}
	a := assess.Assess(l.Request)
	if rest := a.Commands.Rest; rest != nil {
		a = forecast.Assessment{Effects: rest.Effects, Programs: rest.Programs, Hazards: rest.Hazards, Pushes: rest.Pushes, Irreversible: rest.Irreversible,
			Targets:  slices.DeleteFunc(a.Targets, func(t forecast.Target) bool { return t.Exempt }),
			Commands: &forecast.CommandMatches{Matched: rest.Matched, Possible: rest.Possible}}
	} else if len(a.Commands.Exempt) > 0 {
		return false
	}
	return slices.ContainsFunc(l.selectors, func(text string) bool { return l.matches(text, &a) })
}

func (l askingLine) matches(text string, a *forecast.Assessment) bool {
	s, err := contract.ParseSelector(text)
	if err != nil {
		return true
	}
	switch s.Kind {
	case contract.SelectEffect:
		return a.Has(s.Name)
	case contract.SelectProgram:
		return slices.Contains(a.Programs, s.Name)
	case contract.SelectHazard:
		return a.Hazard(s.Name) != nil
	case contract.SelectCommand:
		return slices.Contains(a.Commands.Matched, text) || slices.Contains(a.Commands.Possible, text)
	case contract.SelectRisk:
		in := forecast.Input{Class: l.Class, Resource: l.Resource, Assessment: a, Stakes: l.request.Stakes,
			CostMicros: l.request.Action.Cost[contract.MaxCostMicros.CostName()], Graph: forecast.Graph{ReadersUnknown: true}}
		return forecast.AsRequested.Build(in).Risk().FromBP() >= contract.Risk(s.Name).FromBP()
	case contract.SelectResource, contract.SelectWrite:
		dir, _ := contract.ParseResource(l.Resource)
		return s.Kind == contract.SelectResource && s.Names(dir) || slices.ContainsFunc(a.Targets, func(t forecast.Target) bool { return touches(s, t) })
	}
	return true // the others match any command
}

func touches(s contract.Selector, t forecast.Target) bool {
	pattern, err := contract.ParsePattern(t.Pattern)
	switch {
	case err != nil:
		return true
	case s.Kind == contract.SelectWrite && t.Access == forecast.AccessRead:
		return false
	case t.Floating:
		return s.TouchesTail(pattern)
	}
	return s.TouchesEnding(pattern, t.Ending)
}
