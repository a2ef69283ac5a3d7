package metrics

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/util/watch"
)

const sampleEvery = time.Second

// sampled are the gauges that take a lock on the state or the journal. They are
// read on a timer, so that no scrape delays a command or hangs with the disk.
type sampled struct{ pendingApprovals, unknownActions, missingRecords, forked prometheus.Gauge }

func (m *metrics) registerSampled() {
	gauge := func(name, help string) prometheus.Gauge {
		return promauto.With(m.registry).NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	m.sampled = sampled{
		pendingApprovals: gauge("cain_pending_approvals", "Requests for approval that await an answer, in all tenants."),
		unknownActions:   gauge("cain_unknown_actions", "Actions whose lease expired without an outcome, in all tenants."),
		missingRecords:   gauge("cain_journal_missing_records", "Older records that this node has yet to fetch."),
		forked:           gauge("cain_forked", "1 if this node knows of a fork that no admin has cleared."),
	}
}

// Run samples until ctx ends.
func (m *metrics) Run(ctx context.Context) {
	for ctx.Err() == nil {
		if pending, unknown, err := m.node.Backlog(); err == nil { // a broken replica stops the node
			m.sampled.pendingApprovals.Set(float64(pending))
			m.sampled.unknownActions.Set(float64(unknown))
		}
		view := m.node.View()
		m.sampled.missingRecords.Set(float64(view.JournalMissing))
		m.sampled.forked.Set(oneIf(view.Forked))
		m.followers.latest.Store(new(m.node.PollFollowers(ctx, m.followers.get())))
		watch.Tick(ctx, sampleEvery)
	}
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
	latest atomic.Pointer[map[string]server.Follower]
}

func (g *followerGauges) get() map[string]server.Follower {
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
		out <- prometheus.MustNewConstMetric(followerUp, prometheus.GaugeValue, oneIf(f.Up), id)
		out <- prometheus.MustNewConstMetric(followerLag, prometheus.GaugeValue, float64(f.Lag), id)
	}
}
