package server_test

import (
	"crypto/rand"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/util/disk"
)

const spendCost = 40

// installPayments installs the mission "m", with room for several spends, so that
// its budget is not what stops a second one.
func (s *scenario) installPayments() {
	t, authority, budget := s.t, s.Client("authority"), contract.UnlimitedBudget()
	budget[contract.MaxCostMicros] = 100 * spendCost
	version := must(authority.NextVersion(t.Context(), contract.Mission{
		MissionID: "m", Tenant: s.Profile.Tenant, Principal: "alice", Objective: "Pay",
		ResourceScope: []string{"order:*"}, ParticipatingAgents: []string{"agent"}, AllowedActionClasses: []string{"pay"},
		Budget: budget, FailurePolicy: contract.FailureContinue, PolicyVersions: []string{"*"},
		ExpiresAt: time.Now().Add(time.Hour).UnixMilli(),
	}))(t)
	must(authority.InstallMission(t.Context(), must(version.Sign(s.Signer("authority"), s.Signer("planner"), s.Signer("alice")))(t)))(t)
	s.Converge()
}

func (s *scenario) spend(nonce string, cost int64) api.Request {
	var args api.InvokeArgs
	args.MissionID, args.LeaseMS = "m", api.MaxLeaseMS
	args.Action = api.Action{Class: "pay", Resource: "order:1", Cost: contract.Cost{"cost_micros": cost}}
	return api.Request{Command: must(contract.Sign(s.Signer("agent"), contract.DomainCommand, api.Command{
		Cluster: s.Profile.Cluster, Tenant: s.Profile.Tenant, Op: api.OpInvoke, Args: cj1.MustMarshal(args),
		Nonce: nonce, ExpiresAt: time.Now().Add(4 * time.Minute).UnixMilli(),
	}))(s.t)}
}

// submit sends a command to node i for as long as the reply is one of passing.
func (s *scenario) submit(i int, command api.Request, passing ...api.Code) (reply api.Reply) {
	s.t.Helper()
	s.Await("a reply", func() bool {
		reply = s.Node(i).Submit(s.t.Context(), []api.Request{command})[0]
		return !slices.Contains(passing, reply.Code)
	})
	return reply
}

// loseReply submits a command through node via, and calls lose when the leader
// begins to apply it, that is, once it is committed.
func (s *scenario) loseReply(leader, via int, command api.Request, lose func() error) {
	s.before(leader, disk.StepJournalAppend, sync.OnceValue(lose))
	if reply := s.submit(via, command, api.CodeUnavailable); reply.Code != api.CodeOutcomeUnknown {
		s.t.Fatalf("the reply was lost, yet the caller got %s: %s", reply.Code, reply.Message)
	}
	s.hooks[leader].Store(nil)
}

// wantSpentOnce sends a spend again through every live node, and another under its
// nonce. Its receipt must be for the record at index, which is the last.
func (s *scenario) wantSpentOnce(when string, index int64, spend, other api.Request) {
	t := s.t
	t.Helper()
	for _, i := range s.Live() {
		// Before any retry, which could otherwise be the one that spends.
		s.Await("the spend to be journaled", func() bool { return s.Node(i).View().JournalSize > index })
	}
	for _, i := range s.Live() {
		again := s.submit(i, spend, api.CodeUnavailable, api.CodeOutcomeUnknown)
		if again.Code != api.CodeReplay || !again.Original.OK {
			t.Fatalf("%s, node %d answered %s: %s", when, i, again.Code, again.Message)
		}
		receipt := again.Original.Receipt
		must(receipt.Verify(s.Config(i).Trust))(t)
		if reply := s.submit(i, other, api.CodeUnavailable, api.CodeOutcomeUnknown); reply.Code != api.CodeNonceReused {
			t.Errorf("%s, node %d answered another spend under the nonce with %s", when, i, reply.Code)
		}
		if used := must(s.ClientAt(i, "agent").Mission(t.Context(), "m"))(t).Budget["max_cost_micros"].Used; used != spendCost {
			t.Errorf("%s, node %d shows %d spent", when, i, used)
		}
		if journal := s.Journal(i); int64(len(journal)) != index+1 || receipt.Index != index || receipt.Record != journal[index] {
			t.Errorf("%s, node %d has %d records and gave a receipt for %d, want the last to be %d", when, i, len(journal), receipt.Index, index)
		}
	}
}

func TestASpendWhoseReplyIsLostIsMadeOnce(t *testing.T) {
	const leader, follower = 0, 1
	for name, lose := range map[string]func(*scenario, api.Request){
		"between the leader and a follower": func(s *scenario, spend api.Request) {
			s.loseReply(leader, follower, spend, func() error { s.Isolate(follower); return nil })
			s.Heal()
		},
		"with the leader": func(s *scenario, spend api.Request) {
			s.loseReply(leader, leader, spend, func() error { s.Isolate(leader); return errors.New("the machine died") })
		},
		"between a node and the client": func(s *scenario, spend api.Request) {
			var dropped atomic.Bool
			proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(s.Profile.Endpoints[leader]))(s.t))
			lossy := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				reply := httptest.NewRecorder()
				if proxy.ServeHTTP(reply, r); reply.Code == http.StatusOK {
					dropped.Store(true)
				}
				panic(http.ErrAbortHandler)
			}))
			defer lossy.Close()
			config := s.Profile.Config(s.Signer("agent"))
			config.Endpoints, config.Timeout = []string{lossy.URL, s.Profile.Endpoints[follower]}, 45*time.Second
			agent := must(client.New(config))(s.t)
			defer agent.Close()
			settled := must(agent.Send(s.t.Context(), must(client.ParseCommand(cj1.MustMarshal(spend)))(s.t)))(s.t)
			if !dropped.Load() || !settled.Replayed {
				s.t.Errorf("a reply was dropped: %t; the client settled on %+v", dropped.Load(), settled)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			lease := time.Minute // until the reply is lost, no stall of the machine ends the term
			s := newScenario(t, func(i int, config *server.Config) { firstNodeTimeout(lease)(i, config) })
			s.makeLeader(leader)
			s.installPayments()
			nonce, index := rand.Text(), s.Node(leader).View().JournalSize+1 // the decision, then the dispatch
			spend, other := s.spend(nonce, spendCost), s.spend(nonce, spendCost+1)
			lose(s, spend)
			if s.Node(leader).Err() == nil {
				s.wantSpentOnce("under the same leader", index, spend, other)
			}

			s.Stop(leader)
			s.Heal()
			s.openElections()
			s.wantSpentOnce("after an election", index, spend, other)

			lease = 500 * time.Millisecond
			s.Restart(leader)
			s.Converge()
			for i := range s.Size() {
				s.Snapshot(i)
			}
			for i := range s.Size() {
				s.Stop(i)
			}
			for i := range s.Size() {
				s.Restart(i)
			}
			s.wantSpentOnce("after a snapshot and a restart", index, spend, other)
			s.wantNoFault()
		})
	}
}
