// Package sig is the one place that makes and checks Ed25519 signatures.
//
// Checks follow ZIP-215, under which a batch and a single check always agree,
// so replicas cannot be split by an oddly encoded signature. Keys of small
// order are refused, since anyone can sign for them.
package sig

import (
	"crypto/rand"
	"slices"

	"github.com/oasisprotocol/curve25519-voi/curve"
	"github.com/oasisprotocol/curve25519-voi/primitives/ed25519"
	"github.com/oasisprotocol/curve25519-voi/primitives/ed25519/extra/cache"
)

var (
	rules = &ed25519.Options{Verify: &ed25519.VerifyOptions{
		AllowSmallOrderR:   true,
		AllowNonCanonicalA: true,
		AllowNonCanonicalR: true,
	}}
	verifier = cache.NewVerifier(cache.NewLRUCache(1024))
)

// FromSeed returns the 64-byte private key of a 32-byte seed. The standard library would first
// compute a table, which each hook call would wait for.
func FromSeed(seed []byte) []byte { return ed25519.NewKeyFromSeed(seed) }

// Sign signs message with a 64-byte private key.
func Sign(private, message []byte) []byte { return ed25519.Sign(private, message) }

// Usable reports whether public is the canonical encoding of a curve point
// that is not of small order.
func Usable(public []byte) bool {
	var point curve.EdwardsPoint
	return decodePoint(&point, public) && (*curve.CompressedEdwardsY)(public).IsCanonicalVartime() && !point.IsSmallOrder()
}

// A Claim is a signature that is yet to be checked.
type Claim struct{ Public, Message, Signature []byte }

// Valid checks one signature.
func (c Claim) Valid() bool {
	return len(c.Public) == ed25519.PublicKeySize &&
		verifier.VerifyWithOptions(c.Public, c.Message, c.Signature, rules)
}

// ValidEach checks many signatures, at under half the cost of one by one.
func ValidEach(claims []Claim) []bool {
	if len(claims) == 1 {
		return []bool{claims[0].Valid()}
	}
	if shareKeys(claims) && allValid(claims) {
		return slices.Repeat([]bool{true}, len(claims))
	}
	batch := ed25519.NewBatchVerifierWithCapacity(len(claims))
	for _, c := range claims {
		verifier.AddWithOptions(batch, c.Public, c.Message, c.Signature, rules)
	}
	_, valid := batch.Verify(rand.Reader)
	return valid
}
