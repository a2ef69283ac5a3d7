package server

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/transport"
)

const causeNoLeader = "this node cannot reach a leader with a majority"

// Submit decides commands in order, on whichever node leads.
func (n *Node) Submit(ctx context.Context, requests []api.Request) (replies []api.Reply) {
	defer func(began time.Time) { n.meter.Answered(replies, time.Since(began)) }(time.Now())
	end, ok := n.begin()
	if !ok {
		return slices.Repeat([]api.Reply{unavailable("this node is shutting down")}, len(requests))
	}
	defer end()
	ctx, cancel := n.bound(ctx, n.config.RequestTimeout)
	defer cancel()
	if len(requests) > 0 && !n.atLeader(ctx, func(attempt context.Context, leader string) bool {
		if leader == n.config.ID {
			replies = n.lead(ctx, requests)
		} else {
			replies = n.forward(attempt, leader, requests)
		}
		return len(replies) > 0
	}) {
		return slices.Repeat([]api.Reply{unavailable(causeNoLeader)}, len(requests))
	}
	return replies
}

// forward returns the leader's replies, or none if it certainly did nothing.
// After a doubt it does not try again: a REPLAY would not tell this node whether
// the first sending was its own or an earlier one, and only the client knows.
func (n *Node) forward(ctx context.Context, leader string, requests []api.Request) []api.Reply {
	replies, err := call[[]api.Reply](ctx, n, leader, methodSubmit, requests)
	switch {
	case errors.Is(err, transport.ErrPeerUnreached):
		return nil
	case err != nil, len(replies) != 0 && len(replies) != len(requests):
		n.log.Debug("lost a forwarded request", "leader", leader, "error", err)
		return slices.Repeat([]api.Reply{unknown("the leader did not answer")}, len(requests))
	}
	return replies
}

func (n *Node) answerSubmit(ctx context.Context, requests []api.Request) ([]api.Reply, error) {
	end, ok := n.begin()
	if !ok {
		return nil, nil // as from a node that does not lead, which it soon won't
	}
	defer end()
	return n.lead(ctx, requests), nil
}
