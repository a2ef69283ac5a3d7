package replay

import (
	"maps"
	"slices"
	"strings"

	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/mission"
	"github.com/cain42/cain/verify/internal/risk"
)

// A report is the args of an outcome or a reconciliation, and its result.
type report struct {
	AuthorizationID string            `json:"authorization_id"`
	Status          string            `json:"status"`
	Cost            map[string]int64  `json:"cost"`
	Observation     *risk.Observation `json:"observation"`

	ofModelCall bool
	result      struct {
		MissionStatus string   `json:"mission_status"`
		Violations    []string `json:"violations"`
		TooComplex    bool     `json:"too_complex"`
		Error         struct {
			risk.Score
			CorpusEntry string `json:"corpus_entry"`
		} `json:"prediction_error"`
	}
}

func (p *report) failed() bool {
	return p.Status == "FAILED" && !p.ofModelCall || len(p.result.Violations) > 0
}

func applyOutcome(t *Tenant, r *Record, who caller) error {
	p := new(report)
	if err := first(r.missionArgs(p), r.result(&p.result)); err != nil {
		return err
	}
	var a *action
	if m := t.missions[r.Mission]; m != nil {
		a = m.actions[p.AuthorizationID]
	}
	reconciled := r.command.Op == "reconcile"
	switch {
	case a == nil || a.state == admitted || reconciled && a.state != unknown:
		return failure.Outcome.Errorf("%q was not waiting for this %s", p.AuthorizationID, r.command.Op)
	case !slices.Contains([]string{"SUCCEEDED", "FAILED", "INTERRUPTED", "NOT_RUN"}, p.Status):
		return failure.Unsupported.Errorf("the status %q is unknown; use a newer verifier", p.Status)
	case !reconciled && (who != a.dispatcher && !who.is("executor") || a.executor != "" && a.executor != r.Actor):
		return forbidden(r)
	case r.AuthorizationID != a.AuthorizationID || r.ForecastDigest != a.ForecastDigest || r.Agent != a.actor.root.name:
		return failure.Binding.Errorf("the record does not repeat its decision, record %d", a.DecisionSeq)
	}
	p.ofModelCall = a.call != nil
	final, err := applyFinalCharge(t, r, a, p, reconciled || who.is("executor"))
	if err := first(checkScore(t, a, p), checkViolations(t, a.mission, p, final), err); err != nil {
		return err
	}
	a.step.succeeded = a.step.succeeded || p.Status == "SUCCEEDED" && !p.failed()
	t.end(a, final, p.Status)
	return nil
}

func checkScore(t *Tenant, a *action, p *report) error {
	want, got := a.prediction.Score(p.Observation, p.Status != "NOT_RUN"), p.result.Error
	if got.Score != want {
		return failure.Score.Errorf("prediction_error is %+v, but the forecast and observation give %+v", got.Score, want)
	}
	if got.CorpusEntry != t.corpus.Add(a.AuthorizationID, a.ForecastDigest, want) {
		return failure.Corpus.Errorf("corpus_entry does not continue the chain of scored outcomes")
	}
	return nil
}

// checkViolations checks a report's violations, and changes the mission's status: first for a
// failure, and then for a divergence.
func checkViolations(t *Tenant, m *missionState, p *report, final mission.Amounts) error {
	shown, severities := mission.Subject{Cost: final}, map[string]bool{}
	if o := p.Observation; o != nil && t.older().ignoresChangedPaths {
		shown.Effects = o.Effects
	} else if o != nil {
		shown.Effects = o.Seen()
	}
	if p.result.TooComplex && (t.older().ignoresWork || len(p.result.Violations) == 0) {
		return failure.Outcome.Errorf("the result has too_complex under rules that have no such limit, or with no violation")
	}
	violations := setOf(p.result.Violations)
	for _, prohibition := range m.contract.Prohibitions {
		switch reported := violations[prohibition.ID]; {
		case reported != violates(prohibition, p.Observation, &shown, reported || p.result.TooComplex):
			return failure.Outcome.Errorf("the result is wrong about whether the report shows the prohibited outcome %q", prohibition.ID)
		case reported:
			severities[prohibition.Severity] = true
		}
	}
	for _, id := range p.result.Violations {
		if _, ok := m.contract.Prohibition(id); !ok {
			return failure.Outcome.Errorf("the violation %q is of no prohibition", id)
		}
	}
	switch onFailure := m.contract.OnFailure; {
	case severities["CRITICAL"] || p.failed() && onFailure == "ABORT":
		t.setStatus(m, cancelled, m.expired)
	case severities["HIGH"] || p.failed() && onFailure == "PAUSE":
		t.suspend(m)
	}
	if p.result.Error.Divergence == "MATERIAL" && t.policy.OnDivergence == "revoke" {
		t.setStatus(m, revoked, m.expired)
	}
	if p.result.MissionStatus != m.status() {
		return failure.Status.Errorf("the outcome leaves mission %s %s, not %q", m.id, m.status(), p.result.MissionStatus)
	}
	return nil
}

// violates reports whether a report shows a prohibited outcome. Changed paths are not matched against
// patterns: if there are any, the result's claim stands.
func violates(p mission.Prohibition, o *risk.Observation, shown *mission.Subject, claimed bool) bool {
	switch {
	case strings.HasPrefix(p.ID, "effect:") || strings.HasPrefix(p.ID, "cost:"):
		return p.Matches(shown)
	case o == nil:
		return false
	case mission.SelectsPlaces(p.ID):
		return claimed && len(o.Changed) > 0
	}
	return p.ID != "never" && slices.Contains(o.Effects, p.ID)
}

func applyFinalCharge(t *Tenant, r *Record, a *action, p *report, trusted bool) (mission.Amounts, error) {
	final := a.charge
	if trusted && p.Status == "NOT_RUN" {
		final = mission.Amounts{mission.Actions: 1}
	}
	if err := final.Merge(p.Cost, trusted); err != nil {
		return final, err
	}
	final[mission.Concurrency] = 0
	if p.failed() {
		final[mission.Failures] = 1
	}
	if !maps.Equal(r.Charge, final.Named()) {
		return final, failure.Accounting.Errorf("the final charge is %v, but should be %v", r.Charge, final.Named())
	}
	var change mission.Amounts
	for d := range change {
		change[d] = final[d] - a.charge[d]
	}
	if a.state == unknown { // its slot came back when its lease expired
		change[mission.Concurrency] = 0
	}
	t.use(a, change)
	if !t.older().ignoresOverdrafts {
		t.markOverdrafts(a, change)
	}
	return final, nil
}
