package ratelimit

import (
	"testing"
	"time"
)

func TestEachNameHasItsOwnRateAndShare(t *testing.T) {
	table, now := New(Limit{PerSecond: 3, Waiting: 2, WaitingBytes: 100}), time.Unix(1000, 0)
	passes := func(name string, bytes int) bool { return table.Take(name, bytes, now) != nil }
	first, second := table.Take("a", 1, now), table.Take("a", 1, now)
	if passes("a", 1) || !passes("b", 500) || passes("b", 1) {
		t.Fatal("the share of the queue is not kept")
	}
	first()
	second()
	table.Take("a", 1, now)()
	if passes("a", 1) {
		t.Fatal("a fourth command passed within the second")
	}
	now = now.Add(sweepEvery)
	if !passes("c", 1) || len(table.names) != 2 || passes("b", 1) || !passes("a", 1) {
		t.Errorf("the sweep kept %d names", len(table.names))
	}
}
