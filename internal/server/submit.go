package server

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/server/peers"
	"github.com/cain42/cain/internal/server/refusal"
	"github.com/cain42/cain/internal/util/inflight"
	"github.com/cain42/cain/internal/util/watch"
	"github.com/cain42/cain/transport"
)

// Submit decides commands in order, on the leader.
func (n *Node) Submit(ctx context.Context, requests []api.Request) (replies []api.Reply) {
	defer func(began time.Time) { n.meter.Answered(replies, time.Since(began)) }(time.Now())
	end, ok := n.requests.begin()
	if !ok {
		return slices.Repeat([]api.Reply{refusal.Unavailable("this node is shutting down")}, len(requests))
	}
	defer end()
	if err := n.health.stuck(); err != nil && n.raft.IsLeader() {
		return slices.Repeat([]api.Reply{refusal.Unavailable(err.Error())}, len(requests))
	}
	ctx, cancel := n.withTimeout(ctx, n.config.RequestTimeout)
	defer cancel()
	if len(requests) > 0 && !n.atLeader(ctx, func(attempt context.Context, leader string) bool {
		if leader == n.config.ID {
			replies = n.leader.decide(ctx, requests)
		} else {
			// A leader that hands over is replaced at once, and may still be about to answer.
			call, cancel := outlast(ctx, attempt, n.config.HeartbeatTimeout)
			defer cancel()
			replies = n.forward(call, leader, requests)
		}
		return len(replies) > 0
	}) {
		return slices.Repeat([]api.Reply{refusal.Unavailable(refusal.NoLeader)}, len(requests))
	}
	return replies
}

// outlast returns a child of ctx that also ends with other, but not before it is minAge old.
func outlast(ctx, other context.Context, minAge time.Duration) (context.Context, context.CancelFunc) {
	earliest := time.Now().Add(minAge)
	ctx, cancel := context.WithCancel(ctx)
	release := context.AfterFunc(other, func() {
		watch.Sleep(ctx, time.Until(earliest))
		cancel()
	})
	return ctx, func() { release(); cancel() }
}

// forward returns the leader's replies, or none if it certainly did nothing.
// After an unknown outcome it does not retry: a REPLAY would not tell this node
// whether the first attempt was its own or an earlier one, and only the client knows.
func (n *Node) forward(ctx context.Context, leader string, requests []api.Request) []api.Reply {
	replies, err := peers.Submit.Call(ctx, n.peers, leader, requests)
	switch {
	case errors.Is(err, transport.ErrPeerUnreached):
		return nil
	case errors.Is(err, inflight.ErrFull):
		return slices.Repeat([]api.Reply{api.Refusalf(api.CodeRateLimited, "the leader has too many bytes in flight; nothing was applied, so send the request again shortly")}, len(requests))
	case err != nil, len(replies) != 0 && len(replies) != len(requests):
		n.log.Debug("lost a forwarded request", "leader", leader, "error", err)
		return slices.Repeat([]api.Reply{refusal.OutcomeUnknown("the leader did not answer")}, len(requests))
	}
	return replies
}

// handleForwarded answers peers.Submit.
func (n *Node) handleForwarded(ctx context.Context, requests []api.Request) ([]api.Reply, error) {
	end, ok := n.requests.begin()
	if !ok {
		return nil, nil // the answer of a node that is not the leader, as this one soon won't be
	}
	defer end()
	if n.health.stuck() != nil {
		return nil, nil // or the command would wait for the state, long after its caller had gone
	}
	return n.leader.decide(ctx, requests), nil
}
