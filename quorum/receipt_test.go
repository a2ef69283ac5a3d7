package quorum

import (
	"crypto/sha512"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/oasisprotocol/curve25519-voi/curve"
	"github.com/oasisprotocol/curve25519-voi/curve/scalar"
	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/merkle/testonly"
	"golang.org/x/mod/sumdb/note"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/tlogproof"
)

type journal struct{ *testonly.Tree }

func record(index int64) string { return fmt.Sprintf(`{"n":%d}`, index) }

func newJournal(size int64) journal {
	j := journal{testonly.New(rfc6962.DefaultHasher)}
	for i := range size {
		j.AppendData([]byte(record(i)))
	}
	return j
}

func (j journal) checkpoint() Checkpoint {
	return Checkpoint{"c1", int64(j.Size()), [32]byte(j.Hash())}
}

func (j journal) path(index int64) (path [][32]byte) {
	for _, hash := range must(j.InclusionProof(uint64(index), j.Size())) {
		path = append(path, [32]byte(hash))
	}
	return path
}

func (j journal) receipt(index int64, note string) Receipt {
	return Receipt{Index: index, Roster: 1, Record: record(index), Proof: tlogproof.Format(index, j.path(index), note)}
}

// cosigned signs any text as any nodes, through the reference library's own key ids.
func cosigned(text string, ids ...string) string {
	out := text + "\n"
	for _, id := range ids {
		one := must(note.Sign(&note.Note{Text: text}, noteSigner{standardVerifier(id), signer(id)}))
		out += string(one[len(text)+1:])
	}
	return out
}

type noteSigner struct {
	note.Verifier
	contract.Signer
}

func standardVerifier(id string) note.Verifier {
	return must(note.NewVerifier(must(note.NewEd25519VerifierKey(id, node(id).Key.Bytes()))))
}

func TestNote(t *testing.T) {
	c := Checkpoint{Cluster: "c1", Size: 7}
	signatures := map[string][]byte{"n3": must(c.Sign(signer("n3"))), "n9": must(c.Sign(signer("n9")))}
	_, err := c.Note(firstRoster(), signatures)
	wantError(t, err, "1 of the 3")
	signatures["n1"] = nil
	_, err = c.Note(firstRoster(), signatures)
	wantError(t, err, "0 bytes")

	signatures["n1"] = must(c.Sign(signer("n1")))
	got := must(c.Note(firstRoster(), signatures))
	if want := cosigned("cain/c1\n7\n"+strings.Repeat("A", 43)+"=\n", "n1", "n3"); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	if !c.SignedBy(node("n1").Key, signatures["n1"]) || c.SignedBy(node("n2").Key, signatures["n1"]) {
		t.Error("SignedBy does not distinguish the signer from another node")
	}
	c.Cluster = "c1\n"
	_, err = c.Note(firstRoster(), signatures)
	wantError(t, err, "of cluster")
	_, err = c.Sign(signer("n1"))
	wantError(t, err, "cannot sign")
}

func TestEveryReceiptAndEveryDamagedHash(t *testing.T) {
	v := NewVerifier(firstTrust())
	var wg sync.WaitGroup
	for size := range int64(cachedNotes + 8) {
		j := newJournal(size)
		note := cosigned(j.checkpoint().Text(), "n2", "n3")
		for index := range size {
			wg.Go(func() {
				r, path := j.receipt(index, note), j.path(index)
				if c, err := v.Verify(r); err != nil || c != j.checkpoint() {
					t.Errorf("%d of %d: got %v, %v", index, size, c, err)
				}
				bad := [][][32]byte{append(slices.Clone(path), [32]byte{})}
				for i := range path {
					damaged := slices.Clone(path)
					damaged[i][index%32] ^= 1
					bad = append(bad, damaged, path[:i])
				}
				for _, path := range bad {
					r.Proof = tlogproof.Format(index, path, note)
					_, err := v.Verify(r)
					wantError(t, err, "does not place")
				}
			})
		}
	}
	wg.Wait()
}

func TestRefusedNotes(t *testing.T) {
	j, v := newJournal(5), NewVerifier(firstTrust())
	text := j.checkpoint().Text()
	edited := func(old, new string) string { return cosigned(strings.Replace(text, old, new, 1), "n1", "n2") }
	for name, c := range map[string]struct{ note, want string }{
		"minority":               {cosigned(text, "n1"), "1 of the 3"},
		"one signer twice":       {cosigned(text, "n1", "n1"), "1 of the 3"},
		"with an unknown signer": {cosigned(text, "n1", "n4"), "1 of the 3"},
		"only unknown signers":   {cosigned(text, "n4", "n5"), "0 of the 3"},
		"renamed signer":         {strings.Replace(cosigned(text, "n1", "n1"), "— n1", "— n2", 1), "1 of the 3"},
		"unsigned":               {text, "malformed"},
		"changed text":           {strings.Replace(cosigned(text, "n1", "n2"), "\n5\n", "\n6\n", 1), "invalid signature"},
		"wrong origin":           {edited("cain/c1", "cain/c2"), "origin is"},
		"leading zero":           {edited("\n5\n", "\n05\n"), "three lines"},
		"huge size":              {edited("\n5\n", fmt.Sprintf("\n%d\n", math.MaxInt64)), "three lines"},
		"extension":              {cosigned(text+"more\n", "n1", "n2"), "three lines"},
	} {
		t.Run(name, func(t *testing.T) {
			for range 2 { // the second answer comes from the cache
				_, err := v.Verify(j.receipt(2, c.note))
				wantError(t, err, c.want)
			}
		})
	}
}

func TestRefusedReceipts(t *testing.T) {
	j, trust := newJournal(5), firstTrust()
	good := j.receipt(2, cosigned(j.checkpoint().Text(), "n1", "n2"))
	must(good.Verify(trust))
	for want, change := range map[string]func(*Receipt){
		"its proof's is 2": func(r *Receipt) { r.Index = 3 },
		"index 3 of":       func(r *Receipt) { r.Index, r.Proof = 3, strings.Replace(r.Proof, "index 2", "index 3", 1) },
		"index 9 of":       func(r *Receipt) { r.Index, r.Proof = 9, strings.Replace(r.Proof, "index 2", "index 9", 1) },
		"does not place":   func(r *Receipt) { r.Record += " " },
		"names no roster":  func(r *Receipt) { r.Roster = 0 },
		"header":           func(r *Receipt) { r.Proof = "" },
		"limit":            func(r *Receipt) { r.Proof += strings.Repeat("\n", maxProofBytes) },
	} {
		r := good
		change(&r)
		_, err := r.Verify(trust)
		wantError(t, err, want)
	}
}

func TestReceiptsAcrossRosters(t *testing.T) {
	j, trust := newJournal(5), firstTrust()
	v := NewVerifier(must(trust.Extend(signed("admin", successor(trust, addFourth)))))
	old := j.receipt(2, cosigned(j.checkpoint().Text(), "n1", "n2"))
	must(v.Verify(old))
	if _, err := v.VerifyCurrent(old); !errors.Is(err, ErrSuperseded) {
		t.Errorf("got %v, want ErrSuperseded", err)
	}
	old.Roster = 2 // the note is cached as valid, but only under roster 1
	_, err := v.Verify(old)
	wantError(t, err, "2 of the 4")

	current := j.receipt(2, cosigned(j.checkpoint().Text(), "n1", "n2", "n4"))
	current.Roster = 2
	must(v.VerifyCurrent(current))
	if _, err := current.Verify(trust); !errors.Is(err, ErrUnknownRoster) {
		t.Errorf("got %v, want ErrUnknownRoster", err)
	}
}

// torsionSigner signs with an R of small order, which only the cofactored equation accepts.
type torsionSigner struct{ note.Verifier }

func (s torsionSigner) Sign(message []byte) ([]byte, error) {
	secret := sha512.Sum512(seed(s.Name()))
	secret[0] &= 248
	secret[31] = secret[31]&127 | 64
	r := must(curve.EIGHT_TORSION[1].MarshalBinary())
	challenge := sha512.Sum512(slices.Concat(r, node(s.Name()).Key.Bytes(), message))
	k := must(scalar.NewFromBytesModOrderWide(challenge[:]))
	return append(r, must(k.Mul(k, must(scalar.NewFromBytesModOrder(secret[:32]))).MarshalBinary())...), nil
}

func TestSignaturesFollowZIP215(t *testing.T) {
	j, n1, n2 := newJournal(5), standardVerifier("n1"), standardVerifier("n2")
	text := must(note.Sign(&note.Note{Text: j.checkpoint().Text()}, torsionSigner{n1}, torsionSigner{n2}))
	_, err := note.Open(text, note.VerifierList(n1, n2))
	wantError(t, err, "invalid signature")
	must(j.receipt(2, string(text)).Verify(firstTrust()))
}

func BenchmarkVerify(b *testing.B) {
	j, trust := newJournal(1<<16), firstTrust()
	r := j.receipt(12345, cosigned(j.checkpoint().Text(), "n1", "n2"))
	b.Run("new note", func(b *testing.B) {
		for b.Loop() {
			must(r.Verify(trust))
		}
	})
	b.Run("cached note", func(b *testing.B) {
		v := NewVerifier(trust)
		for b.Loop() {
			must(v.Verify(r))
		}
	})
}
