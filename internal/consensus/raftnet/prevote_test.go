package raftnet

import (
	"testing"

	"github.com/hashicorp/raft"
)

func TestARefusedCandidateAsksAgainOnceThePeerCampaignsWithAShorterLog(t *testing.T) {
	for theirIndex, granted := range map[uint64]bool{8: true, 9: false, 10: false} {
		candidate, peer := connect(t)
		go candidate.Receive(t.Context().Done(), func() uint64 { return 0 })
		go func() {
			for first := true; ; first = false {
				select {
				case rpc := <-peer.NetworkTransport.Consumer():
					if first { // before the refusal, so that the candidate's wait cannot run out
						theirs := &raft.RequestPreVoteRequest{RPCHeader: raft.RPCHeader{ID: []byte("follower")}, Term: 3, LastLogTerm: 2, LastLogIndex: theirIndex}
						go peer.NetworkTransport.RequestPreVote("leader", "", theirs, &raft.RequestPreVoteResponse{}) //nolint:errcheck // Consumer shows that it arrived
						arrived := <-candidate.Consumer()
						arrived.Respond(&raft.RequestPreVoteResponse{}, nil)
					}
					rpc.Respond(&raft.RequestPreVoteResponse{Term: 2, Granted: !first}, nil)
				case <-t.Context().Done():
					return
				}
			}
		}()
		var response raft.RequestPreVoteResponse
		err := candidate.RequestPreVote("follower", "", &raft.RequestPreVoteRequest{Term: 3, LastLogTerm: 2, LastLogIndex: 9}, &response)
		if err != nil || response.Granted != granted {
			t.Errorf("beside a log of %d entries: granted %v, %v", theirIndex, response.Granted, err)
		}
	}
}
