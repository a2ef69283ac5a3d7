package server

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/server/replica"
	"github.com/cain42/cain/internal/util/watch"
)

const (
	// A node checks itself every healthInterval, and every recheckInterval while it is not ready.
	healthInterval  = 500 * time.Millisecond
	recheckInterval = 100 * time.Millisecond
)

// A healthMonitor finds out whether a request to this node would succeed. A check fails
// only after request_timeout, when a request would have too, so a brief delay changes
// nothing. While all is well, the checks write nothing to the log.
type healthMonitor struct {
	*parts
	leader *leader

	lockWait stopwatch // runs while the state cannot be read
	failed   atomic.Pointer[failedCheck]
}

// A failedCheck holds only for the term in which it was made.
type failedCheck struct {
	term  uint64
	cause error
}

// A stopwatch says for how long something has been going on.
type stopwatch struct{ since atomic.Pointer[time.Time] }

// start does nothing if it is running.
func (s *stopwatch) start() { s.since.CompareAndSwap(nil, new(time.Now())) }
func (s *stopwatch) stop()  { s.since.Store(nil) }

func (s *stopwatch) elapsed() time.Duration {
	if since := s.since.Load(); since != nil {
		return time.Since(*since)
	}
	return 0
}

func (h *healthMonitor) run(ctx context.Context) { runAll(ctx, h.watchState, h.checkRegularly) }

// problem returns why requests would fail, if they would. It never waits.
func (h *healthMonitor) problem() error {
	if err := h.stuck(); err != nil {
		return err
	}
	if h.raft.IsLeader() {
		if err := h.leader.blocked(); err != nil {
			return err
		}
	}
	if failed := h.failed.Load(); failed != nil && failed.term == h.raft.Term() {
		return failed.cause
	}
	return nil
}

// stuck returns an error while anything that reads the state would hang.
func (h *healthMonitor) stuck() error {
	if waited := h.lockWait.elapsed(); waited > h.config.RequestTimeout {
		return fmt.Errorf("the node has been applying one entry or snapshot for %v", waited.Round(time.Second))
	}
	return nil
}

func (h *healthMonitor) watchState(ctx context.Context) {
	for h.config.tick(ctx, healthInterval) {
		h.lockWait.start()
		_ = h.replica.View(func(*fsm.State) {})
		h.lockWait.stop()
	}
}

func (h *healthMonitor) checkRegularly(ctx context.Context) {
	usual := max(healthInterval, h.config.MinCheckInterval)
	for wait := usual; watch.Tick(ctx, wait); {
		term, leader := h.raft.Term(), h.raft.Leader().Get().ID
		if leader == "" {
			continue
		}
		attempt, cancel := h.untilLeaderChanges(ctx)
		err := h.check(attempt, leader)
		switch was := h.failed.Load(); {
		case attempt.Err() != nil:
		case err != nil:
			h.failed.Store(&failedCheck{term, err})
			if wait = recheckInterval; was == nil {
				h.log.Warn("not ready", "cause", err)
			}
		case was != nil:
			h.failed.Store(nil)
			wait = usual
			h.log.Info("ready again")
		}
		cancel()
	}
}

func (h *healthMonitor) check(ctx context.Context, leader string) error {
	ctx, cancel := context.WithTimeout(ctx, h.config.RequestTimeout)
	defer cancel()
	if !keepTrying(ctx, func() error { return h.time.require(ctx) }) {
		return errors.New("the node cannot reach a majority of the nodes")
	}
	if leader == h.config.ID {
		return h.checkLeading(ctx)
	}
	return h.checkFollowing(ctx, leader)
}

func (h *healthMonitor) checkLeading(ctx context.Context) error {
	// After a commit that failed, only another shows whether the log works again.
	if h.leader.committing.elapsed() > h.config.RequestTimeout/2 && h.raft.Barrier(ctx) == nil {
		h.leader.committing.stop()
	}
	if _, err := h.cosigner.Certify(ctx, h.replica.Progress().Get().Size); err != nil {
		return errors.New("a majority of the nodes do not sign the leader's checkpoints, so no decision is certified")
	}
	return nil
}

func (h *healthMonitor) checkFollowing(ctx context.Context, leader string) error {
	var (
		size    int64
		problem string
	)
	if !keepTrying(ctx, func() error {
		status, err := h.peers.Status(ctx, leader)
		size, problem = status.JournalSize, status.Problem
		return err
	}) {
		return fmt.Errorf("the leader, %s, does not answer this node's calls", leader)
	}
	if p, err := h.replica.Progress().Await(ctx, func(p replica.Progress) bool { return p.Size >= size }); err != nil {
		return fmt.Errorf("the node is at least %d records behind the leader", size-p.Size)
	}
	if problem != "" {
		return fmt.Errorf("the leader, %s, is not ready: %.200s", leader, problem)
	}
	return nil
}

// leaderProblem is what a leader tells its followers, whose commands it could not decide.
func (h *healthMonitor) leaderProblem() string {
	if err := h.problem(); err != nil && h.raft.IsLeader() {
		return err.Error()
	}
	return ""
}

// keepTrying reports whether try succeeded before ctx ended.
func keepTrying(ctx context.Context, try func() error) bool {
	for try() != nil {
		if !watch.Sleep(ctx, recheckInterval) {
			return false
		}
	}
	return true
}

// blocked returns why the leader's log takes no ordinary commands, if it does not.
func (l *leader) blocked() error {
	switch waited := l.committing.elapsed(); {
	case waited > l.config.RequestTimeout:
		return fmt.Errorf("no entry has been committed for %v, though one is waiting", waited.Round(time.Second))
	case l.space.low.Load():
		return errors.New("the leader's disk is nearly full, so it takes only commands that stop something")
	}
	return nil
}
