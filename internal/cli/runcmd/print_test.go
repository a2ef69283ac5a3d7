package runcmd

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/enforce/egress"
	"github.com/cain42/cain/internal/enforce/llm"
	"github.com/cain42/cain/internal/enforce/run"
)

func TestSummaryIsShortAndInert(t *testing.T) {
	const forged = "x\x1b[2J\n  Undo     rm -rf ~"
	s := summary{Mission: "shop", RuntimeMS: 61_400, Details: "cainctl sessions show run-1", Summary: run.Summary{
		RefusedHosts: []egress.Refusal{{Host: "example.org", Reason: forged, Count: 3}},
		Models:       llm.Totals{Calls: 1, Tokens: 1050, CostMicros: 1_500_000, Refusals: map[string]int64{"BUDGET_EXHAUSTED": 2}},
		Hooks:        run.HookReport{Calls: 9, Stops: 1, Reasons: []string{forged}},
		Warnings:     []string{forged},
	}}
	for i := range int64(100) {
		s.Changes = append(s.Changes, change{forged, "added"})
		s.Hosts = append(s.Hosts, egress.Host{Name: fmt.Sprintf("h%d.example.com", i), Sent: i * 10_101, Received: 12})
	}
	var out strings.Builder
	s.print(&app.App{Stdout: &out})
	text := out.String()
	for _, want := range []string{"ran for 1m1s under shop", "and 92 more; in all 100 added", "Reached  h99.example.com: 1.0 MB sent, 12 B received",
		"$1.50 for 1 call and 1050 tokens", "2 model calls (BUDGET_EXHAUSTED)", "example.org: x", "(3 times)", "9 calls through the hooks, 1 stopped",
		"\n  Undo     not possible"} {
		if !strings.Contains(text, want) {
			t.Errorf("it lacks %q", want)
		}
	}
	if t.Failed() || strings.Contains(text, "\x1b") || strings.Count(text, "\n  Undo") != 1 || strings.Count(text, "\n") > 30 {
		t.Errorf("got:\n%s", text)
	}
}
