package policyfile

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/config/yamlfile"
)

// Direction says what a change does to what agents may do.
type Direction string

// The directions.
const (
	Loosens  Direction = "loosens"
	Tightens Direction = "tightens"
	// MayLoosen is a change of declared effects, which the gate and missions' own
	// rules weigh differently: it can allow one action and deny another.
	MayLoosen Direction = "may_loosen"
	Neutral   Direction = "neutral"
)

// A Change is one field that differs, with its values as a file has them.
type Change struct {
	Field     string    `json:"field"`
	From      string    `json:"from"`
	To        string    `json:"to"`
	Direction Direction `json:"direction"`
}

type changes []Change

func (cs *changes) add(field, from, to string, d Direction) {
	if from != to {
		*cs = append(*cs, Change{field, from, to, d})
	}
}

// higherLoosens is the direction of a ceiling that moves.
func higherLoosens(from, to int64) Direction {
	if from == to {
		return Neutral
	}
	return loosensIf(to > from)
}

func loosensIf(looser bool) Direction {
	if looser {
		return Loosens
	}
	return Tightens
}

func (cs *changes) threshold(field string, from, to *int64, none string) {
	never := new(int64(math.MaxInt64))
	cs.add(field, formatThreshold(from, none), formatThreshold(to, none), higherLoosens(*cmp.Or(from, never), *cmp.Or(to, never)))
}

// Diff lists what differs, in a file's order. It is empty only if the two
// policies have the same label and the same meaning.
func Diff(from, to *forecast.Policy) []Change {
	cs := changes{}
	cs.add("version", from.Version, to.Version, Neutral)
	cs.add("mode", string(from.Mode), string(to.Mode), loosensIf(to.Mode == forecast.Observe))
	for _, dimension := range forecast.Dimensions() {
		cs.threshold("limits."+dimension, limitOf(from, dimension), limitOf(to, dimension), unlimited)
	}
	cs.threshold("unquantified_impact", from.UnquantifiedImpactBP, to.UnquantifiedImpactBP, off)
	cs.threshold("drift_impact", from.DriftImpactBP, to.DriftImpactBP, off)
	cs.autonomy(&from.Autonomy, &to.Autonomy)
	cs.add("on_material_divergence", string(from.OnMaterialDivergence), string(to.OnMaterialDivergence), loosensIf(to.OnMaterialDivergence == forecast.Record))
	before, after := declarations(from), declarations(to)
	for _, class := range keysOf(before, after) {
		cs.add("effects."+class, cmp.Or(before[class], "undeclared"), cmp.Or(after[class], "undeclared"), MayLoosen)
	}
	cs.add("summaries", strconv.FormatBool(from.Summaries), strconv.FormatBool(to.Summaries), Neutral)
	cs.add("retention", formatRetention(from.RetentionMS), formatRetention(to.RetentionMS), Neutral)
	return cs
}

func (cs *changes) autonomy(from, to *forecast.Autonomy) {
	// A shorter window refills the budget sooner, and a lower floor spends less of it.
	cs.add("autonomy.window", yamlfile.FormatDuration(from.WindowMS), yamlfile.FormatDuration(to.WindowMS), loosensIf(to.WindowMS < from.WindowMS))
	cs.add("autonomy.budget", Points(from.BudgetBP), Points(to.BudgetBP), higherLoosens(from.BudgetBP, to.BudgetBP))
	cs.add("autonomy.floor", Points(from.FloorBP), Points(to.FloorBP), loosensIf(to.FloorBP < from.FloorBP))
	before, after := overrides(from), overrides(to)
	for _, agent := range keysOf(before, after) {
		cs.add("autonomy.overrides."+agent, cmp.Or(before[agent], "none"), cmp.Or(after[agent], "none"), higherLoosens(from.BudgetOf(agent), to.BudgetOf(agent)))
	}
}

func overrides(a *forecast.Autonomy) map[string]string {
	budgets := map[string]string{}
	for _, o := range a.Overrides {
		budgets[o.Agent] = Points(o.BudgetBP)
	}
	return budgets
}

// declarations describes each class's declarations, in the order that they are tried.
func declarations(p *forecast.Policy) map[string]string {
	lists := map[string][]string{}
	for _, d := range p.Effects {
		text := strings.Join(slices.Compact(slices.Sorted(slices.Values(d.Effects))), "+")
		if d.Resource != "" {
			text += " on " + scalar(d.Resource)
		}
		lists[d.Class] = append(lists[d.Class], text)
	}
	described := map[string]string{}
	for class, list := range lists {
		described[class] = strings.Join(list, "; ")
	}
	return described
}

func keysOf(a, b map[string]string) []string {
	both := maps.Clone(a)
	maps.Copy(both, b)
	return slices.Sorted(maps.Keys(both))
}
