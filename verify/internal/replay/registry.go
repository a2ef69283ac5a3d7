package replay

import (
	"slices"

	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/wire"
)

// A registry contains every identity and every key that a tenant has had.
type registry struct {
	identities map[string]*identity
	keys       map[wire.Key]caller    // a retired key has the zero caller
	passkeys   map[wire.Key]*passkey  // but for the removed ones
	invited    map[wire.Key]*identity // by the key of an unused invitation
	overlaps   map[wire.Key]overlap
}

func newRegistry() registry {
	return registry{identities: map[string]*identity{}, keys: map[wire.Key]caller{}, overlaps: map[wire.Key]overlap{},
		passkeys: map[wire.Key]*passkey{}, invited: map[wire.Key]*identity{}}
}

// open verifies a record inside a command, and returns its signer, who must now have the role.
func (reg registry) open(signed *wire.Signed, what, domain, role string, body any) (*identity, error) {
	if err := signed.Open(what, "CAIN42/"+domain, body); err != nil {
		return nil, err
	}
	who := reg.keys[signed.Key]
	if !who.is(role) {
		return nil, failure.Signer.Errorf("%s is not signed by the current key of an identity with the role %s", what, role)
	}
	return who.root, nil
}

func (reg registry) claimKey(key wire.Key, owner caller) error {
	if _, used := reg.keys[key]; used || !key.Valid() {
		return failure.Identity.Errorf("the key %q was used before, or is weak or malformed", key)
	}
	reg.keys[key] = owner
	return nil
}

func (reg registry) register(n namedKey, roles []string) error {
	switch {
	case reg.identities[n.Name] != nil || !wire.IsName(n.Name):
		return failure.Identity.Errorf("the name %q was used before, or is invalid", n.Name)
	case !subset(roles, notAgents) && !subset(roles, agents) && !subset(roles, []string{"approval-page"}):
		return failure.Identity.Errorf("nobody may have the roles %q", roles)
	}
	id := &identity{name: n.Name, key: n.Key, roles: roles}
	reg.identities[n.Name] = id
	return reg.claimKey(n.Key, caller{root: id})
}

// named returns the unrevoked identity that the command names.
func (reg registry) named(r *Record) (*identity, error) {
	var args namedKey
	if err := r.args(&args); err != nil {
		return nil, err
	}
	if id := reg.identities[args.Name]; id != nil && !id.revoked {
		return id, nil
	}
	return nil, failure.Identity.Errorf("there is no unrevoked identity %q", args.Name)
}

func (reg registry) requireHumans(names []string) error {
	for _, name := range names {
		if id := reg.identities[name]; id == nil || id.revoked || !slices.Contains(id.roles, "human") {
			return failure.Contract.Errorf("the principal or approver %q is not an unrevoked human", name)
		}
	}
	return nil
}
