package policyfile

import (
	"reflect"
	"strings"
	"testing"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/config/yamlfile"
)

func parse(text string) (*File, error) {
	doc, err := yamlfile.Parse("p.yaml", text)
	if err != nil {
		return nil, err
	}
	return read(doc)
}

func mustParse(t *testing.T, text string) *forecast.Policy {
	t.Helper()
	f, err := parse(text)
	if err != nil {
		t.Fatalf("%v, in:\n%s", err, text)
	}
	return &f.Policy
}

func TestFormatReadsBack(t *testing.T) {
	example, err := Load("../../../examples/policy.yaml")
	if err != nil || len(example.Warnings) > 0 {
		t.Fatal(err, example)
	}
	awkward := forecast.Policy{Version: "null", Mode: forecast.Observe, OnMaterialDivergence: forecast.Revoke,
		LimitsBP: map[string]int64{"legal": 0, "privacy": 1, "compute": forecast.Whole},
		Autonomy: forecast.Autonomy{WindowMS: 90_061_001, BudgetBP: contract.Unlimited, FloorBP: 1001,
			Overrides: []forecast.Override{{Agent: "010", BudgetBP: contract.Unlimited - 1}, {Agent: "no"}}},
		Effects: []forecast.Declaration{{Class: "tool", Resource: "tool:é \"x\" #😀/*", Effects: []string{"write", "read"}}}}
	for _, p := range []forecast.Policy{forecast.DefaultPolicy(), example.Policy, awkward} {
		if got := mustParse(t, Format(&p)); !reflect.DeepEqual(*got, p) || len(Diff(&p, got)) > 0 {
			t.Errorf("got %+v, want %+v", *got, p)
		}
	}
}

func TestEveryPercentageReadsBack(t *testing.T) {
	for bp := range int64(forecast.Whole + 1) {
		if got, err := parseBP(Percent(bp)); got != bp || err != nil {
			t.Fatalf("%s gives %d, %v; want %d", Percent(bp), got, err, bp)
		}
	}
}

func TestOneLimitKeepsTheDefaults(t *testing.T) {
	got := mustParse(t, "limits: {data_loss: '2,500 BP', code_execution: Unlimited}").LimitsBP
	if want := map[string]int64{"data_loss": 2500, "privilege": 6000}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestProblemsHaveTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"limits: {data_los: 5%}":                         `did you mean "data_loss"`,
		"limits: {privacy: 60}":                          "needs a unit",
		"limits: {privacy: 0.6}":                         "needs a unit",
		"limits: {privacy: 101%}":                        "more than 100%",
		"limits: {privacy: 1.000%}":                      "two decimals",
		"drift_impact: -5%":                              "no sign",
		"drift_impact:":                                  "has no value",
		"mode: observ":                                   `did you mean "observe"`,
		"summaries: maybe":                               "neither true nor false",
		"autonomy: {window: unlimited}":                  "366d",
		"autonomy: {overrides: [{agent: a}]}":            "budget is missing",
		"effects: [{class: exec, effects: read}]":        "can be declared",
		"effects: [{class: tool, effects: [reed]}]":      `did you mean "read"`,
		"effects: [{class: tool, effects: []}]":          "at least one",
		"effects: [{class: a, resource: b, effects: c}]": "resource",
		"autonomy: {overrides: [{agent: a, budget: 0}, {agent: a, budget: 1%}]}": "an override already",
	} {
		_, err := parse("version: v\n" + text + "\n")
		if err == nil || !strings.HasPrefix(err.Error(), "p.yaml:2:") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q on line 2", text, err, want)
		}
	}
}

func TestDiffDirections(t *testing.T) {
	base := forecast.DefaultPolicy()
	opposite := map[Direction]Direction{Loosens: Tightens, Tightens: Loosens, MayLoosen: MayLoosen, Neutral: Neutral}
	for text, want := range map[string]Direction{
		"version: other":                                       Neutral,
		"summaries: no":                                        Neutral,
		"mode: observe":                                        Loosens,
		"limits: {privilege: unlimited}":                       Loosens,
		"limits: {privilege: 59.99%}":                          Tightens,
		"limits: {legal: 0}":                                   Tightens,
		"unquantified_impact: off":                             Loosens,
		"drift_impact: 1%":                                     Tightens,
		"autonomy: {window: 1m}":                               Loosens,
		"autonomy: {budget: unlimited}":                        Loosens,
		"autonomy: {floor: 1%}":                                Tightens,
		"on_material_divergence: revoke":                       Tightens,
		"autonomy: {overrides: [{agent: a, budget: 1%}]}":      Tightens,
		"autonomy: {overrides: [{agent: a, budget: 100G bp}]}": Neutral,
		"effects: [{class: tool, effects: read}]":              MayLoosen,
	} {
		p := mustParse(t, text)
		there, back := Diff(&base, p), Diff(p, &base)
		if len(there) != 1 || len(back) != 1 || there[0].Direction != want || back[0].Direction != opposite[want] {
			t.Errorf("%s gives %v and back %v, want one that is %s", text, there, back, want)
		}
	}
}

func TestALimitThatNoModelCoversDrawsAWarning(t *testing.T) {
	f, err := parse("version: v2\nlimits:\n  financial: 50%\n  legal: 10%\n")
	if err != nil || len(f.Warnings) != 1 || !strings.Contains(f.Warnings.Error(), "legal: no model covers") {
		t.Fatal(f, err)
	}
}
