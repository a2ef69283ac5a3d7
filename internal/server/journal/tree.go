package journal

import (
	"crypto/sha256"
	"math/bits"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

// A node is the nth complete subtree of 2^level records.
type node struct {
	level int
	n     int64
}

func (n node) records() Range  { return Range{n.n << n.level, (n.n + 1) << n.level} }
func (n node) position() int64 { return tlog.StoredHashIndex(n.level, n.n) }

// inFrontier reports whether n is one of frontierNodes(size).
func (n node) inFrontier(size int64) bool { return n.n%2 == 0 && size>>n.level == n.n+1 }

// frontierNodes lists the fewest subtrees that cover size records, largest first.
func frontierNodes(size int64) []node {
	var nodes []node
	for level := bits.Len64(uint64(size)) - 1; level >= 0; level-- {
		if size>>level&1 == 1 {
			nodes = append(nodes, node{level, size>>level - 1})
		}
	}
	return nodes
}

// A tree is all that it takes to find a log's root and to go on appending. It is immutable.
type tree struct {
	size     int64
	frontier []Hash // of frontierNodes(size)
}

func (t tree) root() Hash {
	if t.size == 0 {
		return sha256.Sum256(nil)
	}
	root := t.frontier[len(t.frontier)-1]
	for _, left := range slices.Backward(t.frontier[:len(t.frontier)-1]) {
		root = tlog.NodeHash(left, root)
	}
	return root
}

// extend returns the tree after records, and the hashes that they complete, in stored order.
func (t tree) extend(records [][]byte) (tree, []Hash) {
	size, stack := t.size, slices.Clone(t.frontier)
	stored := make([]Hash, 0, 2*len(records)+len(stack))
	for _, record := range records {
		size++
		hash := LeafHash(record)
		stored = append(stored, hash)
		for range bits.TrailingZeros64(uint64(size)) {
			hash = tlog.NodeHash(stack[len(stack)-1], hash)
			stack = stack[:len(stack)-1]
			stored = append(stored, hash)
		}
		stack = append(stack, hash)
	}
	return tree{size, stack}, stored
}

// recentRecords is how far back a proof needs no disk. It is a power of two.
const recentRecords = 1 << 15

// recentHashes holds the latest hashes of each level in a ring. A proof of a recent record needs
// old hashes too, but each of them is among the latest of its own level.
type recentHashes [64][]recentHash

type recentHash struct {
	next int64 // the node's n+1, so that an unused slot matches nothing
	hash Hash
}

func (r *recentHashes) get(n node) (Hash, bool) {
	ring := r[n.level]
	if ring == nil {
		return Hash{}, false
	}
	slot := &ring[n.n&int64(len(ring)-1)]
	return slot.hash, slot.next == n.n+1
}

func (r *recentHashes) add(n node, hash Hash) {
	if r[n.level] == nil {
		r[n.level] = make([]recentHash, max(recentRecords>>n.level, 4))
	}
	ring := r[n.level]
	ring[n.n&int64(len(ring)-1)] = recentHash{n.n + 1, hash}
}

// addRun adds the hashes that extend returned for the records from start on.
func (r *recentHashes) addRun(start int64, stored []Hash) {
	for index := start; len(stored) > 0; index++ {
		for level := range bits.TrailingZeros64(uint64(index+1)) + 1 {
			r.add(node{level, index >> level}, stored[0])
			stored = stored[1:]
		}
	}
}

func (r *recentHashes) addFrontier(t tree) {
	for i, n := range frontierNodes(t.size) {
		r.add(n, t.frontier[i])
	}
}
