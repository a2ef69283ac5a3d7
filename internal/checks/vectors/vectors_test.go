// Package vectors tests this implementation against the vectors in
// testdata/vectors. Those of forecasts are tested in fsm/internal/corpus.
package vectors

import (
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"testing"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/testkit/golden"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestCanonical(t *testing.T) {
	golden.Check(t, "cj1", func(text string) any {
		if canonical, err := cj1.Canonical([]byte(text)); err == nil {
			return string(canonical)
		}
		return nil
	})
}

func TestSigned(t *testing.T) {
	golden.Check(t, "signed", func(in struct {
		Seed   string          `json:"seed"`
		Domain string          `json:"domain"`
		Body   json.RawMessage `json:"body"`
	}) any {
		signed := must(contract.Sign(contract.NewSigner(ed25519.NewKeyFromSeed(must(hex.DecodeString(in.Seed)))), in.Domain, in.Body))
		return map[string]any{"key": signed.Key, "sig": signed.Sig, "digest": must(signed.Digest())}
	})
}

func TestInside(t *testing.T) {
	golden.Check(t, "inside", func(in [2]string) any {
		return must(contract.ParsePattern(in[0])).Inside(must(contract.ParsePattern(in[1])))
	})
}

func TestClassify(t *testing.T) {
	golden.Check(t, "classify", func(in [2]contract.Mission) any { return contract.Classify(&in[0], &in[1]) })
}
