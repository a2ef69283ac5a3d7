package watch

import (
	"context"
	"time"
)

// Sleep waits for d or until ctx ends, and reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

var started = time.Now()

// UntilTick returns how long it is until the process's age is the next multiple of period. Regular
// checks that wait so run together, and waking an idle process costs more than most of them do.
func UntilTick(period time.Duration) time.Duration { return period - time.Since(started)%period }

// Tick is Sleep until then.
func Tick(ctx context.Context, period time.Duration) bool { return Sleep(ctx, UntilTick(period)) }

// TickOr is Tick, but also ends once changed is closed.
func TickOr(ctx context.Context, period time.Duration, changed <-chan struct{}) bool {
	select {
	case <-changed:
	case <-time.After(UntilTick(period)):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
