package server_test

import (
	"context"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/util/disk"
)

// The roles in a leadership transfer.
const source, third, target = 0, 1, 2

// makeTargetLag makes the target lag, and returns the writes that it lacks. The
// source's one append in flight waits for an answer that is held.
func (s *scenario) makeTargetLag() []client.Certificate {
	s.makeLeader(source)
	s.Hold(target, source)
	alice := s.ClientAt(source, "alice")
	return []client.Certificate{assertFact(s.t, alice, "first"), assertFact(s.t, alice, "second")}
}

// isolateSource keeps the source from the others until it has stepped down, and lets it win again.
func (s *scenario) isolateSource() {
	term := s.Node(source).View().Term
	s.Hold(third, source)
	s.Await("the leader to step down", func() bool { return s.Node(source).View().Role == "candidate" })
	s.Heal()
	s.Await("the same node to win again", func() bool { return s.leads(source) && s.Node(source).View().Term > term })
}

func TestALeaderCutOffInMidTransferWinsAgainAndTakesWrites(t *testing.T) {
	s := newScenario(t, func(i int, config *server.Config) {
		if i == source {
			config.ElectionTimeout = 2 * time.Second // how long a transfer may take; well beyond the lease
		}
	})
	acknowledged := s.makeTargetLag()
	ended := make(chan struct{}, 1)
	ended <- struct{}{}
	s.Await("a transfer to be under way", func() bool {
		select {
		case <-ended:
			transfer := s.transfer(source, target)
			go func() { transfer(); ended <- struct{}{} }()
		default:
		}
		return s.Node(source).Raft().Transferring()
	})
	s.isolateSource()
	wantJournaled(t, s.Cluster, append(acknowledged, assertFact(t, s.ClientAt(source, "alice"), "resumed"))...)
	s.wantNoFault()
}

// Raft queues one request to bring the target up to date. A second transfer waits
// for room in that queue, which nothing reads once the term is over, and so it
// stays in progress through every later term (hashicorp/raft#696).
func TestALeaderStuckInATransferStops(t *testing.T) {
	s := newScenario(t, firstNodeTimeout(200*time.Millisecond))
	acknowledged := s.makeTargetLag()
	begun := map[int64]int{}
	// If the leader was pausing between appends to the target, it takes the first request off the queue, and a third transfer is needed.
	s.Await("two transfers in one term, and no room for another", func() bool {
		term := s.Node(source).View().Term
		if s.transfer(source, target)() {
			begun[term]++
			return false
		}
		return begun[term] >= 2
	})
	s.isolateSource()

	refused := s.Node(third).Submit(t.Context(), []api.Request{request(t, s.Cluster, "alice", api.OpFactAssert, api.Fact{Name: "blocked"})})[0]
	if refused.OK {
		t.Fatal("the transfers did not block the leader")
	}
	s.Await("the blocked leader to stop", func() bool { return s.Node(source).Err() != nil })
	wantError(t, s.Node(source).Err(), "a leadership transfer has blocked writes")
	s.openElections()
	acknowledged = append(acknowledged, assertFact(t, s.Client("alice"), "resumed"))

	s.Restart(source)
	s.makeLeader(source)
	wantJournaled(t, s.Cluster, append(acknowledged, assertFact(t, s.ClientAt(source, "alice"), "restarted"))...)
	s.wantNoFault()
}

func TestLeadershipIsNotTransferredToANodeThatLags(t *testing.T) {
	s := newScenario(t, firstNodeTimeout(time.Minute))
	s.makeLeader(source)
	stalled, resume := context.WithCancel(t.Context())
	defer resume()
	s.before(target, disk.StepLogAppend, func() error { <-stalled.Done(); return nil })
	assertFact(t, s.ClientAt(source, "alice"), "missed")
	term := s.Node(source).View().Term
	_, err := s.ClientAt(source, "admin").TransferLeader(t.Context(), s.ID(target))
	if client.CodeOf(err) != api.CodeMembershipUnsafe {
		t.Errorf("got %v", err)
	}
	written := assertFact(t, s.ClientAt(source, "alice"), "meanwhile")
	resume()
	wantJournaled(t, s.Cluster, written)
	if now := s.Node(source).View().Term; now != term {
		t.Errorf("the term went from %d to %d", term, now)
	}
}

func TestACommandOnItsWayToALeaderThatShutsDownGoesToTheNext(t *testing.T) {
	s := newScenario(t, func(_ int, config *server.Config) {
		config.HeartbeatTimeout, config.RequestTimeout = time.Minute, time.Minute
	})
	s.makeLeader(source)
	defer s.Heal()
	replies := make(chan api.Reply, 16)
	forward := func(count int) {
		for range count {
			command := request(t, s.Cluster, "alice", api.OpFactAssert, api.Fact{Name: "delayed"})
			go func() { replies <- s.Node(third).Submit(t.Context(), []api.Request{command})[0] }()
		}
		s.Await("the commands to be on their way", func() bool { return s.Node(third).RunningRequests() == count })
	}
	deliver := func(count int) {
		s.Release(third, source)
		for range count {
			if reply := <-replies; !reply.OK {
				t.Errorf("got %s: %s", reply.Code, reply.Message)
			}
		}
	}
	// A command that has to dial is certainly not delivered, so leave more open connections than other calls can take.
	s.Hold(third, source)
	forward(cap(replies))
	deliver(cap(replies))

	s.Hold(third, source)
	assertFact(t, s.ClientAt(source, "alice"), "ahead") // so that Raft chooses the target
	forward(1)
	stay, leave := context.WithCancel(t.Context())
	defer leave()
	old, stopped := s.Node(source), make(chan error, 1)
	go func() { stopped <- old.Shutdown(stay) }()
	s.Await("the target to lead", func() bool { return s.leads(target) })
	wantFact(t, s.ClientAt(third, "alice"), "ahead") // it has heard of the new leader
	deliver(1)
	leave()
	check(t, <-stopped)
}
