package quorum

import (
	"testing"

	"github.com/cain42/cain/internal/signing/cj1"
)

func FuzzReceipt(f *testing.F) {
	j, trust := newJournal(11), firstTrust()
	good := j.receipt(6, cosigned(j.checkpoint().Text(), "n1", "n3"))
	f.Add(good.Index, good.Record, good.Proof)
	f.Fuzz(func(t *testing.T, index int64, text, proof string) {
		c, err := Receipt{Index: index, Roster: 1, Record: text, Proof: proof}.Verify(trust)
		if err == nil && (c != j.checkpoint() || text != record(index)) {
			t.Fatalf("record %d verifies as %q under %v", index, text, c)
		}
	})
}

func FuzzTrust(f *testing.F) {
	want := firstTrust().Records()[0]
	f.Add(cj1.MustMarshal(want))
	f.Fuzz(func(t *testing.T, text []byte) {
		if trust, err := ParseTrust(text); err == nil && must(trust.Records()[0].Digest()) != must(want.Digest()) {
			t.Fatalf("trusts %s, which nobody signed", text)
		}
	})
}
