package server_test

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/util/disk"
)

// deposed is the node that leads first, with a lease that outlasts the test.
const deposed = 0

func newMissionScenario(t *testing.T) *scenario {
	s := newScenario(t, firstNodeTimeout(2*time.Minute))
	s.makeLeader(deposed)
	startAction(t, s.Cluster, api.MaxLeaseMS)
	s.Converge()
	return s
}

// cancelThroughSuccessor has nodes 1 and 2 elect a leader and cancel the mission.
// It returns the one that lost the election.
func (s *scenario) cancelThroughSuccessor() (follower int) {
	s.openElections()
	s.Await("a successor", func() bool { return s.leads(1) || s.leads(2) })
	must(s.ClientAt(1, "alice").Cancel(s.t.Context(), "alice", "m", "enough"))(s.t)
	if s.leads(1) {
		return 2
	}
	return 1
}

// A poller reads a mission that has been cancelled, again and again, until a node
// says so. Until then it may only be told that the node is unavailable.
type poller struct {
	refused, ended atomic.Bool
}

func (s *scenario) poll(i int) *poller {
	p, n, token := new(poller), s.Node(i), readToken(s.t, s.Cluster, "agent", nil)
	var polling sync.WaitGroup
	s.t.Cleanup(polling.Wait)
	polling.Go(func() {
		defer p.ended.Store(true)
		for s.t.Context().Err() == nil {
			reply := n.Read(s.t.Context(), token, api.Query{Route: api.RouteMission, Mission: "m"})
			if reply.Code == api.CodeUnavailable {
				p.refused.Store(true)
				time.Sleep(time.Millisecond)
				continue
			}
			var mission struct{ Status api.MissionStatus }
			if _ = json.Unmarshal(reply.Result, &mission); mission.Status != api.MissionCancelled {
				s.t.Errorf("after the cancellation, node %d answered %s, with the status %q", i, reply.Code, mission.Status)
			}
			return
		}
	})
	return p
}

func (p *poller) unanswered() bool { return !p.refused.Load() && !p.ended.Load() }

func (s *scenario) awaitAnswers(pollers ...*poller) {
	s.t.Helper()
	s.Await("the reads to be answered", func() bool { return !slices.ContainsFunc(pollers, (*poller).unanswered) })
}

func (s *scenario) awaitCancelled(pollers ...*poller) {
	s.t.Helper()
	for _, p := range pollers {
		s.Await("a read to show the cancellation", p.ended.Load)
	}
	s.wantNoFault()
}

func (s *scenario) wantStillLeader() {
	s.t.Helper()
	if !s.leads(deposed) {
		s.t.Error("the old leader has noticed, so the reads show nothing")
	}
}

func TestADeposedLeaderThatHasNotNoticedServesNoStaleRead(t *testing.T) {
	s := newMissionScenario(t)
	s.separate([]int{deposed}, []int{1, 2})
	s.cancelThroughSuccessor()
	reads := s.poll(deposed)
	s.awaitAnswers(reads)
	s.wantStillLeader()
	s.Heal() // with the next read waiting
	s.awaitCancelled(reads)
}

// The two are as many as a majority of the three voters.
func TestANonVoterDoesNotConfirmADeposedLeader(t *testing.T) {
	s := newMissionScenario(t)
	learner := s.Announce()
	s.Restart(learner)
	s.Converge()
	s.separate([]int{deposed, learner}, []int{1, 2})
	s.cancelThroughSuccessor()
	end := s.Node(learner).Raft().LastIndex()
	reads := []*poller{s.poll(deposed), s.poll(learner)}
	s.awaitAnswers(reads...)
	s.wantStillLeader()
	if !t.Failed() {
		s.Await("the non-voter to take the old leader's entries", func() bool { return s.Node(learner).Raft().LastIndex() > end })
	}
	s.Heal()
	s.awaitCancelled(reads...)
}

// A leader that wakes from a pause finds answers that were true when they were sent.
func TestAnswersFromBeforeAPauseDoNotConfirmALaterRead(t *testing.T) {
	s := newMissionScenario(t)
	old, token := s.Node(deposed), readToken(t, s.Cluster, "agent", nil)
	var stored [3]atomic.Bool
	for _, i := range []int{1, 2} {
		s.Await("the logs to be equal", func() bool { return s.Node(i).Raft().LastIndex() == old.Raft().LastIndex() })
		s.before(i, disk.StepLogAppend, func() error {
			if !stored[i].Load() {
				s.separate([]int{deposed}, []int{i})
				stored[i].Store(true)
			}
			return nil
		})
	}
	go old.Read(t.Context(), token, api.Query{Route: api.RouteMission, Mission: "m"})
	s.Await("both followers to take the early read's barrier", func() bool { return stored[1].Load() && stored[2].Load() })
	follower, barrier := s.cancelThroughSuccessor(), old.Raft().LastIndex()

	reads := s.poll(deposed)
	letReadsQueue()
	s.Release(follower, deposed)
	s.Await("the old answer to commit the barrier", func() bool { return old.Raft().CommitIndex() >= barrier || !s.leads(deposed) })
	s.awaitAnswers(reads)
	s.Heal()
	s.awaitCancelled(reads)
}

// letReadsQueue gives reads that have been started the time to reach whatever
// they wait for. A read that comes later is easier on the node, and still checked.
func letReadsQueue() { time.Sleep(200 * time.Millisecond) }

func TestANewLeaderWithASlowStateMachineServesNoStaleRead(t *testing.T) {
	for name, restart := range map[string]bool{"behind": false, "replaying its log": true} {
		t.Run(name, func(t *testing.T) {
			const slow, current = 1, 2
			s := newMissionScenario(t)
			// It stalls, and then applies slowly, so that reads can see the state between entries.
			stalled, resume := context.WithCancel(t.Context())
			defer resume()
			slowApply := func() error { <-stalled.Done(); time.Sleep(20 * time.Millisecond); return nil }
			if !restart {
				s.before(slow, disk.StepJournalAppend, slowApply)
			}
			alice := s.ClientAt(deposed, "alice")
			for range 5 {
				assertFact(t, alice, "earlier")
			}
			must(alice.Cancel(t.Context(), "alice", "m", "enough"))(t)
			if restart {
				s.Stop(slow)
				s.before(slow, disk.StepJournalAppend, slowApply)
				s.Restart(slow)
			}
			reads := []*poller{s.poll(slow)} // asked as a follower
			s.makeLeader(slow)
			reads = append(reads, s.poll(slow), s.poll(current))
			letReadsQueue()
			if view := s.Node(slow).View(); view.JournalSize >= s.Node(deposed).View().JournalSize {
				t.Errorf("the new leader is not behind: %+v", view)
			}
			resume()
			s.awaitCancelled(reads...)
		})
	}
}
