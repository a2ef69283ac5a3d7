package client

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	// seekAfter spares a client that makes only a few calls the search.
	seekAfter = 8
	seekEvery = time.Second
)

// A seeker finds the leader for a client whose commands are being forwarded,
// which saves each a hop. No command waits for it, or goes to an untried node.
type seeker struct {
	forwarded atomic.Int64
	busy      atomic.Bool
}

// noteAnswer takes in that a node has answered a command.
func (c *Client) noteAnswer(from *endpoint) {
	s := &c.seeker
	if !from.forwards.Load() || len(c.endpoints) == 1 || s.forwarded.Add(1) < seekAfter || s.busy.Swap(true) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), seekEvery)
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
