package boltstore

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/cain42/cain/internal/consensus/storefile"
)

// FuzzDamagedFile overwrites bytes of bolt's file. The store must then be refused, or have all that was stored.
func FuzzDamagedFile(f *testing.F) {
	check := func(t testing.TB, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := f.TempDir()
	path := filepath.Join(dir, File)
	s, err := Open(dir)
	check(f, err)
	var entries []*raft.Log
	for i := range 40 {
		entries = append(entries, &raft.Log{Index: uint64(i + 1), Term: 2, Data: bytes.Repeat([]byte{byte(i)}, 1+i*i*4)})
	}
	check(f, errors.Join(s.Append(entries[:30]), s.SetValue("Vote", []byte("n1")), s.Append(entries[30:]), s.Close()))
	saved := s.state
	whole, err := os.ReadFile(path)
	check(f, err)
	pageBytes := os.Getpagesize()
	f.Add(uint8(0), uint16(0), []byte{})
	for page := range uint8(8) {
		f.Add(page, uint16(8+3*page), []byte{1, 0})
	}
	f.Fuzz(func(t *testing.T, page uint8, offset uint16, damage []byte) {
		data := bytes.Clone(whole)
		copy(data[(int(page)*pageBytes+int(offset)%pageBytes)%len(data):], damage)
		check(t, os.WriteFile(path, data, 0o600))
		s := &Store{path: path, values: map[string][]byte{}}
		if err := s.verify(saved); err != nil {
			if !errors.Is(err, storefile.ErrDamaged) || bytes.Equal(data, whole) {
				t.Fatalf("refused with %v", err)
			}
			return
		}
		if vote, _ := s.Value("Vote"); s.first != 1 || len(s.sums) != len(entries) || string(vote) != "n1" {
			t.Fatalf("found %d entries from %d, and the vote %q", len(s.sums), s.first, vote)
		}
		check(t, s.openBolt(true))
		defer func() { check(t, s.closeBolt()) }()
		for _, want := range entries {
			var got raft.Log
			if err := s.Read(want.Index, &got); err != nil || got.Term != want.Term || !bytes.Equal(got.Data, want.Data) {
				t.Fatalf("entry %d has changed: %v", want.Index, err)
			}
		}
	})
}
