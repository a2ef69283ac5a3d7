package sig

import (
	"crypto/rand"
	"crypto/sha512"

	"github.com/oasisprotocol/curve25519-voi/curve"
	"github.com/oasisprotocol/curve25519-voi/curve/scalar"
	"github.com/oasisprotocol/curve25519-voi/primitives/ed25519"
)

// weightBytes is the length of each signature's random weight. A batch with a bad signature passes once in 2^128.
const weightBytes = 16

// shareKeys reports whether the claims have at most half as many keys as signatures.
func shareKeys(claims []Claim) bool {
	keys := map[string]bool{}
	for _, c := range claims {
		if !keys[string(c.Public)] {
			keys[string(c.Public)] = true
		}
	}
	return 2*len(keys) <= len(claims)
}

// allValid checks the library's batch equation, with a random weight z for each signature (R, s) by a key A:
//
//	[8]( Σ [z]R + Σ [z·SHA-512(R, A, message)]A − [Σ z·s]B ) = 0
//
// The library multiplies A once for each signature, which is over half of its work. This adds up the
// factors of each key first.
func allValid(claims []Claim) bool {
	var (
		weights = make([]byte, weightBytes*len(claims))
		terms   = make([]struct {
			z scalar.Scalar
			R curve.EdwardsPoint
		}, len(claims))
		sum     scalar.Scalar // of z·s
		factors = map[string]*scalar.Scalar{}
		scalars = append(make([]*scalar.Scalar, 0, 2*len(claims)), &sum)
		points  = append(make([]*curve.EdwardsPoint, 0, 2*len(claims)), curve.ED25519_BASEPOINT_POINT)
		hash    = sha512.New()
		digest  [sha512.Size]byte
	)
	rand.Read(weights)
	for i, c := range claims {
		var s, k scalar.Scalar
		z, R := &terms[i].z, &terms[i].R
		if len(c.Signature) != ed25519.SignatureSize || !decodePoint(R, c.Signature[:32]) {
			return false
		}
		if _, err := s.SetCanonicalBytes(c.Signature[32:]); err != nil {
			return false
		}
		factor := factors[string(c.Public)]
		if factor == nil {
			A := new(curve.EdwardsPoint)
			if !decodePoint(A, c.Public) || A.IsSmallOrder() {
				return false
			}
			factor = new(scalar.Scalar)
			factors[string(c.Public)], scalars, points = factor, append(scalars, factor), append(points, A)
		}
		hash.Reset()
		hash.Write(c.Signature[:32])
		hash.Write(c.Public)
		hash.Write(c.Message)
		var weight [scalar.ScalarSize]byte
		copy(weight[:weightBytes], weights[weightBytes*i:])
		_, _ = z.SetBits(weight[:]) // this and the next fail only for another length
		_, _ = k.SetBytesModOrderWide(hash.Sum(digest[:0]))
		factor.Add(factor, k.Mul(&k, z))
		sum.Add(&sum, s.Mul(&s, z))
		scalars, points = append(scalars, z), append(points, R)
	}
	sum.Neg(&sum)
	return new(curve.EdwardsPoint).MultiscalarMulVartime(scalars, points).IsSmallOrder()
}

// decodePoint accepts encodings that are not canonical, as ZIP-215 does.
func decodePoint(point *curve.EdwardsPoint, encoded []byte) bool {
	var compressed curve.CompressedEdwardsY
	if _, err := compressed.SetBytes(encoded); err != nil {
		return false
	}
	_, err := point.SetCompressedY(&compressed)
	return err == nil
}
