// Package authority is a tenant's authority graph: who has which key and roles, what an
// agent's grant allows, and what it has delegated.
package authority

import (
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm/internal/budget"
)

// An Identity is a name, one key and roles. A revoked one stays, so that its
// name is never reused.
type Identity struct {
	Name    string        `json:"name"`
	Key     contract.Key  `json:"key"`
	Roles   []api.Role    `json:"roles"`
	Revoked bool          `json:"revoked,omitzero"`
	Grant   *Permissions  `json:"grant,omitzero"`
	Limits  budget.Meters `json:"limits,omitempty"`
	// Keys counts the keys that it has had.
	Keys int `json:"keys"`
	// PreviousKey, if set, still signs commands. It is cleared at the time PreviousUntil.
	PreviousKey   contract.Key `json:"previous_key,omitzero"`
	PreviousUntil int64        `json:"previous_until,omitzero"`
	// GrantSeq is the record that last set the grant.
	GrantSeq int64 `json:"grant_seq,omitzero"`
	// A human may have passkeys beside Key, or in its place. Invitation is never changed in place.
	Passkeys   []Passkey       `json:"passkeys,omitempty"`
	Invitation *api.Invitation `json:"invitation,omitzero"`
}

// Can reports whether the identity exists, is not revoked and has one of roles.
func (id *Identity) Can(roles ...api.Role) bool {
	return id != nil && !id.Revoked && slices.ContainsFunc(roles, id.HasRole)
}

// HasRole reports whether the identity was given role, even if it is now revoked.
func (id *Identity) HasRole(role api.Role) bool { return slices.Contains(id.Roles, role) }

// SetGrant replaces the identity's grant; nil removes it.
func (id *Identity) SetGrant(grant *api.Grant, now budget.Moment) {
	id.GrantSeq = now.Seq
	if grant == nil {
		id.Grant, id.Limits = nil, nil
		return
	}
	id.Grant, id.Limits = NewPermissions(grant.Classes, grant.Scope), id.Limits.Replace(grant.Limits, now)
}

// View describes the identity.
func (id *Identity) View(now int64) api.IdentityView {
	view := api.IdentityView{Name: id.Name, Key: id.Key, Roles: id.Roles, Revoked: id.Revoked, Limits: id.Limits.View(now)}
	view.PreviousKey, view.PreviousUntil = id.PreviousKey, id.PreviousUntil
	if id.Grant != nil {
		view.Grant = &api.Grant{Classes: id.Grant.Classes, Scope: id.Grant.Scope}
		for _, meter := range id.Limits {
			view.Grant.Limits = append(view.Grant.Limits, meter.Limit)
		}
	}
	return view
}

// An Owner is whom a key was given to: an identity or, if Mission is set, a
// delegation in that mission.
type Owner struct {
	Name    string `json:"name"`
	Mission string `json:"mission,omitzero"`
	// Agent and Ended are the delegation's, and are set once its mission is a tombstone.
	Agent string `json:"agent,omitzero"`
	Ended string `json:"ended,omitzero"`
}

// A Registry contains every identity and every key that a tenant has ever had, but for the keys of credentials that have left the state.
type Registry struct {
	Identities map[string]*Identity   `json:"identities"`
	Keys       map[contract.Key]Owner `json:"keys"`
}

// NewRegistry returns an empty registry.
func NewRegistry() Registry {
	return Registry{Identities: map[string]*Identity{}, Keys: map[contract.Key]Owner{}}
}

// Add registers an identity. The caller has checked that name and key are unused.
func (r Registry) Add(name string, key contract.Key, roles ...api.Role) *Identity {
	id := &Identity{Name: name, Roles: roles}
	r.Identities[name] = id
	r.SetKey(id, key)
	return id
}

// SetKey gives id a new key, and thereby retires its last one.
func (r Registry) SetKey(id *Identity, key contract.Key) {
	id.Key = key
	id.Keys++
	r.Keys[key] = Owner{Name: id.Name}
}

// Taken reports whether the tenant has ever seen key.
func (r Registry) Taken(key contract.Key) bool {
	_, taken := r.Keys[key]
	return taken
}

// Holder returns the unrevoked identity whose current key this is, or nil.
func (r Registry) Holder(key contract.Key) *Identity {
	if id := r.Identities[r.Keys[key].Name]; id != nil && id.Key == key && !id.Revoked {
		return id
	}
	return nil
}

// IsHuman reports whether name is an unrevoked identity with the human role.
func (r Registry) IsHuman(name string) bool { return r.Identities[name].Can(api.RoleHuman) }
