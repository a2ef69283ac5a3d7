package missioncmd

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
)

// TestRemovedEffects compares what accept-effects flags with what the policy gives each resource.
func TestRemovedEffects(t *testing.T) {
	patterns := []string{"", "mcp:**", "mcp:a/**", "mcp:a/*", "mcp:a/x", "mcp:*/x", "mcp:b/y", "mcp:a/x*", "mcp:a"}
	resources := []string{"mcp:a", "mcp:a/x", "mcp:a/xy", "mcp:a/y", "mcp:a/x/z", "mcp:b/x", "mcp:b/y", "job:a"}
	effects := [][]string{{"read"}, {"write"}, {"delete", "write"}, {"unknown"}}
	random := rand.New(rand.NewPCG(1, 2))
	draw := func() (list []forecast.Declaration) {
		for range random.IntN(4) {
			list = append(list, forecast.Declaration{Class: "tool", Resource: patterns[random.IntN(len(patterns))], Effects: effects[random.IntN(len(effects))]})
		}
		return list
	}
	effectsOf := func(list []forecast.Declaration, resource string) []string {
		return (&forecast.Policy{Effects: list}).Declare("tool", resource, &forecast.Assessment{Effects: []string{contract.EffectUnknown}}).Effects
	}
	for range 2000 {
		kept, next := draw(), draw()
		if same := removedEffects(kept, kept); len(same) > 0 {
			t.Fatalf("%v removes %v from itself", kept, same)
		}
		removed := removedEffects(kept, next)
		for _, resource := range resources {
			for _, effect := range effectsOf(kept, resource) {
				flagged := slices.ContainsFunc(removed, func(d forecast.Declaration) bool {
					return inside(resource, d.Resource) && slices.Contains(d.Effects, effect)
				})
				if effect != contract.EffectRead && !slices.Contains(effectsOf(next, resource), effect) && !flagged {
					t.Fatalf("from %v to %v, %s loses %s, but only %v is flagged", kept, next, resource, effect, removed)
				}
			}
		}
	}
}
