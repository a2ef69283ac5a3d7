package segments

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/cain42/cain/internal/consensus/storefile"
)

// FuzzFrame gives a frame with good checksums any body. Each entry that it adds must be where its location says.
func FuzzFrame(f *testing.F) {
	first := appendEntry(nil, &raft.Log{Index: 7, Term: 2, Data: []byte("data"), Extensions: []byte("x"), AppendedAt: time.Unix(1_800_000_000, 1)})
	f.Add(byte(kindAppend), appendEntry(first, &raft.Log{Index: 8, Term: 2}))
	f.Add(byte(kindDelete), append(number(1), number(6)...))
	f.Fuzz(func(t *testing.T, kind byte, body []byte) {
		sealed := sealFrame(append(beginFrame(nil, kind), body...), 1, 0)
		frame, found := frameAt(sealed, 1, 0)
		if kind != 0 && (!intact(frame) || !bytes.Equal(found, body)) {
			t.Fatal("the frame does not read back")
		}
		g, live := &segment{}, locations{{index: 5}, {index: 6}, {index: 7}}
		if live.apply(g, 0, kind, body) != nil {
			return
		}
		for i, p := range live {
			if p.index != live[0].index+uint64(i) {
				t.Fatalf("entry %d follows entry %d", p.index, live[i-1].index)
			}
			if p.segment != g {
				continue
			}
			text := sealed[p.offset:][:p.length]
			if entry, length := parseEntry(text); length != len(text) || entry.Index != p.index || !bytes.Equal(appendEntry(nil, &entry), text) {
				t.Fatalf("entry %d is not at its location", p.index)
			}
		}
	})
}

// FuzzDamagedSegment overwrites bytes of a segment. The store must then be refused, or have the start of
// the log. It may lack a frame only if that has a blank sector, as after a power cut.
func FuzzDamagedSegment(f *testing.F) {
	dir := f.TempDir()
	s, err := Open(dir, 4*blockBytes)
	if err != nil {
		f.Fatal(err)
	}
	const entries = 3
	dataOf := func(index uint64) []byte { return bytes.Repeat([]byte{byte(index)}, 700) }
	for i := uint64(1); i <= entries; i++ {
		err = errors.Join(err, s.Append([]*raft.Log{{Index: i, Term: 1, Data: dataOf(i)}}))
	}
	path := s.path(s.state.Segments[0].name())
	whole, readErr := os.ReadFile(path)
	if err := errors.Join(err, readErr, s.Close()); err != nil {
		f.Fatal(err)
	}
	f.Add(uint16(0), []byte{})
	f.Add(uint16(blockBytes+9), []byte{0xff})
	f.Add(uint16(2*blockBytes), make([]byte, sectorBytes))
	f.Fuzz(func(t *testing.T, offset uint16, damage []byte) {
		data := bytes.Clone(whole)
		copy(data[int(offset)%len(data):], damage)
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		s, err := Open(dir, 4*blockBytes)
		if err != nil {
			if !errors.Is(err, storefile.ErrDamaged) || bytes.Equal(data, whole) {
				t.Fatalf("refused with %v", err)
			}
			return
		}
		defer s.Close()
		kept := len(s.locations)
		if kept < entries && !slices.ContainsFunc(slices.Collect(slices.Chunk(data[kept*blockBytes:][:blockBytes], sectorBytes)), blank) {
			t.Fatalf("entry %d was lost unnoticed", kept+1)
		}
		for i := uint64(1); i <= uint64(kept); i++ {
			var got raft.Log
			if err := s.Read(i, &got); err != nil || !bytes.Equal(got.Data, dataOf(i)) {
				t.Fatalf("entry %d has changed: %v", i, err)
			}
		}
	})
}
