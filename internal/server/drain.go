package server

import (
	"context"

	"github.com/hashicorp/raft"
)

// Shutdown is Close with notice: the node reports itself unready, hands over the
// lead if it has it, and finishes the commands that it has taken, all within
// twice the request timeout.
func (n *Node) Shutdown(ctx context.Context) error {
	ctx, cancel := n.bound(ctx, 2*n.config.RequestTimeout)
	defer cancel()
	n.draining.Store(true)
	n.awaitIdle(ctx)
	if n.raft.State() == raft.Leader && len(n.voters()) > 1 {
		// Raft picks the voter whose log is longest.
		if err := n.await(ctx, n.raft.LeadershipTransfer); err != nil {
			n.log.Warn("could not hand over the lead, so the others will elect", "error", err)
		} else {
			// The successor may need this node's vote.
			_, _ = n.leader.Await(ctx, func(r reign) bool { return r.id != "" && r.id != n.config.ID })
		}
	}
	return n.Close()
}

// begin counts a piece of work that Shutdown waits for, unless the node is draining.
func (n *Node) begin() (end func(), ok bool) {
	add := func(change int) { n.busy.Update(func(count *int) bool { *count += change; return *count == 0 }) }
	if add(1); n.draining.Load() {
		add(-1)
		return nil, false
	}
	return func() { add(-1) }, true
}

func (n *Node) awaitIdle(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, n.config.RequestTimeout)
	defer cancel()
	_, _ = n.busy.Await(ctx, func(count int) bool { return count == 0 })
}
