// Package control is the wire between the chaos harness and a cainnode that was
// built with the tag chaos. The harness writes Orders to the node's standard
// input, and reads Events from its standard output, one JSON value a line.
package control

import (
	"time"

	"github.com/cain42/cain/internal/failpoint"
)

// Setup is the first line of the node's input.
type Setup struct {
	// Proxy takes every connection to another node. The node opens each with a
	// line that holds its own id, a space and the address that it wants.
	Proxy string
	Bug   failpoint.Bug
	Orders
}

// Orders replace the earlier ones.
type Orders struct {
	// ClockOffset is added to the node's wall clock.
	ClockOffset time.Duration
	// CrashAt is a failpoint.Point, or "before " or "after " and a step on the
	// disk. The node sends itself SIGKILL there.
	CrashAt string
	// FailAt and HangAt are steps on the disk. The one fails as a full disk
	// does, and the other never returns.
	FailAt, HangAt string
}

// An Event is something that the harness waits for.
type Event string

// The events.
const (
	Obeyed   Event = "obeyed"   // the latest orders are in force
	Fired    Event = "fired"    // the node came to CrashAt, FailAt or HangAt
	Trimmed  Event = "trimmed"  // it dropped the start of its log
	Received Event = "received" // it installed a snapshot of the leader's
)
