package client

import (
	"crypto/ed25519"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cain42/cain/api"
)

// FuzzCredential also gives the fuzzer's bytes a checksum, which it could not find by itself.
func FuzzCredential(f *testing.F) {
	for _, names := range []string{"dev m ticket~1 ", "dev m ticket~17 gateway"} {
		f.Add(append(append([]byte{credentialFormat}, make([]byte, ed25519.SeedSize)...), names...))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, text := range []string{string(data), CredentialPrefix + credentialEncoding().EncodeToString(slices.Concat(data, checksum(data)))} {
			c, err := ParseCredential(text)
			if err == nil && c.Secret() != strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF")) {
				t.Fatalf("%q is a second spelling of %q", text, c.Secret())
			}
		}
	})
}

// FuzzStateFile checks that whatever the file has, the next checkpoint is remembered.
func FuzzStateFile(f *testing.F) {
	f.Add([]byte(`{"cluster":"c","endpoint":"http://127.0.0.1:7400","trust":"t","checkpoint":"old","rules":2,"rules_at":1,"newer":[1]}`))
	f.Add([]byte("\uFEFF{\"cluster\":\"other\"}"))
	file := stateFile{path: filepath.Join(f.TempDir(), stateFileName), cluster: "c"}
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(file.path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		before := file.load()
		err := file.update(func(s *savedState) bool { s.Checkpoint = "new"; return true })
		if after := file.load(); err != nil || after.Cluster != "c" || after.Checkpoint != "new" || after.Conflict != before.Conflict || after.Rules != before.Rules {
			t.Fatalf("%+v became %+v: %v", before, after, err)
		}
	})
}

// FuzzEvents cuts a stream anywhere. What was read until then must be the start of what the whole stream gives.
func FuzzEvents(f *testing.F) {
	f.Add("id: 3\nevent: record\ndata: {\"index\":3}\n\n: alive\n\nid: 9\r\n\r\nid: 10\nevent: record\ndata: {\"index\":10}\n\nevent: end\ndata: {\"code\":\"OK\"}\n\n", uint16(70))
	read := func(text string) (indexes []int64, after int64) {
		s := &stream{endpoint: &endpoint{}, body: io.NopCloser(strings.NewReader(text)), cancel: func() {}}
		readEvents(s, &after, func(int64) {}, func(e api.JournalEntry, _ error) bool {
			indexes = append(indexes, e.Index)
			return true
		})
		return indexes, after
	}
	f.Fuzz(func(t *testing.T, text string, cut uint16) {
		all, end := read(text)
		some, reached := read(text[:int(cut)%(len(text)+1)])
		if reached < 0 || reached > end || len(some) > len(all) || !slices.Equal(some, all[:len(some)]) {
			t.Fatalf("%v up to %d, but when cut %v up to %d", all, end, some, reached)
		}
	})
}
