package server_test

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/testkit/testcluster"
	"github.com/cain42/cain/internal/util/disk"
)

// quickChecks fails a check after a second, and holds no election within a test.
var quickChecks = clusterdir.Tuning{RequestTimeout: time.Second, HeartbeatTimeout: 10 * time.Minute}

func awaitNotReady(c *testcluster.Cluster, node int, cause string) {
	c.Await("the status to say: "+cause, func() bool {
		view := c.Node(node).View()
		return !view.Ready && strings.Contains(view.NotReady, cause)
	})
}

// hang makes a node's step wait until resume.
func (r *diskCluster) hang(node int, step string) (resume func()) {
	resumed := make(chan struct{})
	r.hooks[node].Store(new(around(func(at string, do func() error) error {
		if at == step {
			<-resumed
		}
		return do()
	})))
	resume = sync.OnceFunc(func() { close(resumed) })
	r.t.Cleanup(resume)
	return resume
}

func (r *diskCluster) submitFact(node int) api.Reply {
	return submit(r.t, r.Node(node), request(r.t, r.Cluster, "alice", api.OpFactAssert, api.Fact{Name: "f"}))
}

func TestAStuckApplyLoopIsNotReady(t *testing.T) {
	r := newDiskCluster(t, quickChecks)
	leader, follower := r.Leader(), r.Follower()
	resume := r.hang(leader, disk.StepJournalAppend)
	r.submitFact(leader)
	awaitNotReady(r.Cluster, leader, "applying one entry")
	awaitNotReady(r.Cluster, follower, "is not ready: the node has been applying")
	for _, reply := range []api.Reply{r.Node(leader).Status(t.Context(), readToken(t, r.Cluster, "alice", nil)), r.submitFact(leader)} {
		if reply.Code != api.CodeUnavailable || !strings.Contains(reply.Message, "applying one entry") {
			t.Errorf("got %s: %s", reply.Code, reply.Message)
		}
	}
	resume()
	r.AwaitReady()
}

func TestAFollowerThatIsBehindIsNotReady(t *testing.T) {
	r := newDiskCluster(t, quickChecks)
	leader, follower := r.Leader(), r.Follower()
	resume := r.hang(follower, disk.StepLogAppend)
	r.Await("a write", func() bool { return r.submitFact(leader).OK })
	awaitNotReady(r.Cluster, follower, "behind the leader")
	r.Await("the leader to be ready all the same", func() bool { return r.Node(leader).Ready() == nil })
	resume()
	r.AwaitReady()
}

func TestALeaderThatCannotCommitIsNotReady(t *testing.T) {
	r := newDiskCluster(t, quickChecks)
	leader := r.Leader()
	first, second := r.hang((leader+1)%3, disk.StepLogAppend), r.hang((leader+2)%3, disk.StepLogAppend)
	r.submitFact(leader)
	awaitNotReady(r.Cluster, leader, "no entry has been committed")
	first()
	second()
	r.AwaitReady() // with no further command
}

func TestNodesWhoseLeaderHasAFullDiskAreNotReady(t *testing.T) {
	r := newDiskCluster(t, clusterdir.Tuning{})
	for i := range r.full {
		r.full[i].Store(true)
	}
	for i := range r.full {
		awaitNotReady(r.Cluster, i, "nearly full")
	}
	for i := range r.full {
		r.full[i].Store(false)
	}
	r.AwaitReady()
}

type failingSigner struct {
	contract.Signer
	failing *atomic.Bool
}

func (s failingSigner) Sign(message []byte) ([]byte, error) {
	if s.failing.Load() {
		return nil, errors.New("the key is not available")
	}
	return s.Signer.Sign(message)
}

func TestALeaderThatCannotCertifyIsNotReady(t *testing.T) {
	t.Parallel()
	var failing [3]atomic.Bool
	c := testcluster.Start(t, testcluster.Options{Tuning: quickChecks, Configure: func(i int, config *server.Config) {
		config.Signer = failingSigner{config.Signer, &failing[i]}
	}})
	leader := c.Leader()
	for i := range failing {
		failing[i].Store(i != leader)
	}
	submit(t, c.Node(leader), request(t, c, "alice", api.OpFactAssert, api.Fact{Name: "f"}))
	awaitNotReady(c, leader, "no decision is certified")
	failing[(leader+1)%3].Store(false)
	c.AwaitReady()
}

func TestAFollowerThatCannotReachItsLeaderIsNotReady(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Tuning: quickChecks})
	leader, follower := c.Leader(), c.Follower()
	c.Hold(follower, leader)
	awaitNotReady(c, follower, "does not answer")
	c.Release(follower, leader)
	c.AwaitReady()
}

func TestReadinessIsSteadyAndWritesNothing(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Tuning: clusterdir.Tuning{HeartbeatTimeout: 10 * time.Minute}})
	alice, leader := c.Client("alice"), c.Node(c.Leader())
	watch := func(meanwhile func()) {
		for began := time.Now(); time.Since(began) < 1200*time.Millisecond; meanwhile() { // two rounds of checks
			for i := range c.Size() {
				must(0, c.Node(i).Ready())(t)
			}
		}
	}
	before := leader.Raft().CommitIndex()
	watch(func() { time.Sleep(5 * time.Millisecond) })
	if entries := leader.Raft().CommitIndex() - before; entries > 0 {
		t.Errorf("an idle cluster wrote %d entries", entries)
	}
	watch(func() { assertFact(t, alice, "f") })
}
