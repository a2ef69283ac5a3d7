// Package ratelimit limits how much of a node each caller, and each group of callers,
// may take: requests, bytes and processor time a second, and requests in progress.
package ratelimit

import (
	"sync"
	"time"
)

const (
	// FreeBytes and FreeWork are the part of each request that only the rate of requests
	// limits. Ordinary requests stay within them, and so are never refused for another's size.
	FreeBytes = 2 << 10
	FreeWork  = time.Millisecond

	// burst is how many seconds' worth of bytes and of work can be saved up.
	burst = 2
	// sweepEvery is how often idle callers are forgotten.
	sweepEvery = time.Minute
)

// The limits, as a Refusal names them.
const (
	LimitRate    = "rate"
	LimitBytes   = "bytes"
	LimitWork    = "work"
	LimitWaiting = "waiting"
)

// A Limit applies to each caller, or to each group.
type Limit struct {
	// Requests, Bytes and Work are amounts a second.
	Requests int
	Bytes    int64
	Work     time.Duration
	// Waiting and WaitingBytes bound what it has sent that is not answered yet.
	Waiting, WaitingBytes int
}

// A Caller is a name within a group.
type Caller struct{ Group, Name string }

// A Cost is what one request takes.
type Cost struct {
	Bytes int
	Work  time.Duration
	// MoreBytes says that Charge will add bytes that are not known yet.
	MoreBytes bool
}

func (c Cost) bytes() float64 { return float64(max(c.Bytes-FreeBytes, 0)) }
func (c Cost) work() float64  { return float64(max(c.Work-FreeWork, 0)) }

// A Refusal names the limit that a request met, and whose it is.
type Refusal struct {
	Limit   string
	OfGroup bool
}

// A Limiter keeps an allowance for each caller and each group.
type Limiter struct {
	callerLimit, groupLimit Limit

	mu         sync.Mutex
	allowances map[Caller]*allowance // a group's has no Name
	swept      time.Time
}

// An allowance has a token bucket for each rate. Those of bytes and work pass a request
// while they hold anything, and may go into debt: a request larger than a bucket then
// passes as soon as a small one would.
type allowance struct {
	limit                 *Limit
	requests, bytes, work float64
	filled                time.Time
	waiting, waitingBytes int

	turns   chan struct{} // a group's; see Turn
	inTurns int
}

// New returns a Limiter with those limits for each caller and each group.
func New(caller, group Limit) *Limiter {
	return &Limiter{callerLimit: caller, groupLimit: group, allowances: map[Caller]*allowance{}}
}

// Take lets one request through, or refuses it and charges nothing. The caller calls
// release once the request is answered.
func (l *Limiter) Take(who Caller, cost Cost, now time.Time) (release func(), refused *Refusal) {
	l.mu.Lock()
	defer l.mu.Unlock()
	both := l.find(who, now)
	for i, a := range both {
		if limit := a.exceeded(cost); limit != "" {
			return nil, &Refusal{limit, i == 1}
		}
	}
	for _, a := range both {
		a.charge(cost)
		a.requests, a.waiting, a.waitingBytes = a.requests-1, a.waiting+1, a.waitingBytes+cost.Bytes
	}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, a := range both {
			a.waiting, a.waitingBytes = a.waiting-1, a.waitingBytes-cost.Bytes
		}
	}, nil
}

// Charge counts a cost that cannot be refused. Later requests wait until it is paid off.
func (l *Limiter) Charge(who Caller, cost Cost, now time.Time) {
	if cost.bytes() == 0 && cost.work() == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, a := range l.find(who, now) {
		a.charge(cost)
	}
}

// Waiting returns how many of a group's requests are not answered yet.
func (l *Limiter) Waiting(group string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	if a := l.allowances[Caller{Group: group}]; a != nil {
		return a.waiting
	}
	return 0
}

// find returns the caller's allowance and its group's, as they are now.
func (l *Limiter) find(who Caller, now time.Time) [2]*allowance {
	l.sweep(now)
	return [2]*allowance{l.allowance(who, &l.callerLimit, now), l.allowance(Caller{Group: who.Group}, &l.groupLimit, now)}
}

func (l *Limiter) allowance(who Caller, limit *Limit, now time.Time) *allowance {
	a := l.allowances[who]
	if a == nil {
		a = &allowance{limit: limit, filled: now.Add(-burst * time.Second)}
		l.allowances[who] = a
	}
	a.fill(now)
	return a
}

func (l *Limiter) sweep(now time.Time) {
	if now.Sub(l.swept) < sweepEvery {
		return
	}
	l.swept = now
	for who, a := range l.allowances {
		if a.fill(now) && a.waiting == 0 && a.inTurns == 0 {
			delete(l.allowances, who)
		}
	}
}

// fill adds what has accrued, and reports whether every bucket is full.
func (a *allowance) fill(now time.Time) (full bool) {
	seconds := max(now.Sub(a.filled).Seconds(), 0)
	if seconds > 0 {
		a.filled = now
	}
	full = true
	add := func(bucket *float64, rate, size float64) {
		*bucket = min(*bucket+rate*seconds, rate*size)
		full = full && *bucket == rate*size
	}
	add(&a.requests, float64(a.limit.Requests), 1)
	add(&a.bytes, float64(a.limit.Bytes), burst)
	add(&a.work, float64(a.limit.Work), burst)
	return full
}

func (a *allowance) exceeded(cost Cost) string {
	switch {
	case a.waiting > 0 && (a.waiting >= a.limit.Waiting || a.waitingBytes+cost.Bytes > a.limit.WaitingBytes):
		return LimitWaiting
	case a.requests < 1:
		return LimitRate
	case a.bytes <= 0 && (cost.bytes() > 0 || cost.MoreBytes):
		return LimitBytes
	case a.work <= 0 && cost.work() > 0:
		return LimitWork
	}
	return ""
}

func (a *allowance) charge(cost Cost) { a.bytes, a.work = a.bytes-cost.bytes(), a.work-cost.work() }
