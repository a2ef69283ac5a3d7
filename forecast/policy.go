package forecast

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/cj1"
)

// A Policy is a tenant's rules for the gate. Only an operator can change it.
type Policy struct {
	// Version is a label, which a tenant can use only once.
	Version string `json:"version"`
	Mode    Mode   `json:"mode"`
	// LimitsBP caps the expected value of the dimensions that it names.
	LimitsBP map[string]int64 `json:"limits_bp"`
	// UnquantifiedImpactBP denies an impact at least this high while nothing like
	// the action has been observed, and DriftImpactBP while the tenant drifts.
	// Each rule is off if it is left out.
	UnquantifiedImpactBP *int64   `json:"unquantified_impact_bp,omitzero"`
	DriftImpactBP        *int64   `json:"drift_impact_bp,omitzero"`
	Autonomy             Autonomy `json:"autonomy"`
	OnMaterialDivergence Response `json:"on_material_divergence"`
	// Effects declares what tools and custom classes do. The first match counts;
	// with none, their effect is "unknown".
	Effects []Declaration `json:"effects"`
	// Summaries lets masked excerpts of inputs into the log and the journal.
	Summaries bool `json:"summaries"`
	// RetentionMS, if set, keeps what is quoted from inputs beside the records, and erases it after this long. It needs rules version 2.
	RetentionMS int64 `json:"retention_ms,omitzero"`
}

// Mode says whether the gate's verdict is enforced.
type Mode string

// The modes.
const (
	Enforce Mode = "enforce"
	Observe Mode = "observe" // record the verdict, and allow
)

// Response is what follows a material divergence.
type Response string

// The responses.
const (
	Record Response = "record"
	Revoke Response = "revoke" // the mission
)

// Autonomy is how much expected harm each root agent may risk in a window.
type Autonomy struct {
	WindowMS int64 `json:"window_ms"`
	BudgetBP int64 `json:"budget_bp"`
	// FloorBP is the least that an action spends.
	FloorBP   int64      `json:"floor_bp"`
	Overrides []Override `json:"overrides"`
}

// An Override gives one agent a budget of its own.
type Override struct {
	Agent    string `json:"agent"`
	BudgetBP int64  `json:"budget_bp"`
}

// BudgetOf returns an agent's budget for one window.
func (a *Autonomy) BudgetOf(agent string) int64 {
	for _, o := range a.Overrides {
		if o.Agent == agent {
			return o.BudgetBP
		}
	}
	return a.BudgetBP
}

// A Declaration gives the effects of a class, on the resources that the pattern
// Resource matches or else on all.
type Declaration struct {
	Class    string   `json:"class"`
	Resource string   `json:"resource,omitzero"`
	Effects  []string `json:"effects"`
}

// DefaultPolicy returns a new tenant's policy. It denies running as another user and running
// code straight from the network, and allows the rest. It is part of rules version 1.
func DefaultPolicy() Policy {
	return Policy{Version: "default", Mode: Enforce, OnMaterialDivergence: Record, Summaries: true,
		LimitsBP:             map[string]int64{"code_execution": 6000, "privilege": 6000},
		UnquantifiedImpactBP: new(int64(9000)), DriftImpactBP: new(int64(8000)),
		Autonomy: Autonomy{WindowMS: hourMS, BudgetBP: 100_000_000_000, FloorBP: 10}}
}

const maxPolicyMembers = 1024

// Validate returns the first thing that is wrong with p.
func (p *Policy) Validate() error {
	isBP := func(bp *int64) bool { return bp == nil || 0 <= *bp && *bp <= Whole }
	switch {
	case !contract.ValidName(p.Version):
		return fmt.Errorf("version %.80q is not a name", p.Version)
	case p.Mode != Enforce && p.Mode != Observe:
		return errors.New("mode must be enforce or observe")
	case p.OnMaterialDivergence != Record && p.OnMaterialDivergence != Revoke:
		return errors.New("on_material_divergence must be record or revoke")
	case !isBP(p.UnquantifiedImpactBP) || !isBP(p.DriftImpactBP):
		return errors.New("an impact must be between 0 and 10,000 bp")
	case p.RetentionMS != 0 && (p.RetentionMS < 1000 || p.RetentionMS > 36_600*dayMS):
		return errors.New("retention must be between a second and 100 years")
	case len(p.Effects) > maxPolicyMembers || len(p.Autonomy.Overrides) > maxPolicyMembers:
		return fmt.Errorf("effects or overrides has more than %d members", maxPolicyMembers)
	}
	for _, dimension := range slices.Sorted(maps.Keys(p.LimitsBP)) {
		if !slices.Contains(Dimensions(), dimension) || !isBP(new(p.LimitsBP[dimension])) {
			return fmt.Errorf("limits_bp: %.80q is not a dimension, or its limit is not between 0 and 10,000", dimension)
		}
	}
	for _, d := range p.Effects {
		if err := d.validate(); err != nil {
			return fmt.Errorf("effects of %.80q: %w", d.Class, err)
		}
	}
	return p.Autonomy.validate()
}

func (a *Autonomy) validate() error {
	if a.WindowMS <= 0 || a.WindowMS > 366*dayMS || a.BudgetBP < 0 || a.FloorBP < 0 {
		return errors.New("autonomy needs a window of up to 366 days, and a budget and floor that are not negative")
	}
	seen := map[string]bool{}
	for _, o := range a.Overrides {
		if !contract.ValidName(o.Agent) || seen[o.Agent] || o.BudgetBP < 0 {
			return fmt.Errorf("the override for %.80q is repeated, negative or not for a name", o.Agent)
		}
		seen[o.Agent] = true
	}
	return nil
}

func (d *Declaration) validate() error {
	if !contract.ValidName(d.Class) || d.Class != contract.ClassTool && slices.Contains(contract.Classes(), d.Class) {
		return errors.New(`only "tool" and classes of your own can be declared`)
	}
	if p, err := contract.ParsePattern(d.Resource); d.Resource != "" && (err != nil || p.ReadOnly()) {
		return fmt.Errorf(`the resource %.200q is not a pattern without "read:"`, d.Resource)
	}
	if len(d.Effects) == 0 || slices.ContainsFunc(d.Effects, func(e string) bool { return !slices.Contains(contract.Effects(), e) }) {
		return fmt.Errorf("list at least one of %v", contract.Effects())
	}
	return nil
}

// EffectsDigest returns the digest of the canonical JSON of Effects.
func (p *Policy) EffectsDigest() string { return contract.Digest(cj1.MustMarshal(p.Effects)) }

// Declare returns an action's assessment with the effects that p declares for
// it, or else unchanged.
func (p *Policy) Declare(class, resource string, a *Assessment) *Assessment {
	var r *contract.Resource
	for _, d := range p.Effects {
		if d.Class != class {
			continue
		}
		if r == nil {
			parsed, _ := contract.ParseResource(resource)
			r = &parsed
		}
		if pattern, _ := contract.ParsePattern(d.Resource); d.Resource == "" || pattern.Allows(*r, true) {
			declared := a.withEffects(d.Effects)
			declared.Reason, declared.UnresolvedBP = "", 0
			if declared.Has(contract.EffectUnknown) {
				declared.Reason, declared.UnresolvedBP = "DECLARED", Whole
			}
			return declared
		}
	}
	return a
}

// withEffects returns a copy of a with other effects, normalized.
func (a *Assessment) withEffects(effects []string) *Assessment {
	changed := *a
	changed.Effects = slices.DeleteFunc(union(effects, nil), func(e string) bool { return e == contract.EffectRead })
	if len(changed.Effects) == 0 {
		changed.Effects = []string{contract.EffectRead}
	}
	return &changed
}
