package client_test

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/signing/cj1"
)

// A busyNode blocks the first two invokes until release is called, so that later ones
// queue in the client.
type busyNode struct {
	*fakeNode
	client  *client.Client
	release func()
	batched atomic.Int64
}

func newBusyNode(t *testing.T, answerBatch func([]api.Request) []api.Reply) *busyNode {
	held, released := make(chan struct{}), make(chan struct{})
	hold := func(r api.Request) api.Reply {
		held <- struct{}{}
		<-released
		return allow(r)
	}
	n := &busyNode{fakeNode: newNode(t, hold, hold, allow), release: sync.OnceFunc(func() { close(released) })}
	n.mux.HandleFunc("POST /fabric/commands/batch", func(w http.ResponseWriter, r *http.Request) {
		var batch api.Batch
		if err := cj1.Unmarshal(must(io.ReadAll(r.Body)), &batch); err != nil {
			t.Error(err)
		}
		n.batched.Add(int64(len(batch.Commands)))
		writeReply(w, api.Success(cj1.MustMarshal(api.BatchResult{Replies: answerBatch(batch.Commands)})))
	})
	n.client = must(client.New(configFor(n.fakeNode)))
	var first sync.WaitGroup
	t.Cleanup(func() { n.release(); first.Wait() })
	for range 2 {
		first.Go(func() { _ = n.invoke(context.Background(), "first") })
		<-held
	}
	return n
}

func (n *busyNode) invoke(ctx context.Context, mission string) error {
	_, err := n.client.Invoke(ctx, api.InvokeArgs{AdmitArgs: api.AdmitArgs{MissionID: mission}}, nil)
	return err
}

// invokeTogether queues count invokes, releases the node, and returns their errors.
func (n *busyNode) invokeTogether(t *testing.T, count int) []error {
	client.DisableFlushTimer(n.client)
	errs := make([]error, count)
	var callers sync.WaitGroup
	for i := range errs {
		callers.Go(func() { errs[i] = n.invoke(t.Context(), strconv.Itoa(i)) })
	}
	for client.QueueLength(n.client) < count {
		time.Sleep(time.Millisecond)
	}
	n.release()
	callers.Wait()
	return errs
}

func allowAll(requests []api.Request) (replies []api.Reply) {
	for _, r := range requests {
		replies = append(replies, allow(r))
	}
	return replies
}

func TestQueuedActionsAreSentInBatches(t *testing.T) {
	t.Parallel()
	n := newBusyNode(t, allowAll)
	const count = api.MaxBatchCommands + 10
	for _, err := range n.invokeTogether(t, count) {
		if err != nil {
			t.Fatal(err)
		}
	}
	if alone := len(n.received()); n.batched.Load() != count || alone != 2 {
		t.Errorf("%d went in batches and %d alone", n.batched.Load(), alone)
	}
}

// A busy gateway renews many leases at once, and each would otherwise open a connection.
func TestRenewalsAreSentInBatches(t *testing.T) {
	t.Parallel()
	n := newBusyNode(t, allowAll)
	if _, err := n.client.Do(t.Context(), api.OpActionExtend, api.ExtendArgs{MissionID: "m"}); err != nil || n.batched.Load() != 1 {
		t.Errorf("%d went in batches: %v", n.batched.Load(), err)
	}
}

func TestAnotherCommandsReceiptInABatchAllowsNothing(t *testing.T) {
	t.Parallel()
	n := newBusyNode(t, func(r []api.Request) []api.Reply { return []api.Reply{allow(r[1]), allow(r[0])} })
	for _, err := range n.invokeTogether(t, 2) {
		if client.CodeOf(err) != api.CodeOutcomeUnknown {
			t.Errorf("got %v", err)
		}
	}
}

func TestABatchWithMissingRepliesIsSentAgain(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	n := newBusyNode(t, func(r []api.Request) []api.Reply {
		if calls.Add(1) == 1 {
			r = r[1:]
		}
		return allowAll(r)
	})
	for _, err := range n.invokeTogether(t, 2) {
		if err != nil {
			t.Error(err)
		}
	}
}

func TestAnActionCancelledWhileQueuedIsNeverSent(t *testing.T) {
	t.Parallel()
	n := newBusyNode(t, allowAll)
	client.DisableFlushTimer(n.client)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if err := n.invoke(ctx, "late"); client.CodeOf(err) != api.CodeUnavailable {
		t.Errorf("got %v", err)
	}
	if n.invokeTogether(t, 1); n.batched.Load() != 1 {
		t.Errorf("%d were sent", n.batched.Load())
	}
}

func TestAnActionDoesNotWaitLongBehindCallsThatHang(t *testing.T) {
	t.Parallel()
	n := newBusyNode(t, allowAll)
	if err := n.invoke(t.Context(), "third"); err != nil {
		t.Error(err)
	}
}

func TestACancellationDoesNotWaitBehindActions(t *testing.T) {
	t.Parallel()
	n := newBusyNode(t, allowAll)
	client.DisableFlushTimer(n.client)
	if _, err := n.client.Cancel(t.Context(), "alice", "m", "stop"); err != nil {
		t.Error(err)
	}
}

func TestAClientSwitchesToTheLeader(t *testing.T) {
	t.Parallel()
	follower, leader := newNode(t, allow), newNode(t, allow)
	follower.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(api.HeaderForwards, "true")
		follower.mux.ServeHTTP(w, r)
	})
	leader.onRead("/readyz", func(*http.Request) any { return struct{}{} })
	untried := newNode(t, allow) // it never says that it is ready
	c := must(client.New(configFor(follower, untried, leader)))
	for deadline := time.Now().Add(time.Minute); len(leader.received()) == 0 && time.Now().Before(deadline); {
		must(c.Do(t.Context(), api.OpAuditMark, nil))
	}
	must(c.Do(t.Context(), api.OpAuditMark, nil))
	if u, l := len(untried.received()), len(leader.received()); u != 0 || l != 2 {
		t.Errorf("a node that is not ready got %d commands, and the leader %d", u, l)
	}
}
