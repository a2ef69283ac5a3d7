package fsm_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

const hourMS, dayMS = 3_600_000, 24 * 3_600_000

// each sets one limit.
func each(window contract.Window, d contract.Dimension, amount int64) func(*mission) {
	return func(m *mission) {
		l := contract.Limit{Dimension: d.String(), Amount: amount, Window: window}
		m.Limits = append(slices.DeleteFunc(slices.Clone(m.Limits), func(old contract.Limit) bool { return old.Name() == l.Name() }), l)
	}
}

func timeout(ms int64) func(*mission) { return func(m *mission) { m.ApprovalTimeoutMS = ms } }

func forYears(m *mission) { m.ExpiresAt = fsmtest.Start + 1000*dayMS }

func waitUntil(w *world, at string) { w.Wait(must(time.Parse(time.RFC3339, at)).UnixMilli() - w.Now) }

// wantTokensLeft spends them.
func wantTokensLeft(w *world, left int64) {
	w.Helper()
	w.Invoke("agent", "m", spend(left+1)).Is(api.CodeBudgetExhausted)
	w.Invoke("agent", "m", spend(left)).OK()
}

func TestALimitComesBackWhenItsWindowEnds(t *testing.T) {
	// The world starts on Friday 15 January 2027, at 08:00 UTC.
	for _, c := range []struct {
		window contract.Window
		offset int64
		ends   []string
	}{
		{contract.Hour, 0, []string{"2027-01-15T09:00:00Z"}},
		{contract.Day, 0, []string{"2027-01-16T00:00:00Z"}},
		{contract.Day, 12 * hourMS, []string{"2027-01-15T12:00:00Z", "2027-01-16T12:00:00Z"}},
		{contract.Week, 0, []string{"2027-01-18T00:00:00Z", "2027-01-25T00:00:00Z"}},
		{contract.Month, -2 * hourMS, []string{"2027-02-01T00:00:00+02:00", "2027-03-01T00:00:00+02:00", "2027-04-01T00:00:00+02:00"}},
	} {
		w := start(t, forYears, each(c.window, contract.MaxTokens, 10), func(m *mission) { m.Limits[0].OffsetMS = c.offset })
		for _, text := range c.ends {
			end := must(time.Parse(time.RFC3339, text)).UnixMilli()
			wantTokensLeft(w, 10)
			w.State = must(fsm.Restore(w.State.Snapshot()))
			w.Wait(end - 1 - w.Now)
			equal(t, w.Invoke("agent", "m", spend(1)).Is(api.CodeBudgetExhausted).Details.RetryAt, end)
			equal(t, w.View("m").Limits[0].Used, 10)
			w.Wait(1)
		}
		wantTokensLeft(w, 10)
	}
}

func TestARefusalNamesTheLimitThatLastsLongest(t *testing.T) {
	w := start(t, each(contract.Day, contract.MaxCostMicros, 50e6), each(contract.Month, contract.MaxCostMicros, 50e6))
	pay := func(micros int64) fsmtest.Answer {
		return w.Invoke("agent", "m", api.Action{Class: "file.read", Resource: "file:/app/a", Cost: contract.Cost{"cost_micros": micros}})
	}
	pay(49_502_500).OK()
	equal(t, pay(1e6).Is(api.CodeBudgetExhausted).Message, "the mission has too little max_cost left ($49.5025 used, $0.00 held and $1.00 requested, "+
		"of $50.00/month); try again at 2027-02-01T00:00:00Z, when the limit's month ends")
	if message := pay(51e6).Is(api.CodeBudgetExhausted).Message; !strings.Contains(message, "wider version") {
		t.Errorf("no window has room for it, yet: %s", message)
	}
}

func TestNoVersionResetsALimit(t *testing.T) {
	w := start(t, forYears, each(contract.Day, contract.MaxTokens, 100))
	w.Invoke("agent", "m", spend(70)).OK()
	w.Wait(dayMS)
	refunded := w.Invoke("agent", "m", spend(30)).ID()
	w.Update("m", each(contract.Day, contract.MaxTokens, 90)).OK()
	w.Update("m", func(m *mission) { m.Limits = nil }).OK()
	equal(t, len(w.View("m").Limits), 0)
	w.Invoke("agent", "m", spend(200)).OK()
	w.Update("m", each(contract.Day, contract.MaxTokens, 240)).OK()
	wantTokensLeft(w, 10)
	w.Report("executor", "m", refunded, api.NotRun).OK()
	wantTokensLeft(w, 30)

	// A longer window starts with what is known of it: here, the mission's whole life.
	w.Update("m", func(m *mission) { m.Limits = nil }, each(contract.Month, contract.MaxTokens, 320)).OK()
	wantTokensLeft(w, 10)
	waitUntil(w, "2027-02-03T10:00:00Z")
	w.Invoke("agent", "m", spend(5)).OK()
	w.Update("m", each(contract.Week, contract.MaxTokens, 8)).OK()
	wantTokensLeft(w, 3)
}

func TestHoldsRefundsAndLateCostsAtAWindowsEdge(t *testing.T) {
	w := start(t, forYears, each(contract.Day, contract.MaxTokens, 100))
	waitUntil(w, "2027-01-15T23:59:59Z")
	refunded, dearer, held := w.Invoke("agent", "m", spend(40)).ID(), w.Invoke("agent", "m", spend(10)).ID(), w.Admit("agent", "m", spend(50)).ID()
	w.Wait(1000)
	w.Invoke("agent", "m", spend(20)).OK()
	w.Report("executor", "m", refunded, api.NotRun).OK()
	w.Report("agent", "m", dearer, api.Succeeded, costing(15)).OK()
	wantTokensLeft(w, 25)
	w.Dispatch("agent", "m", held).OK()
	equal(t, []int64{w.View("m").Limits[0].Used, w.View("m").Limits[0].Held}, []int64{100, 0})

	overspend(w, "agent", "m", 1)
	w.Update("m", each(contract.Day, contract.MaxTokens, 99)).OK()
	wantOverdrawn(t, w.Invoke("agent", "m", free), "mission")
	w.Wait(dayMS)
	wantTokensLeft(w, 99)
}

func TestDelegatesFailuresAndIrreversibleActionsCountInLimits(t *testing.T) {
	w := start(t, forYears, each(contract.Day, contract.MaxFailures, 1), each(contract.Day, contract.MaxIrreversibleActions, 1))
	w.Delegate("agent", "m", "child").OK()
	for range 2 {
		w.Exec("child", "m", "rm a").OK()
		equal(t, w.Exec("agent", "m", "rm b").Is(api.CodeBudgetExhausted).Details.Field, "max_irreversible_actions")
		w.Report("child", "m", w.Invoke("child", "m", free).ID(), api.Failed).OK()
		w.Report("agent", "m", w.Invoke("agent", "m", free).ID(), api.Failed).OK()
		equal(t, w.Invoke("agent2", "m", free).Is(api.CodeBudgetExhausted).Details.Field, "max_failures")
		w.Wait(dayMS)
	}
}

func TestAGrantCanHaveACalendarMonth(t *testing.T) {
	grant := api.GrantSetArgs{Name: "agent", Grant: &api.Grant{Limits: []api.Limit{{Dimension: "tokens", Amount: 10, CalendarMonth: true}}}}
	w := start(t, forYears)
	w.Do("operator", api.OpGrantSet, grant).OK()
	wantTokensLeft(w, 10)
	waitUntil(w, "2027-01-31T23:59:59Z")
	w.Do("operator", api.OpGrantSet, grant).OK()
	wantTokensLeft(w, 0)
	w.Wait(1000)
	wantTokensLeft(w, 10)

	old := fsmtest.NewUnder(t, 1)
	old.Do("operator", api.OpGrantSet, grant).Is(api.CodeUpgradeRequired)
	old.Install(old.Mission("m", each(contract.Day, contract.MaxTokens, 1))).Is(api.CodeUpgradeRequired)
	old.Install(old.Mission("m", timeout(hourMS))).Is(api.CodeUpgradeRequired)
}

func TestApprovalTimeout(t *testing.T) {
	w := start(t, forYears, needs("bob", "*"), timeout(12*hourMS))
	ask := func(n int64) fsmtest.Answer { return w.Admit("agent", "m", spend(n)) }
	used, unused, rejected, unanswered := requestOf(ask(1)), requestOf(ask(2)), requestOf(ask(3)), requestOf(ask(4))
	w.Do("bob", api.OpActionReject, rejected).OK()
	w.Wait(15*60_000 - 1)
	ask(3).Is(api.CodeApprovalRejected)
	w.Wait(1)
	ask(3).Is(api.CodeApprovalRequired)
	w.Wait(fsmtest.Start + 12*hourMS - 1 - w.Now)
	w.Do("bob", api.OpActionApprove, used).OK()
	w.Do("bob", api.OpActionApprove, unused).OK()
	w.Wait(1)
	w.Do("bob", api.OpActionApprove, unanswered).Is(api.CodeRequestNotFound)
	w.Wait(12*hourMS - 2)
	ask(1).OK()
	w.Wait(1)
	ask(2).Is(api.CodeApprovalRequired)
	w.Update("m", timeout(contract.MaxApprovalTimeoutMS+1)).Is(api.CodeMissionInvalid)
}

func TestUnusedApprovalsDoNotCrowdOutWaitingCallers(t *testing.T) {
	w := start(t, forYears, needs("bob", "*"), timeout(7*dayMS))
	ask := func(n int64) fsmtest.Answer { return w.Admit("agent", "m", spend(n)) }
	for n := range int64(32) {
		w.Do("bob", api.OpActionApprove, requestOf(ask(n))).OK()
		w.Wait(1)
	}
	w.Wait(hourMS)
	for _, request := range []api.RequestArgs{requestOf(ask(100)), requestOf(ask(101)), requestOf(ask(102))} {
		w.Do("bob", api.OpActionApprove, request).OK()
	}
	ask(3).OK()
	ask(2).Is(api.CodeApprovalRequired)
}
