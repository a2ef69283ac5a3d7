package contract

import (
	"slices"

	"github.com/cain42/cain/internal/match"
)

// Classification sums up a Change.
type Classification string

// The classifications.
const (
	Expanding   Classification = "EXPANDING"   // something widened
	Restricting Classification = "RESTRICTING" // nothing widened, something narrowed
	Neutral     Classification = "NEUTRAL"
)

// A Change is the difference between two versions of a mission. Its lists are
// sorted, and contain entries such as "resource_scope:added:file:/tmp/**".
type Change struct {
	Classification Classification `json:"classification"`
	Widened        []string       `json:"widened"`
	Narrowed       []string       `json:"narrowed"`
}

// Creation is the change that a mission's first version makes. It widens from nothing, so a
// new mission id cannot bypass the principal; it names the cluster, so the approval is not
// valid on another.
func Creation(cluster string) Change {
	return Change{Expanding, []string{"mission:created:" + cluster}, []string{}}
}

// Classify compares two valid versions of a mission.
func Classify(old, next *Mission) Change {
	c := Change{Classification: Neutral, Widened: []string{}, Narrowed: []string{}}
	oldSets := old.stringSets()
	for i, set := range next.stringSets() {
		if set.direction != classifiedApart {
			c.compareSets(set.field, *oldSets[i].members, *set.members, set.direction)
		}
	}
	c.compareApprovals(old.RequiredApprovals, next.RequiredApprovals)
	c.compareScopes("resource_scope", old.ResourceScope, next.ResourceScope)
	c.compareScopes("approval_scope", old.ApprovalScope, next.ApprovalScope)
	c.compareProhibitions(old, next)
	for d := range Dimensions {
		c.compareAmounts("budget."+d.String(), old.Budget[d], next.Budget[d], ":raised", ":lowered")
	}
	c.compareLimits(old.Limits, next.Limits)
	c.compareTimeouts(old, next)
	c.compareAmounts("expires_at", old.ExpiresAt, next.ExpiresAt, ":later", ":earlier")
	if old.Objective != next.Objective {
		c.note(true, "objective:changed")
	}
	if !slices.Equal(old.SuccessCriteria, next.SuccessCriteria) {
		c.note(true, "success_criteria:changed")
	}
	if old.FailurePolicy != next.FailurePolicy {
		c.note(next.FailurePolicy != FailureAbort, "failure_policy:changed")
	}
	slices.Sort(c.Widened)
	slices.Sort(c.Narrowed)
	if len(c.Widened) > 0 {
		c.Classification = Expanding
	} else if len(c.Narrowed) > 0 {
		c.Classification = Restricting
	}
	return c
}

func (c *Change) note(widens bool, entry string) {
	if widens {
		c.Widened = append(c.Widened, entry)
	} else {
		c.Narrowed = append(c.Narrowed, entry)
	}
}

func (c *Change) compareSets(field string, old, next []string, d direction) {
	inOld, inNext := setOf(old), setOf(next)
	for _, member := range next {
		if !inOld[member] {
			c.note(d == widensWhenAdded, field+":added:"+member)
		}
	}
	for _, member := range old {
		if !inNext[member] {
			c.note(d == widensWhenRemoved, field+":removed:"+member)
		}
	}
}

func (c *Change) compareScopes(field string, old, next []string) {
	for _, pattern := range uncovered(next, old) {
		c.note(true, field+":added:"+pattern)
	}
	for _, pattern := range uncovered(old, next) {
		c.note(false, field+":removed:"+pattern)
	}
}

func (c *Change) compareAmounts(field string, old, next int64, up, down string) {
	if next > old {
		c.note(true, field+up)
	} else if next < old {
		c.note(false, field+down)
	}
}

func (c *Change) compareProhibitions(old, next *Mission) {
	const field = "prohibited_outcomes"
	gone := make(map[string]Severity, len(old.ProhibitedOutcomes))
	for _, p := range old.ProhibitedOutcomes {
		gone[p.ID] = p.Severity
	}
	for _, p := range next.ProhibitedOutcomes {
		switch was, existed := gone[p.ID]; {
		case !existed:
			c.note(false, field+":added:"+p.ID)
		case p.Severity.rank() < was.rank():
			c.note(true, field+":lowered:"+p.ID)
		case p.Severity.rank() > was.rank():
			c.note(false, field+":raised:"+p.ID)
		}
		delete(gone, p.ID)
	}
	for id := range gone {
		c.note(true, field+":removed:"+id)
	}
}

func setOf(members []string) map[string]bool {
	set := make(map[string]bool, len(members))
	for _, member := range members {
		set[member] = true
	}
	return set
}

// uncovered returns the patterns that are inside none of others. A malformed
// pattern neither covers nor is covered.
func uncovered(patterns, others []string) []string {
	malformed := func(text string) bool { return checkPattern(text) != "" }
	same := setOf(others)
	var scope *match.Scope
	return slices.DeleteFunc(slices.Clone(patterns), func(text string) bool {
		if bad := malformed(text); bad || same[text] {
			return !bad
		}
		if scope == nil {
			scope = match.NewScope(slices.DeleteFunc(slices.Clone(others), malformed))
		}
		return scope.Covers(match.SplitPattern(text), nil)
	})
}
