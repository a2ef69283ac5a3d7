package e2e

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/forecast"
)

func TestNodesShareOneAutonomyBudget(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	tn := &tenant{t, c.Profile}
	tn.install(1000)
	policy := forecast.DefaultPolicy()
	policy.Version = "tight"
	policy.Autonomy = forecast.Autonomy{WindowMS: 366 * 24 * 3_600_000, BudgetBP: 500_000, FloorBP: 100_000}
	_, err := tn.as("agent").SetPolicy(t.Context(), policy)
	wantCode(t, err, api.CodeForbidden)
	must(tn.as("operator").SetPolicy(t.Context(), policy))

	agents := tn.onEachNode("agent")
	c.Converge()
	size := c.Node(0).Journal().Size()
	for _, agent := range agents {
		if p := must(agent.Preview(t.Context(), payment(1), nil)); len(p.Variants) != 7 || p.Variants[0].Verdict != api.Allow {
			t.Fatalf("the preview is %+v", p.Variants)
		}
	}
	if grown := c.Node(0).Journal().Size() - size; grown != 0 {
		t.Errorf("previews added %d records", grown)
	}

	var admitted atomic.Int64
	var racers sync.WaitGroup
	for i := range 18 {
		racers.Go(func() {
			switch _, err := agents[i%3].Invoke(t.Context(), pay(1), nil); client.CodeOf(err) {
			case api.CodeOK:
				admitted.Add(1)
			case api.CodeAutonomyExhausted:
			default:
				t.Error(err)
			}
		})
	}
	racers.Wait()
	if admitted.Load() != 5 {
		t.Errorf("admitted %d, want 5", admitted.Load())
	}
	c.Converge() // which compares the replicas' roots, and so their forecasts' bytes
}
