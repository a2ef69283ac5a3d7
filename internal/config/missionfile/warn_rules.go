package missionfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/yamlfile"
)

// A ProgramCheck knows programs. It says why a "program:" or "command:" rule would not match as meant, or returns "".
type ProgramCheck func(contract.Selector) string

// A ruleWarning says why a member of one of the contract's lists does less than it seems to.
type ruleWarning struct{ field, member, why string }

func (w ruleWarning) message() string { return fmt.Sprintf("%.100q %s", w.member, w.why) }

func ruleWarnings(m *contract.Mission, steps []contract.Step, checks []ProgramCheck) (warnings []ruleWarning) {
	add := func(field, member, why string) {
		if why != "" {
			warnings = append(warnings, ruleWarning{field, member, why})
		}
	}
	var prohibited, asking []string
	for _, p := range m.ProhibitedOutcomes {
		prohibited = append(prohibited, p.ID)
		if contract.ValidName(p.ID) {
			add("prohibited_outcomes", p.ID, unlistedName(p.ID, steps))
		} else {
			add("prohibited_outcomes", p.ID, neverMatches(m, p.ID, checks))
		}
	}
	for _, a := range m.RequiredApprovals {
		asking = append(asking, a.When)
		if why := neverMatches(m, a.When, checks); why != "" {
			add("required_approvals", a.When, why)
		} else {
			add("required_approvals", a.When, neverAsks(m, a.When, prohibited))
		}
	}
	rule, why := passedByTools(m, prohibited, slices.Concat(prohibited, asking))
	add("prohibited_outcomes", rule, why)
	rule, why = passedByTools(m, asking, slices.Concat(prohibited, asking))
	add("required_approvals", rule, why)
	for _, text := range m.Exemptions {
		add("exemptions", text, neverExempts(m, text))
	}
	class, why := deniedAsIrreversible(m)
	add("allowed_action_classes", class, why)
	class, why = noModelInScope(m)
	add("allowed_action_classes", class, why)
	scopes := slices.Concat(m.ResourceScope, m.ApprovalScope)
	for _, text := range m.ResourceScope {
		add("resource_scope", text, cmp.Or(lacksPort(text, m.ResourceScope), slashInTool(text)))
	}
	for _, text := range m.ApprovalScope {
		add("approval_scope", text, cmp.Or(lacksPort(text, scopes), slashInTool(text)))
	}
	if scope, err := contract.ParseScope(m.ResourceScope); err == nil {
		for _, text := range m.ApprovalScope {
			if pattern, err := contract.ParsePattern(text); err == nil && scope.Covers(pattern) && text != "file:/**" && text != "net:**" {
				add("approval_scope", text, "is inside resource_scope, so nobody is asked about it; use required_approvals for that")
			}
		}
	}
	return warnings
}

func unlistedName(name string, steps []contract.Step) string {
	if slices.ContainsFunc(steps, func(s contract.Step) bool { return slices.Contains(s.Postconditions, name) }) {
		return ""
	}
	kind := contract.SelectProgram
	if slices.Contains(contract.Effects(), name) {
		kind = contract.SelectEffect
	} else if slices.Contains(contract.Hazards(), name) {
		kind = contract.SelectHazard
	}
	return fmt.Sprintf("is a plain name that no step lists as a postcondition, so it denies nothing; did you mean \"%s:%s\"?", kind, name)
}

// neverMatches says why no action of the mission matches a selector, or returns "".
func neverMatches(m *contract.Mission, text string, checks []ProgramCheck) string {
	s, err := contract.ParseSelector(text)
	if err != nil {
		return ""
	}
	switch s.Kind {
	case contract.SelectClass:
		if !slices.Contains(m.AllowedActionClasses, s.Name) && isOwnClass(s.Name) {
			return "names no allowed class" + yamlfile.Suggest(s.Name, m.AllowedActionClasses)
		}
	case contract.SelectProgram, contract.SelectCommand:
		if !slices.Contains(m.AllowedActionClasses, contract.ClassExec) {
			return "can never match: it is about command lines, and the class exec is not allowed"
		}
		for _, check := range checks {
			if why := check(s); why != "" {
				return why
			}
		}
	case contract.SelectResource, contract.SelectWrite, contract.SelectChange:
		_, pattern, _ := strings.Cut(text, ":")
		schemes := append(scopeSchemes(m), "file", "net")
		if near := Misspelt(schemeOf(pattern), schemes); near != "" && !slices.Contains(schemes, schemeOf(pattern)) {
			return fmt.Sprintf("can never match: no scope has its scheme; did you mean %q?", near)
		}
		return slashInTool(text)
	}
	return ""
}

func schemeOf(pattern string) string {
	scheme, _, _ := strings.Cut(strings.TrimPrefix(pattern, "read:"), ":")
	return scheme
}

func scopeSchemes(m *contract.Mission) (schemes []string) {
	for _, pattern := range slices.Concat(m.ResourceScope, m.ApprovalScope) {
		schemes = append(schemes, schemeOf(pattern))
	}
	slices.Sort(schemes)
	return slices.Compact(schemes)
}

// neverAsks says why whatever an approval rule matches is denied first, or returns "".
func neverAsks(m *contract.Mission, text string, prohibited []string) string {
	switch s, _ := contract.ParseSelector(text); {
	case s.Kind != contract.SelectNever && slices.Contains(prohibited, text):
		return "is also prohibited, so what it matches is denied, and nobody is asked"
	case s.Kind == contract.SelectClass && !slices.Contains(m.AllowedActionClasses, s.Name):
		return "can never match: the class is not allowed"
	case s.Kind == contract.SelectCost && s.AtLeast > m.Budget[s.Dimension]:
		return fmt.Sprintf("can never match: it is above %s, which is %s", BudgetName(s.Dimension), FormatAmount(s.Dimension, m.Budget[s.Dimension]))
	case s.Kind == contract.SelectCost:
		for _, l := range m.Limits {
			if l.Dimension == s.Dimension.String() && s.AtLeast > l.Amount {
				return fmt.Sprintf("can never match: it is above the limit %s: %s", BudgetName(s.Dimension), FormatLimit(l))
			}
		}
	}
	return ""
}

// passedByTools returns the first "effect:" rule, and why, if an allowed class has no effects of its
// own and none of all the rules stops its actions.
func passedByTools(m *contract.Mission, rules, all []string) (rule, why string) {
	at := slices.IndexFunc(rules, func(text string) bool { return strings.HasPrefix(text, "effect:") })
	if at < 0 || slices.Contains(all, "effect:unknown") || slices.Contains(all, "*") {
		return "", ""
	}
	for _, class := range m.AllowedActionClasses {
		if class == contract.ClassTool && hasOnlyAgentTools(m) {
			continue
		}
		if (class == contract.ClassTool || isOwnClass(class)) && !slices.Contains(all, "class:"+class) {
			return rules[at], fmt.Sprintf(`does not match an action of the class %s unless the policy declares its effects; declare them, or add a rule for "effect:unknown"`, class)
		}
	}
	return "", ""
}
