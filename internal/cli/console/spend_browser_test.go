//go:build browser

package console

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
)

func TestBrowserShowsModelSpend(t *testing.T) {
	r := newFixture(t)
	m := missionOf("label-tickets", "Label last year's tickets")
	m.AllowedActionClasses, m.ResourceScope, m.Budget = []string{contract.ClassModelCall}, []string{"model:**"}, contract.UnlimitedBudget()
	r.install(m)
	b := openTab(t, "http://"+r.address())
	b.Do(chromedp.Navigate(r.server.Link()))
	b.visit("missions/label-tickets", "Budgets")
	b.Expect(`!document.querySelector(".chart")`)

	call := func(model string, status api.OutcomeStatus, tokens, micros int64) {
		args := execIn(m.MissionID)
		args.Action, args.Executor = api.Action{Class: contract.ClassModelCall, Resource: "model:" + model}, "executor"
		must(r.Client("executor").Outcome(t.Context(), api.OutcomeArgs{MissionID: m.MissionID, AuthorizationID: "a" + r.ask(r.agent, args, ""),
			Status: status, Cost: contract.Cost{"tokens": tokens, "cost_micros": micros}}))
	}
	call("openai/small", api.Succeeded, 4000, 0)
	b.Await(says("Tokens by day"))
	call("openai/small", api.Failed, 0, 0)
	call("openai/small", api.Succeeded, 1000, 1e6)
	call("anthropic/large", api.Succeeded, 2000, 3e6)
	call("openai/<img src=x onerror=pwned=1>\u202e", api.Succeeded, 1, 0)
	b.Await(says("$4.00 and 7,001 tokens in 5 calls"))
	b.Expect(`!window.pwned && document.querySelector(".spending .escape") && !document.querySelector(".spending img")`)
	b.Expect(`/^openai.small\s+3\s+1\s+5,000\s+\$1.00$/.test(document.querySelector("[data-key='=openai/small']").innerText.trim())`)
	b.Expect(`((bars) => bars.length === 2 && bars[0].getBBox().height === 3 * bars[1].getBBox().height)(document.querySelectorAll(".chart rect"))`)
	b.Inspect("mission-spend")

	// A cluster's clock cannot be set back, so the days of a longer mission are given to the page itself.
	b.Expect(fmt.Sprintf(`import("/views/spend.js").then(({ spend }) => {
		const rows = [{ day: "", model: "", calls: 9, errors: 0, tokens: 9, cost_micros: 9e8 }];
		for (let day = 1; day <= 28; day += day %% 6 ? 1 : 2) for (let i = 0; i < 7; i++) {
			rows.push({ day: "2027-02-" + String(day).padStart(2, "0"), model: "openai/model-" + i, calls: 20, errors: 0, tokens: 5e4, cost_micros: 1e5 * (1 + day * (i + 2) %% 11) });
		}
		document.querySelector(%q).before(spend(rows));
		const chart = document.querySelector("body > section .chart");
		return chart.querySelectorAll("g").length === 28 && chart.querySelectorAll("rect").length === rows.length - 1;
	})`, "#foot"))
	b.Inspect("mission-spend-month")
}
