package approvalpage

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/go-webauthn/webauthn/protocol"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
)

type answer struct {
	reference
	Approve bool   `json:"approve"`
	Reason  string `json:"reason"`
	// OpenedSeq is that of the request as the person saw it.
	OpenedSeq int64 `json:"opened_seq"`
}

func (s *server) answerCommand(ctx context.Context, p *person, a answer) (any, error) {
	r, err := s.find(ctx, p, a.reference)
	if err != nil {
		return nil, err
	}
	args := api.RequestArgs{MissionID: r.MissionID, RequestID: r.RequestID, Reason: strings.TrimSpace(a.Reason)}
	if err := args.Validate(); err != nil {
		return nil, refusef(api.CodeMalformed, "The %s.", err)
	}
	if !a.Approve {
		return s.toSign(p, api.OpActionReject, args)
	}
	if problem := app.RequestMismatch(&r, s.Cluster.Cluster()); problem != "" {
		return nil, refusef(api.CodeForbidden, "This request cannot be trusted: %s.", problem)
	}
	if args.OpenedSeq = a.OpenedSeq; a.OpenedSeq != r.OpenedSeq {
		return nil, refusef(api.CodeRequestNotFound, "The agent has asked anew since this was shown. Read it again.")
	}
	return s.toSign(p, api.OpActionApprove, args)
}

// A pendingPasskey waits for its person to confirm it with one that they have.
type pendingPasskey struct {
	Code   string `json:"code"`
	Origin string `json:"origin"`
}

func (s *server) confirmCommand(_ context.Context, p *person, chosen pendingPasskey) (any, error) {
	for _, passkey := range p.pending {
		if api.PasskeyID(passkey.Key) == chosen.Code {
			return s.toSign(p, api.OpPasskeyConfirm, api.PasskeyArgs{Name: p.name, Key: passkey.Key})
		}
	}
	return nil, refusef(api.CodeForbidden, "That passkey no longer waits for you.")
}

// toSign returns a command, and the options for one assertion over its digest.
func (s *server) toSign(p *person, op api.Op, args any) (any, error) {
	command, err := s.Cluster.Unsigned(op, args)
	if err != nil {
		return nil, err
	}
	message, err := command.Message()
	digest := sha256.Sum256(message)
	return map[string]any{"command": string(command.Body), "options": s.requestOptions(digest[:], p.usable)}, err
}

type assertedCommand struct {
	Command    string                               `json:"command"`
	Credential protocol.CredentialAssertionResponse `json:"credential"`
}

// relay leaves the assertion, and what a passkey may sign, for the nodes to judge.
func (s *server) relay(ctx context.Context, p *person, c assertedCommand) (any, error) {
	for _, passkey := range p.usable {
		if passkey.CredentialID != c.Credential.ID {
			continue
		}
		response := c.Credential.AssertionResponse
		certificate, err := s.Cluster.Relay(ctx, contract.Signed{Domain: contract.DomainCommand, Body: json.RawMessage(c.Command),
			Key: passkey.Key, Sig: api.PasskeySig(response.AuthenticatorData, response.ClientDataJSON, response.Signature)})
		if err != nil {
			return nil, err
		}
		s.Log(fmt.Sprintf("%s signed record %d", p.name, certificate.Receipt.Index))
		return struct{}{}, nil
	}
	return nil, refusef(api.CodeForbidden, "That passkey is not one of %s's.", p.name)
}
