package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	paceEvery = 250 * time.Millisecond
	// maxHeadroom is how much garbage a busy node may accumulate beyond the usual.
	maxHeadroom = 48 << 20
)

// paceCollector lets a small heap grow further between collections while the node
// is busy. By default one runs whenever the heap doubles, which under load is
// dozens of times a second. An idle node keeps the default, and stays small.
func paceCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	var before uint64
	percent := 100
	for tick := time.Tick(paceEvery); ctx.Err() == nil; <-tick {
		metrics.Read(samples)
		allocated, live := samples[0].Value.Uint64(), max(samples[1].Value.Uint64(), 4<<20)
		// In steps, since each change stops the world.
		if wanted := 100 * int(max(min(4*(allocated-before), maxHeadroom)/live, 1)); wanted != percent {
			percent = wanted
			debug.SetGCPercent(percent)
		}
		before = allocated
	}
}
