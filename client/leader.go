package client

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	// The search for the leader starts after this many forwarded commands, so a client that
	// makes only a few calls never runs it.
	leaderSearchThreshold = 8
	leaderSearchInterval  = time.Second
)

// A leaderFinder finds the leader for a client whose commands are being forwarded, which
// saves each command a network hop. It runs in the background: no command waits for it, or
// is sent to a node just to probe it.
type leaderFinder struct {
	forwarded atomic.Int64
	busy      atomic.Bool
}

// observeReply is called after a node replies to a command, and starts a search if one is due.
func (c *Client) observeReply(from *endpoint) {
	s := &c.leaderFinder
	if !from.forwards.Load() || len(c.endpoints) == 1 || s.forwarded.Add(1) < leaderSearchThreshold || s.busy.Swap(true) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), leaderSearchInterval)
	context.AfterFunc(ctx, func() { cancel(); s.busy.Store(false) })
	for i, to := range c.endpoints {
		if to != from {
			go func() {
				if reply, err := c.exchange(ctx, to, "/readyz", "", nil); err == nil && reply.OK && !to.forwards.Load() {
					c.preferred.Store(int64(i))
				}
			}()
		}
	}
}
