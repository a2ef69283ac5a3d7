package server

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/consensus"
	"github.com/cain42/cain/internal/server/peers"
	"github.com/cain42/cain/internal/server/refusal"
	"github.com/cain42/cain/internal/server/replica"
	"github.com/cain42/cain/internal/util/watch"
)

// A syncer makes reads linearizable: it waits until this node's replica has
// everything that was committed before a call.
type syncer struct {
	*parts
	leaderTerm  atomic.Uint64 // the latest term in which this node, as leader, applied all earlier entries
	barriers    *coalescer    // on the leader: its applied index after a barrier
	readIndexes *coalescer    // on any node: that index, from the leader
}

func newSyncer(p *parts) *syncer {
	s := &syncer{parts: p}
	s.barriers, s.readIndexes = newCoalescer(s.barrierIndex), newCoalescer(s.leaderIndex)
	return s
}

func (s *syncer) run(ctx context.Context) { runAll(ctx, s.barriers.run, s.readIndexes.run) }

// runAll runs loops side by side, and returns when all have ended.
func runAll(ctx context.Context, loops ...func(context.Context)) {
	var running sync.WaitGroup
	for _, loop := range loops {
		running.Go(func() { loop(ctx) })
	}
	running.Wait()
}

// leading reports whether this node believes that it is the leader, and has
// applied all that earlier leaders committed.
func (s *syncer) leading() bool { return s.raft.IsLeader() && s.leaderTerm.Load() == s.raft.Term() }

// sync waits until this node has applied all that was committed before the call.
func (s *syncer) sync(ctx context.Context) error {
	ctx, cancel := s.withTimeout(ctx, s.config.RequestTimeout)
	defer cancel()
	if err := s.time.require(ctx); err != nil {
		return err
	}
	index, err := s.readIndexes.do(ctx)
	if err == nil {
		_, err = s.replica.Progress().Await(ctx, func(p replica.Progress) bool { return p.Index >= index })
	}
	return err
}

// leaderIndex asks the leader which entry this node must apply to be current.
func (s *syncer) leaderIndex(ctx context.Context) (index uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.config.RequestTimeout)
	defer cancel()
	if !s.atLeader(ctx, func(ctx context.Context, leader string) bool {
		if leader == s.config.ID {
			index, err = s.barriers.do(ctx)
		} else {
			index, err = peers.ReadIndex.Call(ctx, s.peers, leader, struct{}{})
		}
		return err == nil
	}) {
		return 0, errors.New(refusal.NoLeader)
	}
	return index, nil
}

// barrierIndex returns the leader's applied index after a barrier.
func (s *syncer) barrierIndex(ctx context.Context) (uint64, error) {
	if !s.leading() {
		return 0, consensus.ErrNotLeader
	}
	if err := s.raft.Barrier(ctx); err != nil {
		return 0, err
	}
	// View fails if the replica has stopped, in which case the barrier passed entries that it skipped.
	var index uint64
	err := s.replica.View(func(*fsm.State) { index = s.replica.AppliedIndex() })
	return index, err
}

// atLeader calls try with each leader that it hears of, until try returns true.
// The context that try gets also ends when that leader is replaced. No attempt
// begins after half the request timeout: a prompt "certainly not applied" is
// more useful to a client than a late attempt whose outcome may be unknown.
func (p *parts) atLeader(ctx context.Context, try func(ctx context.Context, leader string) bool) bool {
	search, stop := context.WithTimeout(ctx, p.config.RequestTimeout/2)
	defer stop()
	for {
		leader, err := p.raft.Leader().Await(search, func(l consensus.Leader) bool { return l.ID != "" })
		if err != nil {
			return false
		}
		attempt, cancel := context.WithCancel(ctx)
		release := context.AfterFunc(leader.Replaced, cancel)
		done := try(attempt, leader.ID)
		release()
		cancel()
		if done || !watch.Sleep(search, retryInterval) {
			return done
		}
	}
}
