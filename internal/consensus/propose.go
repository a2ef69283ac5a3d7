package consensus

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/raft"
)

// maxFutures caps the goroutines that wait on Raft, since a future may never
// return (hashicorp/raft#498).
const maxFutures = 64

var (
	// ErrNotLeader reports a call that only the leader can serve.
	ErrNotLeader = raft.ErrNotLeader
	// ErrNotSubmitted reports an entry that was not passed to Raft.
	ErrNotSubmitted = errors.New("not submitted to Raft")
)

// NotAppended reports whether an error of Propose proves that the entry is in
// no log. After any other error, the entry may still commit.
func NotAppended(err error) bool {
	return errors.Is(err, ErrNotSubmitted) || errors.Is(err, raft.ErrNotLeader) ||
		errors.Is(err, raft.ErrEnqueueTimeout) || errors.Is(err, raft.ErrLeadershipTransferInProgress)
}

// Propose appends an entry, and returns the StateMachine's result once the entry
// is committed and applied here. The caller must not change entry afterwards.
func (n *Node) Propose(ctx context.Context, entry []byte) (any, error) {
	ctx, cancel := context.WithTimeout(ctx, n.config.RequestTimeout)
	defer cancel()
	var future raft.ApplyFuture
	if err := n.await(ctx, func() raft.Future {
		future = n.raft.Apply(entry, n.config.RequestTimeout)
		return future
	}); err != nil {
		return nil, err
	}
	result := future.Response().(applyResult)
	return result.value, result.err
}

// Barrier commits an empty entry. Success proves that this node was the leader
// after the call began, and has applied all earlier entries. Raft's VerifyLeader
// would be cheaper, but it counts non-voters, and replies to heartbeats that
// were sent before the call.
func (n *Node) Barrier(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, n.config.RequestTimeout)
	defer cancel()
	n.Hurry() // a follower may be waiting to serve a read
	return n.await(ctx, func() raft.Future { return n.raft.Barrier(n.config.RequestTimeout) })
}

// SetSpares names the followers that may get their entries a little late, several at a time.
func (n *Node) SetSpares(ids []string) { n.transport.SetSpares(ids) }

// Hurry has the spares get the entries so far, and the next one, without delay.
func (n *Node) Hurry() { n.transport.Hurry() }

// Snapshot takes a snapshot now and trims the log, unless nothing has been
// applied since the node started.
func (n *Node) Snapshot(ctx context.Context) error {
	err := n.await(ctx, func() raft.Future { return n.raft.Snapshot() })
	if errors.Is(err, raft.ErrNothingNewToSnapshot) {
		return nil
	}
	return err
}

// await submits something to Raft, and waits for it until ctx ends or the node stops.
func (n *Node) await(ctx context.Context, submit func() raft.Future) error {
	select {
	case n.futures <- struct{}{}:
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", ErrNotSubmitted, ctx.Err())
	}
	result := make(chan error, 1)
	go func() {
		result <- submit().Error()
		<-n.futures
	}()
	select {
	case err := <-result:
		n.checkStuckTransfer(err)
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-n.config.Done:
		return raft.ErrRaftShutdown
	}
}
