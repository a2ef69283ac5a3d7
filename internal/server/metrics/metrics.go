// Package metrics shows a node to Prometheus. It is separate from package server so
// that programs that link the server need not link Prometheus too.
package metrics

import (
	"net/http"
	"runtime"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/server"
)

// maxScrapes bounds the work that callers without a key can cause.
const maxScrapes = 4

// metrics are one node's. Anyone may read those in the registry, so a label contains only a code, a limit, a
// node's id or a version, and never what a tenant has named.
type metrics struct {
	public         http.Handler
	missionScrapes atomic.Int32
	node           *server.Node
	registry       *prometheus.Registry

	decisions, replies, limited   *prometheus.CounterVec
	requestSeconds, commitSeconds prometheus.Histogram
	entryRecords                  prometheus.Histogram
	sampled                       sampled
	followers                     followerGauges
}

// New returns the metrics of a node that is starting.
func New(n *server.Node) server.Meter {
	m := &metrics{node: n, registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), &m.followers)
	m.public = promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})
	m.registerTraffic()
	m.registerLive()
	m.registerSampled()
	return m
}

func (m *metrics) registerTraffic() {
	auto := promauto.With(m.registry)
	byCode := func(name, help string) *prometheus.CounterVec {
		return auto.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"code"})
	}
	histogram := func(name, help string, buckets []float64) prometheus.Histogram {
		return auto.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets})
	}
	seconds := prometheus.ExponentialBuckets(0.0005, 2, 16)
	m.decisions = byCode("cain_decisions_total", "Actions decided while this node led. OK is an ALLOW, and any other code a DENY.")
	m.replies = byCode("cain_replies_total", "Replies to the commands that clients sent to this node.")
	m.limited = auto.NewCounterVec(prometheus.CounterOpts{Name: "cain_limited_total", Help: "Requests and connections that this node turned away, by the limit that they met."}, []string{"limit"})
	m.requestSeconds = histogram("cain_request_duration_seconds", "Time to answer a command or a batch.", seconds)
	m.commitSeconds = histogram("cain_commit_duration_seconds", "Time to replicate and apply an entry that this node led.", seconds)
	m.entryRecords = histogram("cain_entry_records", "Journal records made by an entry that this node led.", prometheus.ExponentialBuckets(1, 2, 10))

	// rate() misses a series' first increase, so those that alerts watch start at zero.
	m.decisions.WithLabelValues(string(api.CodeOK))
	for _, code := range []api.Code{api.CodeOK, api.CodeRateLimited, api.CodeUnavailable, api.CodeOutcomeUnknown} {
		m.replies.WithLabelValues(string(code))
	}
	for _, limit := range server.LimitNames() {
		m.limited.WithLabelValues(limit)
	}
}

// registerLive adds the gauges that are read at each scrape. None waits for the
// state, the disk or another node.
func (m *metrics) registerLive() {
	n, auto := m.node, promauto.With(m.registry)
	gauge := func(name, help string, read func() float64) {
		auto.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, read)
	}
	gauge("cain_ready", "1 if this node can serve requests.", func() float64 { return oneIf(n.Ready() == nil) })
	gauge("cain_is_leader", "1 if this node leads.", func() float64 { return oneIf(n.Gauges().Leading) })
	gauge("cain_has_leader", "1 if this node knows of a leader.", func() float64 { return oneIf(n.Gauges().HasLeader) })
	gauge("cain_raft_term", "This node's Raft term.", func() float64 { return float64(n.Gauges().Term) })
	gauge("cain_rules_version", "The rules version in force.", func() float64 { return float64(n.Gauges().Rules) })
	gauge("cain_journal_records", "Records in the journal, as far as this node has applied it.",
		func() float64 { return float64(n.Gauges().Records) })
	gauge("cain_queue_commands", "Commands that wait for a place in an entry.", func() float64 { return float64(n.Gauges().Queued) })
	gauge("cain_inflight_bytes", "Bytes of large request bodies that this node holds.", func() float64 { return float64(n.Inflight().Bodies.Used()) })
	gauge("cain_notices_waiting", "On the leader: notices that a webhook has yet to take.", func() float64 { return float64(n.NoticesWaiting()) })
	gauge("cain_connections", "Open connections to the API.", func() float64 { return float64(n.Inflight().Connections.Open()) })
	gauge("cain_disk_nearly_full", "1 if the data folder has less than min_free_bytes free.", func() float64 { return oneIf(n.Gauges().DiskNearlyFull) })
	gauge("cain_clock_skew_seconds", "How far this machine's clock is ahead of the cluster's.", func() float64 { return n.ClockSkew().Seconds() })
	gauge("cain_certificate_expiry_timestamp_seconds", "When the first of the certificates in use expires.",
		func() float64 { return float64(n.CertificateExpiry().Unix()) })
	auto.NewGauge(prometheus.GaugeOpts{Name: "cain_build_info", Help: "Always 1. The labels describe this node and its program.",
		ConstLabels: prometheus.Labels{"node": n.ID(), "version": server.Version(), "goversion": runtime.Version(), "rules": strconv.Itoa(fsm.Rules)},
	}).Set(1)
}

// Answered counts the replies that this node gave to a client.
func (m *metrics) Answered(replies []api.Reply, took time.Duration) {
	m.requestSeconds.Observe(took.Seconds())
	for i := range replies {
		m.replies.WithLabelValues(string(replies[i].Code)).Inc()
	}
}

// Limited counts what a limit turned away.
func (m *metrics) Limited(limit string) { m.limited.WithLabelValues(limit).Inc() }

// Committed counts an entry that this node led, with its records.
func (m *metrics) Committed(records []*api.Record, took time.Duration) {
	m.commitSeconds.Observe(took.Seconds())
	m.entryRecords.Observe(float64(len(records)))
	for _, record := range records {
		if record.Kind == api.KindDecision {
			m.decisions.WithLabelValues(string(record.Code)).Inc()
		}
	}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
