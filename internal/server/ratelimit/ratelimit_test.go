package ratelimit

import (
	"context"
	"runtime"
	"testing"
	"time"
)

var ample = Limit{Requests: 1 << 20, Bytes: 1 << 40, Work: time.Hour, Waiting: 1 << 20, WaitingBytes: 1 << 30}

func TestEachNameHasItsOwnRateAndShare(t *testing.T) {
	limit := ample
	limit.Requests, limit.Waiting, limit.WaitingBytes = 3, 2, 100
	l, now := New(limit, ample), time.Unix(1000, 0)
	take := func(name string, bytes int) func() {
		release, _ := l.Take(Caller{"t", name}, Cost{Bytes: bytes}, now)
		return release
	}
	first, second := take("a", 1), take("a", 1)
	if take("a", 1) != nil || take("b", 500) == nil || take("b", 1) != nil || l.Waiting("t") != 3 {
		t.Fatal("the share of the queue is not kept")
	}
	first()
	second()
	take("a", 1)()
	if take("a", 1) != nil {
		t.Fatal("a fourth command passed within the second")
	}
	now = now.Add(sweepEvery)
	if take("c", 1) == nil || len(l.allowances) != 3 || take("b", 1) != nil || take("a", 1) == nil {
		t.Errorf("the sweep kept %d names", len(l.allowances))
	}
}

func TestARequestLargerThanTheBurstPassesAndIsPaidOff(t *testing.T) {
	for name, hundredSeconds := range map[string]Cost{
		LimitBytes: {Bytes: FreeBytes + 100*1000},
		LimitWork:  {Work: FreeWork + 100*time.Millisecond},
	} {
		for _, ofGroup := range []bool{false, true} {
			tight := ample
			tight.Bytes, tight.Work = 1000, time.Millisecond
			l, start := New(tight, ample), time.Unix(1000, 0)
			if ofGroup {
				l = New(ample, tight)
			}
			want := func(who Caller, cost Cost, seconds time.Duration, passes bool) {
				t.Helper()
				release, refused := l.Take(who, cost, start.Add(seconds*time.Second))
				if refused == nil {
					release()
				}
				if (refused == nil) != passes || refused != nil && *refused != (Refusal{name, ofGroup}) {
					t.Errorf("%s, of the group %v: %v after %d s got %v", name, ofGroup, who, seconds, refused)
				}
			}
			a := Caller{"t", "a"}
			want(a, hundredSeconds, 0, true)
			want(a, hundredSeconds, 0, false)
			want(a, Cost{Bytes: FreeBytes, Work: FreeWork}, 0, true)
			want(a, Cost{MoreBytes: true}, 0, name != LimitBytes)
			want(Caller{"t", "b"}, hundredSeconds, 0, !ofGroup)
			want(Caller{"other", "a"}, hundredSeconds, 0, true)
			want(a, hundredSeconds, 100-burst-1, false) // a sweep forgives no debt
			want(a, hundredSeconds, 100-burst+1, true)  // and a refusal adds none
		}
	}
}

func TestRunChargesProcessorTimeAndNotWaiting(t *testing.T) {
	tight := ample
	tight.Work = time.Microsecond
	l := New(tight, ample)
	if took := Measure(func() { time.Sleep(100 * time.Millisecond) }); took > 50*time.Millisecond {
		t.Errorf("sleeping counted as %v", took)
	}
	spin := func() {
		for began := threadTime(); threadTime()-began < 10*FreeWork; {
		}
	}
	if refused := l.Run(t.Context(), Caller{"t", "a"}, spin); refused != nil {
		t.Fatal(refused)
	}
	if l.Run(t.Context(), Caller{"t", "a"}, func() { t.Error("a caller in debt ran") }) == nil || l.Run(t.Context(), Caller{"t", "b"}, func() {}) != nil {
		t.Error("want only the caller in debt refused")
	}
}

func TestAGroupTakesAtMostHalfOfTheProcessors(t *testing.T) {
	l := New(ample, ample)
	var done func()
	for range max(runtime.GOMAXPROCS(0)/2, 1) {
		done, _ = l.Turn(t.Context(), "t")
	}
	brief, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, refused := l.Turn(brief, "t"); refused == nil {
		t.Error("the group got one turn too many")
	}
	done()
	for _, group := range []string{"other", "t"} {
		if _, refused := l.Turn(t.Context(), group); refused != nil {
			t.Errorf("%s: %v", group, refused)
		}
	}
}
