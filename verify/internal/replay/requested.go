package replay

import (
	"slices"

	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/mission"
	"github.com/cain42/cain/verify/internal/risk"
	"github.com/cain42/cain/verify/internal/wire"
)

// A requestedAction is an action as a DECISION shows it, before any state is consulted.
type requestedAction struct {
	Mission  string      `json:"mission_id"`
	Action   wire.Raw    `json:"action"`
	Step     string      `json:"step"`
	Executor string      `json:"executor"`
	Stakes   risk.Stakes `json:"stakes"`

	action struct {
		Class       string           `json:"class"`
		Resource    string           `json:"resource"`
		InputDigest string           `json:"input_digest"`
		Cost        map[string]int64 `json:"cost"`
		Data        []string         `json:"data"`
	}
	resource   mission.Pattern
	assessment assessment
	forecast   risk.Forecast
	provenance provenance
	// subject's Cost is the charge, without the step's minimum until the step is known.
	subject mission.Subject
	// call is set for a model call, once its mission is known.
	call *dayAndModel
	// worktree is set once the contract is found to allow the one in the stakes.
	worktree *worktree
	// needsScope is what a scope must cover, the resource first.
	needsScope []mission.Pattern
	// needsPrincipal is set once the contract's approval scope is found to call for the principal.
	needsPrincipal bool
	// exempt says that exemptions cover all of it, and rest is what remains if they cover some.
	exempt bool
	rest   *mission.Subject
}

type assessment struct {
	Effects  []string `json:"effects"`
	Programs []string `json:"programs"`
	Targets  []target `json:"targets"`
	Hazards  []hazard `json:"hazards"`
	Commands struct {
		MissionDigest string      `json:"mission_digest"`
		Matched       []string    `json:"matched"`
		Possible      []string    `json:"possible"`
		Exempt        []string    `json:"exempt"`
		Rest          *restOfLine `json:"rest"`
	} `json:"commands"`
	Pushes       bool  `json:"pushes"`
	Opaque       bool  `json:"opaque"`
	Irreversible bool  `json:"irreversible"`
	UnresolvedBP int64 `json:"unresolved_bp"`
	InputBytes   int64 `json:"input_bytes"`
	Quarantine   bool  `json:"quarantine"`
}

type target struct {
	Pattern    string `json:"pattern"`
	Access     string `json:"access"`
	Unresolved bool   `json:"unresolved"`
	Floating   bool   `json:"floating"`
	Tail       string `json:"tail"`
	Exempt     bool   `json:"exempt"`
}

type hazard struct {
	Name   string `json:"name"`
	Extent string `json:"extent"`
}

func (a *assessment) has(effects ...string) bool {
	return slices.ContainsFunc(a.Effects, func(effect string) bool { return slices.Contains(effects, effect) })
}

// withholdsArguments reports whether the action is a tool call that binds an input which the leader did not see.
func (a *requestedAction) withholdsArguments() bool {
	digest := a.action.InputDigest
	return a.action.Class == "tool" && a.assessment.InputBytes == 0 && digest != "" && digest != wire.Digest(nil)
}

var everywhere, _ = mission.ParseScope([]string{"file:/**", "net:**"})

func parseRequestedAction(r *Record) (*requestedAction, error) {
	a := new(requestedAction)
	if err := first(r.args(a), wire.DecodeKnown("the assessment", r.Assessment, &a.assessment), wire.Decode("the forecast", r.Forecast, &a.forecast)); err != nil {
		return nil, err
	}
	if err := first(wire.Decode("the action", a.Action, &a.action), a.forecast.Check(r.At, a.assessment.UnresolvedBP)); err != nil {
		return nil, err
	}
	var parts struct {
		State wire.Raw `json:"state_version"`
	}
	if err := wire.DecodeKnown("the forecast", r.Forecast, &parts); err != nil {
		return nil, err
	}
	switch f := &a.forecast; {
	case f.State.Rules < 1 || f.State.Rules > NewestRules:
		return nil, failure.Unsupported.Errorf("the forecast has rules version %d; use a newer verifier", f.State.Rules)
	case len(a.assessment.Effects) == 0:
		return nil, failure.Malformed.Errorf("the assessment has no effects")
	case r.ActionDigest != wire.Digest(a.Action) || r.Mission != a.Mission:
		return nil, failure.Binding.Errorf("action_digest or mission_id is not the command's")
	case f.State.MissionDigest != r.MissionDigest || f.State.PolicyDigest != r.PolicyDigest:
		return nil, failure.Binding.Errorf("the forecast is for another contract or policy than the decision")
	}
	a.provenance = provenance{DecisionSeq: r.Seq, StateDigest: wire.DigestOf(map[string]any{
		"model_set_digest": a.forecast.ModelSetDigest, "state_version": parts.State, "valid_until": a.forecast.ValidUntil})}
	return a, a.describe(a.forecast.HighestExpectedBP())
}

// describe works out the subject from the action and its assessment.
func (a *requestedAction) describe(expectedBP int64) error {
	a.subject = mission.Subject{Class: a.action.Class, Effects: a.assessment.Effects, Programs: a.assessment.Programs, Opaque: a.assessment.Opaque,
		Commands: a.assessment.Commands.Matched, PossibleCommands: a.assessment.Commands.Possible, ExpectedBP: expectedBP}
	for _, hazard := range a.assessment.Hazards {
		a.subject.Hazards = append(a.subject.Hazards, hazard.Name)
	}
	return first(a.findResources(), a.computeCost())
}

// findResources works out what the action reaches, names and writes.
func (a *requestedAction) findResources() error {
	resource, err := mission.ParseResource(a.action.Resource)
	if err != nil {
		return err
	}
	exec, s := a.action.Class == "exec", &a.subject
	a.resource, s.Named = resource, a.worktree.spellings(resource)
	if !exec && a.assessment.has("write", "delete") {
		s.Written = append(s.Written, s.Named...)
	}
	resource.ReadOnly = !slices.ContainsFunc(s.Effects, func(effect string) bool { return effect != "read" && (effect != "network" || !exec) })
	a.needsScope = []mission.Pattern{resource}
	if exec && s.Opaque {
		a.needsScope = append(a.needsScope, everywhere.Patterns...)
	}
	for _, target := range a.assessment.Targets {
		pattern, err := mission.ParsePattern(target.Pattern)
		if err != nil {
			return err
		}
		if target.Access != "read" {
			a.needsScope = append(a.needsScope, pattern)
		}
		spellings := a.worktree.spellings(pattern)
		if target.Tail != "" {
			tail, err := mission.ParsePattern(target.Tail)
			if err != nil {
				return err
			}
			if target.Access == "read" {
				spellings = append(spellings, tail.Folded())
			} else {
				s.PossiblyWritten = append(s.PossiblyWritten, tail.Folded())
			}
		}
		if !target.Floating && !target.Unresolved {
			s.Named = append(s.Named, spellings...)
		}
		if target.Access == "write" || target.Access == "delete" {
			s.Written = append(s.Written, spellings...)
		}
	}
	return nil
}

// computeCost works out the declared and assessed part of the charge.
func (a *requestedAction) computeCost() error {
	cost, seen, exec := &a.subject.Cost, &a.assessment, a.action.Class == "exec"
	cost[mission.Actions], cost[mission.Concurrency] = 1, 1
	if seen.Irreversible || seen.has("delete", "privilege", "process", "unknown") {
		cost[mission.Irreversible] = 1
	}
	if seen.has("network") || exec && seen.Opaque {
		var hosts int64
		for _, target := range seen.Targets {
			if target.Access == "connect" {
				hosts++
			}
		}
		cost[mission.NetworkCalls] = max(hosts, 1)
	}
	switch {
	case exec && (seen.has("write") || seen.Opaque):
		cost[mission.BytesWritten] = 1
	case seen.has("write"):
		cost[mission.BytesWritten] = max(seen.InputBytes, 1)
	}
	return cost.Merge(a.action.Cost, false)
}

// first returns the first error that is not nil.
func first(errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

// exposure gathers what the forecast must account for. The charge must be complete.
func (a *requestedAction) exposure() *risk.Exposure {
	seen := &a.assessment
	x := &risk.Exposure{Hazards: map[string]string{}, Pushes: seen.Pushes, RunsCode: seen.has("interpreter", "unknown"), Unmeasurable: seen.Opaque,
		Stakes: a.Stakes, CostMicros: a.subject.Cost[mission.CostMicros]}
	for _, h := range seen.Hazards {
		x.Hazards[h.Name] = h.Extent
	}
	for _, target := range seen.Targets {
		x.Unmeasurable = x.Unmeasurable || target.Unresolved && target.Access == "delete"
	}
	return x
}
