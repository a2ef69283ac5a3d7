package fsm

import (
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/fsm/internal/budget"
	"github.com/cain42/cain/fsm/internal/corpus"
	"github.com/cain42/cain/internal/match"
	"github.com/cain42/cain/internal/signing/cj1"
)

// A report is an action's outcome as a caller reported it.
type report struct {
	status      api.OutcomeStatus
	cost        contract.Cost
	observation *api.Observation
	// trusted reports, an executor's or a human's, may lower the cost.
	trusted bool
}

func handleOutcome(tx *txn, args *api.OutcomeArgs) *refusal {
	a, refused := findDispatched(tx, args.MissionID, args.AuthorizationID)
	if refused != nil {
		return refused
	}
	refused = requireRunner(tx, a)
	if a.Executor != "" {
		refused = tx.caller.requireOneOf(a.Executor)
	}
	if refused != nil {
		return refused
	}
	settle(tx, a, report{args.Status, args.Cost, args.Observation, tx.caller.can(api.RoleExecutor)})
	return nil
}

func handleReconcile(tx *txn, args *api.ReconcileArgs) *refusal {
	a, refused := findDispatched(tx, args.MissionID, args.AuthorizationID)
	if refused != nil {
		return refused
	}
	if a.Status != api.ActionUnknown {
		return refusePlain(api.CodeStillRunning)
	}
	settle(tx, a, report{status: args.Status, cost: args.Cost, trusted: true})
	return nil
}

func settle(tx *txn, a *action, r report) {
	m := a.mission
	final := r.finalCharge(a.Charge)
	meter := tx.newMeter()
	violations := m.violations(a, r, &final, tx.legacy(), meter)
	failed := r.status == api.Failed && !a.ModelCall || len(violations) > 0
	if failed {
		final[contract.MaxFailures] = 1
	}
	if a.Status == api.ActionDispatched {
		tx.stopRunning(a)
	}
	var change budget.Amounts
	for d := range change {
		change[d] = final[d] - a.Charge[d]
	}
	a.ledgers().Adjust(&change, a.IntentSeq, tx.moment())
	if !tx.legacy().ignoresOverdrafts {
		a.ledgers().MarkOverdrafts(&change)
	}
	final[contract.MaxConcurrency] = 0
	tx.record.Charge = final.Named()
	if a.ModelCall {
		m.Spend.Add(a.spend(&final, r.status))
	}
	tx.end(a, api.ActionSettled, "")

	if r.status == api.Succeeded && !failed {
		m.Steps[a.Step].Succeeded = true
	}
	predictionError := scoreOutcome(tx, a, r, failed)
	if failed && m.live() {
		afterFailure(tx, m, violations)
	}
	if predictionError.Divergence == forecast.DivergenceMaterial && tx.tenant.Policy.OnMaterialDivergence == forecast.Revoke && m.live() {
		tx.setState(m, api.MissionRevoked, "MATERIAL_DIVERGENCE")
	}
	result := api.OutcomeResult{PredictionError: predictionError, MissionStatus: m.status(), TooComplex: meter.Out()}
	for _, p := range violations {
		result.Violations = append(result.Violations, p.ID)
	}
	tx.result(result)
}

// scoreOutcome compares a report with the action's forecast, and adds it to the corpus.
func scoreOutcome(tx *txn, a *action, r report, failed bool) forecast.PredictionError {
	outcome := corpus.Outcome{Key: a.HistoryKey, Seq: tx.record.TenantSeq, AuthorizationID: a.id(), ForecastDigest: a.ForecastDigest, Failed: failed}
	if o := r.observation; o != nil {
		// If the action never ran, the absence of an effect says nothing about its forecast.
		outcome.Trials = corpus.Trials(a.Prediction, seenEffects(o), !o.Truncated && r.status != api.NotRun)
		outcome.ObservationDigest = contract.Digest(cj1.MustMarshal(o))
	}
	tx.record.ForecastDigest = a.ForecastDigest
	return tx.tenant.Corpus.Add(outcome)
}

// seenEffects returns the effects that an observation shows. A path that changed was written, unless a deletion explains it.
func seenEffects(o *api.Observation) []string {
	if len(o.Changed) > 0 && !slices.Contains(o.Effects, contract.EffectDelete) {
		return append(slices.Clone(o.Effects), contract.EffectWrite)
	}
	return o.Effects
}

// finalCharge lets any report raise a cost, and a trusted one lower it. An
// action that a trusted report says never ran still counts as an action.
func (r report) finalCharge(charge budget.Amounts) budget.Amounts {
	if r.trusted && r.status == api.NotRun {
		charge = budget.Amounts{contract.MaxActions: 1, contract.MaxConcurrency: 1}
	}
	for name, amount := range r.cost {
		if d, _ := contract.ParseDimension(name); r.trusted || amount > charge[d] {
			charge[d] = amount
		}
	}
	return charge
}

// violations returns the prohibited outcomes that a report shows.
func (m *mission) violations(a *action, r report, final *budget.Amounts, old *legacy, meter *match.Meter) []contract.Prohibition {
	var seen api.Observation
	if r.observation != nil {
		seen = *r.observation
	}
	effects := seenEffects(&seen)
	if old.ignoresChangedPaths {
		effects = seen.Effects
	}
	named := m.terms.prohibitions.matchChanged(a.Resource, a.withCounterparts(seen.Changed), meter)
	var found []contract.Prohibition
	for i, p := range m.Contract.ProhibitedOutcomes {
		var violated bool
		switch selector := m.terms.prohibitions.list[i]; selector.Kind {
		case contract.SelectEffect:
			violated = slices.Contains(effects, selector.Name)
		case contract.SelectResource, contract.SelectWrite, contract.SelectChange:
			violated = named == nil || named[i]
		case contract.SelectCost:
			violated = final[selector.Dimension] >= selector.AtLeast
		case "":
			violated = slices.Contains(seen.Effects, p.ID)
		}
		if violated {
			found = append(found, p)
		}
	}
	return found
}

// afterFailure applies the strictest of the failure policy and the severities.
func afterFailure(tx *txn, m *mission, violations []contract.Prohibition) {
	const policy, prohibited = "FAILURE_POLICY", string(api.CodeProhibitedOutcome)
	reported := func(severity contract.Severity) bool {
		return slices.ContainsFunc(violations, func(p contract.Prohibition) bool { return p.Severity == severity })
	}
	switch {
	case reported(contract.SeverityCritical):
		tx.setState(m, api.MissionCancelled, prohibited)
	case m.Contract.FailurePolicy == contract.FailureAbort:
		tx.setState(m, api.MissionCancelled, policy)
	case reported(contract.SeverityHigh):
		tx.pause(m, prohibited)
	case m.Contract.FailurePolicy == contract.FailurePause:
		tx.pause(m, policy)
	}
}
