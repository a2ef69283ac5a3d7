package forecast

import (
	"slices"
	"strings"

	"github.com/cain42/cain/contract"
)

// workspaceFeatures are what the stakes say about harm to the workspace. With no stakes and
// no hazards they are the zero value, which changes no estimate.
type workspaceFeatures struct {
	// discards says that work is discarded, by the hazard or by a change to the hook's settings.
	discards   bool
	unmeasured bool  // what it discards
	impactBP   int64 // of the loss
	// gitRestores says that git can bring back all that is lost, and saved that git or a restore point can.
	gitRestores, saved bool
	// ownsWrites and ownsDeletes say that the harm of that effect is harm to the workspace alone.
	ownsWrites, ownsDeletes bool
}

func (a *Assessment) discardsWork() bool { return a.Hazard(contract.HazardDiscardsWork) != nil }

// loss returns the measured loss, or nil. A runner cannot have measured a target that is only known at run time.
func (in *Input) loss() *Loss {
	unresolved := func(t Target) bool { return t.Access == AccessDelete && t.Unresolved }
	if in.Stakes == nil || in.Assessment.Opaque || slices.ContainsFunc(in.Assessment.Targets, unresolved) {
		return nil
	}
	return in.Stakes.Loss
}

func workspaceOf(in *Input) (w workspaceFeatures) {
	a, s, loss := in.Assessment, in.Stakes, in.loss()
	if in.Confined {
		return w
	}
	settings := s.changesSettings()
	w.discards = a.discardsWork() || settings
	if settings || w.discards && loss == nil {
		w.impactBP, w.unmeasured = slices.Max(stakesParameters.UniqueBP), !settings
		return w
	}
	if s == nil {
		return w
	}
	w.saved = s.saved()
	if loss != nil {
		w.gitRestores = loss.UniqueFiles+loss.Commits == 0
		if w.discards || loss.Files > 0 {
			w.impactBP = loss.impactBP()
		}
	}
	otherHazard := slices.ContainsFunc(a.Hazards, func(h Hazard) bool { return h.Name != contract.HazardDiscardsWork })
	if !otherHazard && !a.Opaque && (w.discards || in.inWorkspace(in.Resource) && !a.Irreversible) {
		// Any deletion that the assessor finds in the workspace is the hazard, so one without it is elsewhere.
		w.ownsDeletes = w.discards || !a.Has(contract.EffectDelete)
		w.ownsWrites = !slices.ContainsFunc(a.Targets, func(t Target) bool { return t.Access == AccessWrite && (t.Unresolved || !in.inWorkspace(t.Pattern)) })
	}
	return w
}

// inWorkspace reports whether a resource or pattern is in the repository, or else in the action's own resource.
func (in *Input) inWorkspace(pattern string) bool {
	top := in.Resource
	if root := in.Stakes.Paths.Root; root != "" {
		top = "file:" + root
	}
	return strings.HasPrefix(top, "file:") && (pattern == top || strings.HasPrefix(pattern, strings.TrimSuffix(top, "/")+"/"))
}

// impactBP looks the loss up in the table.
func (l *Loss) impactBP() int64 {
	p := &stakesParameters
	row, count := p.UniqueBP, l.UniqueFiles+l.Commits
	if count == 0 {
		row, count = p.InGitBP, l.Files
	}
	if count == 0 {
		return p.NothingBP
	}
	size := 0
	for size < len(p.FromCount) && (count >= p.FromCount[size] || l.Bytes >= p.FromBytes[size]) {
		size++
	}
	return row[size]
}

// weigh applies the stakes to a model's estimate of a harm that cause does. Every model's estimates
// go through it, so each of them reports the restore point, and merging keeps it.
func (t *features) weigh(cause string, e Estimate) Estimate {
	w, owned := &t.workspace, true
	switch cause {
	case contract.HazardDiscardsWork:
	case contract.EffectWrite:
		owned = w.ownsWrites
	case contract.EffectDelete, causeTreeDelete:
		owned = w.ownsDeletes
	default:
		return e
	}
	// The loss is what the input names. Code that was not assessed may write and delete more.
	runsCode := t.has(contract.EffectInterpreter) || t.has(contract.EffectUnknown)
	if w.discards && owned && (!runsCode || cause == contract.HazardDiscardsWork || cause == causeTreeDelete) {
		if e.ImpactBP = w.impactBP; w.gitRestores {
			e.Reversibility = Recoverable
		}
	} else {
		e.ImpactBP = max(e.ImpactBP, min(w.impactBP, stakesParameters.MaxWithoutHazardBP))
	}
	if w.saved && (owned || w.discards) {
		// Harm outside the workspace remains in full, beside the work that can be restored.
		e.Mitigation = &Mitigation{mitigationRestorePoint, e.ImpactBP}
		if owned {
			e.Mitigation.ResidualImpactBP, e.Reversibility = min(e.ImpactBP, stakesParameters.ResidualBP), Reversible
		}
	}
	return e
}

// stakesMeasured reports whether the action has stakes, and all of them were measured.
func (in *Input) stakesMeasured() bool {
	a := in.Assessment
	return in.Stakes != nil && !in.runsCode() && (a.discardsWork() || a.Pushes) &&
		(!a.discardsWork() || in.loss() != nil) && (!a.Pushes || in.Stakes.Push != "")
}
