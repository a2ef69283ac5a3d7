package consensus

import (
	"context"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"github.com/cain42/cain/internal/util/watch"
)

// A Leader is the node that this one believes to be the leader.
type Leader struct {
	// ID is empty while no leader is known.
	ID string
	// Replaced ends once another node is known to have become the leader.
	Replaced context.Context
}

// Leader returns the current leader, as a value to read or wait on. Run keeps it up to date.
func (n *Node) Leader() *watch.Value[Leader] { return &n.leader }

// LeaderAddress returns the id and peer address that the leader gives for
// itself. A node that lags may have no other source for them.
func (n *Node) LeaderAddress() (id, address string) {
	if !n.started.Load() {
		return "", ""
	}
	at, leader := n.raft.LeaderWithID()
	return string(leader), string(at)
}

// IsLeader reports whether this node believes that it is the leader. Only Barrier proves it.
func (n *Node) IsLeader() bool { return n.raft.State() == raft.Leader }

// Role returns "leader", "follower", "candidate" or "shutdown".
func (n *Node) Role() string { return strings.ToLower(n.raft.State().String()) }

// Term returns the node's current Raft term.
func (n *Node) Term() uint64 { return n.raft.CurrentTerm() }

func (n *Node) trackLeader(ctx context.Context) {
	// A buffer of one is enough, since the leader is read again each time.
	changes := make(chan raft.Observation, 1)
	n.raft.RegisterObserver(raft.NewObserver(changes, false, func(o *raft.Observation) bool {
		_, ok := o.Data.(raft.LeaderObservation)
		return ok
	}))
	last, end := Leader{Replaced: ctx}, func() {}
	for {
		id, _ := n.LeaderAddress()
		if id != "" && id != last.ID {
			end()
			replaced, cancel := context.WithCancel(ctx)
			last, end = Leader{id, replaced}, cancel
			n.config.Log.Info("new leader", "id", id)
		}
		n.leader.Set(Leader{id, last.Replaced})
		select {
		case <-changes:
		case <-ctx.Done():
			end()
			return
		}
	}
}

// detectLeaderFailure makes a follower notice a dead leader after one heartbeat
// timeout. Raft checks only every one to two timeouts, and so takes up to three.
func (n *Node) detectLeaderFailure(ctx context.Context) {
	timeout := n.config.HeartbeatTimeout
	for wait := timeout; watch.Sleep(ctx, wait); {
		// Followers that became candidates together would split the vote.
		wait = timeout + rand.N(timeout/5)
		if n.raft.State() != raft.Follower || n.leader.Get().ID == "" {
			continue
		}
		if silence := time.Since(n.raft.LastContact()); silence < timeout {
			wait -= silence
		} else {
			n.checkLeaderNow()
		}
	}
}
