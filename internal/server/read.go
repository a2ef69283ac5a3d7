package server

import (
	"context"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/failpoint"
	"github.com/cain42/cain/internal/server/ratelimit"
	"github.com/cain42/cain/internal/server/refusal"
	"github.com/cain42/cain/internal/util/watch"
)

const (
	// A long poll looks again after each entry, but pauses so that all those of one
	// group take about 1/pollPauseFactor of a processor, and for at most maxPollPause.
	pollPauseFactor = 8
	maxPollPause    = time.Second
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
		r := &read{parts: n.parts, tenant: tenant, key: token.Key, query: q}
		if !r.identify() {
			r.evaluate() // for its refusal, which counts against nobody
			return r.reply
		}
		final := true
		reply := n.limits.read(r.who, 0, func() api.Reply {
			if refused := n.runRead(ctx, r.who, r.evaluate); refused != nil {
				return *refused
			}
			final = r.watch(waiting, leaderChanged)
			return r.reply
		})
		if final && q.Route == api.RouteErasure {
			return n.addWaitingNodes(ctx, reply)
		} else if final {
			return reply
		}
	}
}

// A read is a query, and its latest answer.
type read struct {
	*parts
	tenant string
	key    contract.Key
	query  api.Query
	who    ratelimit.Caller

	reply   api.Reply
	pending bool            // the answer may still change
	applied <-chan struct{} // closed by the first entry that the answer may not reflect
}

// identify reports whether the key is known, and finds who its reads count against.
func (r *read) identify() (known bool) {
	_ = r.replica.View(func(state *fsm.State) {
		known = state.Knows(r.tenant, r.key)
		access, refused := state.JournalAccess(r.tenant, r.key)
		switch {
		case refused == nil:
			r.who = reader(r.tenant, access.Agent, r.key, r.query.Route)
		case refused.Code == api.CodeDelegationEnded: // of which an agent can make any number
			r.who = reader(r.tenant, "ended delegates", r.key, r.query.Route)
		default: // a cluster admin, whose token may name any tenant
			r.who = reader("", "", r.key, r.query.Route)
		}
	})
	return known
}

func (r *read) evaluate() {
	_, r.applied = r.replica.Progress().Watch()
	var answer func(fsm.RecordReader) api.Reply
	err := r.replica.View(func(state *fsm.State) {
		answer, r.pending = state.Query(r.tenant, r.key, r.query, r.time.Now(state.Now()))
	})
	if err != nil || r.ctx.Err() != nil {
		r.reply, r.pending = refusal.Unavailable(refusal.Stopped), false
		return
	}
	r.reply = answer(r.replica.ReadRecord)
}

// watch evaluates the query after each entry for as long as it waits. It
// gives up when the leader changes: a node that is cut off would otherwise go
// on saying "not cancelled" about a mission that is.
func (r *read) watch(waiting context.Context, leaderChanged <-chan struct{}) (final bool) {
	for r.pending && waiting.Err() == nil {
		r.reply = api.Reply{} // so that a waiting poll holds no memory
		select {
		case <-r.applied:
		case <-waiting.Done():
		case <-leaderChanged:
			return false
		}
		if took := ratelimit.Measure(r.evaluate); r.pending {
			polls := time.Duration(r.limits.reads.Waiting(r.who.Group))
			watch.Sleep(waiting, min(pollPauseFactor*polls*took, maxPollPause))
			if waiting.Err() != nil {
				r.evaluate() // the pause may have hidden an entry
			}
		}
	}
	return true
}
