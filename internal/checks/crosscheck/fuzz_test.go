package crosscheck

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/testkit/fsmtest"
	"github.com/cain42/cain/verify"
)

// FuzzParts replaces a line in one of two overlapping parts, as archives and range exports have them. No edit may change the records.
func FuzzParts(f *testing.F) {
	w, export := small(f)
	part := func(lines [][]byte, marked bool) [][]byte {
		header := api.PartHeader{Format: api.PartFormat, Cluster: fsmtest.Cluster, Tenant: "dev", Rosters: []contract.Signed{w.Roster}}
		return slices.Concat([][]byte{cj1.MustMarshal(header)}, lines, [][]byte{cj1.MustMarshal(api.PartEnd{End: int64(len(lines)), Marked: marked})})
	}
	middle := len(export) / 2
	first := part(export[1:middle+1], false)
	lines := slices.Concat(first, part(export[middle:], true))
	read := func(lines [][]byte) (records []string, err error) {
		files := []verify.File{{Reader: bytes.NewReader(join(lines[len(first):]))}, {Reader: bytes.NewReader(join(lines[:len(first)]))}}
		_, err = verify.Parts(files, trust(w), verify.Options{Record: func(index int64, record []byte) { records = append(records, fmt.Sprintf("%d %s", index, record)) }})
		return records, err
	}
	want := must(read(lines))
	for _, i := range []int{0, 1, len(first) - 1, len(first), len(first) + 1, len(lines) - 1} {
		f.Add(uint8(i), lines[i])
	}
	f.Fuzz(func(t *testing.T, place uint8, line []byte) {
		edited := slices.Clone(lines)
		edited[int(place)%len(lines)] = line
		if got, err := read(edited); err != nil {
			failure(t, err, "")
		} else if !slices.Equal(got, want) {
			t.Fatalf("an edit changed the records to %q", got)
		}
	})
}
