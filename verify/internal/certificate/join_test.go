package certificate

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"math/bits"
	"testing"
)

// A history's records are their own indexes, but for one that differs.
type history struct{ size, differs int64 }

func (h history) record(index int64) string { return fmt.Sprint(index, index == h.differs) }

// tree returns the hash of a range and the path of one of its records, as RFC 6962 defines them.
func (h history) tree(from, to, index int64) (hash [sha256.Size]byte, path string) {
	if to-from == 1 {
		return sha256.Sum256([]byte("\x00" + h.record(from))), ""
	}
	middle := from + 1<<(bits.Len64(uint64(to-from-1))-1)
	left, path := h.tree(from, middle, index)
	right, rightPath := h.tree(middle, to, index)
	sibling := right
	if index >= middle {
		path, sibling = rightPath, left
	}
	return sha256.Sum256([]byte("\x01" + string(left[:]) + string(right[:]))), path + "\n" + base64.StdEncoding.EncodeToString(sibling[:])
}

func (h history) prefix(index int64) Prefix {
	_, path := h.tree(0, h.size, index)
	return (&Checkpoint{Size: h.size}).PrefixOf(&Receipt{Index: index, Record: h.record(index), Proof: "format\nindex" + path + "\n\nnote"})
}

func TestJoinsOfAllSmallJournals(t *testing.T) {
	const largest = 13
	for size := int64(1); size <= largest; size++ {
		for last := range size {
			earlier := history{size, -1}.prefix(last)
			for next := last; next < largest; next++ {
				for _, laterSize := range []int64{next + 1, largest} {
					for differs := int64(-1); differs < laterSize; differs++ {
						join, changed := earlier.JoinTo(history{laterSize, differs}.prefix(next)), 0 <= differs && differs <= last
						if changed && join == Extends || !changed && join == DiffersBefore ||
							join == DiffersAround && (differs < 0 || differs >= min(size, next)) || join == Unknown && next <= size {
							t.Fatalf("record %d of %d, then %d of %d, with another record %d: %d", last, size, next, laterSize, differs, join)
						}
					}
				}
			}
		}
	}
}
