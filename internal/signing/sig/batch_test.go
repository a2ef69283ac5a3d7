package sig

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"slices"
	"testing"

	"github.com/oasisprotocol/curve25519-voi/curve"
	"github.com/oasisprotocol/curve25519-voi/curve/scalar"
)

func goodClaims(count, keys int) []Claim {
	claims := make([]Claim, count)
	for i := range claims {
		private := ed25519.NewKeyFromSeed(bytes.Repeat([]byte{byte(i % keys)}, ed25519.SeedSize))
		message := fmt.Appendf(nil, "message %d", i)
		claims[i] = Claim{private[ed25519.SeedSize:], message, ed25519.Sign(private, message)}
	}
	return claims
}

// wantAsAlone fails unless a batch gives each claim the answer that it gets by itself.
func wantAsAlone(t *testing.T, claims []Claim) (all bool) {
	t.Helper()
	var want []bool
	for _, c := range claims {
		want = append(want, c.Valid())
	}
	all = !slices.Contains(want, false)
	if got := ValidEach(claims); !slices.Equal(got, want) || allValid(claims) != all {
		t.Fatalf("the batch says %v and %v; one by one it is %v", got, allValid(claims), want)
	}
	return all
}

func TestBatchesOfGoodSignaturesPass(t *testing.T) {
	for _, size := range [][2]int{{2, 1}, {2, 2}, {9, 3}, {64, 64}, {300, 1}, {300, 7}} {
		if !wantAsAlone(t, goodClaims(size[0], size[1])) {
			t.Errorf("%d signatures by %d keys were refused", size[0], size[1])
		}
	}
}

func TestABatchFindsAnyChangedByte(t *testing.T) {
	claims := goodClaims(4, 2)
	for i := range claims {
		for _, part := range [][]byte{claims[i].Public, claims[i].Message, claims[i].Signature} {
			for at := range part {
				if part[at] ^= 1 << ((at + i) % 8); wantAsAlone(t, claims) {
					t.Fatalf("claim %d passed with byte %d of %x changed", i, at, part)
				}
				part[at] ^= 1 << ((at + i) % 8)
			}
		}
	}
}

func encode(t *testing.T, value interface{ MarshalBinary() ([]byte, error) }) []byte {
	t.Helper()
	encoded, err := value.MarshalBinary()
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestErrorsInABatchDoNotCancel(t *testing.T) {
	claims := goodClaims(4, 1)
	for i, change := range []*scalar.Scalar{scalar.One(), scalar.New().Neg(scalar.One())} {
		s, _ := scalar.NewFromCanonicalBytes(claims[i].Signature[32:])
		copy(claims[i].Signature[32:], encode(t, s.Add(s, change)))
	}
	if wantAsAlone(t, claims) {
		t.Error("two signatures that are off by opposite amounts passed")
	}
}

func TestABatchJudgesOddEncodingsAsASingleCheckDoes(t *testing.T) {
	times := func(n uint64, plus *curve.EdwardsPoint) []byte {
		p := new(curve.EdwardsPoint).MulBasepoint(curve.ED25519_BASEPOINT_TABLE, scalar.NewFromUint64(n))
		return encode(t, p.Add(p, plus))
	}
	// sign uses the secret a and the nonce r, whatever the encodings A and R are.
	sign := func(a uint64, A []byte, r uint64, R []byte) Claim {
		digest := sha512.Sum512(slices.Concat(R, A, []byte("odd")))
		s, _ := scalar.NewFromBytesModOrderWide(digest[:])
		s.Add(s.Mul(s, scalar.NewFromUint64(a)), scalar.NewFromUint64(r))
		return Claim{A, []byte("odd"), slices.Concat(R, encode(t, s))}
	}
	none, torsion := curve.EIGHT_TORSION[0], curve.EIGHT_TORSION[1]
	longIdentity, _ := hex.DecodeString("eeffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f") // y = p + 1
	good := sign(5, times(5, none), 7, times(7, none))
	unreduced, carry := slices.Clone(good.Signature), 0
	for i, b := range encode(t, scalar.BASEPOINT_ORDER) {
		carry += int(unreduced[32+i]) + int(b)
		unreduced[32+i], carry = byte(carry), carry>>8
	}
	for name, test := range map[string]struct {
		claim Claim
		valid bool
	}{
		"plain":              {good, true},
		"key of mixed order": {sign(5, times(5, torsion), 7, times(7, none)), true},
		"R of mixed order":   {sign(5, good.Public, 7, times(7, torsion)), true},
		"R of small order":   {sign(5, good.Public, 0, times(0, torsion)), true},
		"R not canonical":    {sign(5, good.Public, 0, longIdentity), true},
		"key of small order": {sign(0, times(0, torsion), 7, times(7, none)), false},
		"key not canonical":  {sign(0, longIdentity, 7, times(7, none)), false},
		"s not reduced":      {Claim{good.Public, good.Message, unreduced}, false},
		"short signature":    {Claim{good.Public, good.Message, good.Signature[:63]}, false},
		"no signature":       {Claim{good.Public, good.Message, nil}, false},
		"no key":             {Claim{nil, good.Message, good.Signature}, false},
	} {
		if wantAsAlone(t, append(goodClaims(5, 1), test.claim)) != test.valid {
			t.Errorf("%s: valid is not %v", name, test.valid)
		}
	}
}

func BenchmarkValidEach(b *testing.B) {
	for _, size := range [][2]int{{2, 1}, {2, 2}, {8, 4}, {8, 8}, {32, 1}, {32, 16}, {32, 32}, {128, 1}} {
		claims := goodClaims(size[0], size[1])
		b.Run(fmt.Sprintf("%d by %d keys", size[0], size[1]), func(b *testing.B) {
			for b.Loop() {
				ValidEach(claims)
			}
		})
	}
}

func TestASeedGivesTheSameKeyAsInTheStandardLibrary(t *testing.T) {
	for i := range 256 {
		seed := sha512.Sum512_256([]byte{byte(i)})
		if got, want := FromSeed(seed[:]), ed25519.NewKeyFromSeed(seed[:]); !bytes.Equal(got, want) {
			t.Fatalf("the key is %x, not %x", got, want)
		}
	}
}
