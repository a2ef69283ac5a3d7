package server_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func assertFact(t testing.TB, alice *client.Client, name string) client.Certificate {
	t.Helper()
	return must(alice.AssertFact(t.Context(), api.Fact{Name: name}))(t)
}

func wantFact(t *testing.T, reader *client.Client, name string) {
	t.Helper()
	facts := must(client.Collect(reader.Facts(t.Context(), "")))(t)
	if !slices.ContainsFunc(facts, func(f api.FactView) bool { return f.Name == name }) {
		t.Fatalf("a read after the write of %s does not show it", name)
	}
}

// wantJournaled checks that every live node holds each acknowledged record.
func wantJournaled(t *testing.T, c *testcluster.Cluster, acknowledged ...client.Certificate) {
	t.Helper()
	c.Converge()
	for _, i := range c.Live() {
		journal := c.Journal(i)
		for _, a := range acknowledged {
			if a.Receipt.Index >= int64(len(journal)) || journal[a.Receipt.Index] != a.Receipt.Record {
				t.Fatalf("node %d lacks the acknowledged record %d", i, a.Receipt.Index)
			}
		}
	}
}

func TestEveryNodeTakesWritesAndReads(t *testing.T) {
	for _, nodes := range []int{1, 3, 5} {
		t.Run(fmt.Sprint(nodes), func(t *testing.T) {
			c := testcluster.Start(t, testcluster.Options{Nodes: nodes})
			for writer := range nodes {
				name := fmt.Sprint("via-", writer)
				assertFact(t, c.ClientAt(writer, "alice"), name)
				for reader := range nodes {
					wantFact(t, c.ClientAt(reader, "alice"), name)
				}
			}
			for _, status := range c.Client("agent").Status(t.Context()) {
				if status.Err != nil || status.Status.JournalSize == 0 {
					t.Errorf("status of %s: %+v, %v", status.Endpoint, status.Status, status.Err)
				}
			}
		})
	}
}

func TestFailoverUnderLoadAppliesEachCommandOnce(t *testing.T) {
	const writers, each = 8, 30
	c := testcluster.Start(t, testcluster.Options{})
	alice, leader := c.Client("alice"), c.Leader()
	c.Converge()
	before := len(c.Journal(leader))
	acknowledged := make([]client.Certificate, writers*each)
	var writing sync.WaitGroup
	for w := range writers {
		writing.Go(func() {
			for i := w * each; i < (w+1)*each; i++ {
				if i == each/3 {
					c.Stop(leader)
				}
				var err error
				if acknowledged[i], err = alice.AssertFact(t.Context(), api.Fact{Name: "f"}); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	writing.Wait()
	c.Restart(leader)
	wantJournaled(t, c, acknowledged...)
	if got := len(c.Journal(leader)) - before; got != len(acknowledged) {
		t.Errorf("%d commands made %d records", len(acknowledged), got)
	}
}

func TestFiveNodesWorkWithTwoDown(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{Nodes: 5})
	c.Stop(c.Leader())
	c.Stop(c.Leader())
	wantJournaled(t, c, assertFact(t, c.Client("alice"), "f"))
}

func TestNoQuorumIsCertainlyNotApplied(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	c.Stop(0)
	c.Stop(1)
	c.Await("the last node to know that it is alone", func() bool { return c.Node(2).Ready() != nil })
	reply := c.Node(2).Submit(t.Context(), []api.Request{request(t, c, "alice", api.OpFactAssert, api.Fact{Name: "f"})})[0]
	if reply.Code != api.CodeUnavailable {
		t.Errorf("got %s", reply.Code)
	}
}

func TestRestartKeepsRecordsAndNonces(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	alice := c.Client("alice")
	command := must(alice.Prepare(api.OpFactAssert, api.Fact{Name: "early"}, nil))(t)
	first := must(alice.Send(t.Context(), command))(t)
	c.Converge()
	c.Snapshot(0) // one starts from a snapshot, the others from the log alone
	late := assertFact(t, alice, "late")
	for i := range c.Size() {
		c.Stop(i)
	}
	for i := range c.Size() {
		c.Restart(i)
	}
	wantJournaled(t, c, first, late)
	again := must(alice.Send(t.Context(), must(client.ParseCommand(command.Bytes()))(t)))(t)
	if !again.Replayed || again.Receipt.Index != first.Receipt.Index || again.Receipt.Record != first.Receipt.Record {
		t.Errorf("the same command again got %+v, want a replay of %+v", again.Receipt, first.Receipt)
	}
	if got := int64(len(c.Journal(c.Leader()))); got != late.Receipt.Index+1 {
		t.Errorf("the replay was journaled: %d records, want %d", got, late.Receipt.Index+1)
	}
}

func TestSnapshotInstallBackfillsTheJournal(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	alice, away := c.Client("alice"), c.Follower()
	c.Stop(away)
	var acknowledged []client.Certificate
	for i := range 40 {
		acknowledged = append(acknowledged, assertFact(t, alice, fmt.Sprint("f", i)))
	}
	c.Converge()
	for _, i := range c.Live() {
		c.Snapshot(i)
	}
	c.Restart(away)
	wantJournaled(t, c, acknowledged...)
	c.Await("the backfill to be logged", func() bool { return c.Logged("fetched the journal's older records") })

	// Its signature is now needed, and so is what it saved.
	c.Restart(away)
	c.AwaitReady()
	c.Stop(slices.DeleteFunc(c.Live(), func(i int) bool { return i == away })[0])
	wantJournaled(t, c, append(acknowledged, assertFact(t, alice, "after"))...)
}

func TestIsolatedLeaderNeitherDecidesNorReads(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	old := c.Leader()
	c.Isolate(old)
	replies := make(chan api.Reply, 2)
	cut, token := request(t, c, "alice", api.OpFactAssert, api.Fact{Name: "cut"}), readToken(t, c, "alice", nil)
	go func() { replies <- c.Node(old).Submit(t.Context(), []api.Request{cut})[0] }()
	go func() { replies <- c.Node(old).Read(t.Context(), token, api.Query{Route: api.RouteFacts}) }()
	written := assertFact(t, c.ClientAt(c.Leader(), "alice"), "majority")
	for range 2 {
		if reply := <-replies; reply.Code != api.CodeUnavailable && reply.Code != api.CodeOutcomeUnknown {
			t.Errorf("the isolated leader answered %s", reply.Code)
		}
	}
	if reply := c.Node(old).Status(t.Context(), token); !reply.OK {
		t.Errorf("status without a quorum: %s", reply.Message)
	}
	c.Await("the isolated node not to be ready", func() bool { return c.Node(old).Ready() != nil })
	c.Heal()
	wantJournaled(t, c, written)
	if got := int64(len(c.Journal(old))); got != written.Receipt.Index+1 {
		t.Errorf("the isolated leader's command was journaled: %d records, want %d", got, written.Receipt.Index+1)
	}
}

func TestDeposedLeaderInstallsASnapshotOverItsStaleLog(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	old := c.Leader()
	c.Isolate(old)
	cut := c.Node(old).Submit(t.Context(), []api.Request{request(t, c, "alice", api.OpFactAssert, api.Fact{Name: "cut"})})[0]
	alice := c.ClientAt(c.Leader(), "alice")
	var acknowledged []client.Certificate
	for range 10 {
		acknowledged = append(acknowledged, assertFact(t, alice, "f"))
	}
	c.Converge()
	for _, i := range c.Live() {
		c.Snapshot(i)
	}
	c.Heal()
	wantJournaled(t, c, append(acknowledged, assertFact(t, c.ClientAt(old, "alice"), "healed"))...)
	if cut.OK || strings.Contains(strings.Join(c.Journal(old), ""), `"cut"`) {
		t.Errorf("the isolated leader's command got %s, or was journaled", cut.Code)
	}
}

func BenchmarkCommand(b *testing.B) {
	c := testcluster.Start(b, testcluster.Options{})
	alice := c.ClientAt(c.Leader(), "alice")
	for _, callers := range []int{1, 64} {
		b.Run(fmt.Sprint(callers, "-callers"), func(b *testing.B) {
			var calling sync.WaitGroup
			for caller := range callers {
				calling.Go(func() {
					for i := caller; i < b.N; i += callers {
						if _, err := alice.AssertFact(b.Context(), api.Fact{Name: "f"}); err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			calling.Wait()
		})
	}
}
