package fsm

import (
	"cmp"
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
)

// An operator declares in the policy what tools and custom classes do. A contract's rules
// depend on those effects, so a mission keeps the declarations that its principal signed
// under. The current policy can add effects to them, but cannot take any away.

// declarations are one version of a policy's Effects, shared by the missions that keep it.
type declarations struct {
	List     []forecast.Declaration `json:"list"`
	missions int
}

// pinDeclarations makes the mission keep the policy's declarations as they are now.
func (m *mission) pinDeclarations() {
	m.unpinDeclarations()
	t := m.tenant
	if t.Declarations[t.effectsDigest] == nil {
		t.Declarations[t.effectsDigest] = &declarations{List: t.Policy.Effects}
	}
	t.Declarations[t.effectsDigest].missions++
	m.EffectsDigest = t.effectsDigest
}

func (m *mission) unpinDeclarations() {
	if kept := m.tenant.Declarations[m.EffectsDigest]; kept != nil {
		if kept.missions--; kept.missions == 0 {
			delete(m.tenant.Declarations, m.EffectsDigest)
		}
	}
	m.EffectsDigest = ""
}

func (t *tenant) requireDeclarations(digest string) *refusal {
	if digest != t.effectsDigest {
		return refuse(api.CodeDeclarationsChanged, api.Details{Value: t.effectsDigest})
	}
	return nil
}

func handleEffectsAccept(tx *txn, args *api.EffectsAcceptArgs) *refusal {
	m, refused := tx.liveMission(args.MissionID)
	if refused != nil {
		return refused
	}
	if refused := cmp.Or(tx.caller.requireOneOf(m.Contract.Principal), tx.tenant.requireDeclarations(args.EffectsDigest)); refused != nil {
		return refused
	}
	m.pinDeclarations()
	return nil
}

// assessment returns the leader's assessment with the declared effects. m is nil if
// the mission does not exist. keptAsRead says that the mission's own declarations call the action a read.
func (t *tenant) assessment(item *Item, m *mission, modelCall bool) (a *forecast.Assessment, keptAsRead bool) {
	action, found := item.Command.Action(), item.Assessment
	if modelCall {
		found = modelCallAssessment()
	} else if found == nil {
		found = unassessed()
	}
	a = t.Policy.Declare(action.Class, action.Resource, found)
	if m != nil && m.EffectsDigest != "" && m.EffectsDigest != t.effectsDigest {
		own := forecast.Policy{Effects: t.Declarations[m.EffectsDigest].List}
		kept := own.Declare(action.Class, action.Resource, found)
		a, keptAsRead = withEffectsOf(a, kept), kept.Has(contract.EffectRead)
	}
	if !t.Policy.Summaries { // the leader may have assessed it just before they were turned off
		a = withoutSummaries(a)
	}
	return a, keptAsRead
}

// withEffectsOf returns a with the effects of other too.
func withEffectsOf(a, other *forecast.Assessment) *forecast.Assessment {
	switch {
	case a == other || other.Has(contract.EffectRead):
		return a
	case a.Has(contract.EffectRead):
		return other
	}
	both := *a
	if other.Has(contract.EffectUnknown) {
		both = *other // which gives the reason
	}
	both.Effects = slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.Effects, other.Effects))))
	return &both
}

func withoutSummaries(a *forecast.Assessment) *forecast.Assessment {
	plain := *a
	plain.Summary, plain.SummaryCut, plain.SummaryMasked, plain.Parts = "", false, false, nil
	plain.Targets = slices.Clone(a.Targets)
	for i := range plain.Targets {
		plain.Targets[i].Part = ""
	}
	plain.Hazards = slices.Clone(a.Hazards)
	for i := range plain.Hazards {
		plain.Hazards[i].Part = ""
	}
	return &plain
}

// classEffects has the effect of each class whose effect does not depend on the input.
// That of any other class but exec is "unknown" until it is declared.
var classEffects = map[string]string{
	contract.ClassFileRead:       contract.EffectRead,
	contract.ClassMemoryRead:     contract.EffectRead,
	contract.ClassFileWrite:      contract.EffectWrite,
	contract.ClassMemoryWrite:    contract.EffectWrite,
	contract.ClassEvidenceAppend: contract.EffectWrite,
	contract.ClassHTTP:           contract.EffectNetwork,
}

// checkAssessment refuses a leader's assessment that leaves out what the class implies.
func checkAssessment(class string, a *forecast.Assessment) *refusal {
	if a == nil || len(a.Effects) > 0 && class == contract.ClassExec {
		return nil
	}
	effect := cmp.Or(classEffects[class], contract.EffectUnknown)
	if a.Has(effect) || effect == contract.EffectRead && len(a.Effects) > 0 || a.Opaque && a.Has(contract.EffectUnknown) {
		return nil
	}
	return refuse(api.CodeAssessmentInvalid, api.Details{Value: class})
}
