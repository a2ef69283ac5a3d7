package server

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/hashicorp/raft"
)

// reload changes Raft's live settings. Raft takes them all at once, so those who
// change one must take turns.
func (n *Node) reload(change func(*raft.ReloadableConfig)) error {
	n.reloading.Lock()
	defer n.reloading.Unlock()
	config := n.raft.ReloadableConfig()
	change(&config)
	return n.raft.ReloadConfig(config)
}

// checkLeaderNow makes a follower look at once at how long its leader has been
// silent. Raft does so whenever its heartbeat timeout is lowered.
func (n *Node) checkLeaderNow() {
	_ = n.reload(func(c *raft.ReloadableConfig) { // both settings are valid, as Raft's own are
		raised := *c
		raised.HeartbeatTimeout++
		raised.ElectionTimeout++
		_ = n.raft.ReloadConfig(raised)
	})
}

// watchSilence has a follower notice a dead leader after one heartbeat timeout.
// Raft looks only every one to two, and so takes up to three.
func (n *Node) watchSilence(ctx context.Context) {
	timeout := n.config.HeartbeatTimeout
	for wait := timeout; pause(ctx, wait); {
		// Followers that stood for election together would split the vote.
		wait = timeout + rand.N(timeout/5)
		if n.raft.State() != raft.Follower || n.leader.Get().id == "" {
			continue
		}
		if silence := time.Since(n.raft.LastContact()); silence < timeout {
			wait -= silence
		} else {
			n.checkLeaderNow()
		}
	}
}
