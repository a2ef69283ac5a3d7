package certificate

import (
	"crypto/sha256"
	"strings"

	"github.com/cain42/cain/verify/internal/wire"
)

// A subtree is the complete one of 2^level records that starts at an index.
type subtree struct {
	level int
	from  int64
}

// A Prefix is what a verified receipt shows of the journal up to its record.
type Prefix struct {
	index int64
	// before has the subtrees that make up the journal as far as the record, and around those that contain the record.
	before, around map[subtree][sha256.Size]byte
}

// PrefixOf takes a receipt that Check has accepted under this checkpoint.
func (c *Checkpoint) PrefixOf(r *Receipt) Prefix {
	head, _, _ := strings.Cut(r.Proof, "\n\n")
	path, hash := strings.Split(head, "\n")[2:], sha256.Sum256(append([]byte{0}, r.Record...))
	p := Prefix{r.Index, map[subtree][sha256.Size]byte{{0, r.Index}: hash}, map[subtree][sha256.Size]byte{}}
	for level, at, last := 0, r.Index, c.Size-1; last > 0; level, at, last = level+1, at/2, last/2 {
		if at == last && at%2 == 0 {
			continue
		}
		left, right := hash, [sha256.Size]byte(wire.Base64(path[0], sha256.Size))
		if at%2 == 1 {
			left, right = right, left
			p.before[subtree{level, (at - 1) << level}] = left
		}
		hash, path = sha256.Sum256(append(append([]byte{1}, left[:]...), right[:]...)), path[1:]
		if at/2 < c.Size>>(level+1) {
			p.around[subtree{level + 1, at / 2 << (level + 1)}] = hash
		}
	}
	return p
}

// A Join says how the journal of one receipt relates to that of a receipt for the same or a later index.
type Join int

// The results of JoinTo.
const (
	// Extends means that the later journal has every record up to the earlier receipt's.
	Extends Join = iota
	// Unknown means that the earlier checkpoint is too short to share a subtree around its record with the later proof.
	Unknown
	// DiffersAround means that the journals differ before the later record, though perhaps only after the earlier one.
	DiffersAround
	// DiffersBefore means that they differ at the earlier record or before it.
	DiffersBefore
)

// JoinTo compares the subtrees that both proofs have.
func (p Prefix) JoinTo(later Prefix) (join Join) {
	for tree, hash := range later.before {
		before, isBefore := p.before[tree]
		around, isAround := p.around[tree]
		switch {
		case tree.from > p.index:
		case isBefore && before != hash:
			return DiffersBefore
		case isAround && around != hash:
			join = DiffersAround
		case !isBefore && !isAround:
			join = Unknown
		}
	}
	return join
}
