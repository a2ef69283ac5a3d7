package history

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

// FuzzSavedNote checks that a file gives no note but one with its checksum, and that a new note replaces whatever it had.
func FuzzSavedNote(f *testing.F) {
	const note = "cain/test\n17\nAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=\n\n— n1 c2ln\n"
	f.Add(encodeNote(note))
	f.Add(append(encodeNote("short"), encodeNote(note + note)[10:]...))
	path := filepath.Join(f.TempDir(), "certificate")
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		open := func() *savedNote {
			saved, err := openNote(path)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { saved.file.Close() })
			return saved
		}
		saved := open()
		if found := saved.Get(); found != "" && !bytes.HasPrefix(data, encodeNote(found)) {
			t.Fatalf("found %q, without its checksum", found)
		}
		if _, err := saved.replace(note, func(string) bool { return true }); err != nil || open().Get() != note {
			t.Fatalf("the new note was not saved: %v", err)
		}
	})
}
