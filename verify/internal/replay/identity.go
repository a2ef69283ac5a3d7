package replay

import (
	"slices"

	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/mission"
	"github.com/cain42/cain/verify/internal/wire"
)

type identity struct {
	name    string
	key     wire.Key
	roles   []string
	revoked bool
	// previousKey is the one that key replaced.
	previousKey wire.Key

	// A human's latest invitation, and whether a passkey of theirs was ever active.
	invitation invitation
	hadPasskey bool

	// An agent's grant, and its autonomy in the window that it last spent in.
	grant                       authority
	meters                      meters
	autonomyStart, autonomyUsed int64
}

// An authority allows classes and resources. In a grant, a nil list allows all.
type authority struct {
	classes []string
	scope   *mission.Scope
}

func (a authority) allows(classes []string, patterns []mission.Pattern) bool {
	return (a.classes == nil || subset(classes, a.classes)) && (a.scope == nil || a.scope.Covers(patterns...))
}

func subset(members, of []string) bool {
	if len(members) <= 8 {
		return !slices.ContainsFunc(members, func(member string) bool { return !slices.Contains(of, member) })
	}
	set := setOf(of)
	return !slices.ContainsFunc(members, func(member string) bool { return !set[member] })
}

func setOf(members []string) map[string]bool {
	set := make(map[string]bool, len(members))
	for _, member := range members {
		set[member] = true
	}
	return set
}

// A caller is an identity, or a delegation with its root agent. An admin is the zero caller.
type caller struct {
	root       *identity
	delegation *delegation
}

func (c caller) is(role string) bool { return c.root != nil && slices.Contains(c.root.roles, role) }

func (c caller) String() string {
	switch {
	case c.root == nil:
		return ""
	case c.delegation != nil:
		return c.root.name + "/" + c.delegation.name
	}
	return c.root.name
}

func (t *Tenant) authenticate(r *Record) (caller, error) {
	if r.command.Op == "tenant.create" && r.Actor == "" {
		if !t.isAdmin(r.key, r.claimedRoster()) {
			return caller{}, failure.Signer.Errorf("the command is not signed by an admin of the cluster")
		}
		return caller{}, nil
	}
	if r.key.IsPasskey() {
		return t.authenticatePasskey(r)
	}
	if t.invitee(r) != nil {
		return caller{}, nil
	}
	who := t.registry.signer(r.key, t.now)
	switch {
	case who.root == nil:
		return who, failure.Signer.Errorf("the command's key was unknown, revoked or replaced at this time")
	case who.String() != r.Actor:
		return who, failure.Signer.Errorf("the record names the actor %q, but the key is that of %s", r.Actor, who)
	}
	return who, nil
}

type namedKey struct {
	Name string   `json:"name"`
	Key  wire.Key `json:"key"`
}

func applyIdentityAdd(t *Tenant, r *Record, who caller) error {
	var args struct {
		namedKey
		Roles []string `json:"roles"`
	}
	if err := r.args(&args); err != nil {
		return err
	}
	if t.older().hasNoPasskeys && slices.Contains(args.Roles, "approval-page") {
		return failure.Identity.Errorf("rules version %d has no role approval-page", t.rules)
	}
	if err := t.registry.register(args.namedKey, args.Roles); err != nil {
		return err
	}
	return applyGrantSet(t, r, who)
}

func applyIdentityRevoke(t *Tenant, r *Record, _ caller) error {
	id, err := t.registry.named(r)
	if err != nil {
		return err
	}
	id.revoked, t.registry.keys[id.key] = true, caller{}
	t.voidEverywhere(func(a *action) bool { return a.actor.root == id || slices.Contains(a.approvers, id.name) })
	for _, m := range t.unfinished {
		if m.contract.Principal == id.name {
			t.suspend(m)
		}
		t.closeRequests(m, func(q *request) bool { return q.actor.root == id || !q.dropApprover(id.name) })
		t.endDelegations(m, func(d *delegation) bool { return d.root == id })
	}
	return nil
}

func applyGrantSet(t *Tenant, r *Record, _ caller) error {
	var args struct {
		Grant struct {
			Classes []string `json:"classes"`
			Scope   []string `json:"scope"`
			Limits  []limit  `json:"limits"`
		} `json:"grant"`
	}
	id, err := t.registry.named(r)
	if err := first(err, r.args(&args)); err != nil {
		return err
	}
	t.voidEverywhere(func(a *action) bool { return a.actor.root == id })
	id.grant = authority{classes: args.Grant.Classes}
	if args.Grant.Scope != nil {
		if id.grant.scope, err = mission.ParseScope(args.Grant.Scope); err != nil {
			return err
		}
	}
	id.meters, err = id.meters.replaced(args.Grant.Limits, r, t.older())
	return err
}
