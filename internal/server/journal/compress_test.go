package journal

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"

	"github.com/cain42/cain/internal/testkit/fsmtest"
)

func TestTheDictionaryAndItsFramesNeverChange(t *testing.T) {
	if sum := fmt.Sprintf("%x", sha256.Sum256(dictionary)); sum != "e359ac784ee4f058ef9023bfea40b44c816ec805e0e40d9bb2245f213ecd1465" {
		t.Errorf("the dictionary's digest is %s; stored frames need the old one", sum)
	}
	f := must(readFrame(bytes.NewReader(must(hex.DecodeString("475ddbd40000003500000000000000070028b52ffd61016b1a4d010020c03e31300a007cfa6f1b3d18801060e16b1a0a9cfe914050b870092a08b3691a045c8840122fc402")))))
	if f.start != 7 || len(f.records) != 1 || !bytes.Equal(f.records[0], dictionary[:8000]) {
		t.Errorf("a stored frame reads as %d %q", f.start, f.records)
	}
}

func TestBothFormsOfFrameShareAJournal(t *testing.T) {
	dir, random := t.TempDir(), rand.NewChaCha8([32]byte{})
	j := open(t, dir)
	var want [][]byte
	for range 2 {
		for _, size := range []int{0, 1, 1000, 1024, maxDictionaryFrameBytes - 3, maxDictionaryFrameBytes - 2} {
			noise := make([]byte, size)
			must(random.Read(noise))
			for _, record := range [][]byte{noise, dictionary[:size], bytes.Repeat([]byte{0xFF}, size)} {
				must(j.Append(j.Size(), [][]byte{record}))
				want = append(want, record)
			}
		}
		j.UseDictionary()
	}
	check(j.Close())
	j = open(t, dir)
	for i, record := range want {
		if !bytes.Equal(must(j.Read(int64(i))), record) {
			t.Errorf("record %d differs", i)
		}
	}
}

func TestAPeerGetsOnlyFramesThatTheFirstReleaseReads(t *testing.T) {
	j, records := open(t, t.TempDir()), samples(2)
	j.UseDictionary()
	must(j.Append(0, records))
	chunk := must(j.Chunk(Range{0, 2}))
	const emptyProof = 1
	plain, err := s2.Decode(nil, chunk[headerBytes+16+emptyProof+frameHeaderBytes:])
	if err != nil || !bytes.HasSuffix(plain, records[1]) {
		t.Errorf("got %q, %v", plain, err)
	}
}

func TestADictionaryFrameCannotUnpackWithoutBound(t *testing.T) {
	pack := func(size int) []byte {
		return dictionaryEncoder().EncodeAll([]byte(strings.Repeat("a", size)), []byte(dictionaryMark))
	}
	for i, payload := range [][]byte{pack(0), pack(2*maxDictionaryFrameBytes + 1), pack(8 << 20), slices.Concat(pack(60_000), pack(60_000)[1:])} {
		if _, ok := decompress(payload); ok {
			t.Errorf("payload %d was accepted", i)
		}
	}
}

func FuzzBinaryGivesTheTextBack(f *testing.F) {
	digits := strings.Repeat("a", 64)
	for _, seed := range []string{string(dictionary[:4000]), "sha256:" + digits[1:], "sha256:A" + digits, "\xfcsha256:" + digits + "\xff", ":", "sha256:sha256:" + digits,
		"ed25519:" + digits[:43] + "=", "ed25519:" + digits[:44], `"sig":"` + digits + "\n\n\n\n" + digits, `"sig":"` + digits + digits[:21] + "A=="} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		fromBinary(text) // which must not panic
		if got, ok := fromBinary(toBinary(nil, text)); !ok || !bytes.Equal(got, text) {
			t.Errorf("got %q", got)
		}
	})
}

// BenchmarkLoneAction appends a hook's command line and then its outcome.
func BenchmarkLoneAction(b *testing.B) {
	w, e := fsmtest.New(b), fsmtest.NewEveryday(1)
	w.Install(w.Mission("", e.Allow)).OK()
	e.Play(w, "agent", e.Line())
	records := w.Journal[len(w.Journal)-3:]
	for _, name := range []string{"plain", "dictionary"} {
		b.Run(name, func(b *testing.B) {
			j := open(b, b.TempDir())
			j.useDictionary.Store(name == "dictionary")
			for b.Loop() {
				must(j.Append(j.Size(), records[:2]))
				must(j.Append(j.Size(), records[2:]))
			}
		})
	}
}
