package server

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/server/backup"
	"github.com/cain42/cain/internal/server/cosign"
	"github.com/cain42/cain/quorum"
)

// Backup streams to an admin a backup of all that was committed before the call.
func (n *Node) Backup(ctx context.Context, token contract.Signed, out io.Writer) api.Reply {
	if n.sync(ctx) != nil {
		return unavailable(causeNoLeader)
	}
	tenant, refusal := n.openToken(token)
	if refusal != nil {
		return *refusal
	}
	if refusal := n.mayBackUp(tenant, token.Key); refusal != nil {
		return *refusal
	}
	source, err := captureBackup(n.replica, &n.config)
	if err != nil {
		return unavailable(err.Error())
	}
	if source.Signatures = n.gatherSignatures(ctx, source.Checkpoint, source.Trust.Current()); source.Signatures == nil {
		return unavailable("a majority did not sign the checkpoint in time")
	}
	if err := source.Write(out); err != nil {
		n.log.Warn("a backup was cut short", "error", n.replica.checkRead(err))
		return unavailable("this node could not finish the backup")
	}
	n.log.Info("served a backup", "admin", token.Key, "records", source.Checkpoint.Size)
	return api.Success(nil)
}

func (n *Node) mayBackUp(tenant string, key contract.Key) *api.Reply {
	switch trust := n.replica.progress.Get().trust; {
	case trust == nil:
		return new(unavailable("the cluster has no records yet"))
	case slices.Contains(trust.Current().Admins, key):
		return nil
	case n.knows(tenant, key):
		return new(api.Refusal(api.CodeForbidden, &api.Details{Cause: "ROLE", Names: []string{"cluster admin"}}))
	}
	return new(api.Refusal(api.CodeUnknownKey, nil))
}

// captureBackup takes a replica's state together with its checkpoint. Its errors name no file.
func captureBackup(r *replica, config *Config) (*backup.Source, error) {
	if len(r.journal.Missing()) > 0 {
		return nil, errors.New("this node has not fetched all of the older records")
	}
	var p progress
	var state []byte
	switch err := r.view(func(s *fsm.State) { p, state = r.progress.Get(), s.Snapshot() }); {
	case err != nil:
		return nil, errors.New("this node has stopped")
	case p.trust == nil:
		return nil, errors.New("this node has no records")
	}
	if own, listed := p.trust.Current().Node(config.ID); !listed || own.Key != config.Signer.Key() {
		return nil, errors.New("this node is not in the roster, so it cannot vouch for a backup")
	}
	return &backup.Source{Node: config.ID, Signer: config.Signer, Trust: p.trust, State: state,
		Checkpoint: p.head().Checkpoint, Journal: r.journal}, nil
}

// gatherSignatures returns a majority's signatures on exactly this checkpoint,
// or nil. The cosigner's own rounds are at whatever size is the latest.
func (n *Node) gatherSignatures(ctx context.Context, checkpoint quorum.Checkpoint, roster quorum.Roster) map[string][]byte {
	ctx, cancel := n.bound(ctx, n.config.RequestTimeout)
	defer cancel()
	type answer struct {
		node      quorum.Node
		signature []byte
	}
	answers := make(chan answer, len(roster.Nodes))
	for _, node := range roster.Nodes {
		go func() { answers <- answer{node, n.signatureOf(ctx, node.ID, checkpoint)} }()
	}
	signatures := map[string][]byte{}
	for range roster.Nodes {
		if a := <-answers; checkpoint.SignedBy(a.node.Key, a.signature) {
			signatures[a.node.ID] = a.signature
		}
		if len(signatures) >= roster.Majority() {
			return signatures
		}
	}
	return nil
}

// signatureOf returns a node's signature on its own checkpoint of that size, or nil.
func (n *Node) signatureOf(ctx context.Context, id string, checkpoint quorum.Checkpoint) []byte {
	if id == n.config.ID {
		signature, _ := checkpoint.Sign(n.config.Signer)
		return signature
	}
	for {
		response, err := n.cosigner.Ask(ctx, id, cosign.Request{Size: checkpoint.Size})
		if err == nil || !pause(ctx, retryPause) {
			return response.Signature
		}
	}
}
