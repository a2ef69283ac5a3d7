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
	// children are the live delegations made from it, and admitted its own undispatched actions.
	children map[*delegation]bool
	admitted map[*action]bool
	// executor, if set, is that of all its actions.
	executor string
	// A credential has its key here. The key is forgotten once it has ended, and it and all below it have no actions.
	credential wire.Key
	ended      bool
	actions    int
}

// noLongerAllows returns a test for the delegations that a new contract ends. It checks an inherited list once.
func (m *missionState) noLongerAllows() func(*delegation) bool {
	agents, classes, scopes := setOf(m.contract.Agents), map[*string]bool{}, map[*mission.Scope]bool{}
	allowed := setOf(m.contract.Classes)
	return func(d *delegation) bool {
		if _, checked := scopes[d.scope]; !checked {
			scopes[d.scope] = m.contract.Scope.Covers(d.scope.Patterns...)
		}
		if len(d.classes) == 0 {
			return !agents[d.root.name] || !scopes[d.scope]
		}
		list := &d.classes[0]
		if _, checked := classes[list]; !checked {
			classes[list] = !slices.ContainsFunc(d.classes, func(class string) bool { return !allowed[class] })
		}
		return !agents[d.root.name] || !scopes[d.scope] || !classes[list]
	}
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

	Credential bool   `json:"credential"`
	Executor   string `json:"executor"`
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
	if m.delegated[args.Name] && !args.Credential || !wire.IsName(args.Name) {
		return failure.Delegation.Errorf("the name %q was used before, or is invalid", args.Name)
	}
	d := &delegation{name: args.Name, root: who.root, parent: who.delegation, authority: m.authority(),
		account: account{limit: m.account.limit}, expiry: deadline{at: m.contract.ExpiresAt}, children: map[*delegation]bool{}, admitted: map[*action]bool{}}
	if p := d.parent; p != nil {
		d.authority, d.account.limit, d.expiry.at = p.authority, p.account.limit, p.expiry.at
		p.children[d], d.executor = true, p.executor
	}
	if err := first(d.narrow(&args), t.checkCredential(r, d, &args)); err != nil {
		return err
	}
	for i, above := range m.accounts(d.parent) {
		if !above.usage(mission.Delegations).fits(1) || int64(i) >= above.limit[mission.DelegationDepth] {
			return failure.Overspend.Errorf("the delegation exceeds max_delegations or max_delegation_depth")
		}
		above.used[mission.Delegations]++
	}
	if m.delegations[d.name] = d; !args.Credential {
		m.delegated[d.name] = true
	}
	t.deadlines.set(&d.expiry, d.expiry.at, func() { t.endDelegation(m, d) })
	return t.registry.claimKey(args.Key, caller{who.root, d})
}

// narrow replaces the delegator's limits, which d starts with, by those given.
func (d *delegation) narrow(args *delegationArgs) error {
	scope, err := mission.ParseScope(args.Scope)
	if err != nil {
		return err
	}
	if !d.allows(args.Classes, scope.Patterns) || args.ExpiresAt != nil && *args.ExpiresAt > d.expiry.at {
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
	t.endDelegation(m, m.delegations[args.Name])
	return nil
}

func (t *Tenant) endDelegations(m *missionState, match func(*delegation) bool) {
	for _, d := range m.delegations {
		if match(d) {
			t.endDelegation(m, d)
		}
	}
}

// endDelegation ends a delegation and all below it, with their admissions and requests.
func (t *Tenant) endDelegation(m *missionState, d *delegation) {
	for child := range d.children {
		t.endDelegation(m, child)
	}
	for _, above := range m.accounts(d.parent) {
		above.used[mission.Delegations]--
	}
	if d.parent != nil {
		delete(d.parent.children, d)
	}
	delete(m.delegations, d.name)
	t.deadlines.clear(&d.expiry)
	t.expectEvent("DELEGATION_ENDED", m, d.name)
	for a := range d.admitted {
		t.void(a)
	}
	t.closeRequests(m, func(q *request) bool { return q.actor.delegation == d })
	d.authority = authority{[]string{}, new(mission.Scope)}
	d.ended = true
	t.dropIfDone(d)
}
