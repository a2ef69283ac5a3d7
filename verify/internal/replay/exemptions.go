package replay

import (
	"slices"

	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/mission"
)

// exempted is what a DECISION says of the exemptions that applied.
type exempted struct {
	By     []string `json:"by"`
	Whole  bool     `json:"whole"`
	RestBP int64    `json:"rest_bp"`
}

// restOfLine is what the leader found that a line does without its exempt commands.
type restOfLine struct {
	Effects      []string `json:"effects"`
	Programs     []string `json:"programs"`
	Hazards      []hazard `json:"hazards"`
	Pushes       bool     `json:"pushes"`
	Irreversible bool     `json:"irreversible"`
	Matched      []string `json:"matched"`
	Possible     []string `json:"possible"`
}

// checkExemptions works out which exemptions apply and what remains of the action, and compares the record with that.
func checkExemptions(r *Record, m *missionState, s *step) error {
	a, claimed := r.requested, r.Exempted
	if r.erased { // which exemptions apply, and what they leave, depends on the targets and programs
		a.exempt = claimed != nil
		return checkExemptionsExist(claimed, m.contract)
	}
	remaining, by := a.withoutExempt(m.contract)
	switch {
	case claimed == nil && len(by) == 0:
		return nil
	case claimed == nil || len(by) == 0 || !slices.Equal(claimed.By, by) || claimed.Whole != (remaining == nil):
		return failure.Approval.Errorf("the record's exemptions are not those that apply, which are %q", by)
	case remaining == nil && claimed.RestBP != 0:
		return failure.Forecast.Errorf("the record gives a risk for the rest of an action that is wholly exempt")
	case remaining == nil:
		a.exempt = true
		return nil
	}
	rest := &requestedAction{Stakes: a.Stakes, action: a.action, assessment: *remaining, worktree: a.worktree}
	if err := first(rest.describe(claimed.RestBP), rest.subject.Cost.Merge(s.MinCost, false)); err != nil {
		return err
	}
	if whole := a.subject.ExpectedBP; claimed.RestBP > whole || claimed.RestBP < min(whole, rest.exposure().LeastExpectedBP()) {
		return failure.Forecast.Errorf("the risk of what is not exempt does not follow from its hazards, stakes and charge")
	}
	a.rest = &rest.subject
	return nil
}

// withoutExempt returns the assessment of what is not exempt, or nil if nothing is left, and the sorted exemptions that apply.
func (a *requestedAction) withoutExempt(c *mission.Contract) (_ *assessment, by []string) {
	rest, line := a.assessment, a.assessment.Commands
	switch {
	case rest.Opaque || len(c.Exemptions) == 0:
		return &rest, nil
	case a.action.Class != "exec":
		if text := c.ExemptionOf(a.needsScope[0]); text != "" {
			return nil, []string{text}
		}
	case len(line.Exempt) == 0 || slices.ContainsFunc(line.Exempt, func(text string) bool { return !c.ExemptsCommand(text) }):
	case line.Rest == nil:
		return nil, line.Exempt
	default:
		r := line.Rest
		rest = assessment{Effects: r.Effects, Programs: r.Programs, Hazards: r.Hazards, Pushes: r.Pushes, Irreversible: r.Irreversible,
			Targets: slices.DeleteFunc(slices.Clone(rest.Targets), func(t target) bool { return t.Exempt })}
		rest.Commands.Matched, rest.Commands.Possible, by = r.Matched, r.Possible, slices.Clone(line.Exempt)
	}
	rest.Targets = slices.DeleteFunc(slices.Clone(rest.Targets), func(t target) bool {
		pattern, err := mission.ParsePattern(t.Pattern)
		if err != nil || t.Unresolved || t.Floating || t.Tail != "" {
			return false
		}
		pattern.ReadOnly = pattern.ReadOnly || t.Access == "read"
		text := c.ExemptionOf(pattern)
		if text != "" {
			by = append(by, text)
		}
		return text != ""
	})
	slices.Sort(by)
	return &rest, slices.Compact(by)
}
