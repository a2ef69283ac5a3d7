package server

import (
	"context"
	"math"
	"time"

	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/server/peers"
	"github.com/cain42/cain/internal/util/watch"
)

const rulesCheckInterval = 5 * time.Second

// watchRules raises the rules version once every member supports a newer one.
func (l *leader) watchRules(ctx context.Context) {
	for watch.Sleep(ctx, rulesCheckInterval) {
		l.raiseRules(ctx)
	}
}

func (l *leader) raiseRules(ctx context.Context) {
	current := int64(fsm.Rules)
	_ = l.replica.View(func(state *fsm.State) { current = state.RulesVersion() })
	if !l.syncer.leading() || current >= fsm.Rules {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, l.config.RequestTimeout)
	defer cancel()
	members := append(l.members.Others(), l.config.ID)
	if common := commonRules(l.peers.Poll(ctx, members), len(members)); common > current {
		l.log.Info("every member supports a newer rules version, so it takes effect", "version", common)
		l.queue.add([]*proposal{{item: fsm.Item{Rules: common}, urgent: true, done: make(chan struct{})}})
	}
}

// commonRules returns the newest version that all of count members support. A
// member that does not answer may be an old one, so it counts as supporting none.
func commonRules(replies <-chan peers.StatusReply, count int) int64 {
	common := int64(math.MaxInt64)
	for range count {
		reply := <-replies
		if reply.Err != nil {
			return 0
		}
		common = min(common, reply.Rules)
	}
	return common
}
