package mission

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cain42/cain/verify/internal/failure"
)

// An Approval says whose signatures some actions need: one approver's, or those of some of a group.
type Approval struct {
	Approver string   `json:"approver,omitzero"`
	AnyOf    []string `json:"any_of,omitempty"`
	Count    int      `json:"count,omitzero"`
	When     string   `json:"when"`
	Matches  Selector `json:"-"`
}

// People returns those whose approval counts.
func (a Approval) People() []string {
	if a.AnyOf == nil {
		return []string{a.Approver}
	}
	return a.AnyOf
}

// MetBy reports whether the approvals of these people are enough.
func (a Approval) MetBy(names []string) bool {
	return a.among(func(name string) bool { return slices.Contains(names, name) }) >= a.least()
}

func (a Approval) least() int { return max(a.Count, 1) }

func (a Approval) among(counts func(string) bool) (n int) {
	for _, name := range a.People() {
		if counts(name) {
			n++
		}
	}
	return n
}

// name is how a change lists the rule.
func (a Approval) name() string {
	if a.AnyOf == nil {
		return a.Approver + ":" + a.When
	}
	return fmt.Sprintf("any %d of %s:%s", a.least(), strings.Join(a.AnyOf, ", "), a.When)
}

func (a Approval) sortKey() string {
	return fmt.Sprintf("%s\x00%s\x00%s\x00%04d", a.Approver, a.When, strings.Join(a.AnyOf, ","), a.least())
}

func (a Approval) validate() error {
	if (a.Approver == "") == (a.AnyOf == nil) || !isSet(a.AnyOf) || a.Count < 0 || a.Count > len(a.AnyOf) {
		return failure.Contract.Errorf("the rule for %q has neither one approver, nor a sorted group that can reach its count", a.When)
	}
	return nil
}

// PrincipalAndApprovers returns the principal and the approvers, but no member of a group.
func (c *Contract) PrincipalAndApprovers() []string {
	names := []string{c.Principal}
	for _, a := range c.Approvals {
		if a.AnyOf == nil {
			names = append(names, a.Approver)
		}
	}
	return names
}

// GroupMembers returns the members of all groups.
func (c *Contract) GroupMembers() (names []string) {
	for _, a := range c.Approvals {
		names = append(names, a.AnyOf...)
	}
	return names
}

// guarantees reports whether the rules of c that have the same selector cannot be met without meeting this
// one. It counts the people whom they cannot do without, and the most that any one group must add to those.
func (c *Contract) guarantees(rule Approval) bool {
	same := slices.DeleteFunc(slices.Clone(c.Approvals), func(a Approval) bool { return a.When != rule.When })
	certain := map[string]bool{}
	for _, a := range same {
		for _, name := range a.People() {
			certain[name] = certain[name] || a.least() == len(a.People())
		}
	}
	added := 0
	for _, a := range same {
		addsNothing := func(name string) bool { return certain[name] || !slices.Contains(rule.People(), name) }
		added = max(added, a.least()-a.among(addsNothing))
	}
	return rule.among(func(name string) bool { return certain[name] })+added >= rule.least()
}

// approvalsNotIn lists the rules of c that other lacks.
func (c *Contract) approvalsNotIn(other *Contract) []Approval {
	has := map[string]bool{}
	for _, a := range other.Approvals {
		has[a.name()] = true
	}
	return slices.DeleteFunc(slices.Clone(c.Approvals), func(a Approval) bool { return has[a.name()] })
}

func (c *Change) classifyApprovals(old, next *Contract) {
	lost := map[string]bool{} // by selector
	for _, a := range old.approvalsNotIn(next) {
		list := &c.Narrowed
		if a.AnyOf == nil || !next.guarantees(a) {
			list, lost[a.When] = &c.Widened, true
		}
		*list = append(*list, "required_approvals:removed:"+a.name())
	}
	for _, a := range next.approvalsNotIn(old) {
		list := &c.Narrowed
		if lost[a.When] && old.guarantees(a) {
			list = &c.Widened
		}
		*list = append(*list, "required_approvals:added:"+a.name())
	}
}
