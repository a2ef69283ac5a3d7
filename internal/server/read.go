package server

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/raft"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/failpoint"
)

// Read answers a query from this node's state, once that holds all that was
// committed before the call.
func (n *Node) Read(ctx context.Context, token contract.Signed, q api.Query) api.Reply {
	waitMS := min(max(q.WaitMS, 0), api.MaxWaitMS)
	patience, cancel := n.bound(ctx, time.Duration(waitMS)*time.Millisecond)
	defer cancel()
	for {
		_, leaderChanged := n.leader.Watch()
		if !failpoint.Planted(failpoint.StaleRead) && n.sync(ctx) != nil {
			return unavailable(causeNoLeader)
		}
		tenant, refusal := n.openToken(token)
		if refusal != nil {
			return *refusal
		}
		if reply, final := n.watchRead(patience, leaderChanged, tenant, token.Key, q); final {
			return reply
		}
	}
}

// watchRead evaluates a query after each entry for as long as it waits. It
// gives up when the leader changes: a node that is cut off would otherwise go
// on saying "not cancelled" about a mission that is.
func (n *Node) watchRead(patience context.Context, leaderChanged <-chan struct{}, tenant string, key contract.Key, q api.Query) (reply api.Reply, final bool) {
	for {
		_, applied := n.replica.progress.Watch()
		waiting := false
		err := n.replica.view(func(state *fsm.State) { reply, waiting = state.Read(tenant, key, q, n.clock.Now(state.Now())) })
		if err != nil || n.ctx.Err() != nil {
			return unavailable("this node has stopped"), true
		}
		if !waiting || patience.Err() != nil {
			return reply, true
		}
		select {
		case <-applied:
		case <-patience.Done():
		case <-leaderChanged:
			return reply, false
		}
	}
}

// now returns the cluster's time. Until a sync, a node that has just started has
// only its own clock to go by, which may be wrong.
func (n *Node) now() int64 {
	var logTime int64
	_ = n.replica.view(func(state *fsm.State) { logTime = state.Now() })
	return n.clock.Now(logTime)
}

// openToken checks all of a read token but whose key it is, and returns its
// tenant. Its verdict stands only after a sync.
func (n *Node) openToken(signed contract.Signed) (string, *api.Reply) {
	invalid := func(format string, args ...any) (string, *api.Reply) {
		return "", new(api.Refusalf(api.CodeTokenInvalid, format, args...))
	}
	token, err := contract.Open[api.ReadToken](signed, contract.DomainReadToken, signed.Key)
	switch now := n.now(); {
	case err != nil:
		return invalid("the read token is not valid: %v", err)
	case token.Cluster != n.config.Trust.Cluster():
		return invalid("the read token is for cluster %.80q, and this is %s; check the profile", token.Cluster, n.config.Trust.Cluster())
	case token.ExpiresAt <= now:
		return invalid("the read token has expired; sign a new one")
	case token.ExpiresAt > now+api.MaxReadTokenLifeMS:
		return invalid("the read token expires more than 12 hours from now; sign a shorter one, and check your clock")
	}
	return token.Tenant, nil
}

// sync waits until this node has applied all that was committed before the call.
func (n *Node) sync(ctx context.Context) error {
	ctx, cancel := n.bound(ctx, n.config.RequestTimeout)
	defer cancel()
	if err := n.requireTime(ctx); err != nil {
		return err
	}
	index, err := n.readIndexes.do(ctx)
	if err == nil {
		_, err = n.replica.progress.Await(ctx, func(p progress) bool { return p.index >= index })
	}
	return err
}

// leaderIndex asks the leader how far this node must come to be current.
func (n *Node) leaderIndex(ctx context.Context) (index uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, n.config.RequestTimeout)
	defer cancel()
	if !n.atLeader(ctx, func(ctx context.Context, leader string) bool {
		if leader == n.config.ID {
			index, err = n.barriers.do(ctx)
		} else {
			index, err = call[uint64](ctx, n, leader, methodReadIndex, struct{}{})
		}
		return err == nil
	}) {
		return 0, errors.New(causeNoLeader)
	}
	return index, nil
}

// barrierIndex returns the leader's applied index after a barrier. VerifyLeader
// would be cheaper, but it counts replies to heartbeats sent before the call.
func (n *Node) barrierIndex(ctx context.Context) (uint64, error) {
	if !n.leading() {
		return 0, raft.ErrNotLeader
	}
	if err := n.barrier(ctx); err != nil {
		return 0, err
	}
	// A barrier also passes entries that a stopped replica has skipped.
	var index uint64
	err := n.replica.view(func(*fsm.State) { index = n.replica.progress.Get().index })
	return index, err
}
