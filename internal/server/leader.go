package server

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/raft"
)

// maxFutures caps the goroutines that wait on Raft, since a future that is
// given up on may never return (hashicorp/raft#498).
const maxFutures = 64

var errNotSubmitted = errors.New("not handed to Raft")

// A reign is this node's belief about who leads.
type reign struct {
	id   string          // empty while nobody is known to
	over context.Context // ends once another node is known to have taken over
}

// followLeaders keeps n.leader up to date.
func (n *Node) followLeaders(ctx context.Context) {
	// One observation waiting is enough, since the leader is read afresh.
	changes := make(chan raft.Observation, 1)
	n.raft.RegisterObserver(raft.NewObserver(changes, false, func(o *raft.Observation) bool {
		_, ok := o.Data.(raft.LeaderObservation)
		return ok
	}))
	last, end := reign{over: ctx}, func() {}
	for {
		_, id := n.raft.LeaderWithID()
		if id != "" && string(id) != last.id {
			end()
			over, cancel := context.WithCancel(ctx)
			last, end = reign{string(id), over}, cancel
			n.log.Info("new leader", "id", id)
		}
		n.leader.Set(reign{string(id), last.over})
		select {
		case <-changes:
		case <-ctx.Done():
			end()
			return
		}
	}
}

// atLeader calls try with each leader that it hears of, until try returns true.
// The context that try gets also ends when that leader is replaced. No try
// begins after half the request timeout: a prompt "certainly not applied" is
// worth more to a client than a late try that may end in doubt.
func (n *Node) atLeader(ctx context.Context, try func(ctx context.Context, leader string) bool) bool {
	search, stop := context.WithTimeout(ctx, n.config.RequestTimeout/2)
	defer stop()
	for {
		leader, err := n.leader.Await(search, func(r reign) bool { return r.id != "" })
		if err != nil {
			return false
		}
		attempt, cancel := context.WithCancel(ctx)
		release := context.AfterFunc(leader.over, cancel)
		done := try(attempt, leader.id)
		release()
		cancel()
		if done || !pause(search, retryPause) {
			return done
		}
	}
}

// Leads reports whether this node believes that it leads.
func (n *Node) Leads() bool { return n.raft.State() == raft.Leader }

// leading reports whether this node believes that it leads, and has applied all
// that its predecessors committed.
func (n *Node) leading() bool {
	return n.raft.State() == raft.Leader && n.established.Get() == n.raft.CurrentTerm()
}

// await submits something to Raft and waits for it, but no longer than ctx or the node.
func (n *Node) await(ctx context.Context, submit func() raft.Future) error {
	select {
	case n.futures <- struct{}{}:
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", errNotSubmitted, ctx.Err())
	}
	result := make(chan error, 1)
	go func() {
		result <- submit().Error()
		<-n.futures
	}()
	select {
	case err := <-result:
		n.watchTransfer(err)
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-n.ctx.Done():
		return raft.ErrRaftShutdown
	}
}

// barrier commits an empty entry. Success shows that this node led after the
// call began, and has applied everything before.
func (n *Node) barrier(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, n.config.RequestTimeout)
	defer cancel()
	return n.await(ctx, func() raft.Future { return n.raft.Barrier(n.config.RequestTimeout) })
}

// neverAppended reports whether an error of await shows that the entry is not in any log.
func neverAppended(err error) bool {
	return errors.Is(err, errNotSubmitted) || errors.Is(err, raft.ErrNotLeader) ||
		errors.Is(err, raft.ErrEnqueueTimeout) || errors.Is(err, raft.ErrLeadershipTransferInProgress)
}
