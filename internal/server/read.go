package server

import (
	"context"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/failpoint"
	"github.com/cain42/cain/internal/server/refusal"
)

// Read answers a query from this node's state, once that has everything that was
// committed before the call.
func (n *Node) Read(ctx context.Context, token contract.Signed, q api.Query) api.Reply {
	waitMS := min(max(q.WaitMS, 0), api.MaxWaitMS)
	waiting, cancel := n.withTimeout(ctx, time.Duration(waitMS)*time.Millisecond)
	defer cancel()
	for {
		_, leaderChanged := n.raft.Leader().Watch()
		if !failpoint.Planted(failpoint.StaleRead) && n.syncer.sync(ctx) != nil {
			return refusal.Unavailable(refusal.NoLeader)
		}
		tenant, refused := n.openToken(token)
		if refused != nil {
			return *refused
		}
		if reply, final := n.watchRead(waiting, leaderChanged, tenant, token.Key, q); final {
			return reply
		}
	}
}

// watchRead evaluates a query after each entry for as long as it waits. It
// gives up when the leader changes: a node that is cut off would otherwise go
// on saying "not cancelled" about a mission that is.
func (n *Node) watchRead(waiting context.Context, leaderChanged <-chan struct{}, tenant string, key contract.Key, q api.Query) (reply api.Reply, final bool) {
	for {
		_, applied := n.replica.Progress().Watch()
		pending := false
		var answer func(fsm.RecordReader) api.Reply
		err := n.replica.View(func(state *fsm.State) { answer, pending = state.Query(tenant, key, q, n.time.Now(state.Now())) })
		if err != nil || n.ctx.Err() != nil {
			return refusal.Unavailable(refusal.Stopped), true
		}
		if reply = answer(n.replica.ReadRecord); !pending || waiting.Err() != nil {
			return reply, true
		}
		select {
		case <-applied:
		case <-waiting.Done():
		case <-leaderChanged:
			return reply, false
		}
	}
}
