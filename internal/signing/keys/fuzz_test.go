package keys

import (
	"crypto/ed25519"
	"encoding/pem"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/cain42/cain/contract"
)

// FuzzPrivateKey changes the bytes inside the PEM block. A key that loads must make signatures that its public half verifies.
func FuzzPrivateKey(f *testing.F) {
	private := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	f.Add(must(ssh.MarshalPrivateKey(private, "")).Bytes)
	f.Fuzz(func(t *testing.T, body []byte) {
		text := pem.EncodeToMemory(&pem.Block{Type: "OPENSSH PRIVATE KEY", Bytes: body})
		if public, err := publicHalf(text); err == nil && !public.Valid() {
			t.Fatalf("the public half %s is not usable", public)
		}
		if signer, err := parsePrivate(text, nil); err == nil {
			wantSigns(t, signer, signer.Key())
		}
	})
}

func FuzzPublicKey(f *testing.F) {
	public := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)).Public().(ed25519.PublicKey)
	f.Add([]byte(contract.KeyOf(public)))
	f.Add(ssh.MarshalAuthorizedKey(must(ssh.NewPublicKey(public))))
	f.Fuzz(func(t *testing.T, text []byte) {
		key, err := parsePublic(text)
		if err != nil {
			return
		}
		if again, err := parsePublic(ssh.MarshalAuthorizedKey(must(ssh.NewPublicKey(key.Bytes())))); err != nil || again != key {
			t.Fatalf("%s reads back as %s: %v", key, again, err)
		}
	})
}

func TestAKeyWhoseHalvesDifferIsRefused(t *testing.T) {
	private := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	private[0] ^= 1
	_, err := Load(write(t, string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(private, ""))))), nil)
	wantError(t, err, "damaged")
}
