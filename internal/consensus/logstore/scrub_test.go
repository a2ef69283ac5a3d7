package logstore

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft"
)

// Each entry has random bytes of its own, which compression leaves as they are, so a search of the files finds it in either form.
func TestScrubLeavesNothingOfDeletedOrReplacedEntries(t *testing.T) {
	eachKind(t, func(t *testing.T, kind Kind) {
		dir := filepath.Join(t.TempDir(), "raft")
		s, _ := mustOpen(t, kind, dir)
		random := rand.NewChaCha8([32]byte{})
		const ownBytes, firstKept, lastKept, last = 32, 9, 12, 16
		store := func(index, term uint64) raft.Log {
			size := []int{64, 3 << 10, 8 << 10, 200 << 10}[index%4]
			entry := raft.Log{Index: index, Term: term, Data: bytes.Repeat([]byte("x"), size)}
			_, _ = random.Read(entry.Data[:size/2])
			check(t, s.StoreLog(&entry))
			return entry
		}
		// inFiles counts the parts of an entry that are found, one for each block, since a block may be overwritten alone.
		inFiles := func(entry raft.Log) (parts int) {
			names, err := filepath.Glob(filepath.Join(dir, "*"))
			check(t, err)
			for _, name := range names {
				data, err := os.ReadFile(name)
				check(t, err)
				for at := 0; at+ownBytes <= len(entry.Data)/2; at += blockBytes {
					if bytes.Contains(data, entry.Data[at:at+ownBytes]) {
						parts++
					}
				}
			}
			return parts
		}
		var gone, kept []raft.Log
		for index := uint64(1); index <= last; index++ {
			entry := store(index, 1)
			if inFiles(entry) == 0 {
				t.Fatalf("the search misses entry %d", index)
			}
			if firstKept <= index && index <= lastKept {
				kept = append(kept, entry)
			} else {
				gone = append(gone, entry)
			}
		}
		kept = append(kept, store(lastKept+1, 2))
		check(t, s.DeleteRange(0, firstKept-1))
		check(t, s.Scrub())
		check(t, s.Close())

		for _, entry := range gone {
			if parts := inFiles(entry); parts > 0 {
				t.Errorf("%d parts of entry %d are left", parts, entry.Index)
			}
		}
		s, _ = mustOpen(t, kind, dir)
		for _, want := range kept {
			var got raft.Log
			if err := s.GetLog(want.Index, &got); err != nil || !bytes.Equal(got.Data, want.Data) {
				t.Errorf("entry %d has changed: %v", want.Index, err)
			}
		}
	})
}
