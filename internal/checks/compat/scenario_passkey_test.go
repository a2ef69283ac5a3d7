package compat

import (
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/testkit/authenticator"
)

// passkeys leaves <round>-manager with an active passkey, a pending one and an invitation.
// It returns a function that approves a request with the active one.
func (s scenario) passkeys() (approve func(api.RequestArgs)) {
	const origin = "https://approvals.example.com"
	name, key := s.name("manager"), s.newKey("page")
	s.do("operator", api.OpIdentityAdd, api.IdentityAddArgs{Name: key.Name, Key: key.Key, Roles: []api.Role{api.RoleApprovalPage}})
	page := s.Client(key.Name)
	invite := func(signer string) {
		s.do("operator", api.OpPasskeyInvite, api.Invitation{Name: name, Key: s.newKey(signer).Key, Origin: origin, Confirm: signer == "unused",
			ExpiresAt: time.Now().Add(time.Hour).UnixMilli()})
	}
	add := func(device string) authenticator.Authenticator {
		invite(device)
		a := authenticator.New(s.name(device), origin)
		command := must(page.Unsigned(api.OpPasskeyAdd, a.AddArgs(name)))
		must(page.Relay(s.t.Context(), must(contract.Sign(s.Signer(s.name(device)), contract.DomainCommand, command.Body))))
		return a
	}
	first, second := add("phone"), add("tablet")
	must(page.Relay(s.t.Context(), first.Sign(must(page.Unsigned(api.OpPasskeyConfirm, api.PasskeyArgs{Name: name, Key: second.Key()})))))
	s.do("operator", api.OpPasskeyRemove, api.PasskeyArgs{Name: name, Key: first.Key()})
	add("laptop")
	invite("unused")
	return func(request api.RequestArgs) {
		must(page.Relay(s.t.Context(), second.Sign(must(page.Unsigned(api.OpActionApprove, request)))))
	}
}
