package server

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/cain42/cain/internal/consensus"
	"github.com/cain42/cain/internal/util/watch"
)

// replyTimeout is how long Close waits for replies that are being sent.
const replyTimeout = time.Second

// Shutdown is a graceful Close: the node reports that it is not ready, finishes
// the commands that it has taken, and transfers leadership if it is the leader,
// all within twice the request timeout.
func (n *Node) Shutdown(ctx context.Context) error {
	ctx, cancel := n.withTimeout(ctx, 2*n.config.RequestTimeout)
	defer cancel()
	n.requests.drain(ctx, n.config.RequestTimeout)
	if n.raft.IsLeader() && len(n.members.Voters()) > 1 {
		if err := n.raft.TransferLeadership(ctx); err != nil {
			n.log.Warn("could not transfer leadership, so the others will hold an election", "error", err)
		} else {
			// The next leader may need this node's vote.
			_, _ = n.raft.Leader().Await(ctx, func(l consensus.Leader) bool { return l.ID != "" && l.ID != n.config.ID })
			// Commands that followers forwarded before they heard of it must be answered, or their outcome is unknown.
			watch.Sleep(ctx, n.config.HeartbeatTimeout)
		}
	}
	return n.Close()
}

// Close stops the node and releases its ports and data. It may be repeated.
func (n *Node) Close() error { return n.close() }

// release closes whatever open has created, even if open failed.
func (n *Node) release() error {
	n.stop(errClosed)
	if n.raft == nil {
		return nil
	}
	n.raft.Stop()
	n.listeners.closePeers()
	if n.api != nil {
		ctx, cancel := context.WithTimeout(context.Background(), replyTimeout)
		defer cancel()
		_ = n.api.Shutdown(ctx)
		n.api.Close()
	}
	n.listeners.closeAPI()
	err := n.raft.Wait()
	n.workers.Wait()
	if n.history != nil {
		err = errors.Join(err, n.history.Close())
	}
	if n.replica != nil {
		err = errors.Join(err, n.replica.Journal.Close())
	}
	return errors.Join(err, n.raft.Close())
}

// A requestCounter counts the requests that Shutdown waits for.
type requestCounter struct {
	draining atomic.Bool
	running  watch.Value[int]
}

// begin counts a request, unless the node is draining.
func (r *requestCounter) begin() (end func(), ok bool) {
	add := func(change int) { r.running.Update(func(count *int) bool { *count += change; return *count == 0 }) }
	if add(1); r.draining.Load() {
		add(-1)
		return nil, false
	}
	return func() { add(-1) }, true
}

// drain refuses new requests, and waits for those that are running.
func (r *requestCounter) drain(ctx context.Context, timeout time.Duration) {
	r.draining.Store(true)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	_, _ = r.running.Await(ctx, func(count int) bool { return count == 0 })
}
