// Package authenticator is a passkey and its browser in software, for tests.
//
//	phone := authenticator.New("maria", "https://approvals.example.com")
//	phone.Enrol(ctx, page, link)
//	command, _ := page.Unsigned(api.OpActionApprove, args)
//	page.Relay(ctx, phone.Sign(command))
package authenticator

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
)

// Flags of authenticator data.
const (
	UserPresent  = 0x01
	UserVerified = 0x04
)

// An Authenticator has one passkey. To make a faulty assertion, change a field in a copy.
type Authenticator struct {
	// Private is a P-256, Ed25519 or RSA key.
	Private            crypto.Signer
	Type, Origin, RPID string
	Flags              byte
	// Extra ends the client data's members, and Extensions the authenticator data.
	Extra      string
	Extensions []byte
}

// New returns an ES256 passkey. Its key and its signatures depend only on the seed.
func New(seed, origin string) Authenticator {
	scalar := sha256.Sum256([]byte(seed))
	return Authenticator{Private: must(ecdsa.ParseRawPrivateKey(elliptic.P256(), scalar[:])), Type: "webauthn.get",
		Origin: origin, RPID: must(url.Parse(origin)).Hostname(), Flags: UserPresent | UserVerified, Extra: `,"crossOrigin":false`}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Key returns the public key.
func (a Authenticator) Key() contract.Key {
	return api.PasskeyKey(must(x509.MarshalPKIXPublicKey(a.Private.Public())))
}

// CredentialID returns the credential's id, in unpadded base64url.
func (a Authenticator) CredentialID() string {
	return base64.RawURLEncoding.EncodeToString([]byte(api.PasskeyID(a.Key())))
}

// Assert answers navigator.credentials.get.
func (a Authenticator) Assert(challenge []byte) (authenticatorData, clientDataJSON, signature []byte) {
	rpIDHash := sha256.Sum256([]byte(a.RPID))
	authenticatorData = slices.Concat(rpIDHash[:], []byte{a.Flags, 0, 0, 0, 0}, a.Extensions)
	clientDataJSON = fmt.Appendf(nil, `{"type":%q,"challenge":%q,"origin":%q%s}`, a.Type, base64.RawURLEncoding.EncodeToString(challenge), a.Origin, a.Extra)
	clientHash := sha256.Sum256(clientDataJSON)
	message := slices.Concat(authenticatorData, clientHash[:])
	if private, ok := a.Private.(ed25519.PrivateKey); ok {
		return authenticatorData, clientDataJSON, ed25519.Sign(private, message)
	}
	digest := sha256.Sum256(message)
	return authenticatorData, clientDataJSON, must(a.Private.Sign(nil, digest[:], crypto.SHA256))
}

// Sign returns the command with this passkey's key and assertion.
func (a Authenticator) Sign(command contract.Signed) contract.Signed {
	challenge := sha256.Sum256(must(command.Message()))
	command.Key, command.Sig = a.Key(), api.PasskeySig(a.Assert(challenge[:]))
	return command
}

// AddArgs returns the arguments that add this passkey to a person.
func (a Authenticator) AddArgs(name string) api.PasskeyAddArgs {
	return api.PasskeyAddArgs{Name: name, Key: a.Key(), CredentialID: a.CredentialID()}
}

// Enrol follows an invitation's link, which ends in /NAME/SEED. Any identity's client can relay the command.
func (a Authenticator) Enrol(ctx context.Context, relay *client.Client, link string) error {
	seed, err := base64.RawURLEncoding.DecodeString(path.Base(link))
	if err != nil || len(seed) != ed25519.SeedSize {
		return errors.New("the link does not end in a one-time key")
	}
	unsigned, err := relay.Unsigned(api.OpPasskeyAdd, a.AddArgs(path.Base(path.Dir(link))))
	if err != nil {
		return err
	}
	_, err = relay.Relay(ctx, must(contract.Sign(contract.NewSigner(ed25519.NewKeyFromSeed(seed)), contract.DomainCommand, unsigned.Body)))
	return err
}
