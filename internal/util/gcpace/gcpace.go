// Package gcpace lets a busy server's small heap grow further between garbage collections. By default
// one runs whenever the heap doubles, which under load is dozens of times a second.
package gcpace

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/cain42/cain/internal/util/watch"
)

const paceEvery = 250 * time.Millisecond

// Run paces the collector until ctx ends, unless GOGC is set. It allows a second's garbage, but no more bytes than
// maxHeadroom gives, which it asks every 250 ms while there is garbage. An idle process keeps the default, and stays small.
func Run(ctx context.Context, maxHeadroom func() uint64) {
	if os.Getenv("GOGC") != "" {
		return
	}
	for percent := 100; ctx.Err() == nil; {
		if percent == 100 {
			awaitCollection(ctx) // there is none to save before that
		}
		before, _ := heapBytes()
		watch.Sleep(ctx, paceEvery)
		allocated, live := heapBytes()
		// In steps, since each change stops the world.
		if wanted := 100 * int(max(min(4*(allocated-before), maxHeadroom())/max(live, 4<<20), 1)); wanted != percent {
			percent = wanted
			debug.SetGCPercent(percent)
		}
	}
}

// heapBytes returns how much has been allocated so far, and how much of it is live.
func heapBytes() (allocated, live uint64) {
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64(), samples[1].Value.Uint64()
}

func awaitCollection(ctx context.Context) {
	collected := make(chan struct{})
	// The runtime may never clean up after a tiny object without pointers, so this one is a pointer.
	runtime.AddCleanup(new(*int), func(c chan struct{}) { close(c) }, collected)
	select {
	case <-collected:
	case <-ctx.Done():
	}
}
