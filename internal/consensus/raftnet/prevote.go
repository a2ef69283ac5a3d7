package raftnet

import (
	"time"

	"github.com/hashicorp/raft"

	"github.com/cain42/cain/internal/consensus/highwater"
)

// When a leader dies, the first follower to notice is refused its pre-vote, because the others still have a leader.
// If the next one to notice has a shorter log, it is refused too, and Raft would wait another election timeout.
// So a candidate asks again a peer that has refused it, once that peer campaigns with a shorter log.

// maxPreVoteWait is how long a refusal is kept from Raft for that. It has no use for one but to log it.
const maxPreVoteWait = 250 * time.Millisecond

// RequestPreVote implements raft.WithPreVote.
func (t *Transport) RequestPreVote(id raft.ServerID, target raft.ServerAddress, request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse) error {
	ask := func() error {
		return t.send(id, func() error { return t.NetworkTransport.RequestPreVote(id, target, request, response) })
	}
	campaigns := make(chan highwater.Position, 1)
	t.campaigns.Store(id, campaigns)
	defer t.campaigns.CompareAndDelete(id, campaigns)
	if err := ask(); err != nil || response.Granted || response.Term > request.Term {
		return err
	}
	select {
	case theirs := <-campaigns:
		if theirs.Before(logEnd(request)) {
			return ask()
		}
	case <-time.After(maxPreVoteWait):
	}
	return nil
}

// noteCampaign passes a peer's request on to the RequestPreVote that waits for it, if one does.
func (t *Transport) noteCampaign(request *raft.RequestPreVoteRequest) {
	if waiting, found := t.campaigns.Load(raft.ServerID(request.ID)); found {
		select {
		case waiting.(chan highwater.Position) <- logEnd(request):
		default:
		}
	}
}

func logEnd(request *raft.RequestPreVoteRequest) highwater.Position {
	return highwater.Position{Term: request.LastLogTerm, Index: request.LastLogIndex}
}
