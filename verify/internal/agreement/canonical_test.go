package agreement

import (
	"bytes"
	"testing"

	"github.com/cain42/cain/internal/testkit/rfc8785"
	"github.com/cain42/cain/verify/internal/wire"
)

// The verifier has its own canonical JSON, so it must pass the same RFC 8785 vectors as package cj1.
func TestPublishedVectors(t *testing.T) {
	for _, v := range rfc8785.Vectors(t) {
		if got := wire.Encode(wire.Raw(v.Input)); !bytes.Equal(got, v.Output) {
			t.Errorf("%s: got %s, want %s", v.Name, got, v.Output)
		}
		if wire.IsCanonical(v.Input) {
			t.Errorf("%s: the input is accepted as canonical", v.Name)
		}
		// Only this output contains fractions, which CJ1 does not allow.
		if got, want := wire.IsCanonical(v.Output), v.Name != "values"; got != want {
			t.Errorf("%s: IsCanonical of the output is %v, want %v", v.Name, got, want)
		}
	}
}
