package webauthn_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/signing/webauthn"
	"github.com/cain42/cain/internal/testkit/authenticator"
)

// BenchmarkVerify measures the usual passkey, and the costliest that is allowed.
func BenchmarkVerify(b *testing.B) {
	usual := authenticator.New("phone", "https://example.com")
	private, err := rsa.GenerateKey(rand.Reader, 4096)
	if err != nil {
		b.Fatal(err)
	}
	largest := usual
	largest.Private = private
	for name, passkey := range map[string]authenticator.Authenticator{"ES256": usual, "RS256-4096": largest} {
		b.Run(name, func(b *testing.B) {
			challenge := sha256.Sum256(nil)
			spki, assertion := api.PasskeySPKI(passkey.Key()), webauthn.Encode(passkey.Assert(challenge[:]))
			for b.Loop() {
				if _, err := webauthn.Verify(spki, nil, assertion); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
