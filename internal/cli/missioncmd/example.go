package missioncmd

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/missionfile"
	"github.com/cain42/cain/internal/config/yamlfile"
)

// A probe is an action simple enough that the contract alone determines its verdict.
type probe struct {
	agent, class, resource, data string
	// amount is declared in dimension; for MaxActions it is the action's number.
	dimension contract.Dimension
	amount    int64
	at        int64
}

// probeEffects has the classes whose effect is known without an input. An exec
// probe runs "pwd". Custom classes are treated as having any effect.
var probeEffects = map[string]string{
	contract.ClassExec:      contract.EffectRead,
	contract.ClassFileRead:  contract.EffectRead,
	contract.ClassFileWrite: contract.EffectWrite,
	contract.ClassHTTP:      contract.EffectNetwork,

	contract.ClassModelCall:      contract.EffectNetwork,
	contract.ClassModelUnbounded: contract.EffectNetwork,
}

const (
	probeProgram = "pwd"
	maxProbes    = 2000
)

// newlyAllowed looks for an action that the old contract certainly stops and
// the new one, with its plan, certainly allows. Wherever it cannot be sure of
// both, it finds nothing.
func (r *revision) newlyAllowed() (probe, bool) {
	next := &r.next
	if len(next.EnvironmentalAssumptions)+len(next.Dependencies) > 0 || !slices.Contains(next.PolicyVersions, "*") {
		return probe{}, false
	}
	before, after := newEvaluator(r.old), newEvaluator(next)
	tried := 0
	for p := range r.probes {
		if tried++; tried > maxProbes {
			break
		}
		if before.stops(p, r.used) && after.allows(p, r.used) && r.withinLimits(p) && planAllows(r.steps, p) {
			return p, true
		}
	}
	return probe{}, false
}

// withinLimits reports that each limit of the new version certainly has room for p.
func (r *revision) withinLimits(p probe) bool {
	return !slices.ContainsFunc(r.next.Limits, func(l contract.Limit) bool {
		d, _ := contract.ParseDimension(l.Dimension)
		used, need := r.used[d], int64(1) // a new limit has used no more than the mission has
		for _, view := range r.limits {
			if view.Amount = l.Amount; view.Limit == api.LimitOf(l) {
				used = view.Used
			}
		}
		if d == p.dimension && d.IsCost() {
			need = p.amount
		}
		return used+need > l.Amount
	})
}

// probes yields candidates, those made from what the change adds first.
func (r *revision) probes(yield func(probe) bool) {
	old, next := r.old, &r.next
	var patterns []string
	for _, entry := range r.change.Widened {
		for _, marker := range []string{"resource_scope:added:", ":resource:", ":write:"} {
			if _, pattern, found := strings.Cut(entry, marker); found {
				patterns = append(patterns, pattern)
			}
		}
	}
	variants := []probe{{at: r.now}, {at: max(r.now, old.ExpiresAt+1)}}
	for _, data := range next.DataClassifications {
		if !slices.Contains(old.DataClassifications, data) {
			variants = append(variants, probe{at: r.now, data: data})
		}
	}
	for d := range contract.Dimensions {
		if next.Budget[d] > old.Budget[d] && d == contract.MaxActions {
			variants = append(variants, probe{at: r.now, amount: max(old.Budget[d], r.used[d]) + 1})
		} else if next.Budget[d] > old.Budget[d] && d.IsCost() && next.Budget[d] != contract.Unlimited && next.Budget[d] > r.used[d] {
			variants = append(variants, probe{at: r.now, dimension: d, amount: next.Budget[d] - r.used[d]})
		}
	}
	classes := addedFirst(next.AllowedActionClasses, old.AllowedActionClasses)
	agents := addedFirst(next.ParticipatingAgents, old.ParticipatingAgents)
	for _, pattern := range append(patterns, next.ResourceScope...) {
		for _, p := range variants {
			for _, p.class = range classes {
				if p.resource = instance(pattern, p.class); p.resource == "" || len(agents) == 0 {
					continue
				}
				if p.agent = agents[0]; !yield(p) {
					return
				}
			}
		}
	}
}

func addedFirst(next, old []string) []string {
	added := slices.DeleteFunc(slices.Clone(next), func(s string) bool { return slices.Contains(old, s) })
	return append(added, slices.DeleteFunc(slices.Clone(next), func(s string) bool { return !slices.Contains(old, s) })...)
}

// instance makes a resource that fits both pattern and class, or "".
func instance(pattern, class string) string {
	pattern = strings.TrimPrefix(pattern, "read:")
	scheme, _, _ := strings.Cut(pattern, ":")
	want := map[string]string{contract.ClassExec: "file", contract.ClassFileRead: "file", contract.ClassFileWrite: "file", contract.ClassHTTP: "net",
		contract.ClassModelCall: "model", contract.ClassModelUnbounded: "model"}[class]
	if want != scheme && (want != "" || scheme == "file" || scheme == "net") ||
		strings.HasPrefix(class, "memory.") || class == contract.ClassEvidenceAppend {
		return ""
	}
	if class == contract.ClassExec && pattern != "file:/**" {
		if pattern = strings.TrimSuffix(pattern, "/**"); !strings.Contains(pattern, "*") && strings.Contains(pattern[strings.LastIndex(pattern, "/")+1:], ".") {
			return "" // more likely a file than a working directory
		}
	}
	return strings.NewReplacer("**", "example", "*", "example").Replace(pattern)
}

// An evaluator applies one contract to probes.
type evaluator struct {
	*contract.Mission
	scope contract.Scope
	// selectors are the prohibitions, and then the rules for approval.
	selectors    []contract.Selector
	prohibitions int
}

func newEvaluator(m *contract.Mission) evaluator {
	e := evaluator{Mission: m}
	e.scope, _ = contract.ParseScope(m.ResourceScope) // the contract is valid
	add := func(text string) {
		if s, err := contract.ParseSelector(text); err == nil {
			e.selectors = append(e.selectors, s)
		}
	}
	for _, p := range m.ProhibitedOutcomes {
		add(p.ID)
	}
	e.prohibitions = len(e.selectors)
	for _, a := range m.RequiredApprovals {
		add(a.When)
	}
	return e
}

// stops reports that p is certainly denied, or held for approval.
func (e evaluator) stops(p probe, used contract.Budget) bool {
	resource, err := contract.ParseResource(p.resource)
	spent := used[p.dimension] + p.amount
	if p.dimension == contract.MaxActions {
		spent = p.amount
	}
	return err != nil || p.at >= e.ExpiresAt || p.amount > 0 && spent > e.Budget[p.dimension] ||
		!slices.Contains(e.ParticipatingAgents, p.agent) || !slices.Contains(e.AllowedActionClasses, p.class) ||
		p.data != "" && !slices.Contains(e.DataClassifications, p.data) ||
		!e.scope.Allows(resource, p.class == contract.ClassFileWrite) ||
		slices.ContainsFunc(e.rulesFor(p, resource), func(s contract.Selector) bool { return p.certainlyMatches(s, resource) })
}

// rulesFor leaves out the rules for approval if p is exempt.
func (e evaluator) rulesFor(p probe, resource contract.Resource) []contract.Selector {
	exempts := func(text string) bool {
		kind, rest, _ := strings.Cut(text, ":")
		if contract.ExemptionKind(kind) != contract.ExemptResource {
			return p.class == contract.ClassExec && rest == probeProgram
		}
		pattern, _ := contract.ParsePattern(rest)
		return p.class != contract.ClassExec && pattern.Allows(resource, probeEffects[p.class] != contract.EffectRead)
	}
	if slices.ContainsFunc(e.Exemptions, exempts) {
		return e.selectors[:e.prohibitions]
	}
	return e.selectors
}

// allows reports that nothing in the contract could block p.
func (e evaluator) allows(p probe, used contract.Budget) bool {
	if e.stops(p, used) {
		return false
	}
	effect, known := probeEffects[p.class]
	dimensions := []contract.Dimension{contract.MaxActions, contract.MaxConcurrency}
	switch {
	case !known:
		dimensions = append(dimensions, contract.MaxIrreversibleActions)
	case p.class == contract.ClassExec:
		dimensions = append(dimensions, contract.MaxRuntimeMS)
	case p.class == contract.ClassHTTP:
		dimensions = append(dimensions, contract.MaxNetworkCalls)
	case effect == contract.EffectWrite:
		dimensions = append(dimensions, contract.MaxBytesWritten)
	}
	resource, _ := contract.ParseResource(p.resource)
	mayMatch := func(s contract.Selector) bool {
		// What a probe does is harmless in itself, but its resource or its cost may not be.
		if s.Kind == contract.SelectHazard || s.Kind == contract.SelectRisk {
			return p.class != contract.ClassExec || p.amount > 0 && p.dimension.IsCost()
		}
		if s.Kind == contract.SelectCommand {
			return p.class == contract.ClassExec && s.Name == probeProgram
		}
		return s.Kind == contract.SelectCost && (s.AtLeast <= 1 || s.Dimension == p.dimension) ||
			s.Kind == contract.SelectEffect && !known || (s.Kind == contract.SelectWrite || s.Kind == contract.SelectChange) && effect != contract.EffectRead && s.Names(resource)
	}
	return used[contract.MaxFailures] <= e.Budget[contract.MaxFailures] &&
		e.scope.Allows(resource, effect != contract.EffectRead) && !slices.ContainsFunc(e.rulesFor(p, resource), mayMatch) &&
		!slices.ContainsFunc(dimensions, func(d contract.Dimension) bool { return used[d] >= e.Budget[d] })
}

func (p probe) certainlyMatches(s contract.Selector, resource contract.Resource) bool {
	switch s.Kind {
	case contract.SelectClass:
		return s.Name == p.class
	case contract.SelectEffect:
		return s.Name == probeEffects[p.class]
	case contract.SelectProgram:
		return p.class == contract.ClassExec && s.Name == probeProgram
	case contract.SelectResource:
		return s.Names(resource)
	case contract.SelectWrite, contract.SelectChange:
		return p.class == contract.ClassFileWrite && s.Names(resource)
	}
	return s.Kind == contract.SelectAll
}

// planAllows reports whether the first step of p's class covers p and has no conditions.
func planAllows(steps []contract.Step, p probe) bool {
	i := slices.IndexFunc(steps, func(s contract.Step) bool { return s.Class == p.class })
	if i < 0 {
		return false
	}
	step := steps[i]
	if step.Resource != "" {
		pattern, _ := contract.ParsePattern(step.Resource)
		resource, _ := contract.ParseResource(p.resource)
		if !pattern.Allows(resource, probeEffects[p.class] != contract.EffectRead) {
			return false
		}
	}
	return describeStep(step) == describeStep(contract.Step{Class: p.class, MaxUses: contract.Unlimited, Resource: step.Resource})
}

func (p probe) describe(now int64) string {
	text := fmt.Sprintf("%s does %s on %s", p.agent, p.class, p.resource)
	switch p.class {
	case contract.ClassExec:
		text = fmt.Sprintf("%s runs `%s` in %s", p.agent, probeProgram, strings.TrimPrefix(p.resource, "file:"))
	case contract.ClassFileRead:
		text = fmt.Sprintf("%s reads %s", p.agent, p.resource)
	case contract.ClassFileWrite:
		text = fmt.Sprintf("%s writes %s", p.agent, p.resource)
	}
	switch {
	case p.data != "":
		return text + ", with " + p.data + " data"
	case p.at != now:
		return text + ", after " + yamlfile.FormatTime(p.at-1)
	case p.amount > 0 && p.dimension == contract.MaxActions:
		return fmt.Sprintf("%s, as the mission's action number %d", text, p.amount)
	case p.amount > 0:
		return fmt.Sprintf("%s, spending %s of %s", text, missionfile.FormatAmount(p.dimension, p.amount), missionfile.BudgetName(p.dimension))
	}
	return text
}
