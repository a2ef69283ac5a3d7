package fsm_test

import (
	"strings"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

func TestDecisionRecordsItsInputs(t *testing.T) {
	w := start(t, limit(contract.MaxTokens, 100))
	policy := fsmtest.Result[api.PolicyResult](w.SetPolicy().OK())
	w.Invoke("agent", "m", spend(30)).OK()
	signed := w.Command("agent", api.OpAdmit, api.AdmitArgs{MissionID: "m", Action: spend(1), Context: map[string]string{"ticket": "t-1"}})
	r := w.Send(signed, nil).OK().Record
	equal(t, []any{string(r.Kind), r.At, r.Tenant, *r.Command, r.MissionDigest, r.ContractSeq, r.Assessment.Effects, string(r.Verdict), r.PolicyDigest},
		[]any{"DECISION", w.Now, "dev", signed, w.View("m").Digest, int64(1), []string{"read"}, "ALLOW", policy.Digest})
	equal(t, r.BudgetBefore["max_tokens"], api.Usage{Limit: 100, Used: 30})
	equal(t, r.ForecastDigest, contract.Digest(cj1.MustMarshal(r.Forecast)))
	equal(t, r.Forecast.ValidUntil, w.Now+30_000)
}

func TestADenialIsNeitherForecastNorCharged(t *testing.T) {
	w := start(t)
	denied := w.Admit("agent", "m", api.Action{Class: "file.read", Resource: "file:/etc/a", Cost: contract.Cost{"tokens": 5}}).Is("OUT_OF_SCOPE").Record
	equal(t, []any{string(denied.Verdict), denied.Forecast == nil}, []any{"DENY", true})
	w.Exec("agent", "m", "sudo ls").Is("FORECAST_LIMIT")
	before := w.Admit("agent", "m", spend(1)).OK().Record.BudgetBefore
	for _, name := range []string{"autonomy", "max_actions", "max_tokens"} {
		equal(t, before[name].Used+before[name].Held, 0)
	}
}

func TestAdmissionHoldsTheLargestCostEverywhereOrNowhere(t *testing.T) {
	w := fsmtest.New(t)
	w.Install(w.Mission("m"), contract.Step{ID: "s", Class: "file.write", MaxUses: 9, MinCost: contract.Cost{"bytes_written": 5}}).OK()
	w.Delegate("agent", "m", "child", func(d *delegation) { d.Budget = map[string]int64{"max_bytes_written": 21} }).OK()
	write := func(declared int64, text string) fsmtest.Answer {
		action := api.Action{Class: "file.write", Resource: "file:/app/a", Cost: contract.Cost{"bytes_written": declared, "tokens": 1}}
		return w.Ask("child", api.OpAdmit, api.AdmitArgs{MissionID: "m", Action: action}, text)
	}
	held := func(a fsmtest.Answer) int64 { return a.OK().Record.Charge["max_bytes_written"] }
	equal(t, []int64{held(write(1, "ab")), held(write(7, "ab")), held(write(1, "123456789"))}, []int64{5, 7, 9})
	before := w.View("m").Budget
	write(1, "ab").Is("BUDGET_EXHAUSTED")
	equal(t, w.View("m").Budget, before)
}

func TestDefaultPolicyLetsToolsAndCustomClassesThrough(t *testing.T) {
	w := start(t, func(m *mission) {
		m.AllowedActionClasses, m.ResourceScope = []string{"tool", "refund"}, []string{"mcp:github/*", "order:*"}
	})
	for class, resource := range map[string]string{"tool": "mcp:github/create_issue", "refund": "order:1"} {
		r := w.Ask("agent", api.OpAdmit, api.AdmitArgs{MissionID: "m", Action: api.Action{Class: class, Resource: resource}}, `{"n":1}`).OK().Record
		equal(t, r.Assessment.Effects, []string{"unknown"})
		if perHour := r.BudgetBefore["autonomy"].Limit / r.Gate.SpendBP; perHour < 1000*3600 {
			t.Errorf("autonomy lasts for only %d of %s an hour", perHour, class)
		}
	}
}

func TestNothingGivesAutonomyBack(t *testing.T) {
	w := start(t)
	w.SetPolicy(func(p *policy) {
		p.Autonomy = forecast.Autonomy{WindowMS: 60 * minute, BudgetBP: 300_000, FloorBP: 100_000}
	}).OK()
	equal(t, observed(w, "rm a").PredictionError.Class, "OVER_PREDICTED")
	w.Report("executor", "m", w.Invoke("agent", "m", spend(1)).ID(), api.NotRun).OK()
	w.Admit("agent", "m", spend(1)).OK()
	w.Wait(30_000)
	w.Install(w.Mission("other")).OK()
	w.Admit("agent", "other", spend(1)).Is("AUTONOMY_BUDGET_EXHAUSTED")
	w.Admit("agent2", "m", spend(1)).OK()
}

func TestRequestSaysWhenItsSummaryIsCutOrMasked(t *testing.T) {
	w := start(t, needs("bob", "*"))
	for line, want := range map[string][2]bool{
		"ls":                                  {false, false},
		"make TOKEN=hunter2":                  {false, true},
		"echo " + strings.Repeat("a ", 10000): {true, false},
	} {
		id := requestOf(w.Exec("agent", "m", line)).RequestID
		view := fsmtest.Result[api.RequestView](w.Read("bob", api.Query{Route: api.RouteRequest, Mission: "m", ID: id}).OK())
		equal(t, [2]bool{view.SummaryCut, view.SummaryMasked}, want)
		equal(t, view.Summary == line, want == [2]bool{})
	}
}

func TestMemoryReadersHaveAnActiveMissionThatCoversTheNote(t *testing.T) {
	w := start(t, func(m *mission) { m.ParticipatingAgents = []string{"agent"} })
	for name, edit := range map[string]func(*mission){
		"reader":    func(*mission) {},
		"suspended": func(*mission) {},
		"elsewhere": func(m *mission) { m.ResourceScope = []string{"memory:hr/**"} },
		"writer":    func(m *mission) { m.AllowedActionClasses = []string{"memory.write"} },
	} {
		w.AddIdentity(name, api.RoleAgent)
		w.Install(w.Mission(name, edit, func(m *mission) { m.ParticipatingAgents = []string{name} })).OK()
	}
	w.Do("operator", api.OpMissionSuspend, api.MissionArgs{MissionID: "suspended"}).OK()
	write := api.AdmitArgs{MissionID: "m", Action: api.Action{Class: "memory.write", Resource: "memory:team/notes"}}
	equal(t, w.Ask("agent", api.OpAdmit, write, "hello").OK().Record.Forecast.BlastRadius.Likely, []string{"agent:agent", "agent:reader"})
}

func TestOutcomeIsChainedWithItsObservation(t *testing.T) {
	w, prev := start(t), ""
	for range 2 {
		score := observed(w, "ls").PredictionError
		r := w.Records[len(w.Records)-1]
		equal(t, score.ObservationDigest, contract.Digest([]byte(`{"changed":[],"effects":[],"truncated":false}`)))
		prev = contract.Digest(cj1.MustMarshal(map[string]any{"authorization_id": r.AuthorizationID, "brier_bp": 1, "class": "AS_PREDICTED",
			"divergence": "NONE", "forecast_digest": r.ForecastDigest, "observation_digest": score.ObservationDigest, "prev": prev}))
		equal(t, []string{string(r.Kind), score.CorpusEntry}, []string{"OUTCOME", prev})
	}
	unseen := fsmtest.Result[api.OutcomeResult](w.Report("agent", "m", w.Exec("agent", "m", "ls").ID(), api.Succeeded).OK())
	equal(t, unseen.PredictionError, forecast.PredictionError{Class: "NOT_OBSERVED", Divergence: "NONE"})
}

func TestPreviewHasSevenSimulationsAndAuthorizesNothing(t *testing.T) {
	w := start(t)
	signed := w.Command("agent", "preview", previewOf("m", "ls"))
	var p struct {
		Forecast struct {
			Schema string `json:"schema"`
		} `json:"forecast"`
		Variants []struct {
			Name   string `json:"name"`
			Status string `json:"status"`
		} `json:"variants"`
	}
	w.Must(cj1.UnmarshalLoose(preview(w, signed, "ls").Result, &p))
	var names []string
	for _, v := range p.Variants {
		names = append(names, v.Name)
		equal(t, v.Status, "SIMULATED")
	}
	equal(t, p.Forecast.Schema, "cain.contract.forecast.v1")
	equal(t, strings.Join(names, " "), "as_requested not_executed later_after_revocation_window reduced_capability stronger_policy degraded_environment compromised_dependency")

	// The nonce is unspent, and what the preview allowed is decided afresh.
	w.Update("m", limit(contract.MaxActions, 0)).OK()
	w.Send(resigned(w, "agent", signed, func(c *api.Command) { c.Op = api.OpInvoke }), new("ls")).Is("BUDGET_EXHAUSTED")
}
