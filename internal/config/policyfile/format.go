package policyfile

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/config/yamlfile"
)

// Format writes p, in printable ASCII, as a file that Load reads back as p.
func Format(p *forecast.Policy) string {
	var b strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	list := func(key string, members int) {
		if members == 0 {
			line("%s: []", key)
		} else {
			line("%s:", key)
		}
	}
	line("version: %s  # each change needs a label that was never used", scalar(p.Version))
	line("mode: %s", scalar(string(p.Mode)))
	line("limits:  # on one action's expected value, by dimension")
	defaults := forecast.DefaultPolicy()
	for _, dimension := range forecast.Dimensions() {
		// A default limit that p lifts must be spelt out, or it would come back.
		if limit := limitOf(p, dimension); limit != nil || limitOf(&defaults, dimension) != nil {
			line("  %s: %s", dimension, formatThreshold(limit, unlimited))
		}
	}
	line("unquantified_impact: %s", formatThreshold(p.UnquantifiedImpactBP, off))
	line("drift_impact: %s", formatThreshold(p.DriftImpactBP, off))
	line("autonomy:")
	line("  window: %s", yamlfile.FormatDuration(p.Autonomy.WindowMS))
	line("  budget: %s", Points(p.Autonomy.BudgetBP))
	line("  floor: %s", Points(p.Autonomy.FloorBP))
	list("  overrides", len(p.Autonomy.Overrides))
	for _, o := range p.Autonomy.Overrides {
		line("    - agent: %s\n      budget: %s", scalar(o.Agent), Points(o.BudgetBP))
	}
	line("on_material_divergence: %s", scalar(string(p.OnMaterialDivergence)))
	list("effects", len(p.Effects))
	for _, d := range p.Effects {
		line("  - class: %s", scalar(d.Class))
		if d.Resource != "" {
			line("    resource: %s", scalar(d.Resource))
		}
		effects := make([]string, len(d.Effects))
		for i, effect := range d.Effects {
			effects[i] = scalar(effect)
		}
		line("    effects: [%s]", strings.Join(effects, ", "))
	}
	line("summaries: %t", p.Summaries)
	line("retention: %s", formatRetention(p.RetentionMS))
	return b.String()
}

// scalar quotes all but plain names. Go's escapes of valid UTF-8 are YAML's too.
func scalar(text string) string {
	if contract.ValidName(text) && text != "null" {
		return text
	}
	return strconv.QuoteToASCII(text)
}
