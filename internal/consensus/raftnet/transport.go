// Package raftnet carries hashicorp/raft over the peer port, and works around
// the bugs of the library's own transport.
package raftnet

import (
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/cain42/cain/internal/consensus/highwater"
	"github.com/cain42/cain/internal/util/watch"
	"github.com/cain42/cain/transport"
)

const (
	poolSize    = 3 // a stream each for entries, heartbeats and hints
	rpcTimeout  = 3 * time.Second
	redialPause = 50 * time.Millisecond
)

// A Transport is a raft.Transport. It embeds the concrete type, since the
// interface would hide pre-vote and Close.
type Transport struct {
	*raft.NetworkTransport
	raft    atomic.Pointer[raft.Raft]
	inbound chan raft.RPC
	guard   Guard
	pacing  watch.Value[pacing]
	// campaigns has a channel for each peer whose pre-vote this node is waiting for.
	campaigns sync.Map

	mu        sync.Mutex
	committed highwater.Position
	followers map[raft.ServerID]*follower
}

var (
	_ raft.Transport   = (*Transport)(nil)
	_ raft.WithPreVote = (*Transport)(nil)
	_ raft.WithClose   = (*Transport)(nil)
)

// New returns the transport of node id. locate gives a node's address, which
// overrides the one in the log, or "" if it has none.
func New(network *transport.PeerNetwork, id string, locate func(id string) string, guard Guard, log hclog.Logger) *Transport {
	return &Transport{
		NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
			Stream:                  stream{network.RaftListener(), network, address(locate(id))},
			ServerAddressProvider:   locator(locate),
			Logger:                  log,
			MaxPool:                 poolSize,
			MaxRPCsInFlight:         1, // a pipeline can hang while heartbeats go on (hashicorp/raft#612)
			Timeout:                 rpcTimeout,
			MsgpackUseNewTimeFormat: true,
		}),
		guard:     guard,
		inbound:   make(chan raft.RPC),
		followers: map[raft.ServerID]*follower{},
	}
}

// Attach tells the transport which Raft it serves.
func (t *Transport) Attach(r *raft.Raft) { t.raft.Store(r) }

// SetHeartbeatHandler declines the fast path, which changes the term
// concurrently with the main loop and can make replicas diverge (hashicorp/raft#695).
func (t *Transport) SetHeartbeatHandler(func(raft.RPC)) {}

// AppendEntries keeps trying an unreachable follower for as long as this node
// leads it. Left to count failures, Raft would back off for up to ten seconds,
// during which a node that has come back could neither read nor form a quorum.
// Heartbeats fail as usual, so the outage is still logged.
func (t *Transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	heartbeat := request.PrevLogEntry == 0 && len(request.Entries) == 0
	t.guard.AwaitStored(request.LeaderCommitIndex)
	for {
		err := t.send(id, func() error { return t.NetworkTransport.AppendEntries(id, target, request, response) })
		if heartbeat {
			return err
		}
		if err == nil {
			if response.Success {
				t.appended(id, target, request)
				t.pause(id, request)
			}
			return nil
		}
		if !t.isLeaderOf(id, target, request.Term) {
			return err
		}
		time.Sleep(redialPause)
	}
}

// InstallSnapshot asks a follower that has not answered whether it installed the
// snapshot anyway. The deadline depends only on the size, yet includes the restore,
// so Raft would send a slow follower one snapshot after another, and never an entry.
func (t *Transport) InstallSnapshot(id raft.ServerID, target raft.ServerAddress, request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, data io.Reader) error {
	if err := t.guard.Allow(id); err != nil {
		return err
	}
	err := t.NetworkTransport.InstallSnapshot(id, target, request, response, data)
	if err == nil {
		return nil
	}
	// The follower handles this after the snapshot, and accepts it only if it
	// has everything up to the snapshot's last entry.
	probe := &raft.AppendEntriesRequest{RPCHeader: request.RPCHeader, Term: request.Term, PrevLogEntry: request.LastLogIndex, PrevLogTerm: request.LastLogTerm}
	var answer raft.AppendEntriesResponse
	if t.AppendEntries(id, target, probe, &answer) != nil || !answer.Success {
		return err
	}
	*response = raft.InstallSnapshotResponse{RPCHeader: answer.RPCHeader, Term: answer.Term, Success: true}
	return nil
}

// RequestVote implements raft.Transport.
func (t *Transport) RequestVote(id raft.ServerID, target raft.ServerAddress, request *raft.RequestVoteRequest, response *raft.RequestVoteResponse) error {
	err := t.send(id, func() error { return t.NetworkTransport.RequestVote(id, target, request, response) })
	if err == nil && response.Granted {
		t.guard.Saw(id, highwater.Mark{Term: request.Term})
	}
	return err
}

// retryOnClosedStream repeats an RPC that met a pooled stream which the peer had
// closed. Each such stream would otherwise cost a whole round of an election.
func retryOnClosedStream(rpc func() error) error {
	err := rpc()
	for range poolSize {
		if !errors.Is(err, io.EOF) && !errors.Is(err, syscall.EPIPE) && !errors.Is(err, syscall.ECONNRESET) {
			break
		}
		err = rpc()
	}
	return err
}

// isLeaderOf reports whether this node is still the leader, in term, of that member.
func (t *Transport) isLeaderOf(id raft.ServerID, target raft.ServerAddress, term uint64) bool {
	r := t.raft.Load()
	if r == nil || r.State() != raft.Leader || r.CurrentTerm() != term {
		return false
	}
	return slices.ContainsFunc(r.GetConfiguration().Configuration().Servers, func(s raft.Server) bool {
		return s.ID == id && s.Address == target
	})
}
