package backup

import (
	"context"
	"errors"
	"time"

	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/server/cosign"
	"github.com/cain42/cain/internal/server/peers"
	"github.com/cain42/cain/internal/server/refusal"
	"github.com/cain42/cain/internal/server/replica"
	"github.com/cain42/cain/internal/util/watch"
)

const retryInterval = 20 * time.Millisecond

// Capture takes a replica's state together with its checkpoint. Its errors name
// no file, so they can be shown to a client.
func Capture(r *replica.Replica, node clusterdir.NodeIdentity) (*Source, error) {
	if r.MissingRecords() > 0 {
		return nil, errors.New("this node has not fetched all of the older records")
	}
	var p replica.Progress
	var state func() []byte
	switch err := r.View(func(s *fsm.State) { p, state = r.Progress().Get(), s.Capture() }); {
	case err != nil:
		return nil, errors.New(refusal.Stopped)
	case p.Trust == nil:
		return nil, errors.New("this node has no records")
	}
	if own, listed := p.Trust.Current().Node(node.ID); !listed || own.Key != node.Signer.Key() {
		return nil, errors.New("this node is not in the roster, so it cannot sign a backup")
	}
	return &Source{Node: node.ID, Signer: node.Signer, Trust: p.Trust, State: state(),
		Checkpoint: p.Head().Checkpoint, Journal: r.Journal}, nil
}

// Certify gets a majority's signatures on exactly the source's checkpoint. The
// cosigner cannot supply them, since it always certifies the latest size.
func (s *Source) Certify(ctx context.Context, client *peers.Client) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	roster := s.Trust.Current()
	type answer struct {
		id        string
		signature []byte // nil unless valid
	}
	answers := make(chan answer, len(roster.Nodes))
	for _, node := range roster.Nodes {
		go func() {
			a := answer{id: node.ID}
			if signature := s.signatureOf(ctx, client, node.ID); s.Checkpoint.SignedBy(node.Key, signature) {
				a.signature = signature
			}
			answers <- a
		}()
	}
	signatures := map[string][]byte{}
	for range roster.Nodes {
		if a := <-answers; a.signature != nil {
			signatures[a.id] = a.signature
		}
		if len(signatures) >= roster.Majority() {
			s.Signatures = signatures
			return nil
		}
	}
	return errors.New("a majority did not sign the checkpoint in time")
}

// signatureOf returns a node's signature on its own checkpoint of that size, or nil.
func (s *Source) signatureOf(ctx context.Context, client *peers.Client, id string) []byte {
	if id == s.Node {
		signature, _ := s.Checkpoint.Sign(s.Signer)
		return signature
	}
	for {
		response, err := peers.Cosign.Call(ctx, client, id, cosign.Request{Size: s.Checkpoint.Size})
		if err == nil || !watch.Sleep(ctx, retryInterval) {
			return response.Signature
		}
	}
}
