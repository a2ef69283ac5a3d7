package quorum

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/cj1"
)

// originPrefix also keeps a checkpoint from being accepted as a signed record, whose domain
// starts "CAIN42/".
const originPrefix = "cain/"

// maxSize is the largest size that a record can state. Past 2^62, tlog.CheckRecord would overflow.
const maxSize = cj1.MaxInt

// A Checkpoint states the RFC 6962 root of the first Size records of a cluster's journal.
type Checkpoint struct {
	Cluster string
	Size    int64
	Root    [32]byte
}

// Text returns the C2SP checkpoint: the origin cain/<cluster>, the size and the root, a line each.
func (c Checkpoint) Text() string {
	return fmt.Sprintf("%s%s\n%d\n%s\n", originPrefix, c.Cluster, c.Size, base64.StdEncoding.EncodeToString(c.Root[:]))
}

// Sign returns a node's 64-byte signature on the checkpoint.
func (c Checkpoint) Sign(signer contract.Signer) ([]byte, error) {
	if !contract.ValidName(c.Cluster) || c.Size < 0 {
		return nil, fmt.Errorf("cannot sign a checkpoint of cluster %.80q and size %d", c.Cluster, c.Size)
	}
	return signer.Sign([]byte(c.Text()))
}

// SignedBy reports whether signature is key's on the checkpoint.
func (c Checkpoint) SignedBy(key contract.Key, signature []byte) bool {
	return key.Verify([]byte(c.Text()), signature)
}

// Note returns the checkpoint as a signed note, given signatures by node id. Nodes outside the
// roster are left out, and the rest must be a majority. Check each signature with SignedBy as
// it arrives: Note doesn't, and one wrong signature invalidates the note.
func (c Checkpoint) Note(roster Roster, signatures map[string][]byte) (string, error) {
	if c.Cluster != roster.Cluster {
		return "", fmt.Errorf("the checkpoint is of cluster %.80q, the roster of %.80q", c.Cluster, roster.Cluster)
	}
	n := note.Note{Text: c.Text()}
	for _, node := range roster.Nodes {
		signature, ok := signatures[node.ID]
		if !ok {
			continue
		}
		if len(signature) != ed25519.SignatureSize {
			return "", fmt.Errorf("the signature of node %s has %d bytes, not %d", node.ID, len(signature), ed25519.SignatureSize)
		}
		id := noteVerifier{node}.KeyHash()
		encoded := base64.StdEncoding.EncodeToString(append(binary.BigEndian.AppendUint32(nil, id), signature...))
		n.Sigs = append(n.Sigs, note.Signature{Name: node.ID, Hash: id, Base64: encoded})
	}
	if len(n.Sigs) < roster.Majority() {
		return "", errNoMajority(roster, len(n.Sigs))
	}
	text, err := note.Sign(&n)
	return string(text), err
}

func errNoMajority(roster Roster, signers int) error {
	return fmt.Errorf("the checkpoint is signed by %d of the %d nodes of roster %d; it needs %d",
		signers, len(roster.Nodes), roster.Seq, roster.Majority())
}

// noteVerifier replaces note.NewVerifier, which does not follow ZIP-215.
type noteVerifier struct{ node Node }

func (v noteVerifier) Name() string { return v.node.ID }

func (v noteVerifier) KeyHash() uint32 {
	const typeEd25519 = "\x01"
	sum := sha256.Sum256(slices.Concat([]byte(v.node.ID+"\n"+typeEd25519), v.node.Key.Bytes()))
	return binary.BigEndian.Uint32(sum[:])
}

func (v noteVerifier) Verify(message, signature []byte) bool {
	return v.node.Key.Verify(message, signature)
}

// OpenCheckpoint returns the checkpoint in a signed note, if a majority of the roster signed it.
func OpenCheckpoint(text string, roster Roster) (Checkpoint, error) {
	verifiers := make([]note.Verifier, len(roster.Nodes))
	for i, node := range roster.Nodes {
		verifiers[i] = noteVerifier{node}
	}
	n, err := note.Open([]byte(text), note.VerifierList(verifiers...))
	if _, none := errors.AsType[*note.UnverifiedNoteError](err); none {
		return Checkpoint{}, errNoMajority(roster, 0)
	} else if err != nil {
		return Checkpoint{}, fmt.Errorf("open the checkpoint: %w", err)
	}
	// Open succeeds with a single signature. It lists each verifier once, and a roster's are distinct.
	if len(n.Sigs) < roster.Majority() {
		return Checkpoint{}, errNoMajority(roster, len(n.Sigs))
	}
	return parseCheckpoint(n.Text, roster.Cluster)
}

// parseCheckpoint accepts only what Text writes.
func parseCheckpoint(text, cluster string) (Checkpoint, error) {
	origin, rest, _ := strings.Cut(text, "\n")
	if origin != originPrefix+cluster {
		return Checkpoint{}, fmt.Errorf("the checkpoint's origin is %.80q, not %s%s", origin, originPrefix, cluster)
	}
	sizeLine, rootLine, _ := strings.Cut(rest, "\n")
	size, sizeErr := strconv.ParseInt(sizeLine, 10, 64)
	root, rootErr := base64.StdEncoding.DecodeString(rootLine)
	c := Checkpoint{Cluster: cluster, Size: size}
	copy(c.Root[:], root)
	if sizeErr != nil || rootErr != nil || size < 0 || size > maxSize || c.Text() != text {
		return Checkpoint{}, errors.New("the checkpoint is not three lines of origin, size and root")
	}
	return c, nil
}
