package replay

import (
	"slices"

	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/mission"
	"github.com/cain42/cain/verify/internal/wire"
)

type delegation struct {
	name   string
	root   *identity
	parent *delegation
	authority
	account account
	expiry  deadline
}

// under reports whether d, which may be nil, is the delegation above or one of its descendants.
func (d *delegation) under(above *delegation) bool {
	return d != nil && (d == above || d.parent.under(above))
}

func (m *missionState) checkMember(who caller) error {
	switch d := who.delegation; {
	case !who.is("agent") || !slices.Contains(m.contract.Agents, who.root.name):
		return failure.Forbidden.Errorf("%s is not an agent of mission %s", who, m.id)
	case d != nil && m.delegations[d.name] != d:
		return failure.Delegation.Errorf("%s is not a live delegation of mission %s", who, m.id)
	}
	return nil
}

type delegationArgs struct {
	namedKey
	Classes   []string         `json:"classes"`
	Scope     []string         `json:"scope"`
	Budget    map[string]int64 `json:"budget"`
	ExpiresAt *int64           `json:"expires_at"`
}

func applyDelegationCreate(t *Tenant, r *Record, who caller) error {
	var args delegationArgs
	m, err := t.runningMission(r.Mission)
	if err := first(r.missionArgs(&args), err); err != nil {
		return err
	}
	if err := m.checkMember(who); err != nil {
		return err
	}
	if m.delegated[args.Name] || !wire.IsName(args.Name) {
		return failure.Delegation.Errorf("the name %q was used before, or is invalid", args.Name)
	}
	d := &delegation{name: args.Name, root: who.root, parent: who.delegation, authority: m.authority(),
		account: account{limit: m.account.limit}, expiry: deadline{at: m.contract.ExpiresAt}}
	if p := d.parent; p != nil {
		d.authority, d.account.limit, d.expiry.at = p.authority, p.account.limit, p.expiry.at
	}
	if err := d.narrow(&args); err != nil {
		return err
	}
	for i, above := range m.accounts(d.parent) {
		if !above.usage(mission.Delegations).fits(1) || int64(i) >= above.limit[mission.DelegationDepth] {
			return failure.Overspend.Errorf("the delegation exceeds max_delegations or max_delegation_depth")
		}
		above.used[mission.Delegations]++
	}
	m.delegations[d.name], m.delegated[d.name] = d, true
	t.deadlines.set(&d.expiry, d.expiry.at, func() { t.endDelegations(m, func(o *delegation) bool { return o == d }) })
	return t.registry.claimKey(args.Key, caller{who.root, d})
}

// narrow replaces the delegator's limits, which d starts with, by those given.
func (d *delegation) narrow(args *delegationArgs) error {
	scope, err := mission.ParseScope(args.Scope)
	if err != nil {
		return err
	}
	if !d.allows(args.Classes, scope) || args.ExpiresAt != nil && *args.ExpiresAt > d.expiry.at {
		return failure.Delegation.Errorf("the delegation's classes, scope or expiry go beyond its delegator's")
	}
	for name, amount := range args.Budget {
		at := mission.Dimension(name)
		if at < 0 || amount < 0 || amount > d.account.limit[at] {
			return failure.Delegation.Errorf("the delegation's budget goes beyond its delegator's")
		}
		d.account.limit[at] = amount
	}
	if args.Classes != nil {
		d.classes = args.Classes
	}
	if args.Scope != nil {
		d.scope = scope
	}
	if args.ExpiresAt != nil {
		d.expiry.at = *args.ExpiresAt
	}
	return nil
}

func applyDelegationRevoke(t *Tenant, r *Record, who caller) error {
	var args namedKey
	m, err := t.unfinishedMission(r.Mission)
	if err := first(r.missionArgs(&args), err); err != nil {
		return err
	}
	switch d := m.delegations[args.Name]; {
	case d == nil:
		return failure.Delegation.Errorf("%q is not a live delegation of mission %s", args.Name, m.id)
	case !d.under(who.delegation) && who != (caller{root: d.root}) && r.Actor != m.contract.Principal && !who.is("operator"):
		return forbidden(r)
	}
	t.endDelegations(m, func(d *delegation) bool { return d.name == args.Name })
	return nil
}

// endDelegations ends the matching delegations and all below them, with their admissions and requests.
func (t *Tenant) endDelegations(m *missionState, match func(*delegation) bool) {
	ended := map[*delegation]bool{}
	for _, d := range m.delegations {
		for above := d; above != nil && !ended[d]; above = above.parent {
			if match(above) {
				ended[d] = true
			}
		}
	}
	for d := range ended {
		for _, above := range m.accounts(d.parent) {
			above.used[mission.Delegations]--
		}
		delete(m.delegations, d.name)
		t.deadlines.clear(&d.expiry)
		t.expectEvent("DELEGATION_ENDED", m, d.name)
	}
	t.voidIn(m, func(a *action) bool { return ended[a.actor.delegation] })
	t.closeRequests(m, func(q *request) bool { return ended[q.actor.delegation] })
}
