package raftnet

import (
	"io"

	"github.com/hashicorp/raft"
)

// Consumer delivers RPCs to Raft, if the guard admits them, with each append passed through fixAppend.
func (t *Transport) Consumer() <-chan raft.RPC { return t.inbound }

// Receive feeds Consumer until done is closed. snapshotIndex gives the last
// entry that this node's newest snapshot covers.
func (t *Transport) Receive(done <-chan struct{}, snapshotIndex func() uint64) {
	for {
		select {
		case rpc := <-t.NetworkTransport.Consumer():
			// The guard may wait. A stream carries one RPC at a time, so these are few and stay in order.
			go t.deliver(rpc, done, snapshotIndex)
		case <-done:
			return
		}
	}
}

func (t *Transport) deliver(rpc raft.RPC, done <-chan struct{}, snapshotIndex func() uint64) {
	if err := t.admit(rpc); err != nil {
		if rpc.Reader != nil {
			_, _ = io.Copy(io.Discard, rpc.Reader) // a snapshot, which the stream would take for the next RPC
		}
		rpc.Respond(nil, err)
		return
	}
	switch request := rpc.Command.(type) {
	case *raft.AppendEntriesRequest:
		fixAppend(request, snapshotIndex())
	case *raft.RequestPreVoteRequest:
		t.noteCampaign(request)
	}
	select {
	case t.inbound <- rpc:
	case <-done:
	}
}

// fixAppend makes Raft accept an append that starts inside the snapshot. Raft would look
// its previous entry up in the log, where it is gone or stale, and refuse; the
// leader would then send snapshots without end (hashicorp/raft#697). What a
// snapshot covers is committed, so it matches any leader whose term Raft accepts.
func fixAppend(request *raft.AppendEntriesRequest, snapshotIndex uint64) {
	// Raft commits up to the end of its own log, which may be a stale tail that
	// this request says nothing about.
	request.LeaderCommitIndex = min(request.LeaderCommitIndex, request.PrevLogEntry+uint64(len(request.Entries)))
	if request.PrevLogEntry > snapshotIndex {
		return
	}
	covered := min(snapshotIndex-request.PrevLogEntry, uint64(len(request.Entries)))
	request.PrevLogEntry, request.PrevLogTerm, request.Entries = 0, 0, request.Entries[covered:]
}
