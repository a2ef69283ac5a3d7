// Package mission reads mission contracts, with their patterns, selectors and
// budgets, and classifies the change from one version to the next.
package mission

import (
	"slices"
	"strings"

	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/wire"
)

// A Contract is one version of a mission. Validate fills in the fields that JSON does not.
type Contract struct {
	ID           string           `json:"mission_id"`
	Tenant       string           `json:"tenant"`
	Principal    string           `json:"principal"`
	Objective    string           `json:"objective"`
	Criteria     []string         `json:"success_criteria"`
	Data         []string         `json:"data_classifications"`
	Agents       []string         `json:"participating_agents"`
	Classes      []string         `json:"allowed_action_classes"`
	Evidence     []string         `json:"required_evidence"`
	Assumptions  []string         `json:"environmental_assumptions"`
	Dependencies []string         `json:"dependencies"`
	Conditions   []string         `json:"cancellation_conditions"`
	Policies     []string         `json:"policy_versions"`
	Patterns     []string         `json:"resource_scope"`
	Prohibitions []Prohibition    `json:"prohibited_outcomes"`
	Approvals    []Approval       `json:"required_approvals"`
	Budget       map[string]int64 `json:"budget"`
	OnFailure    string           `json:"failure_policy"`
	ExpiresAt    int64            `json:"expires_at"`
	// ApprovalPatterns may be touched with the principal's approval.
	ApprovalPatterns []string `json:"approval_scope,omitempty"`
	Windowed         []Limit  `json:"limits,omitempty"`
	TimeoutMS        int64    `json:"approval_timeout,omitzero"`
	Exemptions       []string `json:"exemptions,omitempty"`

	// ExemptScope has the patterns of the exempt resources.
	ExemptScope   *Scope  `json:"-"`
	ApprovalScope *Scope  `json:"-"`
	Scope         *Scope  `json:"-"`
	Limits        Amounts `json:"-"`
}

// A Prohibition is a selector or a postcondition's name, with a severity.
type Prohibition struct {
	ID       string   `json:"id"`
	Severity string   `json:"severity"`
	Matches  Selector `json:"-"`
}

func (p Prohibition) rank() int {
	return slices.Index([]string{"LOW", "MEDIUM", "HIGH", "CRITICAL"}, p.Severity)
}

// Validate checks that the contract is well formed.
func (c *Contract) Validate() (err error) {
	names := []string{c.ID, c.Tenant, c.Principal}
	for _, set := range [][]string{c.Criteria, c.Data, c.Agents, c.Classes, c.Evidence, c.Assumptions, c.Dependencies, c.Conditions} {
		if !isSet(set) {
			return failure.Contract.Errorf("the list %q is not a sorted set", set)
		}
		names = append(names, set...)
	}
	switch {
	case slices.ContainsFunc(names, func(name string) bool { return !wire.IsName(name) }):
		return failure.Contract.Errorf("the contract has an invalid name")
	case !isSet(c.Policies) || !isSet(c.Patterns) || !isSet(c.ApprovalPatterns):
		return failure.Contract.Errorf("policy_versions, resource_scope or approval_scope is not a sorted set")
	case !slices.Contains([]string{"ABORT", "PAUSE", "CONTINUE"}, c.OnFailure):
		return failure.Contract.Errorf("%q is not a failure policy", c.OnFailure)
	}
	for d, name := range Budgets {
		limit, ok := c.Budget[name]
		if !ok || limit < 0 || len(c.Budget) != len(Budgets) {
			return failure.Contract.Errorf("the budget is not the twelve limits, each at least 0")
		}
		c.Limits[d] = limit
	}
	if err := c.validateLimits(); err != nil {
		return err
	}
	if c.Scope, err = ParseScope(c.Patterns); err != nil {
		return err
	}
	if c.ApprovalScope, err = ParseScope(c.ApprovalPatterns); err != nil {
		return err
	}
	if err := c.parseExemptions(); err != nil {
		return err
	}
	return c.parseSelectors()
}

// HasRule reports whether a prohibition or an approval rule has a selector of one of the kinds.
func (c *Contract) HasRule(kinds ...string) bool {
	ofKind := func(text string) bool {
		kind, _, isSelector := strings.Cut(text, ":")
		return isSelector && slices.Contains(kinds, kind)
	}
	return slices.ContainsFunc(c.Prohibitions, func(p Prohibition) bool { return ofKind(p.ID) }) ||
		slices.ContainsFunc(c.Approvals, func(a Approval) bool { return ofKind(a.When) })
}

func (c *Contract) parseSelectors() (err error) {
	var ids, approvals []string
	all := new(places)
	for i := range c.Prohibitions {
		p := &c.Prohibitions[i]
		selector := p.ID
		if wire.IsName(p.ID) {
			selector = "never"
		}
		if p.Matches, err = all.parse(selector); err != nil {
			return err
		}
		if strings.HasPrefix(p.ID, "risk:") {
			return failure.Contract.Errorf("%q is prohibited, but a level of risk can only need approval", p.ID)
		}
		if p.rank() < 0 {
			return failure.Contract.Errorf("%q is not a severity", p.Severity)
		}
		ids = append(ids, p.ID)
	}
	for i := range c.Approvals {
		a := &c.Approvals[i]
		if a.Matches, err = all.parse(a.When); err != nil {
			return err
		}
		if err := a.validate(); err != nil {
			return err
		}
		approvals = append(approvals, a.sortKey())
	}
	if !isSet(ids) || !isSet(approvals) {
		return failure.Contract.Errorf("prohibited_outcomes or required_approvals is not a sorted set")
	}
	return nil
}

func isSet(list []string) bool {
	for i := 1; i < len(list); i++ {
		if list[i-1] >= list[i] {
			return false
		}
	}
	return true
}

// Prohibition finds a prohibition by its id.
func (c *Contract) Prohibition(id string) (Prohibition, bool) {
	at, ok := slices.BinarySearchFunc(c.Prohibitions, id, func(p Prohibition, id string) int { return strings.Compare(p.ID, id) })
	if !ok {
		return Prohibition{}, false
	}
	return c.Prohibitions[at], true
}
