package server

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/server/clock"
	"github.com/cain42/cain/internal/util/watch"
)

const (
	timeCheckInterval = 5 * time.Second
	// timeCheckGrace is how long a check waits for the remaining nodes once a majority has answered.
	timeCheckGrace = 250 * time.Millisecond
)

// A timekeeper keeps the node's clock anchored to the clocks of a majority.
type timekeeper struct {
	*clock.Clock
	node   *parts
	checks *coalescer
}

func newTimekeeper(p *parts) *timekeeper {
	t := &timekeeper{Clock: clock.New(*cmp.Or(p.config.Clock, new(clock.System()))), node: p}
	t.checks = newCoalescer(t.check)
	return t
}

func (t *timekeeper) run(ctx context.Context) { runAll(ctx, t.checks.run, t.checkRegularly) }

// check anchors the clock to the voters'. It stops waiting as soon as a majority
// agree, so that a node that is cut off delays nothing.
func (t *timekeeper) check(ctx context.Context) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, t.node.config.RequestTimeout/2)
	defer cancel()
	voters := t.node.members.Voters()
	majority, replies := len(voters)/2+1, t.node.peers.Poll(ctx, voters)
	var readings []clock.Reading
	for range voters {
		if reply := <-replies; reply.Err == nil {
			readings = append(readings, t.Read(reply.WallMS))
		}
		if clock.Agree(readings, majority) {
			break
		}
		if len(readings) == majority {
			defer time.AfterFunc(timeCheckGrace, cancel).Stop()
		}
	}
	if !t.Confirm(readings, majority) {
		return 0, errors.New("a majority of the nodes did not report their time")
	}
	return 0, nil
}

// require returns once the clock can be used for timestamps.
func (t *timekeeper) require(ctx context.Context) (err error) {
	if !t.Fresh() {
		_, err = t.checks.do(ctx)
	}
	return err
}

// checkRegularly also warns when this machine's own clock is wrong.
func (t *timekeeper) checkRegularly(ctx context.Context) {
	wrong := false
	for watch.Tick(ctx, timeCheckInterval) {
		if _, err := t.checks.do(ctx); err != nil {
			continue
		}
		skew := t.skew()
		if skew.Abs() > clock.Agreement && !wrong {
			t.node.log.Warn("this machine's clock differs from the cluster's, and is being ignored", "ahead_by", skew)
		}
		wrong = skew.Abs() > clock.Agreement
	}
}

// skew returns how far this machine's clock is ahead of the cluster's.
func (t *timekeeper) skew() time.Duration { return time.Duration(t.Wall()-t.Now(0)) * time.Millisecond }

// cluster returns the cluster's time. Until a sync, a node that has just started
// has only its own clock, which may be wrong.
func (t *timekeeper) cluster() int64 {
	var logTime int64
	_ = t.node.replica.View(func(state *fsm.State) { logTime = state.Now() })
	return t.Now(logTime)
}
