package api

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/webauthn"
)

// Limits on passkeys.
const (
	MaxPasskeys         = 16 // of one person
	MaxInvitationLifeMS = 7 * dayMS

	maxCredentialIDBytes = 1023
	maxPasskeyBytes      = 1024 // in base64
	maxHostBytes         = 253
)

const passkeyPrefix = "passkey:"

// PasskeyKey writes a passkey's public key, given as the DER of a SubjectPublicKeyInfo, as a Key.
func PasskeyKey(spki []byte) contract.Key {
	return contract.Key(passkeyPrefix + base64.StdEncoding.EncodeToString(spki))
}

// PasskeySPKI is the inverse of PasskeyKey. It returns nil for any other key.
func PasskeySPKI(key contract.Key) []byte {
	text, ok := strings.CutPrefix(string(key), passkeyPrefix)
	if !ok || len(text) > maxPasskeyBytes {
		return nil
	}
	spki, err := base64.StdEncoding.DecodeString(text)
	if err != nil || PasskeyKey(spki) != key {
		return nil
	}
	return spki
}

// PasskeyID returns the short code by which people compare and name a passkey.
func PasskeyID(key contract.Key) string { return contract.Digest([]byte(key))[len("sha256:"):][:20] }

// PasskeySig writes a WebAuthn assertion as the Sig of a command. Its challenge must be the SHA-256 of the command's Message.
func PasskeySig(authenticatorData, clientDataJSON, signature []byte) string {
	return webauthn.Encode(authenticatorData, clientDataJSON, signature)
}

// PasskeyOrigin returns the origin, as a browser writes it, of a page's address.
func PasskeyOrigin(address string) (string, error) {
	u, err := url.Parse(strings.ToLower(strings.TrimSpace(address)))
	if err != nil || u.Host == "" || u.User != nil || strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" {
		return "", fmt.Errorf("%.80q is not an address of the form https://HOST or https://HOST:PORT, with no path", address)
	}
	origin := u.Scheme + "://" + strings.TrimSuffix(u.Host, ":"+defaultPort(u.Scheme))
	_, err = relyingParty(origin)
	return origin, err
}

func defaultPort(scheme string) string {
	if scheme == "http" {
		return "80"
	}
	return "443"
}

// relyingParty returns an origin's host. It does without net/url, which may accept other texts in a later Go.
func relyingParty(origin string) (string, error) {
	scheme, rest, _ := strings.Cut(origin, "://")
	host, port, hasPort := strings.Cut(rest, ":")
	number, _ := strconv.Atoi(port)
	last := host[strings.LastIndexByte(host, '.')+1:]
	switch {
	case len(host) > maxHostBytes || strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789.-") != "" ||
		strings.Contains("."+host+".", "..") || strings.Trim(last, "0123456789") == "":
		return "", fmt.Errorf("the origin %.80q needs a host name in lower-case ASCII: passkeys do not work at an IP address", origin)
	case scheme != "https" && (scheme != "http" || last != "localhost"):
		return "", fmt.Errorf("the origin %.80q must begin with https://: passkeys work over http:// only at localhost", origin)
	case hasPort && (number < 1 || number > 65535 || strconv.Itoa(number) != port || port == defaultPort(scheme)):
		return "", fmt.Errorf("the origin %.80q has a port that is invalid, or the default one", origin)
	}
	return host, nil
}

// An Invitation lets the holder of a one-time key add one passkey to a person. It is the argument of passkey.invite,
// which replaces the person's last invitation. If the name is new, that creates a human who has no key.
type Invitation struct {
	Name string `json:"name"`
	// Key is the one-time Ed25519 key, which signs passkey.add and nothing else.
	Key contract.Key `json:"key"`
	// Origin is the only one at which the passkey will sign.
	Origin    string `json:"origin"`
	ExpiresAt int64  `json:"expires_at"`
	// Confirm makes a person's first passkey wait for an operator's passkey.confirm.
	Confirm bool `json:"confirm,omitzero"`
}

// Validate checks the arguments' form.
func (a *Invitation) Validate() error {
	_, err := relyingParty(a.Origin)
	return cmp.Or(checkName("name", a.Name), checkKey(a.Key), err)
}

// RPID returns the relying party id, which is the origin's host.
func (a *Invitation) RPID() string {
	host, _ := relyingParty(a.Origin)
	return host
}

// PasskeyArgs names one of a person's passkeys.
type PasskeyArgs struct {
	Name string       `json:"name"`
	Key  contract.Key `json:"key"`
}

// Validate checks the arguments' form.
func (a *PasskeyArgs) Validate() error {
	return cmp.Or(checkName("name", a.Name), require(webauthn.UsableKey(PasskeySPKI(a.Key)),
		`key must be "passkey:" and the padded base64 of a SubjectPublicKeyInfo for P-256, Ed25519, or RSA with 2048 to 4096 bits`))
}

// PasskeyAddArgs uses up an invitation, whose one-time key signs the command.
type PasskeyAddArgs struct {
	Name string       `json:"name"`
	Key  contract.Key `json:"key"`
	// CredentialID is in unpadded base64url.
	CredentialID string `json:"credential_id"`
}

// Validate checks the arguments' form.
func (a *PasskeyAddArgs) Validate() error {
	id, _ := base64.RawURLEncoding.DecodeString(a.CredentialID)
	if len(id) == 0 || len(id) > maxCredentialIDBytes || base64.RawURLEncoding.EncodeToString(id) != a.CredentialID {
		return errors.New("credential_id must be the unpadded base64url of 1 to 1023 bytes")
	}
	return (&PasskeyArgs{Name: a.Name, Key: a.Key}).Validate()
}

// Whose passkey.confirm a passkey can wait for.
const (
	AwaitsPerson   = "person"
	AwaitsOperator = "operator"
)

// PasskeyView is a person's passkey.
type PasskeyView struct {
	Name         string       `json:"name"`
	Key          contract.Key `json:"key"`
	CredentialID string       `json:"credential_id"`
	Origin       string       `json:"origin"`
	RPID         string       `json:"rp_id"`
	AddedAt      int64        `json:"added_at"`
	// Awaits says who has yet to confirm it. Until then it signs nothing.
	Awaits string `json:"awaits,omitzero"`
}
