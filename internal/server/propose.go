package server

import (
	"context"
	"time"

	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/consensus"
	"github.com/cain42/cain/internal/server/refusal"
	"github.com/cain42/cain/internal/util/watch"
)

const (
	// maxTickWait bounds a wait for a deadline, since the clock can be set forward.
	maxTickWait = time.Second
	// minTickGap is the least time from an entry to a tick, which is an entry that
	// only advances time. Under load, a tick for each deadline would delay commands.
	minTickGap = 50 * time.Millisecond
	// maxReassessing is about how long an entry may wait for its command lines to be assessed again.
	maxReassessing = 100 * time.Millisecond
)

// propose is the only writer of entries. It keeps one in flight, and the next
// takes whatever arrived meanwhile: batches grow with load, and a single command
// never waits for a batch to fill.
func (l *leader) propose(ctx context.Context) {
	var lastEntry time.Time
	for ctx.Err() == nil {
		_, leaderChanged := l.raft.Leader().Watch()
		if !l.raft.IsLeader() {
			l.committing.stop()
		} else if !l.syncer.leading() && l.beginTerm(ctx) != nil {
			watch.Sleep(ctx, retryInterval)
			continue
		}
		if batch := l.nextBatch(); len(batch) > 0 {
			l.assessAgain(batch)
			l.commitBatch(ctx, batch)
			lastEntry = time.Now()
			continue
		}
		wait := max(l.untilDeadline(), minTickGap-time.Since(lastEntry))
		if wait <= 0 {
			_, _ = l.commit(ctx, []fsm.Item{{}}) // if it fails, the deadline is still there
			lastEntry = time.Now()
			continue
		}
		select {
		case <-l.queue.wake:
		case <-leaderChanged:
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}

// nextBatch takes the proposals for one entry from the queue.
func (l *leader) nextBatch() (batch []*proposal) {
	if l.replica.View(func(state *fsm.State) {
		batch = l.queue.take(func(p *proposal) time.Duration { return estimate(state, p) })
	}) != nil {
		return l.queue.take(func(*proposal) time.Duration { return 0 }) // for commit to refuse
	}
	return batch
}

// assessAgain renews the assessments that were made for an older version's "command:" rules.
// The state machine refuses those that there is no time for.
func (l *leader) assessAgain(batch []*proposal) {
	rules := make([]*forecast.CommandRules, len(batch))
	_ = l.replica.View(func(state *fsm.State) {
		for i, p := range batch {
			rules[i] = state.CommandRules(p.item.Command)
		}
	})
	began := time.Now()
	for i, p := range batch {
		if used := p.request.Commands; rules[i] != nil && (used == nil || used.MissionDigest != rules[i].MissionDigest) && time.Since(began) < maxReassessing {
			p.assess(rules[i])
		}
	}
}

// beginTerm applies what earlier leaders committed, and starts the journal with
// the first roster if none of them did.
func (l *leader) beginTerm(ctx context.Context) error {
	term := l.raft.Term()
	l.committing.start()
	if err := l.raft.Barrier(ctx); err != nil {
		return err
	}
	if l.replica.Progress().Get().Trust == nil {
		if _, err := l.commit(ctx, []fsm.Item{{Genesis: &l.config.Trust.Records()[0], Rules: firstRules(l.pollMembers(ctx))}}); err != nil {
			return err
		}
	}
	l.committing.stop()
	l.syncer.leaderTerm.Store(term)
	return nil
}

// untilDeadline returns how long it is until something expires and this node
// has to propose an entry for time to pass.
func (l *leader) untilDeadline() time.Duration {
	waitMS := watch.UntilTick(maxTickWait).Milliseconds() + 1 // never 0, which stands for a deadline
	if l.syncer.leading() {
		_ = l.replica.View(func(state *fsm.State) {
			if deadline, ok := state.NextDeadline(); ok {
				waitMS = min(waitMS, deadline-l.time.Now(state.Now()))
			}
		})
	}
	return time.Duration(waitMS) * time.Millisecond
}

func (l *leader) commitBatch(ctx context.Context, batch []*proposal) {
	items := make([]fsm.Item, len(batch))
	for i, p := range batch {
		items[i] = p.item
	}
	if batch[0].urgent { // running commands wait for a cancellation at every node
		l.raft.Hurry()
	}
	applied, err := l.commit(ctx, items)
	for i, p := range batch {
		switch {
		case err == nil:
			p.finish(outcomeOf(applied, i))
		case consensus.NotAppended(err):
			p.refuse(refusal.Unavailable("the leader changed"))
		default:
			p.refuse(refusal.OutcomeUnknown("the leader lost contact with the majority"))
		}
	}
}

// commit timestamps items, and returns what they did once they are applied here.
func (l *leader) commit(ctx context.Context, items []fsm.Item) (*fsm.Applied, error) {
	began := time.Now()
	if l.time.require(ctx) != nil {
		return nil, consensus.ErrNotSubmitted
	}
	var now int64
	if err := l.replica.View(func(state *fsm.State) {
		now = l.time.Now(state.Now())
		addSalts(state, items)
	}); err != nil {
		return nil, consensus.ErrNotSubmitted
	}
	for i := range items {
		items[i].At = now
	}
	l.committing.start()
	result, err := l.raft.Propose(ctx, l.replica.Encode(items))
	if err != nil {
		return nil, err
	}
	l.committing.stop()
	applied := result.(*fsm.Applied)
	l.cosigner.Want(l.replica.Progress().Get().Size)
	l.meter.Committed(applied.Records, time.Since(began))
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
