// Package ratelimit limits, before the log, how fast each caller may send,
// and how much of the leader's queue it may fill.
package ratelimit

import (
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// sweepEvery is how often idle callers are forgotten.
const sweepEvery = time.Minute

// A Limit applies to each of a kind of caller.
type Limit struct {
	// PerSecond is the rate, and also the burst.
	PerSecond int
	// Waiting and WaitingBytes bound what it has sent that is not decided yet.
	Waiting, WaitingBytes int
}

// A Table keeps one allowance for each name.
type Table struct {
	limit Limit

	mu    sync.Mutex
	names map[string]*allowance
	swept time.Time
}

type allowance struct {
	rate           *rate.Limiter
	waiting, bytes int
}

// New returns a table in which every name has limit.
func New(limit Limit) *Table { return &Table{limit: limit, names: map[string]*allowance{}} }

// Take lets one command of name's through, or returns nil. The caller calls
// release once the command is decided. A first command fits whatever its size.
func (t *Table) Take(name string, bytes int, now time.Time) (release func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sweep(now)
	a := t.names[name]
	if a == nil {
		a = &allowance{rate: rate.NewLimiter(rate.Limit(t.limit.PerSecond), t.limit.PerSecond)}
		t.names[name] = a
	}
	if a.waiting > 0 && (a.waiting >= t.limit.Waiting || a.bytes+bytes > t.limit.WaitingBytes) || !a.rate.AllowN(now, 1) {
		return nil
	}
	a.waiting, a.bytes = a.waiting+1, a.bytes+bytes
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		a.waiting, a.bytes = a.waiting-1, a.bytes-bytes
	}
}

func (t *Table) sweep(now time.Time) {
	if now.Sub(t.swept) < sweepEvery {
		return
	}
	t.swept = now
	for name, a := range t.names {
		if a.waiting == 0 && a.rate.TokensAt(now) >= float64(a.rate.Burst()) {
			delete(t.names, name)
		}
	}
}
