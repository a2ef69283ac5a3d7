package fsm_test

import (
	"strings"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
)

func costing(tokens int64) func(*api.OutcomeArgs) {
	return func(o *api.OutcomeArgs) { o.Cost = contract.Cost{"tokens": tokens} }
}

func tokens(w *world) api.Usage { return w.View("m").Budget["max_tokens"] }

func TestEachCostDimensionIsEnforced(t *testing.T) {
	for d := contract.MaxCostMicros; d <= contract.MaxBytesEgress; d++ {
		w := start(t, limit(d, 10))
		action := func(n int64) api.Action {
			return api.Action{Class: "file.read", Resource: "file:/app/a", Cost: contract.Cost{d.CostName(): n}}
		}
		w.Invoke("agent", "m", action(6)).OK()
		w.Admit("agent", "m", action(4)).OK()
		equal(t, *w.Admit("agent", "m", action(1)).Is(api.CodeBudgetExhausted).Details,
			api.Details{Field: d.String(), Holder: "mission", Usage: &api.Usage{Limit: 10, Used: 6, Held: 4}, Requested: 1})
		w.Admit("agent", "m", action(0)).OK()
		w.Admit("agent", "m", action(-1)).Is(api.CodeMalformed)
	}
}

func TestCountedAndAssessedBudgets(t *testing.T) {
	for d, line := range map[contract.Dimension]string{
		contract.MaxActions: "ls", contract.MaxConcurrency: "ls", contract.MaxIrreversibleActions: "rm a",
		contract.MaxNetworkCalls: "curl https://example.org", contract.MaxBytesWritten: "echo x > a",
	} {
		w := start(t, limit(d, 1))
		id := w.Exec("agent", "m", line).ID()
		equal(t, w.Exec("agent", "m", line).Is(api.CodeBudgetExhausted).Details.Field, d.String())
		w.Report("agent", "m", id, api.Succeeded).OK()
		equal(t, w.Exec("agent", "m", line).Reply.OK, d == contract.MaxConcurrency)
	}
}

func TestFailuresMayReachButNotPassTheirBudget(t *testing.T) {
	w := start(t, limit(contract.MaxFailures, 1))
	w.Report("agent", "m", w.Invoke("agent", "m", spend(0)).ID(), api.Failed).OK()
	w.Report("agent", "m", w.Invoke("agent", "m", spend(0)).ID(), api.Interrupted).OK()
	w.Report("agent", "m", w.Invoke("agent", "m", spend(0)).ID(), api.Failed).OK()
	equal(t, w.Invoke("agent", "m", spend(0)).Is(api.CodeBudgetExhausted).Details.Field, "max_failures")
}

func TestSumsSaturateAndStaySaturated(t *testing.T) {
	w := start(t)
	first := w.Invoke("agent", "m", spend(contract.Unlimited)).ID()
	w.Invoke("agent", "m", spend(contract.Unlimited)).OK()
	w.Report("executor", "m", first, api.Succeeded, costing(0)).OK()
	equal(t, tokens(w).Used, contract.Unlimited)
}

func TestAdmissionIsValidOnceAndForThirtySeconds(t *testing.T) {
	w := start(t, limit(contract.MaxTokens, 100))
	timely, late := w.Admit("agent", "m", spend(10)).ID(), w.Admit("agent", "m", spend(60)).ID()
	w.Wait(api.AdmissionLifeMS - 1)
	w.Dispatch("agent2", "m", timely).Is(api.CodeForbidden)
	w.Report("agent", "m", timely, api.Succeeded).Is(api.CodeNotDispatched)
	w.Dispatch("agent", "m", timely).OK()
	w.Dispatch("executor", "m", timely).Is(api.CodeAlreadyDispatched)
	w.Report("agent", "m", timely, api.Succeeded).OK()
	w.Report("agent", "m", timely, api.Succeeded).Is(api.CodeAlreadySettled)
	w.Dispatch("agent", "m", timely).Is(api.CodeAlreadyDispatched)
	w.Now++ // no tick: the command's own stamp must expire the admission first
	w.Dispatch("agent", "m", late).Is(api.CodeAdmissionExpired)
	equal(t, tokens(w), api.Usage{Limit: 100, Used: 10})
	w.Dispatch("agent", "m", "a0"+late[1:]).Is(api.CodeAdmissionNotFound)
}

func TestIntentBindsItsDecision(t *testing.T) {
	w := start(t)
	decision := w.Admit("agent", "m", spend(1)).OK().Record
	text := w.Journal[len(w.Journal)-1]
	intent := w.Do("executor", api.OpDispatch, api.DispatchArgs{MissionID: "m", AuthorizationID: decision.AuthorizationID,
		DispatchOptions: api.DispatchOptions{Challenge: "fresh"}}).OK().Record
	action := `{"class":"file.read","cost":{"tokens":1},"resource":"file:/app/a"}`
	step := `{"class":"file.read","id":"file.read","max_uses":9007199254740991}`
	equal(t, []any{intent.Kind, intent.MissionDigest, intent.ContractSeq, intent.StepDigest, intent.ActionDigest, intent.AuthorizationDigest, intent.DecisionSeq, intent.Challenge},
		[]any{api.KindIntent, w.View("m").Digest, int64(1), contract.Digest([]byte(step)), contract.Digest([]byte(action)), contract.Digest(text), decision.TenantSeq, "fresh"})
}

func TestOnlyAnExecutorLowersACost(t *testing.T) {
	w := start(t, limit(contract.MaxTokens, 100))
	run := func() string { return w.Invoke("agent", "m", spend(10)).ID() }
	w.Report("agent", "m", run(), api.NotRun, costing(1)).OK()
	equal(t, tokens(w).Used, 10)
	w.Report("executor", "m", run(), api.Succeeded, costing(1)).OK()
	w.Report("executor", "m", run(), api.NotRun).OK()
	w.Report("executor", "m", run(), api.Succeeded).OK()
	equal(t, tokens(w).Used, 21)
	w.Report("agent", "m", run(), api.Succeeded, costing(500)).OK()
	equal(t, tokens(w).Used, 521)
}

func TestWhoReports(t *testing.T) {
	w := start(t)
	w.AddIdentity("executor2", api.RoleExecutor)
	named := w.Ask("agent", api.OpInvoke, api.AdmitArgs{MissionID: "m", Action: spend(1), Executor: "executor"}).ID()
	w.Report("agent", "m", named, api.Succeeded).Is(api.CodeForbidden)
	w.Report("executor2", "m", named, api.Succeeded).Is(api.CodeForbidden)
	w.Report("executor", "m", named, api.Succeeded).OK()

	w.Dispatch("executor2", "m", w.Ask("agent", api.OpAdmit, api.AdmitArgs{MissionID: "m", Action: spend(1), Executor: "executor"}).ID()).Is(api.CodeForbidden)

	handed := w.Admit("agent", "m", spend(1)).ID()
	w.Dispatch("executor", "m", handed).OK()
	w.Report("agent", "m", handed, api.Succeeded).Is(api.CodeForbidden)
	w.Report("agent2", "m", w.Invoke("agent", "m", spend(1)).ID(), api.Succeeded).Is(api.CodeForbidden)
}

func TestExpiredLeaseStaysChargedAndFreesItsSlot(t *testing.T) {
	w := start(t, limit(contract.MaxConcurrency, 1))
	id := w.Invoke("agent", "m", spend(10)).ID()
	extend := api.ExtendArgs{MissionID: "m", AuthorizationID: id}
	w.Wait(api.DefaultLeaseMS - 1)
	w.Do("agent", api.OpActionExtend, extend).OK()
	w.Wait(api.DefaultLeaseMS - 1)
	w.Invoke("agent", "m", spend(0)).Is(api.CodeBudgetExhausted)
	w.Wait(1)
	w.Do("agent", api.OpActionExtend, extend).Is(api.CodeLeaseLapsed)
	w.Dispatch("agent", "m", id).Is(api.CodeAlreadyDispatched)
	w.Invoke("agent", "m", spend(0)).OK()
	w.Report("agent", "m", id, api.Succeeded, costing(12)).OK()
	equal(t, tokens(w).Used, 12)
	equal(t, w.View("m").Budget["max_concurrency"].Used, 1)
}

func TestCommandLinesStayInScope(t *testing.T) {
	w := start(t, func(m *mission) {
		m.ResourceScope = []string{"file:/app/**", "read:file:/usr/**", "net:example.org/**"}
	})
	for line, want := range map[string]api.Code{
		"cp /usr/a b":                api.CodeOK,
		"ls 2>/dev/null":             api.CodeOK,
		"curl https://example.org/x": api.CodeOK,
		"cp b /usr/a":                api.CodeOutOfScope,
		"ls; rm ../keys/k":           api.CodeOutOfScope,
		"cd /app2 && touch x":        api.CodeOutOfScope,
		"rm /etc/x\n(":               api.CodeOutOfScope,
		`eval "$(echo rm /etc/x)"`:   api.CodeOutOfScope,
		strings.Repeat("touch a;", 40_000) + "rm /etc/x": api.CodeOutOfScope,
		`rm -rf "$DIR"`:                api.CodeOutOfScope,
		"curl https://example.com/x":   api.CodeOutOfScope,
		"curl https://example.org:81/": api.CodeOutOfScope,
	} {
		if got := w.Exec("agent", "m", line); got.Code != want {
			t.Errorf("%.40s: %s (%s), want %s", line, got.Code, got.Message, want)
		}
	}
	if message := w.Exec("agent", "m", "ls; rm ../keys/k").Message; !strings.Contains(message, `"rm ../keys/k" would delete "file:/keys/k"`) {
		t.Errorf("the denial does not name the part: %s", message)
	}
	inUsr := api.AdmitArgs{MissionID: "m", Action: api.Action{Class: "exec", Resource: "file:/usr"}}
	w.Ask("agent", api.OpAdmit, inUsr, "ls").OK()
	w.Ask("agent", api.OpAdmit, inUsr, "make").Is(api.CodeOutOfScope)
	w.Admit("agent", "m", api.Action{Class: "file.write", Resource: "file:/usr/a"}).Is(api.CodeOutOfScope)
	w.Admit("agent", "m", api.Action{Class: "file.write", Resource: "file:/app/../usr/a"}).Is(api.CodeMalformed)
}

func TestOpaqueLineDrawsOnNetworkAndWriteBudgets(t *testing.T) {
	for _, d := range []contract.Dimension{contract.MaxNetworkCalls, contract.MaxBytesWritten, contract.MaxIrreversibleActions} {
		denial := start(t, anywhere, limit(d, 0)).Exec("agent", "m", "curl https://example.org\n(").Is(api.CodeBudgetExhausted)
		equal(t, denial.Record.BudgetBefore[d.String()], api.Usage{})
		equal(t, denial.Record.Charge[d.String()], 1)
	}
}
