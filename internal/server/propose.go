package server

import (
	"context"
	"time"

	"github.com/hashicorp/raft"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm"
)

const (
	// maxTickWait bounds a wait for a deadline, since the clock can be set forward.
	maxTickWait = time.Second
	// minTickGap follows each entry. Any entry lets time pass, and under load one
	// for each deadline would keep commands waiting.
	minTickGap = 50 * time.Millisecond
)

// propose is the only writer of entries. It keeps one in flight, and the next
// takes whatever arrived meanwhile: batches grow with load, and a lone command
// never waits for company.
func (n *Node) propose(ctx context.Context) {
	var lastEntry time.Time
	for ctx.Err() == nil {
		_, leaderChanged := n.leader.Watch()
		if n.raft.State() == raft.Leader && !n.leading() && n.takeOffice(ctx) != nil {
			pause(ctx, retryPause)
			continue
		}
		if batch := n.queue.take(); len(batch) > 0 {
			n.commitBatch(ctx, batch)
			lastEntry = time.Now()
			continue
		}
		wait := max(n.untilDeadline(), minTickGap-time.Since(lastEntry))
		if wait <= 0 {
			_, _ = n.commit(ctx, []fsm.Item{{}}) // if it fails, the deadline is still there
			lastEntry = time.Now()
			continue
		}
		select {
		case <-n.queue.wake:
		case <-leaderChanged:
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}

// takeOffice applies what earlier leaders committed, and opens the journal with
// the first roster if none of them did.
func (n *Node) takeOffice(ctx context.Context) error {
	term := n.raft.CurrentTerm()
	if err := n.barrier(ctx); err != nil {
		return err
	}
	if n.replica.progress.Get().trust == nil {
		if _, err := n.commit(ctx, []fsm.Item{{Genesis: &n.config.Trust.Records()[0]}}); err != nil {
			return err
		}
	}
	n.established.Set(term)
	return nil
}

// untilDeadline returns how long it is until something expires and this node
// has to propose an entry for time to pass.
func (n *Node) untilDeadline() time.Duration {
	waitMS := maxTickWait.Milliseconds()
	if n.leading() {
		_ = n.replica.view(func(state *fsm.State) {
			if deadline, ok := state.NextDeadline(); ok {
				waitMS = min(waitMS, deadline-n.clock.Now(state.Now()))
			}
		})
	}
	return time.Duration(waitMS) * time.Millisecond
}

func (n *Node) commitBatch(ctx context.Context, batch []*proposal) {
	items := make([]fsm.Item, len(batch))
	for i, p := range batch {
		items[i] = p.item
	}
	applied, err := n.commit(ctx, items)
	for i, p := range batch {
		switch {
		case err == nil:
			p.finish(outcomeOf(applied, i))
		case neverAppended(err):
			p.refuse(unavailable("the leader changed"))
		default:
			p.refuse(unknown("the leader lost touch with the majority"))
		}
	}
}

// commit stamps items, and returns what they did once they are applied here.
func (n *Node) commit(ctx context.Context, items []fsm.Item) (*fsm.Applied, error) {
	began := time.Now()
	if n.requireTime(ctx) != nil {
		return nil, errNotSubmitted
	}
	var now int64
	if err := n.replica.view(func(state *fsm.State) { now = n.clock.Now(state.Now()) }); err != nil {
		return nil, errNotSubmitted
	}
	for i := range items {
		items[i].At = now
	}
	data := fsm.EncodeEntry(items)
	n.replica.proposed.Store(&entry{data, items})

	ctx, cancel := context.WithTimeout(ctx, n.config.RequestTimeout)
	defer cancel()
	var future raft.ApplyFuture
	if err := n.await(ctx, func() raft.Future {
		future = n.raft.Apply(data, n.config.RequestTimeout)
		return future
	}); err != nil {
		return nil, err
	}
	applied, ok := future.Response().(*fsm.Applied)
	if !ok {
		return nil, future.Response().(error)
	}
	n.cosigner.Want(n.replica.progress.Get().size)
	n.meter.Committed(applied.Records, time.Since(began))
	n.notifier.Announce(applied.Records)
	return applied, nil
}

func outcomeOf(applied *fsm.Applied, item int) outcome {
	result := applied.Results[item]
	o := outcome{refusal: result.Refusal, index: result.Index, replay: result.Replay, size: applied.First + int64(len(applied.Bytes))}
	if !o.replay && o.refusal == nil {
		o.record, o.text = applied.Records[o.index-applied.First], applied.Bytes[o.index-applied.First]
	}
	return o
}

func unavailable(cause string) api.Reply {
	return api.Refusalf(api.CodeUnavailable, "%s, so nothing was done; try again, and check that a majority of the nodes are up", cause)
}

func unknown(cause string) api.Reply {
	return api.Refusalf(api.CodeOutcomeUnknown, "%s, so the command may or may not have been applied; send the same bytes again to find out", cause)
}
