package missionfile

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/unicode/norm"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/yamlfile"
	"github.com/cain42/cain/internal/util/lazy"
)

// warn points out what is valid but will not do what it seems to.
func (r *reader) warn() {
	m := &r.mission
	for _, list := range []nameList{{"participating_agents", &m.ParticipatingAgents},
		{"allowed_action_classes", &m.AllowedActionClasses}, {"resource_scope", &m.ResourceScope}} {
		if len(*list.members) == 0 {
			r.doc.Warnf(cmp.Or(r.fields[list.field], r.doc.Root).Line, "%s is empty, so no action is allowed", list.field)
		}
	}
	for _, class := range m.AllowedActionClasses {
		if near := Misspelt(class, builtInClasses); near != "" {
			find(r.fields["allowed_action_classes"], class).Warnf("%q is a class of your own; did you mean %q?", class, near)
		}
	}
	for _, pattern := range m.ResourceScope {
		scheme, _, _ := strings.Cut(strings.TrimPrefix(pattern, "read:"), ":")
		if near := Misspelt(scheme, []string{"file", "net", "read", "mcp", "memory", "model"}); near != "" {
			find(r.fields["resource_scope"], pattern).Warnf("%q is a scheme of your own; did you mean %q?", scheme, near)
		}
	}
	for _, w := range ruleWarnings(m, r.Steps, r.checks) {
		find(r.fields[w.field], w.member).Warnf("%s", w.message())
	}
	r.warnUnmetered()
	r.warnModelDefaults()
}

// Misspelt returns the known name that name is a misspelling of, or "". It is stricter than yamlfile.Nearest, because any name is valid here.
func Misspelt(name string, known []string) string {
	near := yamlfile.Nearest(name, known)
	if near == "" || near == name || levenshtein.ComputeDistance(name, near) > min(2, len(name)/2) {
		return ""
	}
	return near
}

// warnUnmetered covers the limits that the file sets but that count only what
// callers declare.
func (r *reader) warnUnmetered() {
	classes := r.mission.AllowedActionClasses
	allows := func(class string) bool { return slices.Contains(classes, class) }
	if slices.ContainsFunc(classes, isOwnClass) {
		return // a custom class has custom callers, which declare its cost
	}
	runs, callsModels := allows(contract.ClassExec), modelClass(&r.mission) != ""
	metered := map[contract.Dimension]bool{
		contract.MaxCostMicros:   callsModels,
		contract.MaxTokens:       callsModels,
		contract.MaxRuntimeMS:    runs,
		contract.MaxNetworkCalls: runs || allows(contract.ClassHTTP),
		contract.MaxBytesWritten: runs || allows(contract.ClassFileWrite) || allows(contract.ClassMemoryWrite),
	}
	for d, n := range r.budgets {
		d := contract.Dimension(d)
		charged := slices.ContainsFunc(r.Steps, func(s contract.Step) bool { return s.MinCost[d.CostName()] > 0 })
		if r.mission.Budget[d] == contract.Unlimited {
			n = nil
		}
		if n = cmp.Or(r.limits[d], n); n != nil && d.IsCost() && !metered[d] && !charged {
			n.Warnf("nothing meters this budget; it counts only what callers declare, or a step's min_cost")
		}
	}
}

var numberAfterHash = lazy.Regexp(`^\s*objective:\s+[^"'|>#\s][^#]*\s#[0-9]`)

// warnTruncatedObjective catches "objective: Fix bug #12", where YAML sees a comment.
func (r *reader) warnTruncatedObjective(text string) {
	lines := strings.Split(text, "\n")
	if n := r.fields["objective"]; n != nil && 0 < n.Line && n.Line <= len(lines) && numberAfterHash().MatchString(lines[n.Line-1]) {
		n.Warnf("# starts a comment, so the text ends there; put it in quotes to keep the rest")
	}
}

// plainText normalizes text, so that strings that look the same are equal.
func plainText(text string) string {
	return strings.NewReplacer("\u00a0", " ", "\u202f", " ").Replace(norm.NFC.String(text))
}

// jsonWarnings warns about what the reader would have normalized or refused in YAML.
func jsonWarnings(path string, m *contract.Mission, checks []ProgramCheck) yamlfile.Problems {
	const year1973 = 100_000_000_000
	warnings := yamlfile.Problems{}
	if m.Objective != plainText(m.Objective) {
		warnings = append(warnings, yamlfile.Problem{File: path,
			Message: "objective has decomposed accents or no-break spaces; JSON is taken as it is, so they are part of the digest"})
	}
	if m.ExpiresAt < year1973 {
		warnings = append(warnings, yamlfile.Problem{File: path, Message: "expires_at looks like seconds, but is read as Unix milliseconds"})
	}
	for _, l := range m.Limits {
		if d, _ := contract.ParseDimension(l.Dimension); m.Budget[d] < l.Amount {
			warnings = append(warnings, yamlfile.Problem{File: path, Message: "budget." + l.Dimension + ": " + budgetBelowLimit(m.Budget[d], l)})
		}
	}
	for _, w := range ruleWarnings(m, nil, checks) {
		if !contract.ValidName(w.member) { // a plain name may be in a plan that the file cannot have
			warnings = append(warnings, yamlfile.Problem{File: path, Message: w.field + ": " + w.message()})
		}
	}
	return warnings
}
