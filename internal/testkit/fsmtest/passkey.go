package fsmtest

import (
	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/testkit/authenticator"
)

// Origin is where the world's passkeys are enrolled.
const Origin = "https://approvals.example.com"

// Invite lets Signer(link) add a passkey to name within an hour.
func (w *World) Invite(name, link string, edits ...func(*api.Invitation)) Answer {
	invitation := api.Invitation{Name: name, Key: Key(link), Origin: Origin, ExpiresAt: w.Now + 3_600_000}
	for _, edit := range edits {
		edit(&invitation)
	}
	return w.Do("operator", api.OpPasskeyInvite, invitation)
}

// Enrol invites name and adds the passkey of a device. It is pending if name could already sign.
func (w *World) Enrol(name, device string, edits ...func(*api.Invitation)) authenticator.Authenticator {
	w.Helper()
	passkey := authenticator.New(device, Origin)
	w.Invite(name, device, edits...).OK()
	w.Do(device, api.OpPasskeyAdd, passkey.AddArgs(name)).OK()
	return passkey
}

// DoWith signs a command with a passkey, and applies it.
func (w *World) DoWith(passkey authenticator.Authenticator, op api.Op, args any) Answer {
	return w.Send(passkey.Sign(w.Command("nobody", op, args)), nil)
}
