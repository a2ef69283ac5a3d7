package details

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/cain42/cain/fsm"
)

// FuzzDamagedFile puts any bytes between two lines. Both must still be read, also once the file has been repaired.
func FuzzDamagedFile(f *testing.F) {
	line := func(index int64) []byte {
		return appendLine(nil, fsm.Details{DetailsRef: fsm.DetailsRef{Index: index, At: 1_800_000_000_000, Tenant: "dev", Mission: "m"}, Text: []byte(`{"summary":"ls -l"}`)})
	}
	f.Add(line(2), marks{3, 1}.encode())
	f.Add(line(2)[:20], []byte("3 1"))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, between, savedMarks []byte) {
		if err := errors.Join(os.WriteFile(filepath.Join(dir, fileName(0)), slices.Concat(line(1), between, []byte("\n"), line(3)), 0o600),
			os.WriteFile(filepath.Join(dir, marksFile), savedMarks, 0o600)); err != nil {
			t.Fatal(err)
		}
		for range 2 {
			s, err := Open(dir)
			if err != nil || s.marks != (marks{}) && !bytes.Equal(s.marks.encode(), savedMarks) {
				t.Fatalf("opened with the marks %+v: %v", s.marks, err)
			}
			for _, index := range []int64{1, 3} {
				if text, err := s.Get(index); err != nil || string(text) != `{"summary":"ls -l"}` {
					t.Fatalf("record %d has %q: %v", index, text, err)
				}
			}
		}
	})
}
