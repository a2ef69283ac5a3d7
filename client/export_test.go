package client

import "time"

// Waiting returns how many commands wait for a batch to the first node.
func Waiting(c *Client) int {
	b := &c.endpoints[0].batcher
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.waiting)
}

// WaitForEver keeps commands waiting for a batch until an earlier call ends.
func WaitForEver(c *Client) { c.endpoints[0].batcher.maxWait = time.Hour }
