package cosign

import (
	"context"
	"errors"
	"fmt"

	"github.com/cain42/cain/internal/failpoint"
	"github.com/cain42/cain/quorum"
)

// ErrDiverged reports a journal that is not the majority's.
var ErrDiverged = errors.New("this node's journal differs from the majority's")

// A Request asks a node to sign its own checkpoint at Size.
type Request struct {
	Size int64 `json:"size"`
	// Majority is shown to a node that has disagreed with it.
	Majority *Majority `json:"majority,omitzero"`
}

// A Majority is the root that most nodes signed, with their signatures.
type Majority struct {
	Root       [32]byte          `json:"root"`
	Signatures map[string][]byte `json:"signatures"`
}

// A Response is a node's own root, and its signature on that checkpoint.
type Response struct {
	Root      [32]byte `json:"root"`
	Signature []byte   `json:"signature"`
}

// Answer signs this node's checkpoint for a peer, once its journal has that size.
func (c *Cosigner) Answer(ctx context.Context, request Request) (Response, error) {
	own, err := c.HeadAt(ctx, request.Size)
	if err != nil {
		return Response{}, err
	}
	if m := request.Majority; m != nil && m.Root != own.Root && m.verified(own) {
		err := diverged(own.Checkpoint, m.Root)
		c.Diverged(err)
		return Response{}, err
	}
	failpoint.Reach(failpoint.BeforeCosign)
	signature, err := own.Sign(c.Signer)
	failpoint.Reach(failpoint.AfterCosign)
	return Response{own.Root, signature}, err
}

// verified checks the signatures, so that a single peer cannot stop this node.
func (m *Majority) verified(own Head) bool {
	theirs := own.Checkpoint
	theirs.Root = m.Root
	signers := 0
	for _, node := range own.Roster.Nodes {
		if theirs.SignedBy(node.Key, m.Signatures[node.ID]) {
			signers++
		}
	}
	return signers >= own.Roster.Majority()
}

func diverged(own quorum.Checkpoint, majority [32]byte) error {
	return fmt.Errorf("%w: at %d records its root is %x and theirs %x", ErrDiverged, own.Size, own.Root, majority)
}
