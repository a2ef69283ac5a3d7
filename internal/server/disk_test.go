package server_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/consensus"
	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/server/metrics"
	"github.com/cain42/cain/internal/testkit/testcluster"
	"github.com/cain42/cain/internal/util/disk"
)

type around func(step string, do func() error) error

// A diskCluster is a cluster whose disks a test can take over, one node at a time.
type diskCluster struct {
	*testcluster.Cluster
	t            *testing.T
	hooks        [3]atomic.Pointer[around]
	full         [3]atomic.Bool
	acknowledged []client.Certificate
}

func newDiskCluster(t *testing.T, tuning clusterdir.Tuning) *diskCluster {
	t.Parallel()
	r := &diskCluster{t: t}
	r.Cluster = testcluster.Start(t, testcluster.Options{Tuning: tuning, AllowNodeFailures: true, ClientTimeout: 45 * time.Second,
		Configure: func(i int, config *server.Config) {
			config.Disk.Around = func(step string, do func() error) error {
				if hook := r.hooks[i].Load(); hook != nil {
					return (*hook)(step, do)
				}
				return do()
			}
			config.Disk.Free = func() uint64 {
				if r.full[i].Load() {
					return 0
				}
				return 1 << 40
			}
		}})
	return r
}

func (r *diskCluster) write(count int) {
	alice := r.Client("alice")
	for range count {
		r.acknowledged = append(r.acknowledged, assertFact(r.t, alice, fmt.Sprint("f", len(r.acknowledged))))
	}
}

func (r *diskCluster) snapshotAll() {
	r.Converge()
	for _, i := range r.Live() {
		r.Snapshot(i)
	}
}

var errCrashed = errors.New("the machine died")

// crashAt has node i's disk stop for good at a step: before it, or just after.
func (r *diskCluster) crashAt(i int, at string, after bool) {
	var dead atomic.Bool
	r.hooks[i].Store(new(around(func(step string, do func() error) error {
		if dead.Load() {
			return errCrashed
		}
		if step != at {
			return do()
		}
		if dead.Store(true); after {
			_ = do()
		}
		return errCrashed
	})))
}

func (r *diskCluster) awaitFault(i int, text string) {
	r.t.Helper()
	r.Await("the node to stop", func() bool { return r.Node(i).Err() != nil })
	wantError(r.t, r.Node(i).Err(), text)
}

// recover restarts node i on a working disk, and wants every command exactly once.
func (r *diskCluster) recover(i int) {
	r.t.Helper()
	r.Stop(i)
	r.hooks[i].Store(nil)
	r.Restart(i)
	r.AwaitReady()
	r.write(1)
	wantJournaled(r.t, r.Cluster, r.acknowledged...)
	facts := strings.Count(strings.Join(r.Journal(i), ""), `"kind":"FACT"`)
	if err := r.Node(i).Err(); err != nil || facts != len(r.acknowledged) {
		r.t.Errorf("%d records for %d commands: %v", facts, len(r.acknowledged), err)
	}
}

func TestAnEntryWaitsForTheLeadersOwnWrite(t *testing.T) {
	r := newDiskCluster(t, clusterdir.Tuning{})
	r.Converge()
	leader := r.Leader()
	raftOf := func(i int) consensus.TestHooks { return r.Node(i).Raft() }
	resume := r.hang(leader, disk.StepLogAppend)
	index, records := raftOf(leader).LastIndex()+1, len(r.Journal(leader))
	replied := make(chan api.Reply, 1)
	go func() { replied <- r.submitFact(leader) }()
	r.Await("Raft to count the entry as committed", func() bool { return raftOf(leader).CommitIndex() >= index })

	// Appends that carry the commit index are due more often than this.
	since := time.Now()
	for i := range r.Size() {
		if i != leader {
			r.Await("later heartbeats", func() bool { return raftOf(i).LastContact().Sub(since) > 400*time.Millisecond })
			if raftOf(i).CommitIndex() >= index {
				t.Errorf("node %d heard of the commit", i)
			}
		}
	}
	if len(replied) > 0 || len(r.Journal(leader)) != records {
		t.Error("the leader applied an entry that it has not stored")
	}
	resume()
	r.Await("the entry to be applied", func() bool { return len(r.Journal(leader)) > records })
	<-replied
}

func TestALeaderWithAFullOrHungDiskIsReplaced(t *testing.T) {
	for _, step := range []string{disk.StepLogAppend, disk.StepJournalAppend} {
		t.Run("full at "+step, func(t *testing.T) {
			r := newDiskCluster(t, clusterdir.Tuning{})
			failing := r.Leader()
			r.hooks[failing].Store(new(around(func(s string, do func() error) error {
				if s == step {
					return syscall.ENOSPC
				}
				return do()
			})))
			r.write(2)
			r.awaitFault(failing, "no space left")
			r.recover(failing)
		})
		t.Run("hung at "+step, func(t *testing.T) {
			r := newDiskCluster(t, clusterdir.Tuning{DiskStallLimit: 4 * time.Second})
			failing, answer := r.Leader(), make(chan struct{})
			release := sync.OnceFunc(func() { close(answer) })
			defer release()
			r.hooks[failing].Store(new(around(func(s string, do func() error) error {
				if s == step {
					<-answer
				}
				return do()
			})))
			r.write(2)
			r.awaitFault(failing, "has not answered")
			release()
			r.recover(failing)
		})
	}
}

func TestACrashAroundAnAppendOrASnapshotLosesAndRepeatsNothing(t *testing.T) {
	for _, step := range []string{disk.StepJournalAppend, disk.StepJournalSync, disk.StepSnapshotWrite, disk.StepSnapshotSave, disk.StepLogTrim} {
		for _, after := range []bool{false, true} {
			t.Run(fmt.Sprint(step, " after=", after), func(t *testing.T) {
				r := newDiskCluster(t, clusterdir.Tuning{})
				victim := r.Follower()
				r.crashAt(victim, step, after)
				r.write(3)
				_ = r.Node(victim).Snapshot(t.Context())
				r.awaitFault(victim, errCrashed.Error())
				r.write(2)
				r.recover(victim)
			})
		}
	}
}

func TestAJournalTornInMidAppendIsRepaired(t *testing.T) {
	r := newDiskCluster(t, clusterdir.Tuning{})
	r.snapshotAll()
	victim := r.Follower()
	dir, torn := filepath.Join(r.Config(victim).DataDir, "journal"), t.TempDir()
	r.hooks[victim].Store(new(around(func(step string, do func() error) error {
		if step != disk.StepJournalAppend {
			return do()
		}
		// The copy is the folder as a power cut leaves it: half of each write arrived.
		if err := errors.Join(os.CopyFS(torn, os.DirFS(dir)), do()); err != nil {
			return err
		}
		for _, file := range must(os.ReadDir(torn))(t) {
			before, now := must(os.ReadFile(filepath.Join(torn, file.Name())))(t), must(os.ReadFile(filepath.Join(dir, file.Name())))(t)
			if len(now) > len(before) {
				check(t, os.WriteFile(filepath.Join(torn, file.Name()), now[:(len(before)+len(now))/2], 0o600))
			}
		}
		return errCrashed
	})))
	r.write(2)
	r.awaitFault(victim, errCrashed.Error())
	r.Stop(victim)
	check(t, errors.Join(os.RemoveAll(dir), os.CopyFS(dir, os.DirFS(torn))))
	r.recover(victim)
}

// After StepSnapshotSave the snapshot is on disk, but has never been loaded.
func TestAFailureAtEachStepOfAnInstallStopsTheFollowerAndNoMore(t *testing.T) {
	for _, c := range []struct {
		step  string
		after bool
	}{{disk.StepSnapshotWrite, false}, {disk.StepSnapshotSave, true}, {disk.StepSnapshotRead, false},
		{disk.StepJournalRestore, false}, {disk.StepJournalRestore, true}, {disk.StepLogTrim, false}} {
		t.Run(fmt.Sprint(c.step, " after=", c.after), func(t *testing.T) {
			r := newDiskCluster(t, clusterdir.Tuning{})
			away := r.Follower()
			r.Stop(away)
			r.write(40) // more than the one append that the leader keeps trying
			r.snapshotAll()
			r.crashAt(away, c.step, c.after)
			r.Restart(away)
			r.awaitFault(away, errCrashed.Error())
			r.recover(away)
		})
	}
}

func TestAStaleTailBeyondTheSnapshotNeedsFewInstalls(t *testing.T) {
	r := newDiskCluster(t, clusterdir.Tuning{})
	old := r.Leader()
	command, _ := fsm.ParseCommand(request(t, r.Cluster, "alice", api.OpFactAssert, api.Fact{Name: "cut"}).Command)
	var installs atomic.Int64
	r.hooks[old].Store(new(around(func(step string, do func() error) error {
		if step == disk.StepJournalRestore {
			installs.Add(1)
		}
		return do()
	})))
	r.Isolate(old)
	r.Node(old).AppendMany(200, command)
	r.write(50)
	r.snapshotAll()
	if stale, real := r.Node(old).Raft().LastIndex(), r.Node(r.Leader()).Raft().LastIndex(); stale <= real {
		t.Skipf("the machine stalled, so the old leader's log ends at %d, not beyond %d", stale, real)
	}
	r.Heal()
	wantJournaled(t, r.Cluster, r.acknowledged...)
	r.write(1)
	wantJournaled(t, r.Cluster, r.acknowledged...)
	if n := installs.Load(); n < 1 || n > 2 || strings.Contains(strings.Join(r.Journal(old), ""), `"cut"`) {
		t.Errorf("%d installs, or an uncommitted entry was applied", n)
	}
}

func TestStoppingWithWritesInFlightAnswersThemAll(t *testing.T) {
	r := newDiskCluster(t, clusterdir.Tuning{})
	i, slow := r.Leader(), make(chan struct{}, 1)
	leader := r.Node(i)
	r.hooks[i].Store(new(around(func(step string, do func() error) error {
		if step == disk.StepJournalAppend {
			select {
			case slow <- struct{}{}:
			default:
			}
			<-leader.Done() // the state machine is stuck until the node is told to stop
		}
		return do()
	})))
	replies := make(chan api.Reply, 100)
	for range cap(replies) {
		write := request(t, r.Cluster, "alice", api.OpFactAssert, api.Fact{Name: "f"})
		go func() { replies <- leader.Submit(t.Context(), []api.Request{write})[0] }()
	}
	<-slow
	check(t, leader.Close())
	for range cap(replies) {
		if code := (<-replies).Code; code != api.CodeOK && code != api.CodeOutcomeUnknown && code != api.CodeUnavailable {
			t.Errorf("got %s", code)
		}
	}
}

func TestTheLogIsBoundedByBytes(t *testing.T) {
	const bound = 4 << 10
	r := newDiskCluster(t, clusterdir.Tuning{SnapshotBytes: bound, TrailingBytes: bound, TrailingEntries: 10_000})
	r.write(100) // some 40 KiB, in far fewer entries than bring on a snapshot
	for i := range r.Size() {
		r.Await("the log to shrink", func() bool { return r.Node(i).Raft().LogBytes() <= 3*bound })
	}
	wantJournaled(t, r.Cluster, r.acknowledged...)
}

func TestNearlyFullDisksTransferLeadershipAndStillTakeAHalt(t *testing.T) {
	r := newDiskCluster(t, clusterdir.Tuning{})
	first := r.Leader()
	r.full[first].Store(true)
	r.Await("leadership to move", func() bool { return r.Leader() != first })
	r.write(1)
	for i := range r.full {
		r.full[i].Store(true)
	}
	r.Await("ordinary commands to be refused", func() bool {
		reply := r.Node(0).Submit(t.Context(), []api.Request{request(t, r.Cluster, "alice", api.OpFactAssert, api.Fact{Name: "x"})})[0]
		return strings.Contains(reply.Message, "nearly full")
	})
	must(r.Client("operator").HaltTenant(t.Context(), api.ReasonArgs{}))(t)
}

func TestASecondNodeOnOneFolderFailsAtOnce(t *testing.T) {
	r := newDiskCluster(t, clusterdir.Tuning{})
	_, err := server.Start(r.Config(0), metrics.New)
	wantError(t, err, "in use by another process")
	r.write(1)
}
