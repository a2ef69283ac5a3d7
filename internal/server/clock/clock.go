// Package clock gives the time for the timestamps of a node's entries.
//
// Log time can never go back, so one timestamp from a clock that is a year ahead
// would expire every mission for good. A Clock therefore never reads the time
// of day by itself. It runs on the monotonic clock, from an anchor that a
// majority of the nodes' wall clocks have reached.
package clock

import (
	"slices"
	"sync"
	"time"
)

const (
	// Agreement is how far two clocks may differ and still count as agreeing.
	Agreement = time.Second
	// confirmationLifetime is how long a confirmation is valid.
	confirmationLifetime = 15 * time.Second
	// Log time that is ahead of the majority runs slower by one part in slew, which
	// outweighs a monotonic clock that NTP has sped up. It never stops: admissions
	// and leases must run out even then.
	slew = 5
)

// A Source is a machine's two clocks.
type Source struct {
	Wall      func() time.Time
	Monotonic func() time.Duration
}

// System returns this machine's clocks.
func System() Source {
	start := time.Now()
	return Source{Wall: time.Now, Monotonic: func() time.Duration { return time.Since(start) }}
}

// A Reading is a wall clock, as its offset from this node's monotonic clock. In
// that form, readings taken at different moments can be compared.
type Reading time.Duration

// A Clock is safe for concurrent use.
type Clock struct {
	source Source

	mu          sync.Mutex
	confirmed   bool
	anchor      Reading
	ahead       Reading       // how far log time is ahead of the anchor
	confirmedAt time.Duration // monotonic
	own         Reading       // this node's wall clock at that moment
}

// New returns a clock that is yet to be confirmed.
func New(source Source) *Clock { return &Clock{source: source} }

// Wall returns this node's own wall clock, in Unix milliseconds.
func (c *Clock) Wall() int64 { return c.source.Wall().UnixMilli() }

// Read turns a wall clock's time, which has just been received, into a Reading.
// The delay on the way makes it a little early, never late.
func (c *Clock) Read(wallMS int64) Reading {
	return Reading(time.Duration(wallMS)*time.Millisecond - c.source.Monotonic())
}

// Agree reports whether at least n of the readings are close together.
func Agree(readings []Reading, n int) bool {
	sorted := slices.Sorted(slices.Values(readings))
	for i := n - 1; i < len(sorted); i++ {
		if sorted[i]-sorted[i-n+1] <= Reading(Agreement) {
			return true
		}
	}
	return false
}

// Confirm anchors the clock to the latest time that a majority of readings have
// reached, and reports whether there were that many.
func (c *Clock) Confirm(readings []Reading, majority int) bool {
	if len(readings) < majority {
		return false
	}
	reached := slices.Sorted(slices.Values(readings))[len(readings)-majority]
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.source.Monotonic()
	if c.confirmed {
		if !Agree(readings, majority) {
			reached = max(reached, c.anchor) // one of them may be behind
		}
		// Measured by the majority, since this node's monotonic clock may be the wrong one.
		gained := reached - c.anchor
		elapsed := max(Reading(now-c.confirmedAt)+gained, 0)
		c.ahead = max(c.ahead-max(gained, 0)-elapsed/slew, 0)
	}
	c.confirmed, c.anchor, c.confirmedAt, c.own = true, reached, now, c.Read(c.Wall())
	return true
}

// Fresh reports whether the clock can be used for timestamps. It is not once the wall
// clock has moved apart from the monotonic one: either it was set, or the
// machine slept and the monotonic clock stood still, and only the other nodes can show which.
func (c *Clock) Fresh() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	jump := time.Duration(c.Read(c.Wall()) - c.own)
	return c.confirmed && c.source.Monotonic()-c.confirmedAt < confirmationLifetime && jump.Abs() <= Agreement
}

// Now returns the time in Unix milliseconds, no earlier than floor, the log's.
// Before the first confirmation it is the node's own, and must not be used for timestamps.
func (c *Clock) Now(floor int64) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.confirmed {
		return max(c.Wall(), floor)
	}
	c.ahead = max(c.ahead, c.Read(floor)-c.anchor)
	return max((time.Duration(c.anchor+c.ahead) + c.source.Monotonic()).Milliseconds(), floor)
}
