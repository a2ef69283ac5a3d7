package missionfile

import (
	"fmt"
	"strings"
)

// The rules of a request that are not selectors start with one of these.
const (
	ScopeRule       = "approval_scope"
	ProhibitionRule = "prohibited_outcomes"
	StepRule        = "step"
)

// DescribeRules names the rules that asked for an approval, with the field that has each.
func DescribeRules(rules []string) string {
	names := make([]string, len(rules))
	for i, rule := range rules {
		switch kind, rest, _ := strings.Cut(rule, ":"); kind {
		case StepRule:
			names[i] = "the approvers of step " + rest
		case ProhibitionRule:
			names[i] = fmt.Sprintf("prohibited_outcomes (%.300q might match)", FormatSelector(rest))
		case ScopeRule:
			names[i] = fmt.Sprintf("approval_scope (%.300q is outside resource_scope)", rest)
		default:
			names[i] = fmt.Sprintf("required_approvals (%.300q)", FormatSelector(rule))
		}
	}
	return strings.Join(names, ", ")
}
