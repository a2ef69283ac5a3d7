package raftnet

import (
	"github.com/hashicorp/raft"

	"github.com/cain42/cain/internal/consensus/highwater"
)

// A Guard decides which RPCs pass, and learns from them how far each peer has come.
type Guard interface {
	// Allow says why no RPC may go to a peer or come from it, or returns nil. It may wait briefly.
	Allow(peer raft.ServerID) error
	// Check says why a peer's request must not reach Raft, or returns nil.
	Check(peer raft.ServerID, request any) error
	// Saw reports what a peer has stored.
	Saw(peer raft.ServerID, mark highwater.Mark)
	// AwaitStored returns once this node's disk has its entries up to index. No peer may hear of their commit sooner.
	AwaitStored(index uint64)
}

// send makes an RPC to a peer that the guard allows.
func (t *Transport) send(id raft.ServerID, rpc func() error) error {
	if err := t.guard.Allow(id); err != nil {
		return err
	}
	return retryOnClosedStream(rpc)
}

// admit says why a peer's RPC must not reach Raft, or returns nil.
func (t *Transport) admit(rpc raft.RPC) error {
	peer := raft.ServerID(rpc.Command.(raft.WithRPCHeader).GetRPCHeader().ID)
	if err := t.guard.Allow(peer); err != nil {
		return err
	}
	return t.guard.Check(peer, rpc.Command)
}
