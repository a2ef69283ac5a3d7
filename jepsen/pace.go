package main

import (
	"time"

	"github.com/cain42/cain/internal/util/watch"
)

// A pace says how the clients of the missions workload spend a run's processor time. At zero each sends its
// next operation at once, so that one run fills a small machine with entries of a few commands. Otherwise
// more clients all begin an operation each time that it has passed. Those of one mission still race, and all share
// a few entries, which leaves processor time for other runs.
type pace time.Duration

// lanes is how many missions run at once.
func (p pace) lanes() int {
	if p == 0 {
		return 2
	}
	return 16
}

// snapshotEntries keeps the number of commands between snapshots about the same.
func (p pace) snapshotEntries(seed uint64) int {
	if p == 0 {
		return 40 << (seed % 3)
	}
	return 20 << (seed % 3)
}

// awaitTurn waits until the client may begin an operation, and reports whether it is to go on.
// Without a pace it waits for interval.
func (k *worker) awaitTurn(interval time.Duration) bool {
	if p := time.Duration(k.pace); p > 0 {
		interval = p - k.now()%p
	}
	return (interval == 0 || watch.Sleep(k.ctx, interval)) && k.working()
}
