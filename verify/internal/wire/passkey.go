package wire

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/cain42/cain/verify/internal/failure"
)

// IsPasskey reports whether k claims to be a passkey's public key.
func (k Key) IsPasskey() bool { return strings.HasPrefix(string(k), "passkey:") }

// ValidPasskey reports whether k is a passkey's public key, in its one encoding.
func (k Key) ValidPasskey() bool { return k.passkeyCheck() != nil }

// passkeyCheck returns the function that checks the key's signatures, or nil.
func (k Key) passkeyCheck() func(message, signature []byte) bool {
	der, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(string(k), "passkey:"))
	public, err := x509.ParsePKIXPublicKey(der)
	if err == nil {
		der, err = x509.MarshalPKIXPublicKey(public)
	}
	if err != nil || string(k) != "passkey:"+base64.StdEncoding.EncodeToString(der) {
		return nil
	}
	switch public := public.(type) {
	case *ecdsa.PublicKey:
		if public.Curve == elliptic.P256() {
			return func(m, s []byte) bool { return ecdsa.VerifyASN1(public, hash(m), s) }
		}
	case ed25519.PublicKey:
		if Key("ed25519:" + base64.StdEncoding.EncodeToString(public)).Valid() {
			return func(m, s []byte) bool { return ed25519.Verify(public, m, s) }
		}
	case *rsa.PublicKey:
		if bits := public.N.BitLen(); bits >= 2048 && bits <= 4096 && public.E == 65537 && public.N.Bit(0) == 1 {
			return func(m, s []byte) bool { return rsa.VerifyPKCS1v15(public, crypto.SHA256, hash(m), s) == nil }
		}
	}
	return nil
}

func hash(data []byte) []byte {
	sum := sha256.Sum256(data)
	return sum[:]
}

// VerifyAssertion checks a record that a passkey signed, and returns the origin at which it did.
// The relying party id must be that origin's host. The caller must check whose key and origin they are.
func (s *Signed) VerifyAssertion(domain string) (origin string, err error) {
	invalid := func(why string) (string, error) {
		return "", failure.Signature.Errorf("the passkey's assertion %s", why)
	}
	texts := strings.SplitN(s.Sig, ".", 4)
	if s.Domain != domain || len(s.Sig) > 4096 || len(texts) != 3 {
		return invalid("is malformed, or of another domain")
	}
	var parts [3][]byte
	for i, text := range texts {
		if parts[i], err = base64.RawURLEncoding.Strict().DecodeString(text); err != nil || strings.ContainsAny(text, "\r\n") {
			return invalid("is not in unpadded base64url")
		}
	}
	authenticator, client := parts[0], clientData(parts[1])
	_ = json.Unmarshal(client["origin"], &origin) // without one, the relying party's hash cannot match
	_, host, _ := strings.Cut(origin, "://")
	host, _, _ = strings.Cut(host, ":")
	says := func(name, want string) bool {
		var text string
		return json.Unmarshal(client[name], &text) == nil && text == want
	}
	switch check := s.Key.passkeyCheck(); {
	case !says("type", "webauthn.get") || !says("challenge", base64.RawURLEncoding.EncodeToString(hash(s.message()))):
		return invalid("is not a webauthn.get with the command's digest as its challenge")
	case client["topOrigin"] != nil || client["crossOrigin"] != nil && string(client["crossOrigin"]) != "false":
		return invalid("was made in a frame of another site")
	case len(authenticator) < 37 || host == "" || !bytes.Equal(authenticator[:32], hash([]byte(host))):
		return invalid("is not for the relying party of its origin")
	case !flagsFit(authenticator[32], len(authenticator) > 37):
		return invalid("lacks user presence or user verification, or has inconsistent flags")
	case check == nil || !check(append(authenticator, hash(parts[1])...), parts[2]):
		return invalid("has a signature that does not verify")
	}
	return origin, nil
}

// flagsFit uses the specification's names for the bits.
func flagsFit(flags byte, hasExtensions bool) bool {
	bit := func(n int) bool { return flags>>n&1 == 1 }
	up, uv, be, bs, at, ed := bit(0), bit(2), bit(3), bit(4), bit(6), bit(7)
	return up && uv && (be || !bs) && !at && ed == hasExtensions
}

// clientData returns the members of a browser's JSON, which is not CJ1, or nil if it is malformed or repeats a name.
func clientData(text []byte) (members map[string]json.RawMessage) {
	text = bytes.TrimPrefix(text, []byte{0xEF, 0xBB, 0xBF})
	if !utf8.Valid(text) || json.Unmarshal(text, &members) != nil {
		return nil
	}
	// The text is valid, so reading it again cannot fail.
	again, count := json.NewDecoder(bytes.NewReader(text)), 0
	for _, _ = again.Token(); again.More(); count++ {
		_, _ = again.Token()
		if again.Decode(new(json.RawMessage)) != nil {
			return nil
		}
	}
	if count != len(members) {
		return nil
	}
	return members
}
