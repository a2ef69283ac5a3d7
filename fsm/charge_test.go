package fsm_test

import (
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

func sending(bytes int64) api.Action {
	return api.Action{Class: "http", Resource: "net:example.org", Cost: contract.Cost{"bytes_egress": bytes}}
}

func sent(bytes int64) func(*api.OutcomeArgs) {
	return func(o *api.OutcomeArgs) { o.Cost = contract.Cost{"bytes_egress": bytes} }
}

func egressUsed(w *world) int64 { return w.View("m").Budget["max_bytes_egress"].Used }

func wantCharge(t *testing.T, answer fsmtest.Answer, total, left int64) {
	t.Helper()
	result := fsmtest.Result[api.ChargeResult](answer)
	equal(t, []int64{result.Cost["bytes_egress"], result.Left["bytes_egress"]}, []int64{total, left})
}

func TestAChargeIsATotalThatOnlyRises(t *testing.T) {
	w := start(t, limit(contract.MaxBytesEgress, 100))
	id := w.Invoke("agent", "m", sending(10)).ID()
	w.Admit("agent", "m", sending(5)).OK()
	for _, total := range []int64{40, 40, 20, 0} {
		wantCharge(t, w.Charge("agent", "m", id, total).OK(), 40, 55)
		restart(w)
	}
	wantCharge(t, w.Charge("agent", "m", id, 96).Is(api.CodeBudgetExhausted), 40, 55)
	wantCharge(t, w.Charge("agent", "m", id, 95).OK(), 95, 0)
	equal(t, egressUsed(w), 95)

	unlimited := start(t)
	wantCharge(t, unlimited.Charge("agent", "m", unlimited.Invoke("agent", "m", free).ID(), 7).OK(), 7, contract.Unlimited)
}

func TestOnlyBytesSentCanBeRaised(t *testing.T) {
	w := start(t)
	id := w.Invoke("agent", "m", free).ID()
	for _, cost := range []contract.Cost{{}, {"cost_micros": 1}, {"bytes_egress": 1, "tokens": 1}, {"bytes_egress": -1}, {"max_bytes_egress": 1}} {
		w.Do("agent", api.OpActionCharge, api.ChargeArgs{MissionID: "m", AuthorizationID: id, Cost: cost}).Is(api.CodeMalformed)
	}
}

func TestAChargeFitsEveryHolder(t *testing.T) {
	hourly := []api.Limit{{Dimension: "bytes_egress", Amount: 50, WindowMS: hourMS}}
	for _, c := range []struct {
		holder string
		set    func(*world, *delegation)
	}{
		{"mission", func(w *world, _ *delegation) { w.Update("m", each(contract.Hour, contract.MaxBytesEgress, 50)).OK() }},
		{"delegation:child", func(_ *world, d *delegation) { d.Budget = map[string]int64{"max_bytes_egress": 50} }},
		{"tenant", func(w *world, _ *delegation) {
			w.Do("operator", api.OpTenantLimits, api.LimitsArgs{Limits: hourly}).OK()
		}},
		{"grant:agent", func(w *world, _ *delegation) {
			w.Do("operator", api.OpGrantSet, api.GrantSetArgs{Name: "agent", Grant: &api.Grant{Limits: hourly}}).OK()
		}},
	} {
		w := start(t)
		w.Delegate("agent", "m", "child", func(d *delegation) { c.set(w, d) }).OK()
		w.Delegate("child", "m", "grandchild").OK()
		w.Invoke("child", "m", sending(10)).OK()
		id := w.Invoke("grandchild", "m", sending(10)).ID()
		refused := w.Charge("grandchild", "m", id, 41).Is(api.CodeBudgetExhausted)
		equal(t, refused.Details.Holder, c.holder)
		wantCharge(t, refused, 10, 30)
		wantCharge(t, w.Charge("grandchild", "m", id, 40).OK(), 40, 0)
	}
}

func TestAChargeCountsInThePresentWindow(t *testing.T) {
	w := start(t, each(contract.Hour, contract.MaxBytesEgress, 50))
	id := w.Do("agent", api.OpInvoke, api.InvokeArgs{AdmitArgs: api.AdmitArgs{MissionID: "m", Action: sending(50)},
		DispatchOptions: api.DispatchOptions{LeaseMS: 2 * hourMS}}).ID()
	equal(t, w.Charge("agent", "m", id, 51).Is(api.CodeBudgetExhausted).Details.RetryAt, fsmtest.Start+hourMS)
	w.Wait(hourMS)
	w.Charge("agent", "m", id, 101).Is(api.CodeBudgetExhausted)
	wantCharge(t, w.Charge("agent", "m", id, 80).OK(), 80, 20)
	w.Invoke("agent", "m", sending(20)).OK()
	// What the first window counted must make no room in the second.
	w.Report("executor", "m", id, api.Succeeded, sent(0)).OK()
	equal(t, []int64{egressUsed(w), w.View("m").Limits[0].Used}, []int64{20, 50})
}

func TestAnOverdraftStopsACharge(t *testing.T) {
	w := start(t, limit(contract.MaxTokens, 10))
	id := w.Invoke("agent", "m", sending(10)).ID()
	overspend(w, "agent", "m", 11)
	wantOverdrawn(t, w.Charge("agent", "m", id, 11), "mission")
	w.Charge("agent", "m", id, 10).OK()
}

func TestAChargePassesNoRuleOnItsCost(t *testing.T) {
	const rule = "cost:bytes_egress>=100"
	for code, edit := range map[api.Code]func(*mission){api.CodeProhibitedOutcome: prohibit(rule, contract.SeverityLow), api.CodeApprovalRequired: needs("bob", rule)} {
		w := start(t, prohibit("cost:tokens>=1", contract.SeverityLow))
		id := w.Invoke("agent", "m", sending(10)).ID()
		w.Update("m", edit).OK()
		wantCharge(t, w.Charge("agent", "m", id, 100).Is(code), 10, 89)
		wantCharge(t, w.Charge("agent", "m", id, 99).OK(), 99, 0)
		equal(t, openRequests(w), 0)
	}
}

func TestAnApprovalCoversLaterChargesUnlessItWasOfTheAmount(t *testing.T) {
	for rule, want := range map[string]api.Code{"class:http": api.CodeOK, "cost:bytes_egress>=100": api.CodeApprovalRequired} {
		w := start(t, needs("bob", rule))
		w.Do("bob", api.OpActionApprove, requestOf(w.Invoke("agent", "m", sending(100)))).OK()
		id := w.Invoke("agent", "m", sending(100)).ID()
		w.Charge("agent", "m", id, 100).OK()
		w.Charge("agent", "m", id, 101).Is(want)
	}
}

func TestOnlyItsAgentAndExecutorChargeAnAction(t *testing.T) {
	w := start(t)
	w.AddIdentity("other", api.RoleExecutor)
	w.Delegate("agent", "m", "child").OK()
	id := w.Ask("agent", api.OpAdmit, api.AdmitArgs{MissionID: "m", Action: sending(1), Executor: "executor"}).ID()
	w.Charge("agent", "m", id, 2).Is(api.CodeNotDispatched)
	w.Dispatch("agent", "m", id).OK()
	for _, name := range []string{"agent2", "child", "other"} {
		w.Charge(name, "m", id, 2).Is(api.CodeForbidden)
	}
	w.Charge("agent", "m", id, 2).OK()
	w.Charge("executor", "m", id, 3).OK()
}

func TestNothingIsChargedAfterAStop(t *testing.T) {
	for code, stop := range map[api.Code]func(*world){
		api.CodeMissionCancelled: func(w *world) { w.Cancel("alice", "m").OK() },
		api.CodeMissionSuspended: func(w *world) { w.Do("alice", api.OpMissionSuspend, api.MissionArgs{MissionID: "m"}).OK() },
		api.CodeTenantHalted:     func(w *world) { w.Do("operator", api.OpTenantHalt, api.ReasonArgs{}).OK() },
		api.CodeForkDetected:     func(w *world) { reportFork(w, "n1", 3, 3).OK() },
		api.CodeDelegationEnded:  func(w *world) { revokeDelegation(w, "child") },
		api.CodeLeaseLapsed:      func(w *world) { w.Wait(api.DefaultLeaseMS) },
	} {
		w := start(t)
		w.Delegate("agent", "m", "child").OK()
		id := w.Invoke("child", "m", sending(10)).ID()
		stop(w)
		for _, name := range []string{"child", "executor"} {
			w.Charge(name, "m", id, 10).Is(code)
			w.Charge(name, "m", id, 20).Is(code)
		}
		equal(t, egressUsed(w), 10)
	}
	w := start(t)
	id := w.Invoke("agent", "m", sending(10)).ID()
	w.Do("operator", api.OpIdentityRevoke, api.IdentityRevokeArgs{Name: "agent"}).OK()
	w.Charge("executor", "m", id, 20).Is(api.CodeAgentNotParticipating)
}

func TestAnActionSettlesAgainstItsRaisedCharge(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(w *world, id string)
		used int64
	}{
		"an executor lowers it": {func(w *world, id string) { w.Report("executor", "m", id, api.Succeeded, sent(30)).OK() }, 30},
		"an agent cannot":       {func(w *world, id string) { w.Report("agent", "m", id, api.Succeeded, sent(30)).OK() }, 80},
		"but may report more":   {func(w *world, id string) { w.Report("agent", "m", id, api.Succeeded, sent(90)).OK() }, 90},
		"an unknown action":     {func(w *world, _ string) { w.Wait(api.DefaultLeaseMS) }, 80},
		"a reconciliation": {func(w *world, id string) {
			w.Wait(api.DefaultLeaseMS)
			w.Do("bob", api.OpReconcile, api.ReconcileArgs{MissionID: "m", AuthorizationID: id, Status: api.NotRun}).OK()
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t)
			id := w.Invoke("agent", "m", sending(10)).ID()
			w.Charge("agent", "m", id, 80).OK()
			c.end(w, id)
			equal(t, egressUsed(w), c.used)
			w.Must(w.State.CheckTotals())
		})
	}
}

func TestARaisedChargeIsUnsettledUntilItsExecutorReports(t *testing.T) {
	w := start(t, limit(contract.MaxBytesEgress, 100))
	id := w.Ask("agent", api.OpInvoke, api.AdmitArgs{MissionID: "m", Action: sending(10), Executor: "executor"}).ID()
	w.Charge("agent", "m", id, 80).OK()
	equal(t, w.Invoke("agent", "m", sending(90)).Details.Unsettled, 80)
	w.Report("executor", "m", id, api.Succeeded, sent(30)).OK()
	equal(t, w.Invoke("agent", "m", sending(90)).Details.Unsettled, 0)
	w.Charge("agent", "m", id, 90).Is(api.CodeAlreadySettled)
}
