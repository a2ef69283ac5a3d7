package node

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/cain42/cain/fsm"
)

const (
	sampleEvery = time.Second
	// followerPatience is how long a follower may be silent and still count as up.
	followerPatience = 2 * time.Second
)

// sampled are the gauges that take a lock on the state or the journal. They are
// read on a timer, so that no scrape delays a command or hangs with the disk.
type sampled struct{ pendingApprovals, unknownActions, missingRecords prometheus.Gauge }

func (m *metrics) registerSampled() {
	gauge := func(name, help string) prometheus.Gauge {
		return promauto.With(m.registry).NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	m.sampled = sampled{
		pendingApprovals: gauge("cain_pending_approvals", "Requests for approval that await an answer, in all tenants."),
		unknownActions:   gauge("cain_unknown_actions", "Actions whose lease lapsed without an outcome, in all tenants."),
		missingRecords:   gauge("cain_journal_missing_records", "Older records that this node has yet to fetch."),
	}
}

func (m *metrics) run(ctx context.Context) {
	for live := true; live; live = pause(ctx, sampleEvery) {
		_ = m.node.replica.view(func(state *fsm.State) { // a broken replica stops the node
			pending, unknown := state.Backlog()
			m.sampled.pendingApprovals.Set(float64(pending))
			m.sampled.unknownActions.Set(float64(unknown))
		})
		m.sampled.missingRecords.Set(float64(m.node.View().JournalMissing))
		m.followers.latest.Store(new(m.pollFollowers(ctx)))
	}
}

// A follower is what the leader last learnt of another member.
type follower struct {
	up        bool
	size, lag int64 // in records
}

// pollFollowers returns nothing unless this node leads. A silent follower is
// taken to be where it last was, so that its lag grows with the journal.
func (m *metrics) pollFollowers(ctx context.Context) map[string]follower {
	n := m.node
	if !n.leading() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, followerPatience)
	defer cancel()
	// The size comes first, so that what commits during the poll is not lag.
	size, peers := n.replica.progress.Get().size, n.peers()
	before, now := m.followers.get(), map[string]follower{}
	greetings := n.greet(ctx, peers)
	for range peers {
		g := <-greetings
		f := follower{up: g.err == nil, size: before[g.id].size}
		if f.up {
			f.size = g.hello.JournalSize
		}
		f.lag = max(size-f.size, 0)
		now[g.id] = f
	}
	return now
}

var (
	followerUp = prometheus.NewDesc("cain_follower_up",
		"On the leader: 1 if the follower answered the latest poll.", []string{"follower"}, nil)
	followerLag = prometheus.NewDesc("cain_follower_lag_records",
		"On the leader: records that the follower is not known to have applied.", []string{"follower"}, nil)
)

// followerGauges is a prometheus.Collector of the latest poll alone, so that a
// removed member's series end, as do all of a former leader's.
type followerGauges struct {
	latest atomic.Pointer[map[string]follower]
}

func (g *followerGauges) get() map[string]follower {
	if latest := g.latest.Load(); latest != nil {
		return *latest
	}
	return nil
}

func (g *followerGauges) Describe(out chan<- *prometheus.Desc) {
	out <- followerUp
	out <- followerLag
}

func (g *followerGauges) Collect(out chan<- prometheus.Metric) {
	for id, f := range g.get() {
		out <- prometheus.MustNewConstMetric(followerUp, prometheus.GaugeValue, oneIf(f.up), id)
		out <- prometheus.MustNewConstMetric(followerLag, prometheus.GaugeValue, float64(f.lag), id)
	}
}
