package replay

import (
	"slices"

	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/wire"
)

const maxInvitationMS = 7 * 24 * 3_600_000

type passkey struct {
	person *identity
	origin string
	active bool
}

type invitation struct {
	namedKey
	Origin    string `json:"origin"`
	ExpiresAt int64  `json:"expires_at"`
	Confirm   bool   `json:"confirm"`
}

func (t *Tenant) authenticatePasskey(r *Record) (caller, error) {
	switch p := t.registry.passkeys[r.key]; {
	case p == nil || !p.active || p.person.revoked || p.person.name != r.Actor:
		return caller{}, failure.Signer.Errorf("the command's key was not a confirmed passkey of %q at this time", r.Actor)
	case r.Signed != nil && r.origin != p.origin:
		return caller{}, failure.Signature.Errorf("the passkey's assertion was made at %q, not at %q", r.origin, p.origin)
	case !slices.Contains([]string{"action.approve", "action.reject", "passkey.confirm"}, r.command.Op):
		return caller{}, failure.Forbidden.Errorf("a passkey may not sign %s", r.command.Op)
	default:
		return caller{root: p.person}, nil
	}
}

// invitee returns the person whose open invitation signed a passkey.add, or nil.
func (t *Tenant) invitee(r *Record) *identity {
	id := t.registry.invited[r.key]
	if r.command.Op != "passkey.add" || id == nil || id.revoked || id.invitation.Key != r.key ||
		id.invitation.ExpiresAt <= t.now || r.Actor != id.name+"/invitation" {
		return nil
	}
	return id
}

func applyPasskeyInvite(t *Tenant, r *Record, _ caller) error {
	var args invitation
	if err := r.args(&args); err != nil {
		return err
	}
	id := t.registry.identities[args.Name]
	if id == nil {
		id = &identity{name: args.Name, roles: humans}
	}
	switch {
	case t.older().hasNoPasskeys:
		return failure.Malformed.Errorf("rules version %d has no passkeys", t.rules)
	case !wire.IsName(id.name) || id.revoked || !slices.Contains(id.roles, "human"):
		return failure.Identity.Errorf("%q is neither a new name nor an unrevoked human", args.Name)
	case args.ExpiresAt <= t.now || args.ExpiresAt > t.now+maxInvitationMS:
		return failure.Expired.Errorf("the invitation had expired, or would last more than seven days")
	}
	delete(t.registry.invited, id.invitation.Key)
	id.invitation, t.registry.identities[id.name], t.registry.invited[args.Key] = args, id, id
	return t.registry.claimKey(args.Key, caller{})
}

func applyPasskeyAdd(t *Tenant, r *Record, _ caller) error {
	var args namedKey
	if err := r.args(&args); err != nil {
		return err
	}
	id := t.invitee(r)
	if id == nil || id.name != args.Name {
		return forbidden(r)
	}
	if _, used := t.registry.keys[args.Key]; used || !args.Key.ValidPasskey() {
		return failure.Identity.Errorf("the passkey was used before, or is weak or malformed")
	}
	p := &passkey{person: id, origin: id.invitation.Origin}
	if !id.enrolled() && !id.invitation.Confirm {
		p.activate()
	}
	t.registry.keys[args.Key], t.registry.passkeys[args.Key] = caller{}, p
	delete(t.registry.invited, r.key)
	return nil
}

func (id *identity) enrolled() bool { return id.key != "" || id.hadPasskey }

func (p *passkey) activate() { p.active, p.person.hadPasskey = true, true }

func (t *Tenant) namedPasskey(r *Record) (wire.Key, *passkey, error) {
	var args namedKey
	if err := r.args(&args); err != nil {
		return "", nil, err
	}
	if p := t.registry.passkeys[args.Key]; p != nil && p.person.name == args.Name && !p.person.revoked {
		return args.Key, p, nil
	}
	return "", nil, failure.Identity.Errorf("%q has no such passkey", args.Name)
}

func applyPasskeyConfirm(t *Tenant, r *Record, who caller) error {
	_, p, err := t.namedPasskey(r)
	switch {
	case err != nil:
		return err
	case p.person.enrolled() && who.root != p.person, !p.person.enrolled() && (!who.is("operator") || r.key.IsPasskey()):
		return forbidden(r)
	}
	p.activate()
	return nil
}

func applyPasskeyRemove(t *Tenant, r *Record, who caller) error {
	key, p, err := t.namedPasskey(r)
	switch {
	case err != nil:
		return err
	case who.root != p.person && !who.is("operator"):
		return forbidden(r)
	}
	delete(t.registry.passkeys, key)
	if name := p.person.name; p.active {
		t.voidEverywhere(func(a *action) bool { return slices.Contains(a.approvers, name) })
		for _, m := range t.unfinished {
			t.closeRequests(m, func(q *request) bool {
				return !q.rejected && slices.Contains(q.approved, name) && (q.groups != nil || slices.Contains(q.certain, name))
			})
		}
	}
	return nil
}

// requireKey refuses a principal who has only passkeys, and so could never sign a widening.
func (reg registry) requireKey(name string) error {
	if id := reg.identities[name]; id == nil || id.key == "" {
		return failure.Contract.Errorf("the principal %q has no key that can sign a mission", name)
	}
	return nil
}
