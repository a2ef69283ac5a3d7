package certificate

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"slices"
	"strconv"
	"strings"

	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/wire"
)

const (
	keyIDSize     = 4
	maxSignatures = 100
)

// A Checkpoint is a signed note that a majority of a roster signed.
type Checkpoint struct {
	Note    string
	Roster  int64
	Size    int64
	Root    []byte
	Signers []string
}

// Open verifies a note against the roster with this seq.
func (c *Chain) Open(note string, seq int64) (*Checkpoint, error) {
	if seq < 1 || seq > c.Latest() {
		return nil, failure.Roster.Errorf("the receipt names roster %d, but the rosters known are 1 to %d", seq, c.Latest())
	}
	lines := strings.SplitN(note, "\n", 5)
	if len(lines) < 5 || lines[3] != "" {
		return nil, failure.Checkpoint.Errorf("the checkpoint is not three lines, a blank one and signatures")
	}
	if lines[0] != "cain/"+c.Cluster() {
		return nil, failure.Checkpoint.Errorf("the checkpoint is of %q, not of cain/%s", lines[0], c.Cluster())
	}
	checkpoint := &Checkpoint{Note: note, Roster: seq, Size: natural(lines[1]), Root: wire.Base64(lines[2], sha256.Size)}
	if checkpoint.Size < 1 || checkpoint.Root == nil {
		return nil, failure.Checkpoint.Errorf("the checkpoint's size or root is malformed")
	}
	r := c.rosters[seq-1]
	signers, err := r.signers([]byte(strings.Join(lines[:4], "\n")), lines[4])
	if err != nil {
		return nil, err
	}
	if 2*len(signers) <= len(r.Nodes) {
		return nil, failure.Quorum.Errorf("%d of the %d nodes of roster %d signed the checkpoint, which is not a majority", len(signers), len(r.Nodes), seq)
	}
	checkpoint.Signers = signers
	return checkpoint, nil
}

// signers returns the nodes that signed text, each once. As the note format
// requires, it skips unknown keys and refuses a bad signature by a known one.
func (r *roster) signers(text []byte, block string) ([]string, error) {
	if strings.Count(block, "\n") > maxSignatures {
		return nil, failure.Checkpoint.Errorf("the checkpoint has more than %d signatures", maxSignatures)
	}
	var ids []string
	for line := range strings.Lines(block) {
		line, dashed := strings.CutPrefix(line, "— ")
		line, ended := strings.CutSuffix(line, "\n")
		id, encoded, _ := strings.Cut(line, " ")
		if !dashed || !ended || encoded == "" {
			return nil, failure.Checkpoint.Errorf("a signature line of the checkpoint is malformed")
		}
		at := slices.IndexFunc(r.Nodes, func(n node) bool { return n.ID == id })
		if at < 0 {
			continue
		}
		key, signature := r.Nodes[at].Key, wire.Base64(encoded, keyIDSize+ed25519.SignatureSize)
		keyID := sha256.Sum256(append([]byte(id+"\n\x01"), key.Bytes()...))
		if signature != nil && !bytes.HasPrefix(signature, keyID[:keyIDSize]) {
			continue
		}
		if signature == nil || !key.Verifies(text, signature[keyIDSize:]) {
			return nil, failure.Checkpoint.Errorf("node %s's signature of the checkpoint does not verify", id)
		}
		ids = append(ids, id)
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}

// natural reads a decimal with no sign or leading zero, and is -1 for any other text.
func natural(text string) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 || strconv.FormatInt(n, 10) != text {
		return -1
	}
	return n
}
