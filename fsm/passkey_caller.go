package fsm

import (
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/signing/webauthn"
)

// Passkeys and invitations' keys are in the registry, so that none is used twice, but identify treats them as
// retired. Only this file makes callers of them, so they can sign no read token, mission or other document.

var passkeyOps = []api.Op{api.OpActionApprove, api.OpActionReject, api.OpPasskeyConfirm}

// An assertion is the result of checking a passkey's signature, which needs no state.
type assertion struct {
	site webauthn.Site
	err  error
}

// checkAssertion authenticates the command if its key is a passkey, and reports whether it is.
func (c *Command) checkAssertion() bool {
	spki := api.PasskeySPKI(c.signed.Key)
	if spki == nil {
		return false
	}
	site, err := webauthn.Verify(spki, c.message, c.signed.Sig)
	c.assertion, c.checked, c.authentic = &assertion{site, err}, true, err == nil
	return true
}

func refuseAssertion(reason string) Result {
	return Result{Index: -1, Refusal: new(api.Refusalf(api.CodeBadSignature, "the passkey's assertion is not valid: %s", reason))}
}

func (s *State) identifyPasskey(c *Command) (caller, Result) {
	var refused api.Reply
	t := s.tenants[c.body.Tenant]
	if t == nil || !t.Registry.Taken(c.signed.Key) {
		return caller{}, Result{Index: -1, Refusal: new(api.Refusal(api.CodeUnknownKey, nil))}
	}
	id := t.Registry.Identities[t.Registry.Keys[c.signed.Key].Name]
	switch p := id.Passkey(c.signed.Key); {
	case p == nil:
		refused = api.Refusalf(api.CodeKeyRetired, "this passkey was removed, or its person was revoked; ask an operator")
	case p.Pending:
		refused = api.Refusalf(api.CodeKeyRetired, "this passkey is not confirmed yet; 'cainctl identity passkey list' shows who must confirm it")
	case !c.assertion.site.Is(p.Origin, p.RPID):
		return caller{}, refuseAssertion("it was not made at " + p.Origin + ", where the passkey was enrolled")
	case !slices.Contains(passkeyOps, c.body.Op):
		refused = api.Refusalf(api.CodeForbidden, "a passkey can only approve, reject and confirm its person's next passkey; %s needs a key file", c.body.Op)
	default:
		return caller{actor: id.Name, identity: id, byPasskey: true}, Result{}
	}
	return caller{}, Result{Index: -1, Refusal: &refused}
}

// invitee is the actor of a command that an invitation's key signed.
func invitee(name string) string { return name + "/invitation" }

// identifyInvitee finds the open invitation of a key that is retired for every other purpose.
func (s *State) identifyInvitee(c *Command, now int64) (caller, Result) {
	registry := s.tenants[c.body.Tenant].Registry
	invitation := registry.Identities[registry.Keys[c.signed.Key].Name].OpenInvitation(now)
	if invitation == nil || invitation.Key != c.signed.Key {
		return caller{}, Result{Index: -1, Refusal: new(api.Refusalf(api.CodeKeyRetired, "this invitation was used, replaced or has expired; ask an operator for a new link"))}
	}
	return caller{actor: invitee(invitation.Name), invitation: invitation}, Result{}
}
