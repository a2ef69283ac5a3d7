package api

import (
	"fmt"
	"slices"
	"strings"
)

// An ApproverGroup is met once Count of its people have approved. AnyOf is sorted, and has nobody who is revoked.
type ApproverGroup struct {
	AnyOf []string `json:"any_of"`
	Count int64    `json:"count"`
}

// WaitingFor returns the people, sorted, whose approval would bring the request closer to being approved.
func (r *RequestView) WaitingFor() []string {
	approved := slices.Sorted(slices.Values(r.ApprovedBy))
	notYet := func(names []string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			_, found := slices.BinarySearch(approved, name)
			return found
		})
	}
	if len(r.Groups) == 0 {
		return notYet(r.Approvers)
	}
	var waiting []string
	for _, g := range r.Groups {
		if rest := notYet(g.AnyOf); int64(len(g.AnyOf)-len(rest)) < g.Count {
			waiting = append(waiting, rest...)
		}
	}
	slices.Sort(waiting)
	return slices.Compact(waiting)
}

// Needs says whose approvals are missing, such as "alice and any 1 of bob, carol". It is empty if none is.
func (r *RequestView) Needs() string {
	return (&AdmitResult{Approvers: r.WaitingFor(), Groups: r.Groups}).Needs()
}

// Needs says whose approvals are missing, as RequestView.Needs does.
func (r *AdmitResult) Needs() string {
	if len(r.Groups) == 0 {
		return strings.Join(r.Approvers, " and ")
	}
	var each, choices []string
	for _, g := range r.Groups {
		rest := slices.DeleteFunc(slices.Clone(g.AnyOf), func(name string) bool { return !slices.Contains(r.Approvers, name) })
		switch short := g.Count - int64(len(g.AnyOf)-len(rest)); {
		case short >= int64(len(rest)):
			each = append(each, rest...)
		case short > 0:
			choices = append(choices, fmt.Sprintf("any %d of %s", short, strings.Join(rest, ", ")))
		}
	}
	slices.Sort(each)
	return strings.Join(append(slices.Compact(each), choices...), " and ")
}
