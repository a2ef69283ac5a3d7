package webauthn

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"

	"github.com/cain42/cain/internal/signing/sig"
)

// The limits on RSA keys bound the cost of a check, which anyone can ask of a node.
const (
	maxKeyBytes = 600
	minRSABits  = 2048
	maxRSABits  = 4096
	rsaExponent = 65537
)

// UsableKey reports whether spki is the DER of a public key for ES256, EdDSA or RS256.
func UsableKey(spki []byte) bool { return parseKey(spki) != nil }

// parseKey accepts one encoding of each key, so that a key that was removed cannot come back under another.
func parseKey(spki []byte) crypto.PublicKey {
	if len(spki) > maxKeyBytes {
		return nil
	}
	key, err := x509.ParsePKIXPublicKey(spki)
	if err != nil {
		return nil
	}
	var usable bool
	switch key := key.(type) {
	case *ecdsa.PublicKey:
		usable = key.Curve == elliptic.P256()
	case ed25519.PublicKey:
		usable = sig.Usable(key)
	case *rsa.PublicKey:
		usable = key.E == rsaExponent && key.N.Bit(0) == 1 && minRSABits <= key.N.BitLen() && key.N.BitLen() <= maxRSABits
	}
	if again, err := x509.MarshalPKIXPublicKey(key); !usable || err != nil || !bytes.Equal(again, spki) {
		return nil
	}
	return key
}

func verifySignature(spki, message, signature []byte) bool {
	digest := sha256.Sum256(message)
	switch key := parseKey(spki).(type) {
	case *ecdsa.PublicKey:
		return ecdsa.VerifyASN1(key, digest[:], signature)
	case ed25519.PublicKey:
		return ed25519.Verify(key, message, signature)
	case *rsa.PublicKey:
		return rsa.VerifyPKCS1v15(key, crypto.SHA256, digest[:], signature) == nil
	}
	return false
}
