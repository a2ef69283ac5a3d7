package agreement

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/verify/internal/mission"
	"github.com/cain42/cain/verify/internal/wire"
)

type object = map[string]any

// convert carries a value from one implementation to the other, as JSON.
func convert[V any](t *testing.T, from any) *V {
	t.Helper()
	to := new(V)
	text, err := json.Marshal(from)
	if err == nil {
		err = wire.Decode("a value", text, to)
	}
	if err != nil {
		t.Fatal(err)
	}
	return to
}

func pick[V any](r *rand.Rand, options ...V) V { return options[r.IntN(len(options))] }

func some(r *rand.Rand, options ...string) []string {
	slices.Sort(options)
	return slices.DeleteFunc(options, func(string) bool { return r.IntN(2) == 0 })
}

var (
	permissions = []string{"allowed_action_classes", "data_classifications", "participating_agents", "policy_versions"}
	obligations = []string{"required_evidence", "cancellation_conditions", "environmental_assumptions", "dependencies"}
	patterns    = []string{"file:/**", "read:file:/**", "file:/", "file:/a", "file:/a/**", "file:/a/*", "file:/a*a", "file:/aa", "file:/ab*ba",
		"read:file:/a/b", "file:/*/**", "net:**", "net:*/**", "net:*.go.dev/**", "net:x.go.dev/y"}
)

func randomMission(r *rand.Rand) object {
	budget, prohibitions, approvals := object{}, []object{}, []object{}
	for _, name := range mission.Budgets {
		budget[name] = pick(r, int64(0), 5, 5, wire.Max)
	}
	for _, id := range some(r, "effect:delete", "leak", "write:file:/**/x") {
		prohibitions = append(prohibitions, object{"id": id, "severity": pick(r, "LOW", "MEDIUM", "HIGH", "CRITICAL")})
	}
	for _, when := range some(r, "*", "class:exec") {
		for _, group := range some(r, "al,al.x", "al,al.x,bo", "al,bo", "al.x,bo,cy", "bo") {
			rule := object{"when": when, "any_of": strings.Split(group, ",")}
			if count := r.IntN(strings.Count(group, ",") + 2); count > 0 {
				rule["count"] = count
			}
			approvals = append(approvals, rule)
		}
	}
	for _, approver := range some(r, "al", "al.x") {
		for _, when := range some(r, "*", "class:exec") {
			approvals = append(approvals, object{"approver": approver, "when": when})
		}
	}
	m := object{"mission_id": "m", "tenant": "dev", "principal": "al", "objective": pick(r, "x", "y"), "success_criteria": some(r, "p", "q"),
		"resource_scope": some(r, some(r, slices.Clone(patterns)...)...), "prohibited_outcomes": prohibitions, "required_approvals": approvals,
		"budget": budget, "failure_policy": pick(r, "ABORT", "PAUSE", "CONTINUE"), "expires_at": 1 + r.IntN(3)}
	for _, field := range slices.Concat(permissions, obligations) {
		m[field] = some(r, "a", "b", "c")
	}
	var limits []object
	for _, dimension := range some(r, "max_actions", "max_failures") {
		for _, window := range some(r, "day", "month") {
			limits = append(limits, object{"dimension": dimension, "window": window, "amount": r.IntN(3), "offset_ms": pick(r, 60_000, 60_000, 120_000)})
		}
	}
	m["limits"], m["approval_timeout"] = limits, pick(r, 0, 0, 60_000, 900_000, 1_800_000, 3_600_000, 7_200_000)
	m["approval_scope"] = pick(r, nil, some(r, some(r, slices.Clone(patterns)...)...))
	m["exemptions"] = some(r, "command:git push", "line:git push", "resource:file:/a", "resource:file:/a/**")
	return m
}

// rows returns each cell of the table in docs/reference/formats.md, and each classification.
func rows() []string {
	rows := []string{"EXPANDING", "RESTRICTING", "NEUTRAL", "+expires_at:later", "-expires_at:earlier", "+objective:changed", "+success_criteria:changed",
		"+failure_policy:changed", "-failure_policy:changed", "+prohibited_outcomes:lowered", "-prohibited_outcomes:raised"}
	rows = append(rows, "+limits:raised", "+limits:removed", "-limits:lowered", "-limits:added", "+approval_timeout:longer", "-approval_timeout:shorter")
	rows = append(rows, "+required_approvals:added", "-required_approvals:removed")
	for _, field := range append([]string{"resource_scope", "approval_scope", "exemptions"}, permissions...) {
		rows = append(rows, "+"+field+":added", "-"+field+":removed")
	}
	for _, field := range append([]string{"required_approvals", "prohibited_outcomes"}, obligations...) {
		rows = append(rows, "+"+field+":removed", "-"+field+":added")
	}
	for _, name := range mission.Budgets {
		rows = append(rows, "+budget."+name+":raised", "-budget."+name+":lowered")
	}
	return rows
}

func TestClassifiersAgree(t *testing.T) {
	r, reached := rand.New(rand.NewPCG(1, 2)), map[string]bool{}
	for range 2000 {
		old, next, other := randomMission(r), object{}, randomMission(r)
		odds := pick(r, 2, 20)
		for _, field := range slices.Sorted(maps.Keys(old)) {
			if next[field] = old[field]; r.IntN(odds) == 0 {
				next[field] = other[field]
			}
		}
		for _, m := range []object{old, next} {
			if len(m["limits"].([]object)) == 0 {
				delete(m, "limits")
			}
			if m["approval_timeout"] == 0 {
				delete(m, "approval_timeout")
			}
			if len(m["approval_scope"].([]string)) == 0 {
				delete(m, "approval_scope")
			}
			if len(m["exemptions"].([]string)) == 0 {
				delete(m, "exemptions")
			}
		}
		a, b := convert[mission.Contract](t, old), convert[mission.Contract](t, next)
		if err := errors.Join(a.Validate(), b.Validate()); err != nil {
			t.Fatal(err)
		}
		got := mission.Classify(a, b)
		want := convert[mission.Change](t, contract.Classify(convert[contract.Mission](t, old), convert[contract.Mission](t, next)))
		if fmt.Sprint(got) != fmt.Sprint(*want) {
			t.Fatalf("from %v\nto %v\nthe verifier finds %v\nand the cluster %v", old, next, got, *want)
		}
		reached[got.Classification] = true
		for sign, entries := range map[string][]string{"+": got.Widened, "-": got.Narrowed} {
			for _, entry := range entries {
				reached[sign+strings.Join(strings.Split(entry, ":")[:2], ":")] = true
			}
		}
	}
	if got, want := slices.Sorted(maps.Keys(reached)), slices.Sorted(slices.Values(rows())); !slices.Equal(got, want) {
		t.Fatalf("reached %v\nof %v", got, want)
	}
}

// FuzzPatterns compares the verifier with the cluster on every pair of patterns that the
// cluster accepts.
func FuzzPatterns(f *testing.F) {
	for _, p := range patterns {
		for _, q := range patterns {
			f.Add(p, q)
		}
	}
	f.Fuzz(func(t *testing.T, p, q string) {
		ours, err := mission.ParseScope([]string{p, q})
		outer, _ := mission.ParseScope([]string{q})
		if selector, errQ := mission.ParseSelector("resource:" + q); err == nil && errQ == nil {
			selector(&mission.Subject{Named: ours.Patterns})
		}
		a, errA := contract.ParsePattern(p)
		b, errB := contract.ParsePattern(q)
		if errA == nil && errB == nil && (err != nil || outer.Covers(ours.Patterns[0]) != a.Inside(b)) {
			t.Fatalf("%q inside %q: the cluster says %v, and the verifier does not (%v)", p, q, a.Inside(b), err)
		}
	})
}

func TestVerifierImportsNothingOfTheCluster(t *testing.T) {
	const module = "github.com/cain42/cain/"
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-test", module+"verify").Output()
	if err != nil {
		t.Fatal(err)
	}
	for name := range strings.Lines(string(out)) {
		if strings.HasPrefix(name, module) && !strings.HasPrefix(name, module+"verify") {
			t.Errorf("verify depends on %s", name)
		}
	}
}
