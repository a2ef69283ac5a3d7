package fsm_test

import (
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

var free = api.Action{Class: "file.read", Resource: "file:/app/a"}

// overspend runs an action that declares no cost, and reports one.
func overspend(w *world, agent, mission string, tokens int64) {
	w.Helper()
	w.Report(agent, mission, w.Invoke(agent, mission, free).ID(), api.Succeeded, costing(tokens)).OK()
}

func wantOverdrawn(t *testing.T, answer fsmtest.Answer, holder string) {
	t.Helper()
	details := answer.Is(api.CodeBudgetExhausted).Details
	equal(t, []string{details.Cause, details.Holder}, []string{"OVERDRAWN", holder})
}

func TestAnOverdrawnMissionAdmitsNothingUntilItFitsAgain(t *testing.T) {
	w := start(t, limit(contract.MaxTokens, 100))
	running, admitted := w.Invoke("agent", "m", free).ID(), w.Admit("agent", "m", free).ID()
	for range 4 {
		overspend(w, "agent", "m", 30)
	}
	wantOverdrawn(t, w.Invoke("agent2", "m", free), "mission")
	wantOverdrawn(t, w.Dispatch("agent", "m", admitted), "mission")
	equal(t, w.View("m").Overdrawn, []string{"max_tokens"})
	w.Do("agent", api.OpActionExtend, api.ExtendArgs{MissionID: "m", AuthorizationID: running}).OK()
	w.Report("agent", "m", running, api.Succeeded).OK()

	w.Update("m", limit(contract.MaxTokens, 119)).OK()
	wantOverdrawn(t, w.Invoke("agent", "m", free), "mission")
	w.Update("m", limit(contract.MaxTokens, 120)).OK()
	w.Invoke("agent", "m", free).OK()
	w.Invoke("agent", "m", spend(1)).Is(api.CodeBudgetExhausted)
}

func TestALoweredBudgetIsNoOverdraftUntilMoreIsReported(t *testing.T) {
	w := start(t, limit(contract.MaxTokens, 100))
	declared := w.Invoke("agent", "m", spend(60)).ID()
	w.Update("m", limit(contract.MaxTokens, 10)).OK()
	w.Report("agent", "m", declared, api.Succeeded, costing(60)).OK()
	overspend(w, "agent", "m", 1)
	wantOverdrawn(t, w.Invoke("agent", "m", free), "mission")
}

func TestARefundCanEndAnOverdraft(t *testing.T) {
	w := start(t, limit(contract.MaxTokens, 100))
	held := w.Invoke("agent", "m", spend(80)).ID()
	overspend(w, "agent", "m", 30)
	wantOverdrawn(t, w.Invoke("agent", "m", free), "mission")
	w.Report("executor", "m", held, api.Succeeded, costing(70)).OK()
	w.Invoke("agent", "m", free).OK()
}

func TestADeclaredCostNeverPassesTheBudget(t *testing.T) {
	w := start(t, limit(contract.MaxTokens, 100))
	fits, tooMuch := w.Admit("agent", "m", spend(40)).ID(), w.Admit("agent", "m", spend(50)).ID()
	overspend(w, "agent", "m", 60)
	w.Dispatch("agent", "m", tooMuch).Is(api.CodeBudgetExhausted)
	w.Dispatch("agent", "m", fits).OK()
	equal(t, tokens(w), api.Usage{Limit: 100, Used: 100})
}

func TestAnOverdrawnDelegationStopsItselfAndThoseBelow(t *testing.T) {
	w := start(t)
	w.Delegate("agent", "m", "child", func(d *delegation) { d.Budget = map[string]int64{"max_tokens": 10} }).OK()
	w.Delegate("child", "m", "grandchild").OK()
	overspend(w, "child", "m", 11)
	wantOverdrawn(t, w.Invoke("child", "m", free), "delegation:child")
	wantOverdrawn(t, w.Invoke("grandchild", "m", free), "delegation:child")
	w.Invoke("agent", "m", free).OK()
}

func TestAnOverdrawnLimitStopsTheMissionsThatUsedItUntilTheNextWindow(t *testing.T) {
	for holder, set := range map[string]func(*world, []api.Limit){
		"tenant": func(w *world, l []api.Limit) { w.Do("operator", api.OpTenantLimits, api.LimitsArgs{Limits: l}).OK() },
		"grant:agent": func(w *world, l []api.Limit) {
			w.Do("operator", api.OpGrantSet, api.GrantSetArgs{Name: "agent", Grant: &api.Grant{Limits: l}}).OK()
		},
	} {
		w, hourly := start(t), func(amount int64) []api.Limit {
			return []api.Limit{{Dimension: "tokens", Amount: amount, WindowMS: 3_600_000}}
		}
		w.Install(w.Mission("other")).OK()
		set(w, hourly(10))
		overspend(w, "agent", "m", 12)
		wantOverdrawn(t, w.Invoke("agent", "m", free), holder)
		w.Invoke("agent", "other", free).OK()
		set(w, hourly(11))
		wantOverdrawn(t, w.Invoke("agent", "m", free), holder)
		set(w, hourly(12))
		overspend(w, "agent", "m", 1)
		equal(t, w.Invoke("agent", "m", free).Details.RetryAt, fsmtest.Start+3_600_000)
		w.Wait(3_600_000)
		w.Invoke("agent", "m", free).OK()
	}
}
