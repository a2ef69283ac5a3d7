package client

import (
	"context"
	"iter"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/cj1"
)

// unsignedLifetime leaves a person time to unlock a passkey, and room for clocks to differ within api.MaxCommandLifeMS.
const unsignedLifetime = 3 * time.Minute

// Unsigned returns a command for a passkey or an invitation's key to sign within three minutes. Set its Key and Sig, and Relay it.
func (c *Client) Unsigned(op api.Op, args any) (contract.Signed, error) {
	command, err := c.commandBody(op, args, unsignedLifetime)
	if err != nil {
		return contract.Signed{}, err
	}
	body, err := cj1.Marshal(command)
	return contract.Signed{Domain: contract.DomainCommand, Body: body}, err
}

// Relay sends, for the first time, a command that someone else signed.
func (c *Client) Relay(ctx context.Context, signed contract.Signed) (Certificate, error) {
	var command api.Command
	if err := cj1.Unmarshal(signed.Body, &command); err != nil {
		return Certificate{}, errorf(api.CodeMalformed, "not a command: %w", err)
	}
	cmd, err := c.prepareSigned(command.Op, signed, nil)
	if err != nil {
		return Certificate{}, err
	}
	return c.Send(ctx, cmd)
}

// InvitePasskey lets a one-time key add one passkey to a person. The signer must be an operator.
func (c *Client) InvitePasskey(ctx context.Context, args api.Invitation) (Certificate, error) {
	return c.Do(ctx, api.OpPasskeyInvite, args)
}

// ConfirmPasskey lets a pending passkey sign. The signer must be the one that it awaits.
func (c *Client) ConfirmPasskey(ctx context.Context, args api.PasskeyArgs) (Certificate, error) {
	return c.Do(ctx, api.OpPasskeyConfirm, args)
}

// RemovePasskey retires a passkey, and discards its person's unused approvals. The signer must be an operator or that person.
func (c *Client) RemovePasskey(ctx context.Context, args api.PasskeyArgs) (Certificate, error) {
	return c.Do(ctx, api.OpPasskeyRemove, args)
}

// Passkeys lists the passkeys of the people who are not revoked, pending ones included.
func (c *Client) Passkeys(ctx context.Context) iter.Seq2[api.PasskeyView, error] {
	return list[api.PasskeyView](ctx, c, api.Query{Route: api.RoutePasskeys})
}

// Invitations lists the invitations that can still be used.
func (c *Client) Invitations(ctx context.Context) iter.Seq2[api.Invitation, error] {
	return list[api.Invitation](ctx, c, api.Query{Route: api.RouteInvitations})
}
