package main

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/cain42/cain/internal/failpoint"
	"github.com/cain42/cain/internal/failpoint/control"
	"github.com/cain42/cain/internal/util/disk"
	"github.com/cain42/cain/internal/util/watch"
)

var errNotRunning = errors.New("a node was down already")

func (in *injection) killFor(members []*member) error {
	in.describef("%v", members)
	if !kill(members...) {
		return errNotRunning
	}
	watch.Sleep(in.ctx, in.duration/2)
	return startAll(members)
}

func (in *injection) killMinority() error {
	minority, _ := in.split()
	return in.killFor(minority)
}

func (in *injection) killAll() error { return in.killFor(in.allMembers()) }

func (in *injection) pause() (err error) {
	minority, _ := in.split()
	in.describef("%v", minority)
	for _, m := range minority {
		defer m.signal(syscall.SIGCONT)
		if !m.signal(syscall.SIGSTOP) {
			err = errNotRunning
		}
	}
	watch.Sleep(in.ctx, in.duration)
	return err
}

func around(steps ...string) (points []string) {
	for _, step := range steps {
		points = append(points, "before "+step, "after "+step)
	}
	return points
}

var (
	updatePoints   = append(around(disk.StepLogAppend, disk.StepJournalAppend), string(failpoint.BeforeApply), string(failpoint.AfterApply))
	cosignPoints   = []string{string(failpoint.BeforeCosign), string(failpoint.AfterCosign)}
	snapshotPoints = around(disk.StepJournalSync, disk.StepSnapshotCreate, disk.StepSnapshotWrite, disk.StepSnapshotSave, disk.StepLogTrim)
	restorePoints  = around(disk.StepSnapshotWrite, disk.StepSnapshotSave, disk.StepSnapshotOpen, disk.StepSnapshotRead, disk.StepJournalRestore, disk.StepLogTrim)
)

func (in *injection) killLeader() error {
	point := pick(in.random, append([]string{string(failpoint.BeforeReply)}, updatePoints...)...)
	return in.stopWith(point, true, control.Settings{CrashAt: point})
}

func (in *injection) crashAtPoint() error {
	point := pick(in.random, pick(in.random, updatePoints, cosignPoints, snapshotPoints, snapshotPoints)...)
	onLeader := in.random.IntN(2) == 0 && point != cosignPoints[0] && point != cosignPoints[1]
	return in.stopWith(point, onLeader, control.Settings{CrashAt: point})
}

// stopWith gives the leader or a follower settings that make it exit, and then restarts it.
func (in *injection) stopWith(what string, onLeader bool, settings control.Settings) error {
	return retry(in.ctx, "a node to stop "+what, func() error {
		m, err := in.cluster.leader(in.ctx, in.allMembers())
		if err != nil {
			return err
		}
		if !onLeader && m == in.followers[0] {
			m = in.followers[1]
		} else if !onLeader {
			m = in.followers[0]
		}
		in.describef("%s, %s", m, what)
		fired, err := in.arm(m, settings)
		// If its role has changed meanwhile, it may never reach the point.
		if err == nil && !within(in.ctx, 3*time.Second, fired) {
			err = in.disarm(m, fired)
		}
		if err != nil {
			return err
		}
		return in.restartAfterExit(m)
	})
}

func (in *injection) arm(m *member, settings control.Settings) (fired func() bool, err error) {
	fired = m.expect(control.Fired, 1)
	m.allowExit(true)
	return fired, m.updateSettings(in.ctx, func(o *control.Settings) { settings.ClockOffset = o.ClockOffset; *o = settings })
}

// disarm kills the process, since nothing else guarantees that the fault does not fire a
// moment later.
func (in *injection) disarm(m *member, fired func() bool) error {
	if kill(m); fired() {
		return nil
	}
	return errors.Join(fmt.Errorf("%s never reached the fault point", m), m.start(false))
}

// restartAfterExit waits for a node to exit by itself, leaves it down for a while, and starts it.
func (in *injection) restartAfterExit(m *member) error {
	if err := await(in.ctx, m.ID+" to exit", func() bool { return !m.running() }); err != nil {
		return err
	}
	watch.Sleep(in.ctx, in.duration/4)
	if in.gateways != nil { // with their longer heartbeat timeout, a leader would be back before anyone took over
		leader, err := in.cluster.leader(in.ctx, in.allMembers())
		if err != nil {
			return err
		}
		in.notef("%s leads", leader)
	}
	return m.start(false)
}

func (in *injection) crashInRestore() error {
	m, point := in.targetOrder()[0], pick(in.random, restorePoints...)
	in.describef("%s, %s", m, point)
	rejoin, err := in.leaveBehind(m)
	fired, armErr := in.arm(m, control.Settings{CrashAt: point})
	if rejoin(); err != nil || armErr != nil {
		return errors.Join(err, armErr)
	}
	if err := await(in.ctx, m.ID+" to crash "+point, fired); err != nil {
		return err
	}
	return in.restartAfterExit(m)
}

// jumpClock changes only a minority's clocks, since the cluster takes its time from a majority.
func (in *injection) jumpClock() (err error) {
	minority, _ := in.split()
	offset := pick[time.Duration](in.random, 1, 1, -1) * pick(in.random, 2*time.Second, time.Hour, 365*24*time.Hour)
	in.describef("%v by %v", minority, offset)
	set := func(offset time.Duration) {
		for _, m := range minority {
			err = errors.Join(err, m.updateSettings(in.ctx, func(o *control.Settings) { o.ClockOffset = offset }))
		}
	}
	set(offset)
	watch.Sleep(in.ctx, in.duration)
	set(0)
	return err
}

func (in *injection) transferLeadership() error {
	admin, err := in.cluster.client("admin")
	if err != nil {
		return err
	}
	defer admin.Close()
	target := in.followers[0]
	in.describef("%s to %s", in.leader, target)
	return retry(in.ctx, target.ID+" to lead", func() error {
		_, err := admin.TransferLeader(in.ctx, target.ID)
		return err
	})
}

func (in *injection) replaceMember() error {
	old := in.targetOrder()[0]
	m, err := in.cluster.replace(in.ctx, old)
	in.describef("%s replaces %s", m, old)
	return err
}
