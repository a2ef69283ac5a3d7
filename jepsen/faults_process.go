package main

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/cain42/cain/internal/failpoint"
	"github.com/cain42/cain/internal/failpoint/control"
	"github.com/cain42/cain/internal/server"
)

var errNotRunning = errors.New("a node was down already")

func (t *turn) killFor(members []*member) error {
	t.describef("%v", members)
	if !kill(members...) {
		return errNotRunning
	}
	sleep(t.ctx, t.hold/2)
	return startAll(members)
}

func (t *turn) killMinority() error {
	minority, _ := t.split()
	return t.killFor(minority)
}

func (t *turn) killAll() error { return t.killFor(t.everyone()) }

func (t *turn) pause() (err error) {
	minority, _ := t.split()
	t.describef("%v", minority)
	for _, m := range minority {
		defer m.signal(syscall.SIGCONT)
		if !m.signal(syscall.SIGSTOP) {
			err = errNotRunning
		}
	}
	sleep(t.ctx, t.hold)
	return err
}

func around(steps ...string) (points []string) {
	for _, step := range steps {
		points = append(points, "before "+step, "after "+step)
	}
	return points
}

var (
	updatePoints   = append(around(server.StepLogAppend, server.StepJournalAppend), string(failpoint.BeforeApply), string(failpoint.AfterApply))
	cosignPoints   = []string{string(failpoint.BeforeCosign), string(failpoint.AfterCosign)}
	snapshotPoints = around(server.StepJournalSync, server.StepSnapshotCreate, server.StepSnapshotWrite, server.StepSnapshotSave, server.StepLogTrim)
	restorePoints  = around(server.StepSnapshotWrite, server.StepSnapshotSave, server.StepSnapshotOpen, server.StepSnapshotRead, server.StepJournalRestore, server.StepLogTrim)
)

func (t *turn) killLeader() error {
	point := pick(t.random, append([]string{string(failpoint.BeforeReply)}, updatePoints...)...)
	return t.stopBy(point, true, control.Orders{CrashAt: point})
}

func (t *turn) crashAtPoint() error {
	point := pick(t.random, pick(t.random, updatePoints, cosignPoints, snapshotPoints, snapshotPoints)...)
	onLeader := t.random.IntN(2) == 0 && point != cosignPoints[0] && point != cosignPoints[1]
	return t.stopBy(point, onLeader, control.Orders{CrashAt: point})
}

// stopBy gives the leader or a follower orders that end it, and starts it again.
func (t *turn) stopBy(what string, onLeader bool, orders control.Orders) error {
	return retry(t.ctx, "a node to stop "+what, func() error {
		m, err := t.cluster.leader(t.ctx, t.everyone())
		if err != nil {
			return err
		}
		if !onLeader && m == t.followers[0] {
			m = t.followers[1]
		} else if !onLeader {
			m = t.followers[0]
		}
		t.describef("%s, %s", m, what)
		fired, err := t.arm(m, orders)
		// If its role has changed meanwhile, it may never come to the point.
		if err == nil && !within(t.ctx, 3*time.Second, fired) {
			err = t.disarm(m, fired)
		}
		if err != nil {
			return err
		}
		return t.revive(m)
	})
}

func (t *turn) arm(m *member, orders control.Orders) (fired func() bool, err error) {
	fired = m.expect(control.Fired, 1)
	m.excuse(true)
	return fired, m.order(t.ctx, func(o *control.Orders) { orders.ClockOffset = o.ClockOffset; *o = orders })
}

// disarm ends the process, since nothing else rules out that it fires a moment later.
func (t *turn) disarm(m *member, fired func() bool) error {
	if kill(m); fired() {
		return nil
	}
	return errors.Join(fmt.Errorf("%s never came to it", m), m.start(false))
}

// revive waits for a node to end by itself, and then for a while before it starts it.
func (t *turn) revive(m *member) error {
	if err := await(t.ctx, m.ID+" to exit", func() bool { return !m.running() }); err != nil {
		return err
	}
	sleep(t.ctx, t.hold/4)
	return m.start(false)
}

func (t *turn) crashInRestore() error {
	m, point := t.lineUp()[0], pick(t.random, restorePoints...)
	t.describef("%s, %s", m, point)
	rejoin, err := t.leaveBehind(m)
	fired, armErr := t.arm(m, control.Orders{CrashAt: point})
	if rejoin(); err != nil || armErr != nil {
		return errors.Join(err, armErr)
	}
	if err := await(t.ctx, m.ID+" to crash "+point, fired); err != nil {
		return err
	}
	return t.revive(m)
}

// jumpClock leaves a majority right, since that is what time is taken from.
func (t *turn) jumpClock() (err error) {
	minority, _ := t.split()
	offset := pick[time.Duration](t.random, 1, 1, -1) * pick(t.random, 2*time.Second, time.Hour, 365*24*time.Hour)
	t.describef("%v by %v", minority, offset)
	set := func(offset time.Duration) {
		for _, m := range minority {
			err = errors.Join(err, m.order(t.ctx, func(o *control.Orders) { o.ClockOffset = offset }))
		}
	}
	set(offset)
	sleep(t.ctx, t.hold)
	set(0)
	return err
}

func (t *turn) transferLead() error {
	admin, err := t.cluster.client("admin")
	if err != nil {
		return err
	}
	defer admin.Close()
	heir := t.followers[0]
	t.describef("%s to %s", t.leader, heir)
	return retry(t.ctx, heir.ID+" to lead", func() error {
		_, err := admin.TransferLeader(t.ctx, heir.ID)
		return err
	})
}

func (t *turn) replaceMember() error {
	old := t.lineUp()[0]
	m, err := t.cluster.replace(t.ctx, old)
	t.describef("%s replaces %s", m, old)
	return err
}
