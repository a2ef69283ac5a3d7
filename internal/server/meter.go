package server

import (
	"context"
	"net/http"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm"
)

// followerPatience is how long a follower may be silent and still count as up.
const followerPatience = 2 * time.Second

// A Meter keeps a node's metrics, and answers scrapes. Package metrics has it.
type Meter interface {
	http.Handler
	Answered(replies []api.Reply, took time.Duration)
	Committed(records []*api.Record, took time.Duration)
	Run(ctx context.Context)
}

// Metrics returns what answers a scrape.
func (n *Node) Metrics() http.Handler { return n.meter }

// ID returns the node's name in the roster.
func (n *Node) ID() string { return n.config.ID }

// Vitals are what a node can tell without waiting for its state, its disk or another node.
type Vitals struct {
	Leading, HasLeader, DiskNearlyFull bool
	Term                               uint64
	Records                            int64
	Queued                             int
}

// Vitals returns them as they are now.
func (n *Node) Vitals() Vitals {
	return Vitals{Leading: n.leading(), HasLeader: n.leader.Get().id != "", DiskNearlyFull: n.storage.short.Load(),
		Term: n.raft.CurrentTerm(), Records: n.replica.progress.Get().size, Queued: n.queue.depth()}
}

// Backlog counts what waits for a person, in all tenants.
func (n *Node) Backlog() (pendingApprovals, unknownActions int, err error) {
	err = n.replica.view(func(state *fsm.State) { pendingApprovals, unknownActions = state.Backlog() })
	return pendingApprovals, unknownActions, err
}

// A Follower is what the leader last learnt of another member.
type Follower struct {
	Up        bool
	Size, Lag int64 // in records
}

// PollFollowers returns nothing unless this node leads. A silent follower is
// taken to be where it was before, so that its lag grows with the journal.
func (n *Node) PollFollowers(ctx context.Context, before map[string]Follower) map[string]Follower {
	if !n.leading() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, followerPatience)
	defer cancel()
	// The size comes first, so that what commits during the poll is not lag.
	size, peers := n.replica.progress.Get().size, n.peers()
	now := map[string]Follower{}
	greetings := n.greet(ctx, peers)
	for range peers {
		g := <-greetings
		f := Follower{Up: g.err == nil, Size: before[g.id].Size}
		if f.Up {
			f.Size = g.hello.JournalSize
		}
		f.Lag = max(size-f.Size, 0)
		now[g.id] = f
	}
	return now
}
