package mission

import "slices"

// A Change says how a version differs from the one before.
type Change struct {
	Classification string   `json:"classification"`
	Widened        []string `json:"widened"`
	Narrowed       []string `json:"narrowed"`
}

// Creation is the change that a first version makes.
func Creation(cluster string) Change {
	return Change{Classification: "EXPANDING", Widened: []string{"mission:created:" + cluster}}
}

// Classify compares two validated contracts.
func Classify(old, next *Contract) Change {
	c := Change{Widened: gains(old, next, "added", "removed", "raised", "later", "lowered"),
		Narrowed: gains(next, old, "removed", "added", "lowered", "earlier", "raised")}
	c.classifyApprovals(old, next)
	if old.Objective != next.Objective {
		c.Widened = append(c.Widened, "objective:changed")
	}
	if !slices.Equal(old.Criteria, next.Criteria) {
		c.Widened = append(c.Widened, "success_criteria:changed")
	}
	if old.OnFailure != next.OnFailure {
		list := &c.Widened
		if next.OnFailure == "ABORT" {
			list = &c.Narrowed
		}
		*list = append(*list, "failure_policy:changed")
	}
	if next.WaitingMS() > old.WaitingMS() || next.ApprovedMS() > old.ApprovedMS() {
		c.Widened = append(c.Widened, "approval_timeout:longer")
	} else if next.WaitingMS() < old.WaitingMS() || next.ApprovedMS() < old.ApprovedMS() {
		c.Narrowed = append(c.Narrowed, "approval_timeout:shorter")
	}
	slices.Sort(c.Widened)
	slices.Sort(c.Narrowed)
	switch {
	case len(c.Widened) > 0:
		c.Classification = "EXPANDING"
	case len(c.Narrowed) > 0:
		c.Classification = "RESTRICTING"
	default:
		c.Classification = "NEUTRAL"
	}
	return c
}

// gains lists what b allows and a does not. A narrowing is a gain seen from the
// other side, so the caller gives the words for: only in b, only in a, higher
// in b, later in b and lower in b.
func gains(a, b *Contract, onlyB, onlyA, higher, later, lower string) (list []string) {
	for i, pattern := range b.Scope.Patterns {
		if !a.Scope.Covers(pattern) {
			list = append(list, "resource_scope:"+onlyB+":"+b.Patterns[i])
		}
	}
	for i, pattern := range b.ApprovalScope.Patterns {
		if !a.ApprovalScope.Covers(pattern) {
			list = append(list, "approval_scope:"+onlyB+":"+b.ApprovalPatterns[i])
		}
	}
	list = append(list, extra(b.permissions(), a.permissions(), onlyB)...)
	list = append(list, extra(a.obligations(), b.obligations(), onlyA)...)
	for _, p := range a.Prohibitions {
		if q, kept := b.Prohibition(p.ID); !kept {
			list = append(list, "prohibited_outcomes:"+onlyA+":"+p.ID)
		} else if q.rank() < p.rank() {
			list = append(list, "prohibited_outcomes:"+lower+":"+p.ID)
		}
	}
	for d, name := range Budgets {
		if b.Limits[d] > a.Limits[d] {
			list = append(list, "budget."+name+":"+higher)
		}
	}
	for _, l := range a.Windowed {
		if kept, ok := b.limitLike(l); !ok {
			list = append(list, "limits:"+onlyA+":"+l.name())
		} else if kept.Amount > l.Amount {
			list = append(list, "limits:"+higher+":"+l.name())
		}
	}
	if b.ExpiresAt > a.ExpiresAt {
		list = append(list, "expires_at:"+later)
	}
	return list
}

// extra lists the members of each field that the other side lacks.
func extra(fields, other map[string][]string, word string) (list []string) {
	for field, members := range fields {
		for _, member := range members {
			if _, found := slices.BinarySearch(other[field], member); !found {
				list = append(list, field+":"+word+":"+member)
			}
		}
	}
	return list
}

func (c *Contract) permissions() map[string][]string {
	return map[string][]string{"allowed_action_classes": c.Classes, "data_classifications": c.Data,
		"participating_agents": c.Agents, "policy_versions": c.Policies, "exemptions": c.Exemptions}
}

func (c *Contract) obligations() map[string][]string {
	return map[string][]string{"required_evidence": c.Evidence, "dependencies": c.Dependencies,
		"cancellation_conditions": c.Conditions, "environmental_assumptions": c.Assumptions}
}
