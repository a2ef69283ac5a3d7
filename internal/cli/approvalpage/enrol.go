package approvalpage

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/protocol/webauthncose"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
)

// A link is the public half of an invitation's one-time key. The private half stays in the browser.
type link struct {
	Key contract.Key `json:"key"`
}

func (s *server) invitation(ctx context.Context, l link) (api.Invitation, error) {
	for invitation, err := range s.Cluster.Invitations(ctx) {
		switch {
		case err != nil:
			return invitation, err
		case invitation.Key != l.Key:
		case invitation.Origin != s.Origin:
			return invitation, refusef(codeLinkUsed, "It was made for %s, and this page is %s.", invitation.Origin, s.Origin)
		default:
			return invitation, nil
		}
	}
	return api.Invitation{}, refusef(codeLinkUsed, "It has been used, has expired, or was replaced by a newer one.")
}

func algorithms() (list []protocol.CredentialParameter) {
	for _, algorithm := range []webauthncose.COSEAlgorithmIdentifier{webauthncose.AlgES256, webauthncose.AlgEdDSA, webauthncose.AlgRS256} {
		list = append(list, protocol.CredentialParameter{Type: protocol.PublicKeyCredentialType, Algorithm: algorithm})
	}
	return list
}

func (s *server) beginEnrolment(ctx context.Context, l link) (any, error) {
	invitation, err := s.invitation(ctx, l)
	if err != nil {
		return nil, err
	}
	passkeys, err := client.Collect(s.Cluster.Passkeys(ctx))
	if err != nil {
		return nil, err
	}
	own := slices.DeleteFunc(passkeys, func(p api.PasskeyView) bool { return p.Name != invitation.Name || p.Origin != s.Origin })
	// A device replaces its passkey for the same user id. With one id for each invitation,
	// that drops what a failed attempt left, and never a passkey that is in use.
	userID := sha256.Sum256([]byte(l.Key))
	label := fmt.Sprintf("%s (%s)", invitation.Name, s.Tenant)
	return map[string]any{"name": invitation.Name, "options": protocol.PublicKeyCredentialCreationOptions{
		RelyingParty: protocol.RelyingPartyEntity{CredentialEntity: protocol.CredentialEntity{Name: "CAIN approvals"}, ID: s.rpID},
		User:         protocol.UserEntity{CredentialEntity: protocol.CredentialEntity{Name: label}, DisplayName: label, ID: protocol.URLEncodedBase64(userID[:])},
		Challenge:    s.challenges.issue(time.Now()), Parameters: algorithms(), Timeout: promptTimeoutMS,
		CredentialExcludeList: descriptors(own), Attestation: protocol.PreferNoAttestation,
		AuthenticatorSelection: protocol.AuthenticatorSelection{RequireResidentKey: protocol.ResidentKeyRequired(),
			ResidentKey: protocol.ResidentKeyRequirementRequired, UserVerification: protocol.VerificationRequired},
	}}, nil
}

type registration struct {
	link
	Credential protocol.CredentialCreationResponse `json:"credential"`
}

// enrolmentCommand checks a new credential, and returns the command that adds it, for the link's key to sign.
func (s *server) enrolmentCommand(ctx context.Context, r registration) (any, error) {
	created, err := r.Credential.Parse()
	if err != nil {
		return nil, unreadable(err)
	}
	if err := s.useChallenge(created.Response.CollectedClientData); err != nil {
		return nil, err
	}
	invitation, err := s.invitation(ctx, r.link)
	if err != nil {
		return nil, err
	}
	const allowCrossOrigin, verifyUser, verifyPresence = false, true, true
	if _, err := created.Verify(created.Response.CollectedClientData.Challenge, s.rpID, []string{s.Origin}, nil, nil, protocol.TopOriginExplicitVerificationMode,
		allowCrossOrigin, verifyUser, verifyPresence, nil, algorithms(), protocol.AttestationPolicy{}, protocol.SignaturePolicy{}); err != nil {
		return nil, unreadable(err)
	}
	args := api.PasskeyAddArgs{Name: invitation.Name, Key: api.PasskeyKey(r.Credential.AttestationResponse.PublicKey),
		CredentialID: base64.RawURLEncoding.EncodeToString(created.RawID)}
	if err := args.Validate(); err != nil {
		return nil, unreadable(err)
	}
	command, err := s.Cluster.Unsigned(api.OpPasskeyAdd, args)
	return map[string]string{"command": string(command.Body)}, err
}

type enrolment struct {
	link
	Command string `json:"command"`
	Sig     string `json:"sig"`
}

func (s *server) finishEnrolment(ctx context.Context, e enrolment) (any, error) {
	// These checks keep strangers from sending the nodes commands by way of this server.
	signed := contract.Signed{Domain: contract.DomainCommand, Body: json.RawMessage(e.Command), Key: e.Key, Sig: e.Sig}
	if err := signed.Verify(contract.DomainCommand, e.Key); err != nil {
		return nil, refusef(api.CodeBadSignature, "The link's key did not sign this.")
	}
	if _, err := s.invitation(ctx, e.link); err != nil {
		return nil, err
	}
	certificate, err := s.Cluster.Relay(ctx, signed)
	if err != nil {
		return nil, err
	}
	var passkey api.PasskeyView
	if err := json.Unmarshal(certificate.Record.Result, &passkey); err != nil {
		return nil, err
	}
	code := api.PasskeyID(passkey.Key)
	s.Log(fmt.Sprintf("%s enrolled the passkey %s", passkey.Name, code))
	return map[string]string{"name": passkey.Name, "code": code, "awaits": passkey.Awaits}, nil
}
