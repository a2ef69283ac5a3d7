package contract

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cain42/cain/internal/signing/cj1"
)

// maxGroupMembers is for all of a contract's groups together, since a request may repeat them all.
const maxGroupMembers = 256

// A RequiredApproval makes the actions that the selector When matches wait for the
// signature of Approver, or else for those of any Count of the people in AnyOf.
type RequiredApproval struct {
	Approver string `json:"approver"`
	When     string `json:"when"`
	// AnyOf may answer requests. Unlike an Approver, they cannot cancel the mission or approve a plan.
	AnyOf Group `json:"any_of,omitzero"`
	// Count is one if it is left out.
	Count int64 `json:"count,omitzero"`
}

// A Group is a list of names, and a list in JSON. It is held as a string so that a RequiredApproval is comparable.
type Group string

// GroupOf returns the group of these valid names, sorted and without repeats.
func GroupOf(names ...string) Group { return Group(strings.Join(sortedSet(names, cmp.Compare), ",")) }

// Names returns the group's members.
func (g Group) Names() []string {
	if g == "" {
		return nil
	}
	return strings.Split(string(g), ",")
}

// MarshalJSON writes a list.
func (g Group) MarshalJSON() ([]byte, error) { return cj1.Marshal(g.Names()) }

// UnmarshalJSON reads a list, and keeps its order for Validate to check.
func (g *Group) UnmarshalJSON(text []byte) error {
	var names []string
	if err := cj1.Unmarshal(text, &names); err != nil {
		return err
	}
	if *g = Group(strings.Join(names, ",")); len(g.Names()) != len(names) {
		return errors.New("a member of any_of is not a name")
	}
	return nil
}

// MarshalJSON leaves out the approver only beside a group. Any other rule must have the field, as under rules version 1.
func (a RequiredApproval) MarshalJSON() ([]byte, error) {
	type plain RequiredApproval
	if a.AnyOf == "" || a.Approver != "" {
		return cj1.Marshal(plain(a))
	}
	return cj1.Marshal(struct {
		When  string `json:"when"`
		AnyOf Group  `json:"any_of"`
		Count int64  `json:"count,omitzero"`
	}{a.When, a.AnyOf, a.Count})
}

// People returns those who can meet the rule.
func (a RequiredApproval) People() []string {
	if a.AnyOf == "" {
		return []string{a.Approver}
	}
	return a.AnyOf.Names()
}

// Needed returns how many of its People must approve.
func (a RequiredApproval) Needed() int64 { return cmp.Or(a.Count, 1) }

// Who says whose approval the rule needs: "bob", or "any 2 of ann, bob, eve".
func (a RequiredApproval) Who() string {
	if a.AnyOf == "" {
		return a.Approver
	}
	return fmt.Sprintf("any %d of %s", a.Needed(), strings.Join(a.People(), ", "))
}

func (a RequiredApproval) member() string { return a.Who() + ":" + a.When }

func compareApprovals(a, b RequiredApproval) int {
	return cmp.Or(cmp.Compare(a.Approver, b.Approver), cmp.Compare(a.When, b.When), cmp.Compare(a.AnyOf, b.AnyOf), cmp.Compare(a.Needed(), b.Needed()))
}

func normalizeApprovals(rules []RequiredApproval) []RequiredApproval {
	rules = slices.Clone(rules)
	for i := range rules {
		a := &rules[i]
		if a.AnyOf = GroupOf(a.AnyOf.Names()...); a.Count == 1 {
			a.Count = 0
		}
	}
	return sortedSet(rules, compareApprovals)
}

func (m *Mission) validateApprovals(ps *problems, isHuman func(string) bool, checkSelector func(string) Fault) {
	const field = "required_approvals"
	checkSet(ps, field, m.RequiredApprovals, compareApprovals, RequiredApproval.member)
	members := 0
	for _, a := range m.RequiredApprovals {
		people := a.People()
		if a.AnyOf != "" {
			if members += len(people); members > maxGroupMembers {
				ps.add(field+".any_of", "", faultGroupSize)
				return
			}
			ps.add(field, a.Approver, unless(a.Approver == "", faultApproverAndGroup))
			checkSet(ps, field+".any_of", people, cmp.Compare, func(name string) string { return name })
		}
		ps.each(field, people, func(name string) Fault { return checkHuman(name, isHuman) })
		ps.add(field+".count", "", unless(a.Count == 0 || a.AnyOf != "" && 0 < a.Count && a.Count <= int64(len(people)), faultCount))
		ps.add(field, a.When, checkSelector(a.When))
	}
}

// compareApprovals notes a removed rule as a widening, unless it is a group's and the rules that now have its selector ask at least as much.
// No group replaces an approver, who may also cancel the mission.
// A rule that asks no more than the old ones did, and replaces one that asked more, is listed with that widening.
func (c *Change) compareApprovals(old, next []RequiredApproval) {
	const field = "required_approvals"
	before, after, loosened := demandsOf(old), demandsOf(next), map[string]bool{}
	for _, a := range missingFrom(next, old) {
		widens := a.AnyOf == "" || !after[a.When].implies(a)
		loosened[a.When] = loosened[a.When] || widens
		c.note(widens, field+":removed:"+a.member())
	}
	for _, a := range missingFrom(old, next) {
		c.note(loosened[a.When] && before[a.When].implies(a), field+":added:"+a.member())
	}
}

// missingFrom returns the rules that others does not have.
func missingFrom(others, rules []RequiredApproval) []RequiredApproval {
	has := make(map[string]bool, len(others))
	for _, a := range others {
		has[a.member()] = true
	}
	return slices.DeleteFunc(slices.Clone(rules), func(a RequiredApproval) bool { return has[a.member()] })
}

// A demand is what the rules with one selector ask for together.
type demand struct {
	each   map[string]bool    // the people who must approve
	groups []RequiredApproval // the rules that leave a choice
}

func demandsOf(rules []RequiredApproval) map[string]demand {
	demands := map[string]demand{}
	for _, a := range rules {
		d := demands[a.When]
		if d.each == nil {
			d.each = map[string]bool{}
		}
		if people := a.People(); a.Needed() < int64(len(people)) {
			d.groups = append(d.groups, a)
		} else {
			for _, name := range people {
				d.each[name] = true
			}
		}
		demands[a.When] = d
	}
	return demands
}

// implies reports whether all who meet d also meet the rule. It considers one of d's groups at a time,
// so it may miss what follows only from several; the principal is then asked.
func (d demand) implies(rule RequiredApproval) bool {
	short, optional := rule.Needed(), map[string]bool{}
	for _, name := range rule.People() {
		if d.each[name] {
			short--
		} else {
			optional[name] = true
		}
	}
	return short <= 0 || rule.AnyOf != "" && slices.ContainsFunc(d.groups, func(group RequiredApproval) bool {
		others := slices.DeleteFunc(group.People(), func(name string) bool { return optional[name] })
		return group.Needed()-int64(len(others)) >= short
	})
}
