package client

import "time"

// QueueLength returns how many commands are queued for a batch to the first node.
func QueueLength(c *Client) int {
	b := &c.endpoints[0].batcher
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.queue)
}

// DisableFlushTimer keeps commands queued until an earlier request ends.
func DisableFlushTimer(c *Client) { c.endpoints[0].batcher.maxDelay = time.Hour }
