package contract

import (
	"crypto/ed25519"
	"errors"
	"testing"

	"github.com/cain42/cain/internal/signing/cj1"
)

func FuzzPatterns(f *testing.F) {
	f.Add("file:/app/a*b", "read:file:/app/**", "file:/app/ab")
	f.Add("net:a.example:81/x/**", "net:**", "net:a.example:81/x/%41;b")
	f.Add("order:1*", "order:*", "order:1*")
	f.Fuzz(func(t *testing.T, inner, outer, resource string) {
		p, pErr := ParsePattern(inner)
		q, qErr := ParsePattern(outer)
		r, rErr := ParseResource(resource)
		if pErr != nil || qErr != nil || rErr != nil {
			return
		}
		if !p.Inside(p) {
			t.Fatal("a pattern is not inside itself")
		}
		for _, write := range []bool{false, true} {
			if p.Inside(q) && p.Allows(r, write) && !q.Allows(r, write) {
				t.Fatal("the inner pattern allows more than the outer")
			}
		}
		if s, err := ParseSelector("write:" + resource); err == nil && !s.Names(r) {
			t.Fatal("a selector misses the very resource that it names")
		}
	})
}

func FuzzMission(f *testing.F) {
	base := sample(func(m *Mission) { m.RequiredApprovals = []RequiredApproval{{Approver: "bob", When: "cost:tokens>=5"}} })
	f.Add(cj1.MustMarshal(base))
	f.Fuzz(func(t *testing.T, text []byte) {
		m, err := ParseMission(text)
		if _, named := errors.AsType[Problem](err); err != nil && !named {
			t.Fatalf("the error is not a Problem: %v", err)
		}
		if err != nil || len(m.Validate(nil)) > 0 {
			return
		}
		digest := must(DigestOf(DomainMission, m))
		if m.Normalize(); must(DigestOf(DomainMission, m)) != digest || must(Signed{Domain: DomainMission, Body: text}.Digest()) != digest {
			t.Fatal("a valid mission has two digests")
		}
		if Classify(m, m).Classification != Neutral || len(Classify(base, m).Narrowed) > 0 && len(Classify(m, base).Widened) == 0 {
			t.Fatal("undoing a narrowing does not widen")
		}
	})
}

func FuzzSigned(f *testing.F) {
	signer := NewSigner(ed25519.NewKeyFromSeed(make([]byte, 32)))
	want := Cancellation{"alice", "dev/m", "é"}
	f.Add(cj1.MustMarshal(must(Sign(signer, DomainCancellation, want))))
	f.Fuzz(func(t *testing.T, text []byte) {
		var signed Signed
		if cj1.Unmarshal(text, &signed) != nil {
			return
		}
		if got, err := Open[Cancellation](signed, signed.Domain, signed.Key); err == nil && (got != want || signed.Key != signer.Key()) {
			t.Fatalf("opened %+v, which nobody signed", got)
		}
	})
}
