package ratelimit

import (
	"context"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// Turn waits until the group is using fewer than half of the processors, or ctx ends.
// The caller calls done when it stops using one.
func (l *Limiter) Turn(ctx context.Context, group string) (done func(), refused *Refusal) {
	l.mu.Lock()
	a := l.allowance(Caller{Group: group}, &l.groupLimit, time.Now())
	if a.inTurns++; a.turns == nil {
		a.turns = make(chan struct{}, max(runtime.GOMAXPROCS(0)/2, 1))
	}
	l.mu.Unlock()
	leave := func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		a.inTurns--
	}
	select {
	case a.turns <- struct{}{}:
		return func() { <-a.turns; leave() }, nil
	case <-ctx.Done():
		leave()
		return nil, &Refusal{LimitWork, true}
	}
}

// Run runs work whose cost is known only afterwards, in the group's Turn, and charges
// the processor time that it took. It refuses while the caller or the group is in debt.
func (l *Limiter) Run(ctx context.Context, who Caller, work func()) *Refusal {
	done, refused := l.Turn(ctx, who.Group)
	if refused != nil {
		return refused
	}
	defer done()
	if refused := l.inDebt(who, time.Now()); refused != nil {
		return refused
	}
	took := Measure(work)
	l.Charge(who, Cost{Work: took}, time.Now())
	return nil
}

func (l *Limiter) inDebt(who Caller, now time.Time) *Refusal {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, a := range l.find(who, now) {
		if a.work <= 0 {
			return &Refusal{LimitWork, i == 1}
		}
	}
	return nil
}

// Measure returns the processor time that work takes. The time on the clock would
// charge a caller for a busy machine, or for a lock that another holds.
func Measure(work func()) time.Duration {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before := threadTime()
	work()
	return threadTime() - before
}

func threadTime() time.Duration {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &used) // every supported system has this clock
	return time.Duration(used.Nano())
}
