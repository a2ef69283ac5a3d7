package server

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/server/refusal"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/util/watch"
	"github.com/cain42/cain/internal/version"
)

// Version returns the release that this program was built from.
func Version() string { return version.String() }

// Ready returns nil if the node can serve requests, and otherwise why not.
func (n *Node) Ready() error {
	switch {
	case n.ctx.Err() != nil || n.requests.draining.Load():
		return errClosed
	case n.raft.Leader().Get().ID == "":
		return cmp.Or(n.history.Conflict(), errors.New("no leader is known; a majority of the nodes must be up and reachable"))
	case !n.caughtUp.Load():
		return errors.New("the node is catching up with the leader")
	}
	return n.health.problem()
}

// AwaitReady waits until the node is Ready.
func (n *Node) AwaitReady(ctx context.Context) error {
	for {
		err := n.Ready()
		if err == nil {
			return nil
		}
		if n.ctx.Err() != nil || !watch.Sleep(ctx, retryInterval) {
			return fmt.Errorf("node %s: %w", n.config.ID, cmp.Or(n.Err(), err))
		}
	}
}

// Campaign starts an election without waiting for a timeout, if the node has heard from no leader.
func (n *Node) Campaign() { n.raft.Campaign() }

// catchUp waits for the node to be current for the first time. Raft replays
// nothing until there is a leader, so a node that has started is not ready yet.
func (n *Node) catchUp(ctx context.Context) {
	for ctx.Err() == nil && !n.caughtUp.Load() {
		n.caughtUp.Store(n.syncer.sync(ctx) == nil)
	}
}

// Status gives the node's own view to any key that it knows, with or without a quorum.
func (n *Node) Status(ctx context.Context, token contract.Signed) api.Reply {
	if err := n.health.stuck(); err != nil { // the keys are in the state, but /readyz tells anyone this much
		return api.Refusalf(api.CodeUnavailable, "the node is not ready: %v", err)
	}
	if n.requireKnownKey(token) != nil { // perhaps only because this node is behind, or its clock wrong
		if n.syncer.sync(ctx) != nil {
			return refusal.Unavailable(refusal.NoLeader)
		}
		if refused := n.requireKnownKey(token); refused != nil {
			return *refused
		}
	}
	ctx, cancel := n.withTimeout(ctx, n.config.RequestTimeout)
	defer cancel()
	n.reconciler.AwaitDirectory(ctx)
	return api.Success(cj1.MustMarshal(n.View()))
}

// View returns the node's own view of the cluster.
func (n *Node) View() api.NodeStatus {
	p := n.replica.Progress().Get()
	status := api.NodeStatus{
		Cluster:        n.config.Trust.Cluster(),
		ID:             n.config.ID,
		Role:           n.raft.Role(),
		Leader:         n.raft.Leader().Get().ID,
		Term:           int64(n.raft.Term()),
		Ready:          true,
		JournalSize:    p.Size,
		Rules:          p.Rules,
		SupportedRules: n.config.supportedRules(),
		Version:        Version(),
		Members:        n.members.Members(),
		JournalMissing: n.replica.MissingRecords(),
		Webhooks:       len(n.config.Webhooks) > 0,
		Forked:         p.Forked || n.history.Unreported() != "",
	}
	if err := n.Ready(); err != nil {
		status.Ready, status.NotReady = false, err.Error()
	}
	if p.Trust != nil {
		status.JournalRoot, status.Roster = base64.StdEncoding.EncodeToString(p.Root[:]), p.Trust.Current().Seq
	}
	return status
}

// Leads reports whether this node believes that it is the leader.
func (n *Node) Leads() bool { return n.raft.IsLeader() }
