package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/linearizability"
)

// soundSpend has a round without faults, and one in which a killed gateway's holds are written off.
// Every call is at the provider from 10 to 20.
func soundSpend() *spendHistory {
	const each = capMicros / 100
	h := &spendHistory{Charges: map[string]charge{},
		Faults: []linearizability.Fault{{Name: "kill-leader", Start: 12, End: 13}, {Name: "kill-gateway", Start: 14, End: 16}},
		Rounds: []roundResult{
			{Mission: "calm", Bill: 95 * each, Ledger: 95 * each, Status: api.MissionActive},
			{Mission: "faulty", Faulty: true, Bill: 2 * minHits * each, Ledger: 3 * minHits * each, Status: api.MissionActive}}}
	add := func(count int, mission string, how ending, charged charge) {
		for i := range count {
			c := call{ID: len(h.Calls), Mission: mission, Format: formats[i/2%len(formats)].name, Stream: i%2 == 0 || how == hungUp,
				Ending: how, Ended: 15, Action: fmt.Sprint("a", len(h.Calls)), Arrivals: 1, Arrived: 10, Left: 20, Billed: each}
			h.Calls, h.Charges[c.Action] = append(h.Calls, c), charged
		}
	}
	add(95, "calm", answered, charge{each, api.Succeeded})
	add(minHits, "faulty", hungUp, charge{each, api.Succeeded})
	add(minHits, "faulty", broken, charge{Micros: 2 * each})
	for range 2 * minSamples {
		h.Samples = append(h.Samples, sample{Mission: "calm", Bill: capMicros, Ledger: capMicros})
	}
	return h
}

func TestEachCheckOfTheGatewayWorkloadCanFail(t *testing.T) {
	t.Parallel()
	const firstHungUp, firstBroken = 95, 95 + minHits
	recharge := func(call int, c charge) func(*spendHistory) {
		return func(h *spendHistory) { h.Charges[h.Calls[call].Action] = c }
	}
	for name, c := range map[string]struct {
		spoil func(*spendHistory)
		want  check
	}{
		"nothing":                         {func(*spendHistory) {}, ""},
		"a bill one micro past the cap":   {func(h *spendHistory) { h.Samples[3].Bill++ }, checkCap},
		"a final bill past the cap":       {func(h *spendHistory) { h.Rounds[1].Bill = capMicros + 1 }, checkCap},
		"a ledger past the cap":           {func(h *spendHistory) { h.Samples[3].Ledger++ }, checkOverspend},
		"a ledger that is briefly low":    {func(h *spendHistory) { h.Samples[3].Ledger-- }, checkLedger},
		"a ledger that ends low":          {func(h *spendHistory) { h.Rounds[0].Ledger-- }, checkLedger},
		"a free hang-up among write-offs": {recharge(firstHungUp, charge{0, api.Interrupted}), checkLedger},
		"a hold below the bill":           {recharge(firstBroken, charge{Micros: 1}), checkLedger},
		"an answer charged its hold":      {recharge(0, charge{capMicros, api.Succeeded}), checkLedger},
		"an answer with no action":        {func(h *spendHistory) { h.Calls[0].Action = "" }, checkLedger},
		"a call that is sent twice":       {func(h *spendHistory) { h.Calls[0].Arrivals++ }, checkLedger},
		"a bill with no call":             {func(h *spendHistory) { h.Rounds[1].Bill++ }, checkLedger},
		"under 95% billed":                {func(h *spendHistory) { h.Rounds[0].Bill-- }, checkBudgetUse},
		"unknown actions":                 {func(h *spendHistory) { h.Rounds[1].UnknownActions = 1 }, checkBlocked},
		"a suspended mission":             {func(h *spendHistory) { h.Rounds[1].Status = api.MissionSuspended }, checkBlocked},
		"an overdraft":                    {func(h *spendHistory) { h.Rounds[1].Overdrawn = []string{"max_tokens"} }, checkBlocked},
		"another refusal":                 {func(h *spendHistory) { h.Calls = append(h.Calls, call{Ending: refused}) }, checkBlocked},
		"no faults":                       {func(h *spendHistory) { h.Faults = nil }, checkCoverage},
		"a leader killed between calls":   {func(h *spendHistory) { h.Faults[0].Start = 20 }, checkCoverage},
		"a kill that cut too few calls":   {func(h *spendHistory) { h.Calls[firstBroken].Ending = unavailable }, checkCoverage},
		"a hang-up after the stream":      {func(h *spendHistory) { h.Calls[firstHungUp].Ended = 21 }, checkCoverage},
		"no round without faults":         {func(h *spendHistory) { h.Rounds[0].Faulty = true }, checkCoverage},
		"too few samples":                 {func(h *spendHistory) { h.Samples = h.Samples[1:] }, checkCoverage},
		"a format never streamed": {func(h *spendHistory) {
			for i := range h.Calls[:firstHungUp] {
				h.Calls[i].Stream = h.Calls[i].Stream && h.Calls[i].Format != "gemini"
			}
		}, checkCoverage},
	} {
		h, found := soundSpend(), &violations{}
		c.spoil(h)
		h.audit(found)
		caught := slices.ContainsFunc(found.all(), func(v violation) bool { return v.check == c.want })
		if c.want == "" && len(found.all()) > 0 || c.want != "" && !caught {
			t.Errorf("%s: want %q, got %v", name, c.want, found.all())
		}

		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, spendFile), must(json.Marshal(h)), 0o600); err != nil {
			t.Fatal(err)
		}
		var out bytes.Buffer
		if err := recheck(&out, dir); (err == nil) != (c.want == "") {
			t.Errorf("%s, saved and checked again: %v\n%s", name, err, &out)
		}
	}
}

func TestEachWorkloadTakesOnlyTheFaultsThatItCanRun(t *testing.T) {
	t.Parallel()
	all := must(faultsFor(workloadGateway, must(parseFaults("all"))))
	if names := faultNames(all); !slices.Contains(names, "kill-gateway") || !slices.Contains(names, "partition") ||
		slices.ContainsFunc(all, isDamage) || slices.ContainsFunc(all, isUpgrade) {
		t.Errorf("all is %v", names)
	}
	for workload, name := range map[string]string{workloadGateway: "bit-flip", workloadMissions: "kill-gateway"} {
		if _, err := faultsFor(workload, must(parseFaults(name))); err == nil {
			t.Errorf("the workload %s takes %s", workload, name)
		}
	}
}
