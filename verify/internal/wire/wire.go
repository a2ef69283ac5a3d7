// Package wire reads the basics of docs/reference/formats.md: CJ1, names, digests, keys
// and signed records.
package wire

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/hdevalence/ed25519consensus"

	"github.com/cain42/cain/verify/internal/failure"
)

// Max is the largest integer of CJ1. As a limit it means unlimited.
const Max = 1<<53 - 1

// Raw is a JSON value as it was written.
type Raw = jsontext.Value

// IsName reports whether a string is a name.
func IsName(text string) bool {
	const first = "abcdefghijklmnopqrstuvwxyz0123456789"
	return text != "" && len(text) <= 64 && strings.Contains(first, text[:1]) && strings.Trim(text, first+"._-") == ""
}

// Decode reads JSON into v, and refuses unknown and repeated fields.
func Decode(what string, text []byte, v any) error {
	return malformed(what, json.Unmarshal(text, v, json.RejectUnknownMembers(true)))
}

// DecodeKnown is Decode, but skips unknown fields.
func DecodeKnown(what string, text []byte, v any) error {
	return malformed(what, json.Unmarshal(text, v))
}

func malformed(what string, err error) error {
	if err != nil {
		return failure.Malformed.Errorf("cannot read %s: %v", what, err)
	}
	return nil
}

// Encode returns the CJ1 of v, which must contain only what Decode can produce.
func Encode(v any) []byte {
	text, err := json.Marshal(v)
	if err == nil {
		err = (*Raw)(&text).Canonicalize()
	}
	if err != nil {
		panic(err)
	}
	return text
}

// Digest returns the digest of raw bytes.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return "sha256:" + hex.EncodeToString(sum[:])
}

// DigestOf returns the digest of an object's CJ1.
func DigestOf(object map[string]any) string { return Digest(Encode(object)) }

// Base64 decodes the canonical standard encoding of size bytes, and is nil for any other text.
func Base64(text string, size int) []byte {
	data, err := base64.StdEncoding.Strict().DecodeString(text)
	if err != nil || len(data) != size || len(text) != base64.StdEncoding.EncodedLen(size) {
		return nil
	}
	return data
}

// A Key is "ed25519:" and the base64 of a public key.
type Key string

// Bytes returns the public key, or nil.
func (k Key) Bytes() []byte {
	if text, ok := strings.CutPrefix(string(k), "ed25519:"); ok {
		return Base64(text, ed25519.PublicKeySize)
	}
	return nil
}

// Verifies checks a signature by ZIP-215.
func (k Key) Verifies(message, signature []byte) bool {
	return ed25519consensus.Verify(k.Bytes(), message, signature)
}

// Valid reports whether k is well formed and not of small order. The signature
// (R = the identity, s = 0) passes the cofactored equation just when 8A is the
// identity, in whichever encoding A comes.
func (k Key) Valid() bool {
	trivial := [ed25519.SignatureSize]byte{1}
	return k.Bytes() != nil && !k.Verifies(nil, trivial[:])
}

// Signed is a signed record. Its methods expect Body to be CJ1.
type Signed struct {
	Body   Raw    `json:"body"`
	Domain string `json:"domain"`
	Key    Key    `json:"key"`
	Sig    string `json:"sig"`
}

func (s *Signed) message() []byte { return append([]byte(s.Domain+"\n"), s.Body...) }

// Digest returns the digest of the signed bytes.
func (s *Signed) Digest() string { return Digest(s.message()) }

// Verify checks the domain and the signature. The caller must check whose key it is.
func (s *Signed) Verify(what, domain string) error {
	switch {
	case s.Domain != domain:
		return failure.Signature.Errorf("%s has the domain %q, not %q", what, s.Domain, domain)
	case !s.Key.Verifies(s.message(), Base64(s.Sig, ed25519.SignatureSize)):
		return failure.Signature.Errorf("the signature of %s does not verify", what)
	}
	return nil
}

// Open verifies the record and decodes its body, which must have exactly v's fields.
func (s *Signed) Open(what, domain string, v any) error {
	if err := s.Verify(what, domain); err != nil {
		return err
	}
	if err := Decode(what, s.Body, v); err != nil {
		return err
	}
	if !bytes.Equal(Encode(v), s.Body) {
		return failure.Malformed.Errorf("%s has a field that is missing or null", what)
	}
	return nil
}
