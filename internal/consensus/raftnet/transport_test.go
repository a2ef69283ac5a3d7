package raftnet

import (
	"context"
	"net"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/cain42/cain/internal/consensus/highwater"
	"github.com/cain42/cain/transport"
)

type openGuard struct{}

func (openGuard) AwaitStored(uint64)                {}
func (openGuard) Allow(raft.ServerID) error         { return nil }
func (openGuard) Check(raft.ServerID, any) error    { return nil }
func (openGuard) Saw(raft.ServerID, highwater.Mark) {}

func connect(t *testing.T) (leader, follower *Transport) {
	addresses := map[string]string{}
	start := func(id string) *Transport {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		addresses[id] = listener.Addr().String()
		network := transport.NewPeerNetwork("c", listener, func(ctx context.Context, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		})
		made := New(network, id, func(id string) string { return addresses[id] }, openGuard{}, hclog.NewNullLogger())
		t.Cleanup(func() { made.Close(); network.Close() })
		return made
	}
	return start("leader"), start("follower")
}

// pair connects a leader to a follower that accepts everything, and reports what it got.
func pair(t *testing.T) (leader, follower *Transport, received chan *raft.AppendEntriesRequest) {
	leader, follower = connect(t)
	received = make(chan *raft.AppendEntriesRequest, 16)
	go func() {
		for {
			select {
			case rpc := <-follower.NetworkTransport.Consumer():
				received <- rpc.Command.(*raft.AppendEntriesRequest)
				rpc.Respond(&raft.AppendEntriesResponse{Success: true}, nil)
			case <-t.Context().Done():
				return
			}
		}
	}()
	return leader, follower, received
}

func send(t *testing.T, leader *Transport, request raft.AppendEntriesRequest) {
	t.Helper()
	request.Addr = []byte("leader")
	if err := leader.AppendEntries("follower", "", &request, &raft.AppendEntriesResponse{}); err != nil {
		t.Fatal(err)
	}
}

func TestHeartbeatsGoThroughTheMainLoop(t *testing.T) {
	leader, follower, received := pair(t)
	follower.SetHeartbeatHandler(func(rpc raft.RPC) { rpc.Respond(&raft.AppendEntriesResponse{}, nil) })
	send(t, leader, raft.AppendEntriesRequest{Term: 1})
	if len(received) != 1 {
		t.Error("a heartbeat took the fast path")
	}
	if _, err := leader.AppendEntriesPipeline("follower", ""); err == nil {
		t.Error("pipelining is on")
	}
}

func TestHintFollowsOnlyItsOwnTermsEntry(t *testing.T) {
	leader, _, received := pair(t)
	send(t, leader, raft.AppendEntriesRequest{Term: 3, PrevLogEntry: 4, Entries: []*raft.Log{{Index: 5, Term: 3}}})
	<-received
	leader.Committed(highwater.Position{Term: 2, Index: 4}) // a predecessor's
	leader.Committed(highwater.Position{Term: 4, Index: 5}) // a successor's
	leader.Committed(highwater.Position{Term: 3, Index: 6}) // not there yet
	send(t, leader, raft.AppendEntriesRequest{Term: 3, PrevLogEntry: 5, Entries: []*raft.Log{{Index: 6, Term: 3}}})
	if got := <-received; len(got.Entries) != 1 {
		t.Fatalf("a hint came too early: %+v", got)
	}
	got := <-received
	if got.Term != 3 || got.PrevLogTerm != 3 || got.PrevLogEntry != 6 || got.LeaderCommitIndex != 6 || string(got.Addr) != "leader" {
		t.Errorf("the hint is %+v", got)
	}
}
