package restore

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// FuzzIndex compares the entries of any index that both accept with those that git lists.
func FuzzIndex(f *testing.F) {
	s := newScratch(f)
	s.sh("git init -q --object-format=sha1; mkdir d; touch a d/b d/c; git add a d/b")
	path := s.dir + "/.git/index"
	for _, script := range []string{"true", "git add -N d/c", "git update-index --index-version 4"} {
		s.sh(script)
		data, err := os.ReadFile(path)
		s.check(err)
		f.Add(data)
	}
	r := repositoryAt(s.dir)
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, ok := parseIndex(data, 20)
		if !ok || os.WriteFile(path, data, 0o600) != nil {
			return
		}
		want, err := r.Git(t.Context(), "", "ls-files", "--stage", "--sparse", "-z")
		var got []byte
		for _, e := range entries {
			got = fmt.Appendf(got, "%06o %x %d\t%s\x00", e.mode(), e.blob, e.flags&stageBits>>12, e.path)
		}
		if err == nil && !bytes.Equal(got, want) {
			t.Fatalf("found %q, and git %q", got, want)
		}
	})
}

func TestAnIndexCannotRepeatALongPath(t *testing.T) {
	const count = 100
	data := binary.BigEndian.AppendUint32([]byte("DIRC\x00\x00\x00\x04"), count)
	for i := range count {
		name := "a" // after all of the path before it
		if i == 0 {
			name = strings.Repeat("a", 1<<16)
		}
		data = slices.Concat(data, make([]byte, statSize+20), []byte{0x0f, 0xff, 0}, []byte(name), []byte{0})
	}
	if _, ok := parseIndex(append(data, make([]byte, 20)...), 20); ok {
		t.Fatalf("%d bytes gave %d paths of 64 KiB", len(data), count)
	}
}

// FuzzPoint gives the fuzzer's bytes a checksum, which it could not find by itself.
func FuzzPoint(f *testing.F) {
	file := encodeEntries([]entry{{Path: "a", Mode: 0o644, Size: 1, Value: "digest", Blob: "blob"}, {Path: gitPrefix + "index", Staged: "staged", Flags: recent}})
	f.Add(file[:len(file)-crc32.Size])
	f.Add(file)
	f.Fuzz(func(t *testing.T, data []byte) {
		file := binary.LittleEndian.AppendUint32(slices.Clip(data), crc32.Checksum(data, castagnoli))
		if entries, err := decodeEntries(file); err == nil && !bytes.Equal(encodeEntries(entries), file) {
			t.Fatal("a point changed when it was read and written")
		}
	})
}

// FuzzPackedRefs checks that no ref's name leads out of the folder refs, since undo writes a file by that name.
func FuzzPackedRefs(f *testing.F) {
	id := strings.Repeat("1", 40)
	f.Add("# pack-refs with: peeled\n" + id + " refs/heads/main\n" + id + " refs/tags/v1\n^" + id + "\n")
	f.Add(id + " refs/../config\n" + id + " refs-other/a\n")
	r := &Repository{}
	r.CommonDir = newScratch(f).dir
	f.Fuzz(func(t *testing.T, packed string) {
		if err := os.WriteFile(filepath.Join(r.CommonDir, "packed-refs"), []byte(packed), 0o600); err != nil {
			t.Fatal(err)
		}
		refs, err := r.readRefs()
		if err != nil {
			t.Fatal(err)
		}
		for name, value := range refs {
			if !strings.HasPrefix(filepath.Clean(name)+"/", "refs/") || !strings.Contains(packed, value+" "+name) {
				t.Fatalf("found the ref %q at %q", name, value)
			}
		}
	})
}
