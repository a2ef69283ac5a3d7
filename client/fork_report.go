package client

import (
	"context"
	"fmt"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/quorum"
)

// reportConflict shows the nodes both checkpoints of a conflict, if the client has found one. The conflict
// ends when a node confirms it, or if the current roster did not sign both: it has changed, or the state file was damaged.
func (c *Client) reportConflict(ctx context.Context) error {
	last := c.checkpoints.last.Load()
	conflict := last.history.conflict.Load()
	if conflict == nil {
		return nil
	}
	trust, err := c.Rosters(ctx)
	if err != nil {
		return err
	}
	stands := true
	for _, note := range []string{last.note, *conflict} {
		if !certifiedBy(trust.Current(), note) {
			stands = false
		} else if proof := c.show(ctx, note); proof != "" {
			c.acceptFork(ctx, last.history, note, proof)
			return nil
		}
	}
	if !stands {
		c.checkpoints.restart(last.history, "")
	}
	return nil
}

// show sends a checkpoint without a command, and returns the first proof that a node replies with.
// It asks every node, because one of the other history finds nothing wrong.
func (c *Client) show(ctx context.Context, note string) string {
	ctx, cancel := context.WithTimeout(ctx, c.config.AttemptTimeout)
	defer cancel()
	proofs := make(chan string, len(c.endpoints))
	for _, to := range c.endpoints {
		go func() {
			proof, _ := c.request(ctx, to, pathCommands, "", []byte("{}"), newSeen(note, nil), func(text []byte) bool {
				var reply api.Reply
				return cj1.UnmarshalLoose(text, &reply) == nil && reply.Code != ""
			})
			proofs <- proof
		}()
	}
	for range c.endpoints {
		if proof := <-proofs; proof != "" {
			return proof
		}
	}
	return ""
}

// ReportCheckpoint shows the cluster a signed note, such as the one in a saved receipt. If it is of
// another history, the cluster stops admissions unless that fork was cleared, and the proof is returned.
// Nil is also what nodes of the previous release give, or ones that have just lost their leader.
func (c *Client) ReportCheckpoint(ctx context.Context, note string) (*quorum.Fork, error) {
	trust, err := c.Rosters(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := quorum.OpenCheckpoint(note, trust.Current()); err != nil {
		return nil, errorf(api.CodeForkInvalid, "a majority of the cluster's current roster must have signed the checkpoint: %w", err)
	}
	proof := c.show(ctx, note)
	if proof == "" {
		return nil, ctx.Err()
	}
	fork, err := c.openFork(ctx, note, proof)
	if err != nil {
		return nil, fmt.Errorf("a node's proof of a fork is wrong: %w", err)
	}
	return &fork, nil
}
