package server_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

// A scenario is a cluster of three, with room for a fourth, in which the test chooses
// the leader and what happens before each step on a disk.
type scenario struct {
	*testcluster.Cluster
	t     *testing.T
	hooks [4]atomic.Pointer[diskHook]
}

type diskHook struct {
	step string
	run  func() error
}

func newScenario(t *testing.T, configure func(i int, config *server.Config)) *scenario {
	t.Parallel()
	s := &scenario{t: t}
	s.Cluster = testcluster.Start(t, testcluster.Options{AllowNodeFailures: true, ClientTimeout: 45 * time.Second,
		Configure: func(i int, config *server.Config) {
			config.Disk.Around = func(step string, do func() error) error {
				if hook := s.hooks[i].Load(); hook != nil && hook.step == step {
					if err := hook.run(); err != nil {
						return err
					}
				}
				return do()
			}
			if configure != nil {
				configure(i, config)
			}
		}})
	return s
}

// before has node i call run each time it comes to step, which fails if run does.
func (s *scenario) before(i int, step string, run func() error) {
	s.hooks[i].Store(&diskHook{step, run})
}

// firstNodeTimeout gives node 0 a heartbeat timeout, and with it a lease, of d.
func firstNodeTimeout(d time.Duration) func(int, *server.Config) {
	return func(i int, config *server.Config) {
		if i == 0 {
			config.HeartbeatTimeout = d
		}
	}
}

func (s *scenario) leads(i int) bool { return s.Node(i).Leads() }

// transfer asks Raft directly, without the node's checks on the successor.
func (s *scenario) transfer(from, to int) (wait func() (begun bool)) {
	return s.Node(from).Raft().Transfer(s.ID(to), s.Config(to).Peer)
}

// makeLeader makes node i the leader, and keeps the others from starting an election until openElections.
func (s *scenario) makeLeader(i int) {
	s.t.Helper()
	s.Await(s.ID(i)+" to lead", func() bool {
		s.openElections()
		if leader := s.Leader(); leader != i {
			s.transfer(leader, i)()
			return false
		}
		for _, other := range s.Live() {
			if other != i {
				s.setTimeouts(other, time.Hour, time.Hour)
			}
		}
		return s.leads(i)
	})
}

func (s *scenario) openElections() {
	for _, i := range s.Live() {
		tuning := s.Config(i).WithDefaults()
		s.setTimeouts(i, tuning.HeartbeatTimeout, tuning.ElectionTimeout)
	}
}

func (s *scenario) setTimeouts(i int, heartbeat, election time.Duration) {
	check(s.t, s.Node(i).Raft().SetTimeouts(heartbeat, election))
}

// separate blocks all traffic between the two sides.
func (s *scenario) separate(side, other []int) {
	for _, a := range side {
		for _, b := range other {
			s.Hold(a, b)
			s.Hold(b, a)
		}
	}
}

// wantNoFault checks that no node has stopped by itself.
func (s *scenario) wantNoFault() {
	s.t.Helper()
	for i := range s.Size() {
		check(s.t, s.Node(i).Err())
	}
}

// followerGauge returns what the leader's metrics say of a follower, or -1 if nothing.
func (s *scenario) followerGauge(leader int, name string, follower int) float64 {
	scrape := httptest.NewRecorder()
	s.Node(leader).Metrics().ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	sample := regexp.MustCompile(fmt.Sprintf(`(?m)^%s\{follower=%q\} (\S+)$`, name, s.ID(follower))).FindStringSubmatch(scrape.Body.String())
	if sample == nil {
		return -1
	}
	return must(strconv.ParseFloat(sample[1], 64))(s.t)
}

// awaitLagShown waits until the leader's metrics have a follower up, yet at least so many records behind.
func (s *scenario) awaitLagShown(follower int, records float64) {
	s.t.Helper()
	s.Await("the leader's metrics to show the lag", func() bool {
		leader := s.Leader()
		return s.followerGauge(leader, "cain_follower_up", follower) == 1 && s.followerGauge(leader, "cain_follower_lag_records", follower) >= records
	})
}

// awaitCatchUp waits until node i has all that the leader has now. A second round
// shows that it keeps up.
func (s *scenario) awaitCatchUp(i int, load *steadyLoad) {
	s.t.Helper()
	for range 2 {
		load.awaitMore(10)
		size := s.Node(s.Leader()).View().JournalSize
		s.Await(s.ID(i)+" to catch up", func() bool {
			view := s.Node(i).View()
			return view.Ready && view.JournalSize >= size && view.JournalMissing == 0
		})
	}
}

// A steadyLoad writes facts, one after another, and fails the test if one is not acknowledged.
type steadyLoad struct {
	count  atomic.Int64
	ended  chan struct{}
	finish func() []client.Certificate // stops it, and returns what was acknowledged
}

func (s *scenario) startLoad() *steadyLoad {
	load, alice, stop := &steadyLoad{ended: make(chan struct{})}, s.Client("alice"), make(chan struct{})
	var acknowledged []client.Certificate
	go func() {
		defer close(load.ended)
		for {
			certificate, err := alice.AssertFact(s.t.Context(), api.Fact{Name: "load"})
			if err != nil {
				if s.t.Context().Err() == nil {
					s.t.Errorf("a write under load: %v", err)
				}
				return
			}
			acknowledged = append(acknowledged, certificate)
			load.count.Add(1)
			select {
			case <-stop:
				return
			case <-time.After(5 * time.Millisecond):
			}
		}
	}()
	load.finish = sync.OnceValue(func() []client.Certificate {
		close(stop)
		<-load.ended
		return acknowledged
	})
	s.t.Cleanup(func() { load.finish() })
	return load
}

// awaitMore returns after so many more writes, or once there will be none.
func (l *steadyLoad) awaitMore(writes int64) {
	for goal := l.count.Load() + writes; l.count.Load() < goal; {
		select {
		case <-time.After(5 * time.Millisecond):
		case <-l.ended:
			return
		}
	}
}
