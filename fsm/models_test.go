package fsm_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

const (
	someModel        = "openai/a-1.5"
	lateSettlementMS = 600_000
)

func microsUsed(w *world) int64 { return w.View("m").Budget["max_cost_micros"].Used }

func restart(w *world) { w.State = must(fsm.Restore(w.State.Snapshot())) }

func TestOrdinaryModelCallsAreNeverStopped(t *testing.T) {
	w := start(t, fsmtest.CallsModels, needs("alice", "risk:high"), needs("alice", "effect:unknown"), func(m *mission) {
		m.Budget[contract.MaxIrreversibleActions], m.Budget[contract.MaxNetworkCalls], m.Budget[contract.MaxFailures] = 0, 0, 0
		m.FailurePolicy = contract.FailureAbort
	})
	models := []string{someModel, "openai/ft:a-1:Acme::9X", "openai/meta/Large-70B:free", "gemini/delete-database", "anthropic/a@2026"}
	for i := range 500 {
		id := w.CallModel("agent", "m", models[i%len(models)], int64(1+i%90)*1e6).OK().ID()
		w.SettleCall("m", id, []api.OutcomeStatus{api.Succeeded, api.Failed, api.Failed}[i%3], 10).OK()
	}
	equal(t, w.View("m").Status, api.MissionActive)
	equal(t, microsUsed(w), 5000)
	w.CallModel("agent", "m", someModel, 100e6).Is(api.CodeApprovalRequired)
}

func TestAModelCallIsBoundByScopeAndProhibitions(t *testing.T) {
	w := start(t, prohibit("resource:model:openai/*-pro", contract.SeverityLow), func(m *mission) {
		m.AllowedActionClasses, m.ResourceScope = []string{contract.ClassModelCall}, []string{"model:openai/*", "order:*"}
	})
	w.CallModel("agent", "m", "openai/ft:a:B", 1).OK()
	w.CallModel("agent", "m", "openai/a-1.5-pro", 1).Is(api.CodeProhibitedOutcome)
	w.CallModel("agent", "m", "openai/A-PRO", 1).Is(api.CodeProhibitedOutcome)
	w.CallModel("agent", "m", "gemini/a", 1).Is(api.CodeOutOfScope)
	w.Invoke("agent", "m", api.Action{Class: contract.ClassModelUnbounded, Resource: "model:openai/a"}).Is(api.CodeClassNotAllowed)
	equal(t, w.Admit("agent", "m", api.Action{Class: contract.ClassModelCall, Resource: "order:1"}).Record.Assessment.Effects, []string{"unknown"})
}

func TestNoRecordQuotesAModelCallsInput(t *testing.T) {
	w := start(t, fsmtest.CallsModels)
	w.Ask("agent", api.OpInvoke, api.AdmitArgs{MissionID: "m", Action: api.Action{Class: contract.ClassModelCall, Resource: "model:a/b"}}, "a private prompt").OK()
	equal(t, bytes.Contains(bytes.Join(w.Journal, nil), []byte("private prompt")), false)
}

func TestAnAgentCannotLowerAModelCallsCharge(t *testing.T) {
	w := start(t, fsmtest.CallsModels)
	free := func(o *api.OutcomeArgs) { o.Cost = contract.Cost{"cost_micros": 0} }
	id := w.CallModel("agent", "m", someModel, 100).ID()
	w.Report("agent", "m", id, api.NotRun, free).Is(api.CodeForbidden)
	w.Wait(api.DefaultLeaseMS)
	w.Report("agent", "m", id, api.NotRun, free).Is(api.CodeForbidden)
	own := w.Invoke("agent", "m", api.Action{Class: contract.ClassModelCall, Resource: "model:a/b", Cost: contract.Cost{"cost_micros": 50}}).ID()
	w.Report("agent", "m", own, api.NotRun, free).OK()
	equal(t, microsUsed(w), 150)
}

func TestAModelCallThatNeverSettlesIsWrittenOffAtItsHold(t *testing.T) {
	w := start(t, fsmtest.CallsModels)
	var ids []string
	for range 1001 { // more than the unknown actions that would stop a mission
		ids = append(ids, w.CallModel("agent", "m", someModel, 100).OK().ID())
	}
	w.Wait(api.DefaultLeaseMS)
	restart(w)
	w.SettleCall("m", w.CallModel("agent", "m", someModel, 100).OK().ID(), api.NotRun, 0).OK()
	equal(t, w.View("m").UnknownActions, 0)
	unknown := w.Read("auditor", api.Query{Route: api.RouteActions, Status: string(api.ActionUnknown)}).OK()
	equal(t, len(fsmtest.Result[api.Page[api.ActionView]](unknown).Items), 0)

	w.Wait(lateSettlementMS - 1)
	w.SettleCall("m", ids[0], api.Succeeded, 30).OK()
	want := []api.ModelSpend{{Day: api.SpendDay(w.Now), Model: someModel, Calls: 1002, Tokens: 10_003, CostMicros: 100_030}}
	equal(t, w.View("m").Spend, want)
	w.Cancel("alice", "m").OK()
	w.Wait(1)
	w.SettleCall("m", ids[1000], api.Succeeded, 30).Is(api.CodeAlreadySettled)
	equal(t, tombstones(w), 1)
	equal(t, []int64{microsUsed(w), w.View("m").WrittenOff}, []int64{100_030, 1000})
	equal(t, w.View("m").Spend, want)
}

func TestARefusalSaysHowMuchIsUnsettled(t *testing.T) {
	daily := []api.Limit{{Dimension: "cost_micros", Amount: 100, WindowMS: dayMS}}
	for name, setCap := range map[string]func(*world, *api.DelegationCreateArgs){
		"mission":       func(w *world, _ *delegation) { w.Update("m", limit(contract.MaxCostMicros, 100)).OK() },
		"mission limit": func(w *world, _ *delegation) { w.Update("m", each(contract.Day, contract.MaxCostMicros, 100)).OK() },
		"tenant": func(w *world, _ *delegation) {
			w.Do("operator", api.OpTenantLimits, api.LimitsArgs{Limits: daily}).OK()
		},
		"grant:agent": func(w *world, _ *delegation) {
			w.Do("operator", api.OpGrantSet, api.GrantSetArgs{Name: "agent", Grant: &api.Grant{Limits: daily}}).OK()
		},
		"delegation:child": func(_ *world, d *delegation) { d.Budget = map[string]int64{"max_cost_micros": 100} },
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t, fsmtest.CallsModels)
			w.Delegate("agent", "m", "child", func(d *delegation) { setCap(w, d) }).OK()
			want := func(used, unsettled int64) {
				t.Helper()
				d := w.CallModel("child", "m", someModel, 99).Is(api.CodeBudgetExhausted).Details
				equal(t, []any{d.Holder, d.Usage.Used, d.Unsettled}, []any{strings.TrimSuffix(name, " limit"), used, unsettled})
			}
			first := w.CallModel("child", "m", someModel, 50).OK().ID()
			w.CallModel("child", "m", someModel, 30).OK()
			w.Invoke("child", "m", api.Action{Class: "file.read", Resource: "file:/app/a", Cost: contract.Cost{"cost_micros": 5}}).OK()
			want(85, 80)
			if strings.HasPrefix(name, "mission") {
				w.Update("m", limit(contract.MaxActions, 1000)).OK()
			} else {
				setCap(w, new(delegation)) // the same cap again
			}
			restart(w)
			want(85, 80)
			w.SettleCall("m", first, api.Succeeded, 10).OK()
			want(45, 30)
			w.Wait(api.DefaultLeaseMS)
			want(45, 0)
		})
	}
}

func TestAnEarlierWindowsCallIsNotUnsettledInThisOne(t *testing.T) {
	w := start(t, fsmtest.CallsModels, each(contract.Hour, contract.MaxCostMicros, 100))
	w.Wait(3_599_000)
	earlier := w.CallModel("agent", "m", someModel, 70).OK().ID()
	w.Wait(1000)
	unsettled := func() int64 {
		return w.CallModel("agent", "m", someModel, 101).Is(api.CodeBudgetExhausted).Details.Unsettled
	}
	equal(t, unsettled(), 0)
	w.CallModel("agent", "m", someModel, 60).OK()
	equal(t, unsettled(), 60)
	w.SettleCall("m", earlier, api.Succeeded, 1).OK()
	equal(t, unsettled(), 60)
}

func TestAMissionKeepsAModelClassOfItsOwnAcrossTheRaise(t *testing.T) {
	w := fsmtest.NewUnder(t, 1)
	w.Install(w.Mission("m", fsmtest.CallsModels)).OK()
	wantCharged := func(mission string, n int64) {
		t.Helper()
		id := w.CallModel("agent", mission, someModel, 10).OK().ID()
		charge := w.SettleCall(mission, id, api.Failed, 0).OK().Record.Charge
		equal(t, []int64{charge["max_irreversible_actions"], charge["max_failures"]}, []int64{n, n})
	}
	wantCharged("m", 1)
	w.Upgrade().OK()
	restart(w)
	wantCharged("m", 1)
	w.Update("m", limit(contract.MaxTokens, 1000)).OK()
	w.Do("alice", api.OpEffectsAccept, api.EffectsAcceptArgs{MissionID: "m", EffectsDigest: new(forecast.DefaultPolicy()).EffectsDigest()}).OK()
	wantCharged("m", 1)
	equal(t, len(w.View("m").Spend), 0)
	w.Install(w.Mission("new", fsmtest.CallsModels)).OK()
	wantCharged("new", 0)
}

func TestSpendIsBoundedAndAddsUp(t *testing.T) {
	w := start(t, fsmtest.CallsModels, forYears)
	var calls, micros int64
	for day := range 40 {
		for i := range 20 {
			model := fmt.Sprintf("openai/m%d", day+i) + strings.Repeat("x", 200*(i/19))
			w.SettleCall("m", w.CallModel("agent", "m", model, 100).OK().ID(), api.Failed, int64(i)).OK()
			calls, micros = calls+1, micros+int64(i)
		}
		w.Wait(dayMS)
	}
	spend := w.View("m").Spend
	equal(t, len(spend), 32*17)
	equal(t, spend[len(spend)-17], api.ModelSpend{Day: api.SpendDay(w.Now - dayMS), Calls: 4, Errors: 4, Tokens: 4, CostMicros: 16 + 17 + 18 + 19})
	for _, row := range spend {
		calls, micros = calls-row.Calls, micros-row.CostMicros
	}
	equal(t, []int64{calls, micros}, []int64{0, 0})
}
