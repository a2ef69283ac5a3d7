package api_test

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"math/big"
	"testing"

	"github.com/cain42/cain/api"
)

func TestPasskeyOrigin(t *testing.T) {
	for typed, want := range map[string]string{
		" HTTPS://Approvals.Example.com:443/\r\n": "https://approvals.example.com",
		"https://example.com:8443":                "https://example.com:8443",
		"http://localhost:7480":                   "http://localhost:7480",
		"http://example.com":                      "", "http://127.0.0.1:7480": "", "https://192.0.2.1": "", "https://[::1]": "",
		"example.com": "", "https://example.com/page": "", "https://me@example.com": "", "https://example.com:0443": "",
		"https://example.com.": "", "https://exämple.com": "", "https://example.com:": "",
	} {
		if got, err := api.PasskeyOrigin(typed); (err != nil) != (want == "") || err == nil && got != want {
			t.Errorf("%q: got %q, %v", typed, got, err)
		}
	}
}

func TestWeakAndCostlyPasskeysAreRefused(t *testing.T) {
	rsaKey := func(bits uint, exponent int) *rsa.PublicKey {
		n := new(big.Int).Lsh(big.NewInt(1), bits-1)
		return &rsa.PublicKey{N: n.SetBit(n, 0, 1), E: exponent}
	}
	p384, _ := ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	for i, c := range []struct {
		key    any
		usable bool
	}{
		{rsaKey(2048, 65537), true}, {rsaKey(4096, 65537), true}, {rsaKey(2047, 65537), false}, {rsaKey(4097, 65537), false}, {rsaKey(2048, 3), false},
		{p384.Public(), false}, {make(ed25519.PublicKey, 32), false},
	} {
		spki, err := x509.MarshalPKIXPublicKey(c.key)
		if args := (api.PasskeyArgs{Name: "maria", Key: api.PasskeyKey(spki)}); err != nil || (args.Validate() == nil) != c.usable {
			t.Errorf("key %d: got %v, %v", i, err, args.Validate())
		}
	}
}
