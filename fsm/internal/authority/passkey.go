package authority

import (
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
)

// A Passkey is one of a person's WebAuthn credentials. A pending one signs nothing.
type Passkey struct {
	Key          contract.Key `json:"key"`
	CredentialID string       `json:"credential_id"`
	Origin       string       `json:"origin"`
	RPID         string       `json:"rp_id"`
	AddedAt      int64        `json:"added_at"`
	Pending      bool         `json:"pending,omitzero"`
}

// Passkey returns the passkey with that key, or nil if there is none or the identity is revoked.
func (id *Identity) Passkey(key contract.Key) *Passkey {
	if id == nil || id.Revoked {
		return nil
	}
	if i := slices.IndexFunc(id.Passkeys, func(p Passkey) bool { return p.Key == key }); i >= 0 {
		return &id.Passkeys[i]
	}
	return nil
}

// Enrolled reports whether the identity has ever been able to sign. From then on, only it can confirm a passkey of its own.
func (id *Identity) Enrolled() bool { return id.Keys > 0 }

// CanSign reports whether the identity has a key, or a passkey that is not pending.
func (id *Identity) CanSign() bool {
	return id.Key != "" || slices.ContainsFunc(id.Passkeys, func(p Passkey) bool { return !p.Pending })
}

// Activate lets one of the identity's passkeys sign.
func (id *Identity) Activate(p *Passkey) {
	p.Pending = false
	id.Keys++
}

// OpenInvitation returns the invitation that can be used at this time, or nil.
func (id *Identity) OpenInvitation(now int64) *api.Invitation {
	if id == nil || id.Revoked || id.Invitation == nil || id.Invitation.ExpiresAt <= now {
		return nil
	}
	return id.Invitation
}

// PasskeyView describes one of the identity's passkeys.
func (id *Identity) PasskeyView(p *Passkey) api.PasskeyView {
	view := api.PasskeyView{Name: id.Name, Key: p.Key, CredentialID: p.CredentialID, Origin: p.Origin, RPID: p.RPID, AddedAt: p.AddedAt}
	switch {
	case p.Pending && id.Enrolled():
		view.Awaits = api.AwaitsPerson
	case p.Pending:
		view.Awaits = api.AwaitsOperator
	}
	return view
}

// HasCredential reports whether a passkey of a person who is not revoked has this credential id.
func (r Registry) HasCredential(credentialID string) bool {
	for _, id := range r.Identities {
		if !id.Revoked && slices.ContainsFunc(id.Passkeys, func(p Passkey) bool { return p.CredentialID == credentialID }) {
			return true
		}
	}
	return false
}
