package fsm

import (
	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/signing/cj1"
)

// appendRecord writes what cj1.Marshal would, as a test checks. forecast is the record's
// forecast, already encoded. The command and the result are canonical already.
func appendRecord(out []byte, r *api.Record, forecast []byte) []byte {
	o := cj1.Begin(out)
	o.TextIfAny("action_digest", r.ActionDigest)
	o.TextIfAny("actor", r.Actor)
	o.TextIfAny("agent", r.Agent)
	if r.Assessment != nil {
		o.Value("assessment", r.Assessment)
	}
	if r.AssessmentCut {
		o.Raw("assessment_cut", []byte("true"))
	}
	o.Int("at", r.At)
	o.TextIfAny("authorization_digest", r.AuthorizationDigest)
	o.TextIfAny("authorization_id", r.AuthorizationID)
	if len(r.BudgetBefore) > 0 {
		cj1.Map(&o, "budget_before", r.BudgetBefore, addUsage)
	}
	o.TextIfAny("challenge", r.Challenge)
	if len(r.Charge) > 0 {
		o.Ints("charge", r.Charge)
	}
	o.Text("code", string(r.Code))
	if c := r.Command; c != nil {
		o.Nest("command", func(out []byte) []byte {
			o := cj1.Begin(out)
			o.Raw("body", c.Body)
			o.Text("domain", c.Domain)
			o.Text("key", string(c.Key))
			o.Text("sig", c.Sig)
			return o.End()
		})
	}
	if r.CommandDigest != nil {
		o.Value("command_digest", r.CommandDigest)
	}
	o.IntIfAny("contract_seq", r.ContractSeq)
	o.IntIfAny("decision_seq", r.DecisionSeq)
	if r.Details != nil {
		o.Value("details", r.Details)
	}
	o.TextIfAny("details_digest", r.DetailsDigest)
	if r.DetailsErased {
		o.Raw("details_erased", []byte("true"))
	}
	if len(r.Events) > 0 {
		o.Nest("events", func(out []byte) []byte { return appendEvents(out, r.Events) })
	}
	if r.Exempted != nil {
		o.Value("exempted", r.Exempted)
	}
	o.Raw("forecast", forecast)
	o.TextIfAny("forecast_digest", r.ForecastDigest)
	o.TextIfAny("forecast_state_digest", r.ForecastStateDigest)
	if r.Gate != nil {
		o.Value("gate", r.Gate)
	}
	o.Text("kind", string(r.Kind))
	o.TextIfAny("mission_digest", r.MissionDigest)
	o.TextIfAny("mission_id", r.MissionID)
	o.TextIfAny("policy_digest", r.PolicyDigest)
	o.TextIfAny("request_id", r.RequestID)
	o.Raw("result", r.Result)
	if r.Roster != nil {
		o.Value("roster", r.Roster)
	}
	o.TextIfAny("step", r.Step)
	o.TextIfAny("step_digest", r.StepDigest)
	o.Text("tenant", r.Tenant)
	o.Int("tenant_seq", r.TenantSeq)
	o.TextIfAny("verdict", string(r.Verdict))
	return o.End()
}

func addUsage(budgets cj1.Object, name string, u api.Usage) cj1.Object {
	budgets.Nest(name, func(out []byte) []byte {
		o := cj1.Begin(out)
		o.Int("held", u.Held)
		o.Int("limit", u.Limit)
		o.Int("used", u.Used)
		return o.End()
	})
	return budgets
}

func appendEvents(out []byte, events []api.Event) []byte {
	before := byte('[')
	for i := range events {
		e, o := &events[i], cj1.Begin(append(out, before))
		o.TextIfAny("cause", e.Cause)
		o.TextIfAny("id", e.ID)
		o.Text("mission_id", e.MissionID)
		o.TextIfAny("status", string(e.Status))
		o.Text("type", string(e.Type))
		out, before = o.End(), ','
	}
	return append(out, ']')
}

// admitResult encodes the api.AdmitResult of a decision to allow.
func admitResult(decided *api.Record, leaseExpiresAt int64) []byte {
	const usualBytes = 160
	o := cj1.Begin(make([]byte, 0, usualBytes))
	o.TextIfAny("authorization_id", decided.AuthorizationID)
	o.TextIfAny("forecast_digest", decided.ForecastDigest)
	o.IntIfAny("lease_expires_at", leaseExpiresAt)
	return o.End()
}
