package forecast

import (
	"bytes"
	"flag"
	"math/big"
	"os"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/cj1"
)

func TestMain(m *testing.M) {
	// Defaults only: the command line is parsed afterwards.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "1000")
	os.Exit(m.Run())
}

var anyBP = rapid.Int64Range(0, Whole)

var anyDrift = rapid.Custom(func(t *rapid.T) Drift {
	d := Drift{Recent: rapid.SampledFrom([]int64{5, 30, 30, 30}).Draw(t, "recent"), Earlier: rapid.Int64Range(0, 10_000).Draw(t, "earlier")}
	d.RecentSurprises, d.EarlierSurprises = rapid.Int64Range(0, d.Recent).Draw(t, "k1"), rapid.Int64Range(0, d.Earlier).Draw(t, "k2")
	return d
})

var anyInput = rapid.Custom(func(t *rapid.T) Input {
	a := (&Assessment{Opaque: rapid.Bool().Draw(t, "opaque"), Irreversible: rapid.Bool().Draw(t, "irreversible"),
		ScoreBP: rapid.Ptr(anyBP, true).Draw(t, "score"), Quarantine: rapid.Bool().Draw(t, "quarantine"),
		Programs: rapid.SliceOfN(rapid.SampledFrom([]string{"ls", "sudo"}), 0, 1).Draw(t, "programs"),
	}).withEffects(rapid.SliceOfN(rapid.SampledFrom(contract.Effects()), 0, 3).Draw(t, "effects"))
	h := History{Scored: rapid.Int64Range(0, 40).Draw(t, "scored"), Seen: map[string]int64{}}
	h.Outcomes = h.Scored + rapid.Int64Range(0, 5).Draw(t, "unobserved")
	for _, effect := range ScoredEffects() {
		h.Seen[effect] = rapid.Int64Range(0, h.Scored).Draw(t, effect)
	}
	return Input{Class: rapid.SampledFrom([]string{"exec", "memory.write", "evidence.append", "tool"}).Draw(t, "class"), Resource: "file:/app",
		Assessment: a, Basis: Basis{History: h, Drift: anyDrift.Draw(t, "drift")},
		Graph: Graph{Readers: rapid.SliceOfN(rapid.StringMatching("[a-z]{4}"), 0, 9).Draw(t, "readers")}}
})

var anyPolicy = rapid.Custom(func(t *rapid.T) *Policy {
	return &Policy{Mode: rapid.SampledFrom([]Mode{Enforce, Observe}).Draw(t, "mode"),
		LimitsBP:             rapid.MapOfN(rapid.SampledFrom(Dimensions()), anyBP, 0, 4).Draw(t, "limits"),
		UnquantifiedImpactBP: rapid.Ptr(anyBP, true).Draw(t, "unquantified"), DriftImpactBP: rapid.Ptr(anyBP, true).Draw(t, "drift"),
		Autonomy: Autonomy{BudgetBP: rapid.Int64Range(0, 100_000).Draw(t, "budget"), FloorBP: anyBP.Draw(t, "floor")}}
})

func TestGateNeverAllowsADeniedAction(t *testing.T) {
	findings := map[string]bool{}
	rapid.Check(t, func(t *rapid.T) {
		f, p, used := Build(new(anyInput.Draw(t, "input"))), anyPolicy.Draw(t, "policy"), anyBP.Draw(t, "used")
		if got := Gate("OUT_OF_SCOPE", f, p, "a", used).Code; got != "OUT_OF_SCOPE" {
			t.Fatalf("the denial became %s", got)
		}
		v := Gate(Allowed, f, p, "a", used)
		findings[v.Finding] = true
		if want := map[Mode]string{Enforce: v.Finding, Observe: Allowed}[p.Mode]; v.Code != want {
			t.Fatalf("got %+v in mode %s", v, p.Mode)
		}
		if v.Finding != Allowed && (Gate(Allowed, f, StrongerPolicy.Policy(p), "a", used).Finding == Allowed || Gate(Allowed, f, p, "a", used+1).Finding == Allowed) {
			t.Fatalf("a stronger policy, or more use, lifted %s", v.Finding)
		}
	})
	if len(findings) != 5 {
		t.Errorf("reached only %v", findings)
	}
}

func requireNoLower(t *rapid.T, was, now *Forecast) {
	for dimension, c := range was.Consequences {
		if c.Estimate == nil {
			continue
		}
		e := now.Consequences[dimension].Estimate
		if e == nil {
			t.Fatalf("%s is no longer modelled", dimension)
		}
		wasImpact, wasExpected := c.Residual()
		impact, expected := e.Residual()
		if e.ProbabilityBP < c.ProbabilityBP || e.ExpectedBP < c.ExpectedBP || impact < wasImpact || expected < wasExpected ||
			e.Horizon.T0 < c.Horizon.T0 || e.Horizon.T300 < c.Horizon.T300 ||
			slices.Index(reversibilityOrder, e.Reversibility) < slices.Index(reversibilityOrder, c.Reversibility) {
			t.Fatalf("%s fell from %+v to %+v", dimension, c.Estimate, e)
		}
	}
	for effect, bp := range was.EffectsBP {
		if now.EffectsBP[effect] < bp {
			t.Fatalf("%s became less likely", effect)
		}
	}
}

func TestHistoryNeverLowersRisk(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := anyInput.Draw(t, "input")
		with, scored := Build(&in), in.Basis.History.Scored
		in.Basis.History = History{}
		without := Build(&in)
		requireNoLower(t, without, with)
		if scored < 10 && !reflect.DeepEqual(with.Consequences, without.Consequences) {
			t.Fatalf("%d outcomes changed the forecast", scored)
		}
	})
}

func TestAnotherModelNeverLowersRisk(t *testing.T) {
	anyEstimates := rapid.Custom(func(t *rapid.T) modelEstimates {
		v := modelEstimates{}
		for _, dimension := range rapid.SliceOfN(rapid.SampledFrom(Dimensions()[:3]), 1, 3).Draw(t, "dimensions") {
			e := Estimate{ImpactBP: anyBP.Draw(t, "impact"), ProbabilityBP: anyBP.Draw(t, "p"), TimeToEffectMS: rapid.Int64Range(0, dayMS).Draw(t, "time"),
				Reversibility: rapid.SampledFrom(reversibilityOrder).Draw(t, "reversibility")}
			if rapid.Bool().Draw(t, "mitigated") {
				e.Mitigation = &Mitigation{"quarantine", rapid.Int64Range(0, e.ImpactBP).Draw(t, "residual")}
			}
			v.add(dimension, e)
		}
		return v
	})
	rapid.Check(t, func(t *rapid.T) {
		in, models := new(anyInput.Draw(t, "input")), rapid.SliceOfN(anyEstimates, 2, 4).Draw(t, "views")
		fewer, more := noActionForecast(in), noActionForecast(in)
		fewer.Consequences, _ = merge(new(featuresOf(in)), models[1:]...)
		more.Consequences, _ = merge(new(featuresOf(in)), models...)
		requireNoLower(t, fewer, more)
	})
}

func TestBuilderCacheChangesNoForecast(t *testing.T) {
	var b Builder
	rapid.Check(t, func(t *rapid.T) {
		in := anyInput.Draw(t, "input")
		for range 2 {
			want := cj1.MustMarshal(Build(&in))
			if f, text := b.Build(&in); !bytes.Equal(text, want) || !bytes.Equal(cj1.MustMarshal(f), want) {
				t.Fatalf("got  %s\nwant %s", text, want)
			}
			in.Now, in.Resource = in.Now+1, in.Resource+"x"
		}
	})
}

func TestEveryFigureIsMeasuredOrAbsent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := anyInput.Draw(t, "input")
		f := Build(&in)
		text := cj1.MustMarshal(f)
		var decoded Forecast
		if err := cj1.UnmarshalExact(text, &decoded); err != nil || !bytes.Equal(text, cj1.MustMarshal(Build(&in))) {
			t.Fatalf("the bytes are not stable: %v", err)
		}
		if len(f.Consequences) != 19 || len(f.Uncertainty) != 9 {
			t.Fatalf("%d dimensions and %d uncertainties", len(f.Consequences), len(f.Uncertainty))
		}
		for name, c := range decoded.Consequences {
			if (c.State == Modeled) != (c.Estimate != nil) || c.Estimate != nil && (c.ExpectedBP <= 0 || c.ExpectedBP > Whole || len(c.Models) == 0) {
				t.Fatalf("%s: %s with %+v", name, c.State, c.Estimate)
			}
		}
		for name, m := range decoded.Uncertainty {
			if (m.State == Measured) != (m.BP != nil) || m.BP != nil && (*m.BP < 0 || *m.BP > Whole) {
				t.Fatalf("%s: %+v", name, m)
			}
		}
	})
}

func TestWorkedExample(t *testing.T) {
	// A reader that has deleted in 4 of 10 observed runs, and was not observed in 2 more.
	f := Build(&Input{Class: "exec", Resource: "file:/app", Assessment: &Assessment{Effects: []string{"read"}},
		Basis: Basis{History: History{Outcomes: 12, Scored: 10, Failures: 3, Seen: map[string]int64{"delete": 4}}}})
	want := Estimate{ImpactBP: 5000, ProbabilityBP: 2084, ExpectedBP: 1042, Horizon: Horizon{1042, 1042, 1042},
		Reversibility: Irreversible, Models: []string{modelHistory}, Evidence: []string{"delete"}}
	if got := *f.Consequences["data_loss"].Estimate; f.EffectsBP["delete"] != 4167 || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	if got := f.Consequences["confidentiality"].Horizon; got != (Horizon{0, 38, 450}) {
		t.Errorf("an hour's build-up gives %+v", got)
	}
	for name, want := range map[string]int64{"epistemic": 910, "sensor": 1667, "execution": 2500, "aleatoric": 9723, "model": 72} {
		if got := *f.Uncertainty[name].BP; got != want {
			t.Errorf("%s is %d, want %d", name, got, want)
		}
	}
}

func TestDriftAgreesWithExactArithmetic(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d, want := anyDrift.Draw(t, "drift"), false
		n, k := d.Recent+d.Earlier, d.RecentSurprises+d.EarlierSurprises
		if d.Recent == DriftWindow && d.Earlier >= 10 && k > 0 && k < n {
			gap := new(big.Rat).Sub(big.NewRat(d.RecentSurprises, d.Recent), big.NewRat(d.EarlierSurprises, d.Earlier))
			variance := new(big.Rat).Mul(big.NewRat(k*(n-k), n*n), big.NewRat(n, d.Recent*d.Earlier))
			want = gap.Quo(gap.Mul(gap, gap), variance).Cmp(big.NewRat(9, 1)) >= 0
		}
		if d.Drifting() != want {
			t.Fatalf("got %v", !want)
		}
	})
}

func TestAWriteElsewhereIsNotObservable(t *testing.T) {
	outside := &Assessment{Effects: []string{"write"}, Targets: []Target{{Pattern: "file:/app2/x", Access: AccessWrite}}}
	if got := Build(&Input{Resource: "file:/app", Assessment: outside}).Observable; !slices.Equal(got, []string{"delete"}) {
		t.Errorf("a write outside the directory leaves %v observable", got)
	}
}
