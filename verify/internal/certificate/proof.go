package certificate

import (
	"bytes"
	"crypto/sha256"
	"strconv"
	"strings"

	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/wire"
)

// A Receipt is a record with the proof that a cluster journaled it.
type Receipt struct {
	Index  int64  `json:"index"`
	Roster int64  `json:"roster"`
	Record string `json:"record"`
	Proof  string `json:"proof"`
	// Details were stored beside the record, which has their digest.
	Details string `json:"details"`
}

// Check verifies a receipt and returns its checkpoint. If that is the one
// known, which may be nil, its signatures are not checked again.
func (c *Chain) Check(r *Receipt, known *Checkpoint) (*Checkpoint, error) {
	head, note, _ := strings.Cut(r.Proof, "\n\n")
	lines := strings.SplitN(head, "\n", 2+64) // a longer path leaves a last line that is not a hash
	if lines[0] != "c2sp.org/tlog-proof@v1" {
		return nil, failure.Unsupported.Errorf("the proof is not a c2sp.org/tlog-proof@v1")
	}
	if len(lines) < 2 || lines[1] != "index "+strconv.FormatInt(r.Index, 10) {
		return nil, failure.Proof.Errorf("the proof is not for index %d", r.Index)
	}
	if known == nil || known.Note != note || known.Roster != r.Roster {
		var err error
		if known, err = c.Open(note, r.Roster); err != nil {
			return nil, err
		}
	}
	if !known.includes(r.Index, r.Record, lines[2:]) {
		return nil, failure.Proof.Errorf("the record is not entry %d of the journal that the nodes signed", r.Index)
	}
	return known, nil
}

// includes climbs from a leaf to the root of an RFC 6962 tree. At each level, at is the node's
// position and last the last node's; a last node with no sibling moves up as it is.
func (c *Checkpoint) includes(index int64, record string, path []string) bool {
	if index < 0 || index >= c.Size {
		return false
	}
	hash := sha256.Sum256(append([]byte{0}, record...))
	for at, last := index, c.Size-1; last > 0; at, last = at/2, last/2 {
		if at == last && at%2 == 0 {
			continue
		}
		if len(path) == 0 {
			return false
		}
		left, right := hash[:], wire.Base64(path[0], sha256.Size)
		if right == nil {
			return false
		}
		if at%2 == 1 {
			left, right = right, left
		}
		parent := [1 + 2*sha256.Size]byte{1}
		copy(parent[1:], left)
		copy(parent[1+sha256.Size:], right)
		hash, path = sha256.Sum256(parent[:]), path[1:]
	}
	return len(path) == 0 && bytes.Equal(hash[:], c.Root)
}
