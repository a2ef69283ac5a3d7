package server

import (
	"context"
	"net/http"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm"
)

// followerTimeout is how long a follower may be silent and still count as up.
const followerTimeout = 2 * time.Second

// A Meter keeps a node's metrics, and answers scrapes. Package metrics implements it.
type Meter interface {
	http.Handler
	Answered(replies []api.Reply, took time.Duration)
	Committed(records []*api.Record, took time.Duration)
	// Limited counts a request or a connection that one of LimitNames turned away.
	Limited(limit string)
	Run(ctx context.Context)
}

// Metrics returns what answers a scrape.
func (n *Node) Metrics() http.Handler { return n.meter }

// MetricsToken returns the secret that shows the missions' metrics, or "".
func (n *Node) MetricsToken() string { return n.config.MetricsToken }

// ID returns the node's name in the roster.
func (n *Node) ID() string { return n.config.ID }

// Gauges are what a node can report without waiting for its state, its disk or another node.
type Gauges struct {
	Leading, HasLeader, DiskNearlyFull bool
	Term                               uint64
	Rules                              int64
	Records                            int64
	Queued                             int
}

// Gauges returns them as they are now.
func (n *Node) Gauges() Gauges {
	return Gauges{Leading: n.syncer.leading(), HasLeader: n.raft.Leader().Get().ID != "", DiskNearlyFull: n.leader.space.low.Load(),
		Term: n.raft.Term(), Rules: n.replica.Progress().Get().Rules, Records: n.replica.Progress().Get().Size, Queued: n.leader.queue.depth()}
}

// Backlog counts what waits for a person, in all tenants.
func (n *Node) Backlog() (pendingApprovals, unknownActions int, err error) {
	err = n.replica.View(func(state *fsm.State) { pendingApprovals, unknownActions = state.Backlog() })
	return pendingApprovals, unknownActions, err
}

// A Follower is what the leader last learnt of another member.
type Follower struct {
	Up        bool
	Size, Lag int64 // in records
}

// PollFollowers returns nothing unless this node is the leader. A follower that
// does not answer is assumed to be where it was before, so that its lag grows with the journal.
func (n *Node) PollFollowers(ctx context.Context, before map[string]Follower) map[string]Follower {
	if !n.syncer.leading() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, followerTimeout)
	defer cancel()
	// The size comes first, so that what commits during the poll is not lag.
	size, others := n.replica.Progress().Get().Size, n.members.Others()
	now := map[string]Follower{}
	replies := n.peers.Poll(ctx, others)
	for range others {
		reply := <-replies
		f := Follower{Up: reply.Err == nil, Size: before[reply.ID].Size}
		if f.Up {
			f.Size = reply.JournalSize
		}
		f.Lag = max(size-f.Size, 0)
		now[reply.ID] = f
	}
	return now
}

// ClockSkew returns how far this machine's clock is ahead of the cluster's.
func (n *Node) ClockSkew() time.Duration { return n.time.skew() }
