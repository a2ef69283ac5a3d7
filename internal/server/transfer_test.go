package server_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/server"
)

// The parts in a transfer of the lead.
const giver, bystander, taker = 0, 1, 2

// lagBehindGiver makes the taker lag, and returns the writes that it lacks. The
// giver's one append in flight waits for an answer that is held.
func (s *stage) lagBehindGiver() []client.Certificate {
	s.crown(giver)
	s.Hold(taker, giver)
	alice := s.ClientAt(giver, "alice")
	return []client.Certificate{assertFact(s.t, alice, "first"), assertFact(s.t, alice, "second")}
}

// cutOffGiver keeps the giver from the others until it has stepped down, and lets it win again.
func (s *stage) cutOffGiver() {
	term := s.Node(giver).Raft().CurrentTerm()
	s.Hold(bystander, giver)
	s.Await("the leader to step down", func() bool { return s.Node(giver).Raft().State() == raft.Candidate })
	s.Heal()
	s.Await("the same node to win again", func() bool { return s.leads(giver) && s.Node(giver).Raft().CurrentTerm() > term })
}

func TestALeaderCutOffInMidTransferWinsAgainAndTakesWrites(t *testing.T) {
	s := newStage(t, func(i int, config *server.Config) {
		if i == giver {
			config.ElectionTimeout = 2 * time.Second // how long a transfer may take; well beyond the lease
		}
	})
	acknowledged := s.lagBehindGiver()
	ended := make(chan struct{}, 1)
	ended <- struct{}{}
	s.Await("a transfer to be under way", func() bool {
		select {
		case <-ended:
			transfer := s.transfer(giver, taker)
			go func() { _ = transfer.Error(); ended <- struct{}{} }()
		default:
		}
		return errors.Is(s.Node(giver).Raft().Barrier(0).Error(), raft.ErrLeadershipTransferInProgress)
	})
	s.cutOffGiver()
	wantJournaled(t, s.Cluster, append(acknowledged, assertFact(t, s.ClientAt(giver, "alice"), "resumed"))...)
	s.wantNoFault()
}

// Raft queues one request to bring the taker up to date. A second transfer waits
// for room in that queue, which nothing reads once the term is over, and so it
// stays in progress through every later term (hashicorp/raft#696).
func TestALeaderThatATransferHasWedgedGivesWay(t *testing.T) {
	s := newStage(t, firstNodeWaits(200*time.Millisecond))
	acknowledged := s.lagBehindGiver()
	begun := map[uint64]int{}
	s.Await("two transfers in one term", func() bool {
		term := s.Node(giver).Raft().CurrentTerm()
		if err := s.transfer(giver, taker).Error(); !errors.Is(err, raft.ErrNotLeader) && !errors.Is(err, raft.ErrLeadershipTransferInProgress) {
			begun[term]++
		}
		return begun[term] == 2
	})
	s.cutOffGiver()

	refused := s.Node(bystander).Submit(t.Context(), []api.Request{request(t, s.Cluster, "alice", api.OpFactAssert, api.Fact{Name: "wedged"})})[0]
	if refused.OK {
		t.Fatal("the transfers did not wedge the leader")
	}
	s.Await("the wedged leader to stop", func() bool { return s.Node(giver).Err() != nil })
	wantError(t, s.Node(giver).Err(), "a transfer of the lead has blocked writes")
	s.openElections()
	acknowledged = append(acknowledged, assertFact(t, s.Client("alice"), "resumed"))

	s.Restart(giver)
	s.crown(giver)
	wantJournaled(t, s.Cluster, append(acknowledged, assertFact(t, s.ClientAt(giver, "alice"), "restarted"))...)
	s.wantNoFault()
}

func TestTheLeadIsNotOfferedToANodeThatLags(t *testing.T) {
	s := newStage(t, firstNodeWaits(time.Minute))
	s.crown(giver)
	stalled, resume := context.WithCancel(t.Context())
	defer resume()
	s.before(taker, server.StepLogAppend, func() error { <-stalled.Done(); return nil })
	assertFact(t, s.ClientAt(giver, "alice"), "missed")
	term := s.Node(giver).View().Term
	_, err := s.ClientAt(giver, "admin").TransferLeader(t.Context(), s.ID(taker))
	if client.CodeOf(err) != api.CodeMembershipUnsafe {
		t.Errorf("got %v", err)
	}
	written := assertFact(t, s.ClientAt(giver, "alice"), "meanwhile")
	resume()
	wantJournaled(t, s.Cluster, written)
	if now := s.Node(giver).View().Term; now != term {
		t.Errorf("the term went from %d to %d", term, now)
	}
}
