// Package control is the protocol between the chaos harness and a cainnode that was
// built with the tag chaos. The harness writes Settings to the node's standard
// input, and reads Events from its standard output, one JSON value a line.
package control

import (
	"time"

	"github.com/cain42/cain/internal/failpoint"
)

// Setup is the first line of the node's input.
type Setup struct {
	// Proxy is the address through which the node makes every connection to another node. The
	// node opens each with a line that has its own id, a space and the target address.
	Proxy string
	Bug   failpoint.Bug
	Settings
}

// Settings are the faults that a node injects. Each value replaces the previous one.
type Settings struct {
	// ClockOffset is added to the node's wall clock.
	ClockOffset time.Duration
	// CrashAt is a failpoint.Point, or "before " or "after " followed by a disk step. The node
	// sends itself SIGKILL there.
	CrashAt string
	// FailAt and HangAt are disk steps. The step FailAt fails with ENOSPC, and the step HangAt
	// never returns.
	FailAt, HangAt string
}

// An Event is something that the harness waits for.
type Event string

// The events.
const (
	Applied     Event = "applied"      // the latest settings are in effect
	Fired       Event = "fired"        // the node reached CrashAt, FailAt or HangAt
	Trimmed     Event = "trimmed"      // it dropped the start of its log
	Received    Event = "received"     // it installed a snapshot from the leader
	MarksSynced Event = "marks-synced" // it synced its high-water marks
)
