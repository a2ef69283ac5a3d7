package approvalpage

import (
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"math/big"
	"net/http"
	"slices"
	"time"

	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/protocol/webauthncbor"
	"github.com/go-webauthn/webauthn/protocol/webauthncose"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
)

// promptTimeoutMS ends the browser's prompt before its challenge or command expires.
const promptTimeoutMS = 150_000

// A person is someone who is signed in.
type person struct {
	name string
	// usable are their passkeys that can sign on this page, and pending those that wait for them to confirm.
	usable, pending []api.PasskeyView
}

func (s *server) usable(passkey api.PasskeyView) bool {
	return passkey.Awaits == "" && passkey.Origin == s.Origin
}

// signedIn asks the cluster each time, so that removing a passkey or revoking its person ends the session.
func (s *server) signedIn(r *http.Request) (*person, error) {
	signedOut := refusef(codeSignedOut, "You are signed out.")
	key, ok := s.sessions.find(r.Header.Get(sessionHeader), time.Now())
	if !ok {
		return nil, signedOut
	}
	passkeys, err := client.Collect(s.Cluster.Passkeys(r.Context()))
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(passkeys, func(passkey api.PasskeyView) bool { return passkey.Key == key && s.usable(passkey) })
	if i < 0 {
		return nil, signedOut
	}
	p := &person{name: passkeys[i].Name}
	for _, passkey := range passkeys {
		switch {
		case passkey.Name != p.name:
		case s.usable(passkey):
			p.usable = append(p.usable, passkey)
		case passkey.Awaits == api.AwaitsPerson:
			p.pending = append(p.pending, passkey)
		}
	}
	return p, nil
}

// requestOptions lets any of the passkeys sign, or with none, any that the device has for this page.
func (s *server) requestOptions(challenge []byte, passkeys []api.PasskeyView) protocol.PublicKeyCredentialRequestOptions {
	return protocol.PublicKeyCredentialRequestOptions{Challenge: challenge, RelyingPartyID: s.rpID, Timeout: promptTimeoutMS,
		UserVerification: protocol.VerificationRequired, AllowedCredentials: descriptors(passkeys)}
}

func descriptors(passkeys []api.PasskeyView) (list []protocol.CredentialDescriptor) {
	for _, passkey := range passkeys {
		id, _ := base64.RawURLEncoding.DecodeString(passkey.CredentialID) // the cluster has checked it
		list = append(list, protocol.CredentialDescriptor{Type: protocol.PublicKeyCredentialType, CredentialID: id})
	}
	return list
}

func (s *server) beginSignIn(context.Context, struct{}) (any, error) {
	return s.requestOptions(s.challenges.issue(time.Now()), nil), nil
}

func (s *server) useChallenge(data protocol.CollectedClientData) error {
	challenge, err := base64.RawURLEncoding.DecodeString(data.Challenge)
	if err != nil || !s.challenges.use(challenge, time.Now()) {
		return refusef(api.CodeForbidden, "The passkey prompt has expired. Try again.")
	}
	return nil
}

func (s *server) finishSignIn(ctx context.Context, response protocol.CredentialAssertionResponse) (any, error) {
	assertion, err := response.Parse()
	if err != nil {
		return nil, unreadable(err)
	}
	if err := s.useChallenge(assertion.Response.CollectedClientData); err != nil {
		return nil, err
	}
	for passkey, err := range s.Cluster.Passkeys(ctx) {
		if err != nil {
			return nil, err
		}
		// Whoever enrols chooses their credential's id, so it may be another person's too.
		if passkey.CredentialID != assertion.ID || passkey.Origin != s.Origin || s.verify(assertion, passkey.Key) != nil {
			continue
		}
		if passkey.Awaits != "" {
			return nil, refusef(api.CodeForbidden, "This passkey is not confirmed yet. Its code is %s.", api.PasskeyID(passkey.Key))
		}
		s.Log(passkey.Name + " signed in")
		return map[string]string{"session": s.sessions.start(passkey.Key, time.Now())}, nil
	}
	return nil, refusef(api.CodeForbidden, "This passkey is not enrolled here, or the device did not check that it is you. Try another, or ask your operator.")
}

func unreadable(err error) error {
	return refusef(api.CodeMalformed, "The authenticator's answer is not valid: %.200s", err)
}

func (s *server) verify(assertion *protocol.ParsedCredentialAssertionData, key contract.Key) error {
	cose, err := coseKey(key)
	if err != nil {
		return err
	}
	const appID, allowCrossOrigin, verifyUser, verifyPresence = "", false, true, true
	return assertion.Verify(assertion.Response.CollectedClientData.Challenge, s.rpID, appID, []string{s.Origin}, nil, nil,
		protocol.TopOriginExplicitVerificationMode, allowCrossOrigin, verifyUser, verifyPresence, cose, protocol.SignaturePolicy{})
}

// coseKey writes a passkey's key in the form that the library reads.
func coseKey(key contract.Key) ([]byte, error) {
	public, err := x509.ParsePKIXPublicKey(api.PasskeySPKI(key))
	if err != nil {
		return nil, err
	}
	kind := func(keyType webauthncose.COSEKeyType, algorithm webauthncose.COSEAlgorithmIdentifier) webauthncose.PublicKeyData {
		return webauthncose.PublicKeyData{KeyType: int64(keyType), Algorithm: int64(algorithm)}
	}
	switch public := public.(type) {
	case *ecdsa.PublicKey:
		if point, err := public.Bytes(); err == nil && public.Curve == elliptic.P256() {
			return webauthncbor.Marshal(webauthncose.EC2PublicKeyData{PublicKeyData: kind(webauthncose.EllipticKey, webauthncose.AlgES256),
				Curve: int64(webauthncose.P256), XCoord: point[1:33], YCoord: point[33:]})
		}
	case ed25519.PublicKey:
		return webauthncbor.Marshal(webauthncose.OKPPublicKeyData{PublicKeyData: kind(webauthncose.OctetKey, webauthncose.AlgEdDSA),
			Curve: int64(webauthncose.Ed25519), XCoord: public})
	case *rsa.PublicKey:
		return webauthncbor.Marshal(webauthncose.RSAPublicKeyData{PublicKeyData: kind(webauthncose.RSAKey, webauthncose.AlgRS256),
			Modulus: public.N.Bytes(), Exponent: big.NewInt(int64(public.E)).Bytes()})
	}
	return nil, errors.New("the key is not for ES256, EdDSA or RS256")
}
