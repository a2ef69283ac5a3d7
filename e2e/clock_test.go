package e2e

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/server/clock"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

const year = 365 * 24 * time.Hour

// skewed starts a cluster in which node i's wall clock is skews[i] ahead.
func skewed(t *testing.T, skews *[3]atomic.Int64) cluster {
	return cluster{testcluster.Start(t, testcluster.Options{Configure: func(i int, config *server.Config) {
		source := clock.System()
		source.Wall = func() time.Time { return time.Now().Add(time.Duration(skews[i].Load())) }
		config.Clock = &source
	}})}
}

func (tn *tenant) installUntil(expiry time.Time) {
	m := tn.mission(1000)
	m.ExpiresAt = expiry.UnixMilli()
	wantCode(tn.t, tn.submit(tn.sign(must(tn.as("authority").NextVersion(tn.t.Context(), m)))), api.CodeOK)
}

func TestAClockAYearAheadExpiresNothing(t *testing.T) {
	t.Parallel()
	var skews [3]atomic.Int64
	skews[0].Store(int64(year)) // from the start, on the node that usually leads first
	c := skewed(t, &skews)
	tn := &tenant{t, c.Profile}
	tn.installUntil(time.Now().Add(time.Hour))
	works := func(nodes ...int) {
		t.Helper()
		for _, i := range nodes {
			agent := tn.as("agent", c.Profile.Endpoints[i])
			at := must(agent.Invoke(t.Context(), pay(1), nil)).Record.At
			if status := must(agent.Mission(t.Context(), missionID)).Status; status != api.MissionActive || at > time.Now().Add(time.Minute).UnixMilli() {
				t.Fatalf("through node %d the mission is %s at %v", i, status, time.UnixMilli(at))
			}
		}
	}
	works(0, 1, 2)
	// Each node in turn jumps while it runs, so the leader does and so do followers.
	for i := range skews {
		skews[(i+2)%3].Store(0)
		skews[i].Store(int64(year))
		works(0, 1, 2)
	}
	// With a node down, the bad clock is half of the majority, on a node just started.
	c.Stop(0)
	c.Restart(2)
	works(1, 2)
}

func TestANodeJustStartedDoesNotJudgeTokensByItsOwnClock(t *testing.T) {
	t.Parallel()
	var skews [3]atomic.Int64
	c := skewed(t, &skews)
	c.Stop(1)
	c.Stop(2)
	skews[0].Store(int64(year))
	c.Restart(0)
	config := c.Profile.Config(c.Signer("alice"))
	config.Endpoints, config.Timeout = config.Endpoints[:1], time.Second
	alice := must(client.New(config))
	defer alice.Close()
	_, err := alice.Rosters(t.Context())
	wantCode(t, err, api.CodeUnavailable) // which lets the client try another node
	wantCode(t, alice.Status(t.Context())[0].Err, api.CodeUnavailable)

	// In a bare majority, the clock that is behind is all that both have reached.
	skews[0].Store(int64(-year))
	c.Restart(1)
	c.AwaitReady()
	for i := range 2 {
		_, err = c.ClientAt(i, "alice").Rosters(t.Context())
		wantCode(t, err, api.CodeOK)
	}
}

func TestReplayOnASkewedNodeGivesTheSameReceipts(t *testing.T) {
	t.Parallel()
	var skews [3]atomic.Int64
	c := skewed(t, &skews)
	tn := &tenant{t, c.Profile}
	tn.installUntil(time.Now().Add(time.Hour))
	receipt := must(tn.as("agent").Invoke(t.Context(), pay(1), nil)).Receipt

	// By its own clock, this node replays the admission long after the mission's end.
	i := c.Follower()
	skews[i].Store(int64(year))
	c.Restart(i)
	c.Converge()
	if got := c.Journal(i)[receipt.Index]; got != receipt.Record {
		t.Errorf("the record is now %s", got)
	}
}
