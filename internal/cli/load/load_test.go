package load

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func fleetOf(t testing.TB) *Fleet {
	c := testcluster.Start(t, testcluster.Options{Tuning: clusterdir.Tuning{TrailingEntries: 4096}})
	f := &Fleet{Tenant: c.Profile.Tenant, Agent: c.Client("agent"), Principal: c.Client("alice"), AgentName: "agent", PrincipalName: "alice",
		Authority: c.Signer("authority"), Planner: c.Signer("planner"), Approver: c.Signer("alice")}
	if err := f.Install(t.Context(), 1); err != nil {
		t.Fatal(err)
	}
	return f
}

func TestEveryLineIsAllowedAndCharged(t *testing.T) {
	f, count := fleetOf(t), int64(len(lines))
	for _, operation := range []Operation{f.Invoke, f.Cycle} {
		if result, err := Run(t.Context(), Plan{Callers: 8, Count: count}, operation); err != nil || result.Count() != count {
			t.Fatalf("%d succeeded: %v", result.Count(), err)
		}
	}
	m, err := f.Principal.Mission(t.Context(), f.missions[0])
	if used := m.Budget["max_cost_micros"].Used; err != nil || used != 2*count*costMicros {
		t.Errorf("%d is used: %v", used, err)
	}
}

func TestTheFirstFailureEndsARun(t *testing.T) {
	refused := errors.New("refused")
	result, err := Run(t.Context(), Plan{Callers: 1, Duration: time.Hour}, func(_ context.Context, n int64) error {
		if n == 3 {
			return refused
		}
		return nil
	})
	if !errors.Is(err, refused) || result.Count() != 3 {
		t.Errorf("%d succeeded: %v", result.Count(), err)
	}
}

func TestQuantilesAreWithinABucket(t *testing.T) {
	var h Histogram
	for i := range 1000 {
		h.Add(time.Duration(i+1) * time.Millisecond)
	}
	for q, want := range map[float64]time.Duration{0.5: 500 * time.Millisecond, 0.99: 990 * time.Millisecond, 1: time.Second} {
		if got := h.Quantile(q); got < want || got > want+want/80 {
			t.Errorf("quantile %v is %v", q, got)
		}
	}
	var total int64
	for _, bar := range h.Bars() {
		total += bar.Count
	}
	if total != 1000 {
		t.Errorf("the bars hold %d", total)
	}
}

// BenchmarkInvoke has the client and three nodes in one process, so that one profile shows them all.
func BenchmarkInvoke(b *testing.B) {
	for _, callers := range []int{1, 64, 256} {
		b.Run(strconv.Itoa(callers), func(b *testing.B) {
			f := fleetOf(b)
			b.ResetTimer()
			if _, err := Run(b.Context(), Plan{Callers: callers, Count: int64(b.N)}, f.Invoke); err != nil {
				b.Fatal(err)
			}
		})
	}
}
