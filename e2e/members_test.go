package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/consensus"
	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/server/membership"
	"github.com/cain42/cain/internal/server/metrics"
	"github.com/cain42/cain/internal/testkit/testcluster"
	"github.com/cain42/cain/verify"
)

func startClusterWithLongTimeout(t *testing.T) cluster {
	t.Helper()
	return cluster{testcluster.Start(t, testcluster.Options{ClientTimeout: waitTimeout})}
}

func (c cluster) awaitRemoved(t *testing.T, i int) {
	t.Helper()
	eventually(t, "the removed node stops", func() bool { return c.Node(i).Err() != nil })
	if err := c.Node(i).Err(); !errors.Is(err, membership.ErrRemoved) {
		t.Fatalf("%s stopped with %v", c.ID(i), err)
	}
}

func (c cluster) wantNoStart(t *testing.T, i int, want error) {
	t.Helper()
	c.Stop(i)
	n, err := server.Start(c.Config(i), metrics.New)
	if err == nil {
		n.Close()
	}
	if !errors.Is(err, want) {
		t.Fatalf("starting %s gave %v, want %v", c.ID(i), err, want)
	}
}

func wantUnsafe(t *testing.T, err error, reason string) {
	t.Helper()
	if wantCode(t, err, api.CodeMembershipUnsafe); !strings.Contains(err.Error(), reason) {
		t.Fatalf("got %v, want the reason %q", err, reason)
	}
}

func TestEveryFounderIsReplacedUnderLoad(t *testing.T) {
	t.Parallel()
	c := startClusterWithLongTimeout(t)
	tn := newTenant(t, c.Profile, "grown")
	tn.install(1_000_000)
	oldest := must(tn.as("agent").Invoke(t.Context(), pay(1), nil))

	var agent atomic.Pointer[client.Client]
	var made atomic.Int64
	var ids [3][]string
	var load sync.WaitGroup
	running, stop := context.WithCancel(t.Context())
	defer load.Wait()
	defer stop()
	agent.Store(tn.as("agent"))
	for i := range ids {
		load.Go(func() {
			for ; running.Err() == nil; time.Sleep(10 * time.Millisecond) {
				decision, err := agent.Load().Invoke(t.Context(), pay(1), nil)
				if err == nil {
					_, err = agent.Load().Do(t.Context(), api.OpOutcome,
						api.OutcomeArgs{MissionID: missionID, AuthorizationID: decision.Result.AuthorizationID, Status: api.Succeeded})
				}
				if err != nil {
					t.Errorf("under load: %v", err)
					return
				}
				ids[i] = append(ids[i], decision.Result.AuthorizationID)
				made.Add(1)
			}
		})
	}
	awaitProgress := func() {
		tn.profile.Endpoints = slices.Clone(c.Profile.Endpoints)
		agent.Store(tn.as("agent"))
		before := made.Load()
		eventually(t, "more is decided", func() bool { return made.Load() >= before+10 || t.Failed() })
	}

	c.Add() // from the log
	awaitProgress()
	for _, i := range c.Live() {
		c.Snapshot(i)
	}
	c.Add() // from a snapshot, and by backfill
	for founder := range 3 {
		awaitProgress()
		must(c.Client("admin").TransferLeader(t.Context(), c.ID(founder)))
		c.Remove(founder)
		c.awaitRemoved(t, founder)
		c.wantNoStart(t, founder, membership.ErrRemoved)
		c.Add()
	}
	awaitProgress()
	stop()
	load.Wait()

	// The five that remain need nothing but their disks, and manage with two down.
	for i := 3; i < 8; i++ {
		c.Stop(i)
	}
	for _, i := range []int{3, 6, 7} {
		c.Restart(i)
	}
	c.Converge()
	if !c.Logged("fetched the journal's older records") {
		t.Error("no node had to backfill")
	}
	file := tn.export(c.Profile.Endpoints[7])
	if err := tn.verifyExport(file); err != nil {
		t.Fatal(err)
	}
	decided := map[string]bool{}
	for _, record := range tn.exportedRecords(file) {
		if record.Kind == api.KindDecision {
			decided[record.AuthorizationID] = true
		}
	}
	acknowledged := append(slices.Concat(ids[:]...), oldest.Result.AuthorizationID)
	if len(decided) != len(acknowledged) || slices.ContainsFunc(acknowledged, func(id string) bool { return !decided[id] }) {
		t.Errorf("the export's %d decisions are not the %d that were acknowledged", len(decided), len(acknowledged))
	}
	trust := must(json.Marshal(c.Profile.Config(nil).Trust.Records()[0]))
	header, _, _ := strings.Cut(string(file), "\n")
	latest := must(c.Client("admin").TransferLeader(t.Context(), c.ID(7)))
	for roster, certificate := range map[int64]client.Certificate{1: oldest.Certificate, 9: latest} {
		if report, err := verify.Receipt(must(json.Marshal(certificate.Receipt)), trust, []byte(header)); err != nil || report.Roster != roster {
			t.Errorf("a receipt of roster %d gave %+v, %v", roster, report, err)
		}
	}
}

func TestAMembershipChangeSurvivesALeaderChange(t *testing.T) {
	t.Parallel()
	c := startClusterWithLongTimeout(t)
	joiner := c.Announce()
	c.changeLeader()
	c.Restart(joiner)
	c.Restart(joiner) // possibly before it has received any entry
	c.Promote(joiner)
	c.changeLeader()
	must(c.Client("admin").TransferLeader(t.Context(), c.ID(joiner))) // only a Raft voter can lead

	// The leader stops as soon as the roster has changed, so the next may need n1's vote to drop it.
	c.Remove(0)
	c.Stop(joiner)
	must(c.Client("admin").TransferLeader(t.Context(), c.ID(1)))
	c.Stop(0)
	c.Restart(joiner)
	c.Stop(2) // two of three are a majority, and two of four would not be
	must(c.Client("admin").TransferLeader(t.Context(), c.ID(joiner)))
}

func TestUnsafeChangesOfMembersAreRefused(t *testing.T) {
	t.Parallel()
	c := startClusterWithLongTimeout(t)
	ctx, admin := t.Context(), c.Client("admin")
	absent := c.Announce()
	_, err := admin.PromoteNode(ctx, c.ID(absent))
	wantUnsafe(t, err, "n4 cannot have a vote yet")
	_, err = admin.TransferLeader(ctx, c.ID(absent))
	wantCode(t, err, api.CodeNodeNotVoter)
	taken := c.Config(0).Members[0]
	_, err = admin.AnnounceNode(ctx, api.NodeAnnounceArgs{ID: "n9", Key: c.Signer("agent").Key(), API: taken.API, Peer: taken.Peer})
	wantUnsafe(t, err, "n1 already uses")
	_, err = c.Client("operator").TransferLeader(ctx, c.ID(0))
	wantCode(t, err, api.CodeUnknownKey)
	_, err = c.Client("operator").Members(ctx)
	wantCode(t, err, api.CodeForbidden)
	must(admin.RemoveNode(ctx, c.ID(absent)))

	down := c.Follower()
	c.Stop(down)
	for _, i := range c.Live() {
		_, err = admin.RemoveNode(ctx, c.ID(i))
		wantUnsafe(t, err, c.ID(down)+" does not answer")
	}
	_, err = admin.TransferLeader(ctx, c.ID(down))
	wantUnsafe(t, err, "does not answer")
	c.Remove(down)
	c.Restart(down) // it was down, and must learn of its removal
	c.awaitRemoved(t, down)
}

func TestLaggingNodeFollowsALeaderThatItNeverKnew(t *testing.T) {
	t.Parallel()
	c := startClusterWithLongTimeout(t)
	c.Stop(0)
	c.Add()
	newest := c.Add()
	must(c.Client("admin").TransferLeader(t.Context(), c.ID(newest)))
	c.Restart(0)
	c.Converge()
	must(c.ClientAt(0, "admin").TransferLeader(t.Context(), c.ID(0)))
}

// The one copy of an entry must not be outvoted by a node that has forgotten it.
func TestWipedNodeCannotOutvoteAnEntry(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"founder", "joiner"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startClusterWithLongTimeout(t)
			holder, wiped, behind := 0, 1, 2
			if name == "joiner" {
				wiped = c.Add()
				c.Remove(1)
				c.awaitRemoved(t, 1)
			}
			c.Converge()
			c.Stop(behind)
			entry := must(c.Client("operator").Do(t.Context(), api.OpTenantHalt, api.ReasonArgs{}))
			c.Stop(holder)
			c.Stop(wiped)
			if err := os.RemoveAll(c.Config(wiped).DataDir); err != nil {
				t.Fatal(err)
			}
			c.Restart(behind)
			c.wantNoStart(t, wiped, consensus.ErrWiped)
			c.wantNoStart(t, wiped, consensus.ErrWiped)
			if leader := c.Node(behind).View().Leader; leader != "" {
				t.Fatalf("%s leads without the entry", leader)
			}
			c.Restart(holder)
			c.Converge()
			if got := c.Journal(behind)[entry.Receipt.Index]; got != entry.Receipt.Record {
				t.Fatalf("the entry became %s", got)
			}
			c.Remove(wiped)
			c.Add()
		})
	}
}

func TestRemovedMemberIsRefusedRightAfterARestart(t *testing.T) {
	t.Parallel()
	c := startClusterWithLongTimeout(t)
	c.Stop(2)
	c.Remove(2)
	must(c.Client("admin").TransferLeader(t.Context(), c.ID(0))) // which waits for Raft to follow
	c.Converge()
	eventually(t, "both have saved it", func() bool { return len(c.Node(0).View().Members)+len(c.Node(1).View().Members) == 4 })
	c.Stop(0)
	c.Stop(1)
	c.Restart(0) // alone, it has no leader to replay the removal
	c.Restart(2)
	eventually(t, "the removed node is refused", func() bool { return c.Logged("is not a member") })
	if view := c.Node(2).View(); view.Leader != "" || view.Ready {
		t.Fatalf("the removed node is served: %+v", view)
	}
}
