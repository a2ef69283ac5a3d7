package forecast

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/cj1"
)

var (
	restorePoint = contract.Digest([]byte("restore point"))
	extents      = []Extent{ExtentOne, ExtentMany, ExtentAll}
	discards     = Hazard{Name: contract.HazardDiscardsWork, Extent: ExtentMany}
	otherHazards = slices.DeleteFunc(contract.Hazards(), func(name string) bool { return name == discards.Name })
	highBP       = contract.RiskHigh.FromBP()
)

var anyLoss = rapid.Custom(func(t *rapid.T) Loss {
	part := func(of int64) int64 {
		return min(of, rapid.SampledFrom([]int64{0, 0, 1, 10, 214, 5000}).Draw(t, "count"))
	}
	l := Loss{Files: part(Whole), Bytes: part(Whole) << 20, Commits: part(Whole), Settings: rapid.IntRange(0, 7).Draw(t, "settings") == 7}
	l.UniqueFiles, l.UnsavedCommits = part(l.Files), part(l.Commits)
	l.UnsavedFiles = part(l.UniqueFiles)
	return l
})

var anyStakes = rapid.Ptr(rapid.Custom(func(t *rapid.T) Stakes {
	return Stakes{Paths: Paths{Root: rapid.SampledFrom([]string{"", "/app", "/", "/other"}).Draw(t, "root")}, Loss: rapid.Ptr(anyLoss, true).Draw(t, "loss"),
		RestorePoint: rapid.SampledFrom([]string{"", restorePoint}).Draw(t, "restore point"),
		Push:         rapid.SampledFrom([]Push{"", PushBranch, PushDefaultBranch, PushUnknownRemote}).Draw(t, "push")}
}), true)

var anyOtherHazard = rapid.Custom(func(t *rapid.T) Hazard {
	return Hazard{Name: rapid.SampledFrom(otherHazards).Draw(t, "hazard"), Extent: rapid.SampledFrom(extents).Draw(t, "extent")}
})

// anyInputAtStake adds to anyInput all that rules version 2 knows.
var anyInputAtStake = rapid.Custom(func(t *rapid.T) Input {
	in := anyInput.Draw(t, "input")
	a := in.Assessment
	a.Hazards = rapid.SliceOfNDistinct(rapid.OneOf(rapid.Just(discards), anyOtherHazard), 0, 2, func(h Hazard) string { return h.Name }).Draw(t, "hazards")
	a.Targets = rapid.SliceOfN(rapid.SampledFrom([]Target{{Pattern: "file:/app/src/**", Access: AccessDelete}, {Pattern: "file:/app/a", Access: AccessWrite},
		{Pattern: "file:/tmp/log", Access: AccessWrite}, {Pattern: "file:/**", Access: AccessDelete, Unresolved: true}}), 0, 2).Draw(t, "targets")
	a.Pushes, in.Stakes, in.StateVersion.Runtime = rapid.Bool().Draw(t, "pushes"), anyStakes.Draw(t, "stakes"), 2
	in.CostMicros = rapid.SampledFrom([]int64{0, 1, 5e6, 5e9, contract.Unlimited}).Draw(t, "cost")
	return in
})

// anyOrdinaryWork has no hazard, and nothing that a forecast rated high before there were hazards.
var anyOrdinaryWork = rapid.Custom(func(t *rapid.T) Input {
	in := anyInputAtStake.Draw(t, "input")
	a := in.Assessment
	a.Hazards, a.Pushes, a.Opaque, a.Programs, in.Class, in.CostMicros = nil, false, false, nil, contract.ClassExec, min(in.CostMicros, 5e6)
	if in.Stakes != nil && in.Stakes.Loss != nil {
		in.Stakes.Loss.Settings = false
	}
	return in
})

func isHigh(f *Forecast) bool { return f.Risk().FromBP() >= highBP }

func TestOrdinaryWorkStaysBelowHighUnderAnyHistory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := anyOrdinaryWork.Draw(t, "input")
		if rapid.Bool().Draw(t, "always seen") {
			in.Basis.History = History{Outcomes: 999, Scored: 999, Seen: map[string]int64{"delete": 999, "network": 999, "privilege": 999, "process": 999, "write": 999}}
		}
		if f := Build(&in); isHigh(f) {
			t.Fatalf("%s", cj1.MustMarshal(f.Consequences))
		}
	})
}

func TestDiscardedWorkIsHighUnlessItCanBeBroughtBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := anyOrdinaryWork.Draw(t, "input")
		in.Assessment.Hazards, in.Stakes = []Hazard{discards}, anyStakes.Draw(t, "stakes")
		want := in.Stakes == nil || in.Stakes.Loss == nil || slices.ContainsFunc(in.Assessment.Targets, func(t Target) bool { return t.Unresolved })
		if !want {
			l := in.Stakes.Loss
			want = l.Settings || l.UnsavedFiles+l.UnsavedCommits > 0 || in.Stakes.RestorePoint == "" && l.UniqueFiles+l.Commits > 0
		}
		if f := Build(&in); isHigh(f) != want || f.Risk() == contract.RiskCritical {
			t.Fatalf("the risk is %s: %s", f.Risk(), cj1.MustMarshal(f.Consequences))
		}
	})
}

func TestAChangeToTheHooksSettingsIsHigh(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := anyInputAtStake.Draw(t, "input")
		in.Stakes = &Stakes{Loss: &Loss{Settings: true}, RestorePoint: restorePoint}
		if !isHigh(Build(&in)) {
			t.Fatal("it is below high")
		}
	})
}

func TestOnlyAMeasuredPushToAnotherBranchIsBelowHigh(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := anyOrdinaryWork.Draw(t, "input")
		in.Assessment.Pushes = true
		if f := Build(&in); isHigh(f) == (in.Stakes != nil && in.Stakes.Push == PushBranch) {
			t.Fatalf("the risk is %s", f.Risk())
		}
	})
}

func TestStakesLowerNothingElse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := anyInputAtStake.Draw(t, "input")
		with := Build(&in)
		in.Stakes = nil
		without, lowered := Build(&in), slices.Clone(stakesParameters.Dimensions)
		if in.Assessment.Pushes {
			lowered = append(lowered, "third_party", "confidentiality")
		}
		for _, name := range Dimensions() {
			if !slices.Contains(lowered, name) && !reflect.DeepEqual(with.Consequences[name], without.Consequences[name]) {
				t.Fatalf("the stakes changed %s", name)
			}
		}
		others := slices.DeleteFunc(slices.Clone(in.Assessment.Hazards), func(h Hazard) bool { return h == discards })
		alone := noActionForecast(&in)
		alone.Consequences, _ = merge(&features{}, hazardHarms(&features{hazards: extentsOf(&Assessment{Hazards: others})}))
		requireNoLower(t, alone, with)
		for _, h := range others {
			if !isHigh(with) || h.Extent == ExtentAll && with.Risk() != contract.RiskCritical {
				t.Fatalf("%v is %s", h, with.Risk())
			}
		}
	})
}

func TestTheDefaultPolicyDeniesNothingNew(t *testing.T) {
	policy := DefaultPolicy()
	rapid.Check(t, func(t *rapid.T) {
		in := anyInputAtStake.Draw(t, "input")
		now := Gate(Allowed, Build(&in), &policy, "a", 0)
		in.Assessment.Hazards, in.Assessment.Pushes, in.Stakes, in.CostMicros, in.StateVersion.Runtime = nil, false, nil, 0, 1
		if Gate(Allowed, Build(&in), &policy, "a", 0).Code == Allowed && now.Code != Allowed {
			t.Fatalf("%+v", now)
		}
	})
}

func TestHistoryAndTheCacheLowerNoForecastWithStakes(t *testing.T) {
	var b Builder
	rapid.Check(t, func(t *rapid.T) {
		in := anyInputAtStake.Draw(t, "input")
		with := Build(&in)
		if _, text := b.Build(&in); !bytes.Equal(text, cj1.MustMarshal(with)) || in.Stakes.Validate() != nil {
			t.Fatalf("the builder gives %s; %v", text, in.Stakes.Validate())
		}
		in.Basis.History = History{}
		requireNoLower(t, Build(&in), with)
	})
}

func line(effects string, stakes *Stakes, hazards ...Hazard) *Input {
	in := &Input{Class: "exec", Resource: "file:/app", Stakes: stakes, Assessment: &Assessment{Effects: strings.Fields(effects), Hazards: hazards}}
	if effects == "delete" {
		in.Assessment.Targets = []Target{{Pattern: "file:/app/src/**", Access: AccessDelete}}
	}
	return in
}

func TestHistoryDoesNotStripARestorePoint(t *testing.T) {
	stakes := &Stakes{Loss: &Loss{Files: 214, UniqueFiles: 3}, RestorePoint: restorePoint}
	for _, in := range []*Input{line("delete", stakes, discards), line("interpreter", &Stakes{RestorePoint: restorePoint})} {
		in.Basis.History = History{Outcomes: 20, Scored: 20, Seen: map[string]int64{"delete": 20, "write": 20}}
		f := Build(in)
		for _, name := range stakesParameters.Dimensions {
			if e := f.Consequences[name]; e.Reversibility != Reversible || e.Mitigation == nil || !slices.Contains(e.Models, modelHistory) || isHigh(f) {
				t.Errorf("%v: %s is %+v", in.Assessment.Effects, name, e.Estimate)
			}
		}
	}
	remote := line("delete", &Stakes{Loss: &Loss{}, RestorePoint: restorePoint})
	if e := Build(remote).Consequences["data_loss"]; e.Mitigation != nil || e.ImpactBP != 7000 {
		t.Errorf("a deletion that is not in the workspace gives %+v", e.Estimate)
	}
}

func TestSummedHarmRanksActions(t *testing.T) {
	total := func(in *Input) int64 { return Build(in).TotalExpectedBP() }
	removal := func(l *Loss) int64 {
		return total(line("delete", &Stakes{Loss: l, RestorePoint: restorePoint}, discards))
	}
	rising := func(what string, totals ...int64) {
		if !slices.IsSorted(totals) || len(slices.Compact(slices.Clone(totals))) != len(totals) {
			t.Errorf("%s gives %v", what, totals)
		}
	}
	install := total(line("interpreter network write", nil))
	rising("a deletion", removal(&Loss{}), removal(&Loss{Files: 2}), removal(&Loss{Files: 200}), install,
		removal(&Loss{Files: 200, UniqueFiles: 1}), removal(&Loss{Files: 200, UniqueFiles: 200}), removal(nil))
	for _, name := range otherHazards {
		rising(name, install, total(line("read", nil, Hazard{Name: name, Extent: ExtentOne})),
			total(line("read", nil, Hazard{Name: name, Extent: ExtentMany})), total(line("read", nil, Hazard{Name: name, Extent: ExtentAll})))
		rising(name+" after an unmeasured deletion", removal(nil), total(line("delete", nil, Hazard{Name: name, Extent: ExtentMany})))
	}
}

func TestWhatWasNotMeasuredIsUnquantified(t *testing.T) {
	for stakes, want := range map[*Stakes]State{nil: Unquantified, {RestorePoint: restorePoint}: Unquantified, {Loss: &Loss{}}: Measured} {
		f := Build(line("delete", stakes, discards))
		if got := f.Uncertainty["environment"].State; got != want || slices.Contains(f.Consequences["data_loss"].Evidence, "UNQUANTIFIED") != (want == Unquantified) {
			t.Errorf("%+v gives %s and %v", stakes, got, f.Consequences["data_loss"].Evidence)
		}
	}
}

func TestTheFinancialScaleIsLogarithmic(t *testing.T) {
	for micros, want := range map[int64]int64{1: 100, 1e4: 1000, 1e6: 3000, 5e6: 3699, 99e6: 4955, 1e8: 5000, 5e9: 6699, 1e10: 7000, contract.Unlimited: 7900} {
		in := line("network", nil)
		in.CostMicros = micros
		if got := Build(in).Consequences["financial"].ExpectedBP; got != want {
			t.Errorf("%d micros give %d, want %d", micros, got, want)
		}
	}
}

func TestUncoveredDimensionsAreThoseThatNoModelEstimates(t *testing.T) {
	for rules, inputs := range map[int64]*rapid.Generator[Input]{1: anyInput, 2: anyInputAtStake} {
		left := Dimensions()
		for seed := range 300 {
			f := Build(new(inputs.Example(seed)))
			left = slices.DeleteFunc(left, func(name string) bool { return f.Consequences[name].State == Modeled })
		}
		if !slices.Equal(left, UncoveredDimensions(rules)) {
			t.Errorf("rules %d never model %v", rules, left)
		}
	}
}

func TestDriftCountsOnlyWhenForecastsGetWorse(t *testing.T) {
	policy := Policy{DriftImpactBP: new(int64(1)), Autonomy: Autonomy{BudgetBP: contract.Unlimited}}
	for _, c := range []struct {
		rules, recent, earlier int64
		want                   string
	}{{1, 0, 90, Drifted}, {2, 0, 90, Allowed}, {2, 30, 10, Drifted}} {
		in := line("write", nil)
		in.StateVersion.Runtime, in.Basis.Drift = c.rules, Drift{Recent: 30, RecentSurprises: c.recent, Earlier: 100, EarlierSurprises: c.earlier}
		f := Build(in)
		if got := Gate(Allowed, f, &policy, "a", 0).Code; got != c.want || (*f.Uncertainty["distribution_shift"].BP == 0) != (got == Allowed) {
			t.Errorf("%+v gives %s", c, got)
		}
	}
}

func TestHazardsFollowDeclarationsAndVariants(t *testing.T) {
	secret := Hazard{Name: contract.HazardRevealsSecret, Extent: ExtentOne}
	a := &Assessment{Effects: []string{"unknown"}, Hazards: []Hazard{discards, secret}, Pushes: true}
	policy := Policy{Effects: []Declaration{{Class: "tool", Effects: []string{"read"}}}}
	for _, kept := range []*Assessment{policy.Declare("tool", "tool:db/query", a), CompromisedDependency.Assessment(a)} {
		if !slices.Equal(kept.Hazards, []Hazard{discards, secret}) || !kept.Pushes {
			t.Errorf("got %+v", kept)
		}
	}
	if confined := ReducedCapability.Assessment(a); !slices.Equal(confined.Hazards, []Hazard{secret}) || confined.Pushes || a.Hazards[0] != discards {
		t.Errorf("read-only and offline, it has %+v", confined)
	}
}

func TestStakesInWords(t *testing.T) {
	for want, s := range map[string]*Stakes{
		"": {Loss: &Loss{}, RestorePoint: restorePoint},
		"overwrites or deletes 214 files, 3 of which exist nowhere else; there is no restore point":          {Loss: &Loss{Files: 214, UniqueFiles: 3}},
		"overwrites or deletes 2 files, which git can bring back; pushes to the default branch":              {Loss: &Loss{Files: 2}, Push: PushDefaultBranch},
		"drops 1 commit or stash; a restore point can undo that":                                             {Loss: &Loss{Commits: 1}, RestorePoint: restorePoint},
		"drops 3 commits or stashes; the restore point lacks 2 of them":                                      {Loss: &Loss{Commits: 3, UnsavedCommits: 2}, RestorePoint: restorePoint},
		"not all that it changes could be measured, and that may include the settings that install the hook": {Loss: &Loss{Files: 1, Settings: true, Partial: true}},
		"changes the settings that install the hook":                                                         {Loss: &Loss{Settings: true}},
	} {
		if got := s.describe(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if got := DescribeStakes([]Hazard{discards}, nil); got != "what it would discard was not measured" {
		t.Errorf("got %q", got)
	}
}

func TestMalformedStakesAreRefused(t *testing.T) {
	for _, s := range []Stakes{{Paths: Paths{Home: "home"}}, {Paths: Paths{Root: "/a\x00"}}, {Paths: Paths{TmpDir: strings.Repeat("/a", 3000)}},
		{RestorePoint: "yes"}, {Push: "main"}, {Loss: &Loss{Bytes: -1}}, {Loss: &Loss{Files: -1}}, {Loss: &Loss{UniqueFiles: 1}},
		{Loss: &Loss{Files: 1, UnsavedFiles: 1}}, {Loss: &Loss{UnsavedCommits: 1}}} {
		if s.Validate() == nil {
			t.Errorf("%+v was accepted", s)
		}
	}
}
