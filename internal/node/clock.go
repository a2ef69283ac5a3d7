package node

import (
	"sync"
	"time"
)

// A clock gives the times that entries are stamped with, in Unix milliseconds.
// It follows the wall clock, but never goes back.
type clock struct {
	wall func() time.Time

	mu   sync.Mutex
	last int64
}

// now returns the time, which is no earlier than floor, the log's.
func (c *clock) now(floor int64) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last = max(c.last, floor, c.wall().UnixMilli())
	return c.last
}
