package tlogproof

import (
	"slices"
	"strings"
	"testing"

	"github.com/transparency-dev/formats/proof"
	"golang.org/x/mod/sumdb/tlog"
)

func FuzzProofsAreTheLibrarys(f *testing.F) {
	valid := Format(5, [][32]byte{{1}, {2, 0xff}}, "origin\n6\nroot\n\n— n1 signature\n")
	for _, seed := range []string{valid, Format(0, [][32]byte{}, ""), strings.ReplaceAll(valid, "\n", "\r\n"), valid[:len(valid)-1], valid[:76], valid[:50],
		strings.Replace(valid, "=", "A", 1), strings.Replace(valid, "index 5", "index +5", 1)} {
		f.Add(seed)
	}
	if _, ok := parsePlain(valid); !ok {
		f.Error("a proof as written is not plain")
	}
	f.Fuzz(func(t *testing.T, text string) {
		var want proof.TLogProof
		wantErr := want.Unmarshal([]byte(text))
		got, err := Parse(text)
		if len(text) > 32<<10 || err != nil && wantErr != nil {
			return
		}
		same := slices.EqualFunc(got.Path, want.Hashes, func(a tlog.Hash, b [32]byte) bool { return a == b })
		if err != nil || wantErr != nil || !same || got.Index != want.Index || got.Note != string(want.Checkpoint) {
			t.Fatalf("got %+v, %v; want %+v, %v", got, err, want, wantErr)
		}
		if want.ExtraData = nil; int64(got.Index) >= 0 && Format(int64(got.Index), got.Path, got.Note) != string(want.Marshal()) {
			t.Errorf("%+v is formatted differently by the library", got)
		}
	})
}
