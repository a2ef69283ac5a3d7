package server

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/version"
)

// Version returns the release that this program was built from.
func Version() string { return version.String() }

// Ready returns nil if the node can serve requests, and otherwise why not.
func (n *Node) Ready() error {
	switch {
	case n.ctx.Err() != nil || n.draining.Load():
		return errClosed
	case n.leader.Get().id == "":
		return errors.New("no leader is known; a majority of the nodes must be up and reachable")
	case !n.caughtUp.Load():
		return errors.New("the node is catching up with the leader")
	}
	return nil
}

// AwaitReady waits until the node is Ready.
func (n *Node) AwaitReady(ctx context.Context) error {
	for {
		err := n.Ready()
		if err == nil {
			return nil
		}
		if n.ctx.Err() != nil || !pause(ctx, retryPause) {
			return fmt.Errorf("node %s: %w", n.config.ID, cmp.Or(n.Err(), err))
		}
	}
}

// catchUp waits for the node to be current for the first time. Raft replays
// nothing until there is a leader, so started is not ready.
func (n *Node) catchUp(ctx context.Context) {
	for ctx.Err() == nil && !n.caughtUp.Load() {
		n.caughtUp.Store(n.sync(ctx) == nil)
	}
}

// Status gives the node's own view to any key that it knows, with or without a quorum.
func (n *Node) Status(ctx context.Context, token contract.Signed) api.Reply {
	if n.refuseStranger(token) != nil { // perhaps only because this node is behind, or its clock wrong
		if n.sync(ctx) != nil {
			return unavailable(causeNoLeader)
		}
		if refusal := n.refuseStranger(token); refusal != nil {
			return *refusal
		}
	}
	n.awaitMembers(ctx)
	return api.Success(cj1.MustMarshal(n.View()))
}

func (n *Node) refuseStranger(token contract.Signed) *api.Reply {
	tenant, refusal := n.openToken(token)
	if refusal == nil && !n.knows(tenant, token.Key) {
		return new(api.Refusal(api.CodeUnknownKey, nil))
	}
	return refusal
}

func (n *Node) knows(tenant string, key contract.Key) (known bool) {
	_ = n.replica.view(func(state *fsm.State) {
		known = state.Knows(tenant, key) || state.Trust() == nil && slices.Contains(n.config.Trust.Current().Admins, key)
	})
	return known
}

// View returns the node's own view of the cluster.
func (n *Node) View() api.NodeStatus {
	p := n.replica.progress.Get()
	status := api.NodeStatus{
		Cluster:     n.config.Trust.Cluster(),
		ID:          n.config.ID,
		Role:        strings.ToLower(n.raft.State().String()),
		Leader:      n.leader.Get().id,
		Term:        int64(n.raft.CurrentTerm()),
		Ready:       n.Ready() == nil,
		JournalSize: p.size,
		Version:     Version(),
		Members:     n.currentMembers(),
	}
	if p.trust != nil {
		status.JournalRoot, status.Roster = base64.StdEncoding.EncodeToString(p.root[:]), p.trust.Current().Seq
	}
	for _, hole := range n.journal.Missing() {
		status.JournalMissing += hole.To - hole.From
	}
	return status
}
