package agreement

import (
	"crypto/ed25519"
	"crypto/sha256"
	"slices"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/webauthn"
	"github.com/cain42/cain/internal/testkit/authenticator"
	"github.com/cain42/cain/verify/internal/wire"
)

// FuzzAssertion signs any authenticator data and client data. The cluster and the verifier must accept the same ones.
func FuzzAssertion(f *testing.F) {
	const origin, host = "https://approvals.example.com", "approvals.example.com"
	private := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	passkey := authenticator.New("maria", origin)
	passkey.Private = private
	command := contract.Signed{Domain: contract.DomainCommand, Body: []byte(`{"op":"action.approve"}`), Key: passkey.Key()}
	message, err := command.Message()
	if err != nil {
		f.Fatal(err)
	}
	challenge := sha256.Sum256(message)
	for _, extra := range []string{"", `,"crossOrigin":false`, `,"crossOrigin":null`, `,"topOrigin":"x"`, `,"Origin":"x"`, `,"type":"webauthn.get"`, `,"x":[1e999,{"a":"\ud800"}]`} {
		passkey.Extra = extra
		data, clientData, _ := passkey.Assert(challenge[:])
		f.Add(data, clientData, "")
	}
	f.Fuzz(func(t *testing.T, data, clientData []byte, suffix string) {
		clientHash := sha256.Sum256(clientData)
		assertion := webauthn.Encode(data, clientData, ed25519.Sign(private, slices.Concat(data, clientHash[:]))) + suffix
		site, clusterErr := webauthn.Verify(api.PasskeySPKI(command.Key), message, assertion)
		signed := wire.Signed{Domain: command.Domain, Body: wire.Raw(command.Body), Key: wire.Key(command.Key), Sig: assertion}
		found, verifierErr := signed.VerifyAssertion(command.Domain)
		if (clusterErr == nil && site.Is(origin, host)) != (verifierErr == nil && found == origin) {
			t.Fatalf("the cluster says %v, and the verifier %v", clusterErr, verifierErr)
		}
	})
}
