package journal

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

// FuzzDamagedFiles overwrites and cuts one file of a journal. Whatever is then
// served must be what was written.
func FuzzDamagedFiles(f *testing.F) {
	records, original := samples(20), f.TempDir()
	j := must(Open(original))
	must(j.Append(0, records[:7]))
	must(j.Append(7, records[7:]))
	root := must(j.RootAt(20))
	check(j.Close())
	files := must(os.ReadDir(original))
	for i := range files {
		f.Add(uint8(i), uint16(9), []byte{0xff, 0}, false)
		f.Add(uint8(i), uint16(40), []byte{}, true)
	}
	f.Fuzz(func(t *testing.T, which uint8, offset uint16, patch []byte, cut bool) {
		dir := t.TempDir()
		for i, file := range files {
			data := must(os.ReadFile(filepath.Join(original, file.Name())))
			if i == int(which)%len(files) {
				at := int(offset) % (len(data) + 1)
				if at += copy(data[at:], patch); cut {
					data = data[:at]
				}
			}
			check(os.WriteFile(filepath.Join(dir, file.Name()), data, 0o600))
		}
		j, err := Open(dir)
		if err != nil {
			return
		}
		defer j.Close()
		for i, want := range records {
			if got, err := j.Read(int64(i)); err == nil && !bytes.Equal(got, want) {
				t.Fatalf("record %d is %q", i, got)
			}
		}
		if got, err := j.RootAt(20); err == nil && got != root {
			t.Fatal("the root has changed")
		}
	})
}

func FuzzChunk(f *testing.F) {
	records := samples(20)
	full := journalWith(f, records)
	frontier := must(full.Frontier(20))
	f.Add(must(full.Chunk(Range{0, 20})))
	f.Fuzz(func(t *testing.T, chunk []byte) {
		j := open(t, t.TempDir())
		check(j.Restore(20, frontier))
		_ = j.Fill(chunk)
		for i, want := range records {
			if got, err := j.Read(int64(i)); err == nil && !bytes.Equal(got, want) {
				t.Fatalf("record %d is %q", i, got)
			}
		}
	})
}
