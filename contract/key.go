package contract

import (
	"crypto/ed25519"
	"encoding/base64"
	"strings"

	"github.com/cain42/cain/internal/signing/sig"
)

const keyPrefix = "ed25519:"

// A Key is a public key, written "ed25519:<base64>".
type Key string

// KeyOf writes an Ed25519 public key as a Key.
func KeyOf(public ed25519.PublicKey) Key {
	return Key(keyPrefix + base64.StdEncoding.EncodeToString(public))
}

// Bytes returns the key's 32 bytes, or nil if it is malformed.
func (k Key) Bytes() ed25519.PublicKey {
	text, ok := strings.CutPrefix(string(k), keyPrefix)
	if !ok {
		return nil
	}
	return decodeBase64(text, ed25519.PublicKeySize)
}

// Valid reports whether k is well formed and not of small order.
func (k Key) Valid() bool { return sig.Usable(k.Bytes()) }

// Verify checks a signature under the ZIP-215 rules.
func (k Key) Verify(message, signature []byte) bool {
	return sig.Claim{Public: k.Bytes(), Message: message, Signature: signature}.Valid()
}

// decodeBase64 accepts only the canonical padded encoding of size bytes. The length
// check is what refuses line breaks, which the decoder would skip.
func decodeBase64(text string, size int) []byte {
	if len(text) != base64.StdEncoding.EncodedLen(size) {
		return nil
	}
	raw, err := base64.StdEncoding.Strict().DecodeString(text)
	if err != nil || len(raw) != size {
		return nil
	}
	return raw
}

// A Signer holds a private key, in memory or elsewhere.
type Signer interface {
	Key() Key
	// Sign returns a plain Ed25519 signature of message.
	Sign(message []byte) ([]byte, error)
}

// NewSigner returns a Signer for a key held in memory.
func NewSigner(private ed25519.PrivateKey) Signer {
	return &memorySigner{
		key:  KeyOf(private.Public().(ed25519.PublicKey)),
		sign: func(message []byte) []byte { return sig.Sign(private, message) },
	}
}

// memorySigner keeps the private key in a closure, where no formatter or
// logger can print it.
type memorySigner struct {
	key  Key
	sign func([]byte) []byte
}

func (s *memorySigner) Key() Key                            { return s.key }
func (s *memorySigner) Sign(message []byte) ([]byte, error) { return s.sign(message), nil }
