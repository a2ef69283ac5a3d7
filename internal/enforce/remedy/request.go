// Package remedy says which rule of a mission stopped an action, and which line of the
// mission file would allow it. Messages and the "always" of approvals watch use the same lines.
package remedy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/config/missionfile"
)

// maxNamedRules is how many rules a request names at most. There may then be more.
const maxNamedRules = 8

const (
	scopeRule       = missionfile.ScopeRule
	prohibitionRule = missionfile.ProhibitionRule
	stepRule        = missionfile.StepRule
)

// Lines returns the narrowest lines with which a request's action would not have asked. The error says why there are none.
func Lines(r *api.RequestView) (lines []missionfile.Line, err error) {
	switch {
	case len(r.Rules) == 0:
		return nil, errors.New("rules version 1 has no exemptions; see 'cainctl cluster upgrade'")
	case r.Summary == api.Erased:
		return nil, errors.New("its details were erased")
	case len(r.Rules) >= maxNamedRules:
		return nil, errors.New("more rules may have asked than a request can name")
	}
	var selectors []string
	for _, rule := range r.Rules {
		switch kind, rest, _ := strings.Cut(rule, ":"); kind {
		case stepRule:
			return nil, errors.New("nothing waives a step's approvers")
		case prohibitionRule:
			return nil, errors.New("it might match a prohibition, which nothing waives")
		case scopeRule:
			line, err := scopeLine(rest, rest == r.Action.Resource, onlyReads(r))
			if err != nil {
				return nil, err
			}
			// Such a pattern looks like a whole folder, but the command changes only what matches.
			if strings.HasPrefix(rest, "file:") && strings.HasSuffix(rest, "**") && strings.Contains(r.Summary, "**") {
				return nil, errWildcard
			}
			lines = append(lines, line)
		case string(contract.SelectCost):
			return nil, errors.New("it asked because of its amount, and an exemption would allow any amount")
		default:
			selectors = append(selectors, rule)
		}
	}
	exemptions, err := exemptionsFor(r, selectors)
	if err != nil {
		return nil, err
	}
	for _, exemption := range exemptions {
		lines = append(lines, missionfile.Line{Field: missionfile.FieldExemptions, Value: exemption})
	}
	var distinct []missionfile.Line
	for _, line := range lines {
		if err := line.Check(); err != nil {
			return nil, err
		}
		if !slices.Contains(distinct, line) {
			distinct = append(distinct, line)
		}
	}
	return distinct, nil
}

// onlyReads is the cluster's test. A command line's resource is its folder, which the network does not change.
func onlyReads(r *api.RequestView) bool {
	return !slices.ContainsFunc(r.Effects, func(effect string) bool {
		return effect != contract.EffectRead && (effect != contract.EffectNetwork || r.Action.Class != contract.ClassExec)
	})
}

var (
	errStar     = errors.New("its name has a *, which a pattern would read as a wildcard")
	errWildcard = errors.New("a path has a wildcard, so its pattern would cover other files too")
)

// scopeLine covers a place outside the scope: an action's own resource, or a pattern that a command line changes or contacts.
func scopeLine(place string, isResource, onlyRead bool) (missionfile.Line, error) {
	scheme, rest, _ := strings.Cut(place, ":")
	first, _, _ := strings.Cut(strings.TrimPrefix(rest, "/"), "/")
	switch {
	case strings.Contains(first, "*"):
		return missionfile.Line{}, errors.New("where it writes or connects is only known when it runs")
	case scheme == "net":
		place = "net:" + first + "/**"
	case isResource && strings.Contains(place, "*"):
		return missionfile.Line{}, errStar
	case strings.Contains(strings.TrimSuffix(place, "/**"), "*"):
		return missionfile.Line{}, errWildcard
	case isResource && onlyRead:
		place = "read:" + place
	}
	return missionfile.Line{Field: missionfile.FieldScope, Value: place}, nil
}

// RequestOf returns what a request for an action holds, for the functions here. The assessment must have its summary.
func RequestOf(args api.AdmitArgs, a *forecast.Assessment, rules []string) *api.RequestView {
	return &api.RequestView{Action: args.Action, Stakes: args.Stakes, Rules: rules, Effects: a.Effects, Hazards: a.Hazards,
		Summary: a.Summary, SummaryCut: a.SummaryCut, SummaryMasked: a.SummaryMasked}
}

// Always gives the lines in words, or why there are none.
func Always(r *api.RequestView) string {
	lines, err := Lines(r)
	if err != nil {
		return "no line would always allow it: " + err.Error()
	}
	return "to allow it always, the principal adds " + Join(lines)
}

// Join writes lines as a mission file has them, each field once.
func Join(lines []missionfile.Line) string {
	var fields []string
	for _, field := range []string{missionfile.FieldScope, missionfile.FieldExemptions} {
		var values []string
		for _, line := range lines {
			if line.Field == field {
				values = append(values, fmt.Sprintf("%q", line.Value))
			}
		}
		if len(values) > 0 {
			fields = append(fields, field+": ["+strings.Join(values, ", ")+"]")
		}
	}
	return strings.Join(fields, " and ")
}

// Why gives the rules that asked, the amount, the hazards and the stakes, as far as a request has them.
func Why(r *api.RequestView) string {
	var amount string
	if micros := r.Action.Cost[contract.MaxCostMicros.CostName()]; micros > 0 {
		amount = missionfile.FormatAmount(contract.MaxCostMicros, micros)
	}
	var parts []string
	for _, part := range [][2]string{{"rule", Rules(r.Rules)}, {"amount", amount},
		{"hazards", forecast.DescribeHazards(r.Hazards)}, {"stakes", forecast.DescribeStakes(r.Hazards, r.Stakes)}} {
		if part[1] != "" {
			parts = append(parts, part[0]+": "+part[1])
		}
	}
	return strings.Join(parts, "; ")
}

// Rules names the rules that asked, with the field that has each.
func Rules(rules []string) string { return missionfile.DescribeRules(rules) }
