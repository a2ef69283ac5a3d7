//go:build browser

package console

import (
	"cmp"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
)

// TestBrowser follows one tenant from empty to 1,000 missions, and on to the loss of its cluster.
func TestBrowser(t *testing.T) {
	r := newFixture(t)
	b := openTab(t, "http://"+r.address())
	b.Do(chromedp.Navigate(r.server.Link()))
	b.Await(says("Live · 3 of 3 nodes"))
	b.Expect(`location.hash === "#/"`)
	for _, part := range []func(*fixture, *tab){emptyViews, populatedViews, contrast, thousandMissions, keyboard, liveStream, hostileText, overdraftAndExecutor, missionLimits, failover, connectionErrors} {
		part(r, b)
	}
}

func emptyViews(r *fixture, b *tab) {
	for path, text := range map[string]string{"": "is the leader, in term", "missions": "No missions yet", "decisions": "No decisions yet",
		"sessions": "No sessions yet", "waiting": "Nothing is waiting", "calibration": "No outcome has been scored"} {
		b.visit(path, text)
		b.Inspect("empty-" + cmp.Or(path, "overview"))
	}
	r.install(missionOf("update-docs", "Bring the manual up to date with the release"))
	b.visit("missions/update-docs", "No delegations", "Created")
	b.Inspect("empty-mission")
	b.visit("decisions/"+r.ask(r.agent, execIn("update-docs"), "sudo make install"), "No forecast", "matches the prohibited outcome")
	b.Inspect("empty-decision")
}

func populatedViews(r *fixture, b *tab) {
	m := missionOf("fix-build", "Make the build pass on main")
	m.Budget[contract.MaxActions], m.Budget[contract.MaxCostMicros] = 60, 7e6
	r.install(m)
	m = r.revise(m)
	for id, objective := range map[string]string{"upgrade-deps": "Upgrade the dependencies", "triage-bugs": "Reproduce and label new bug reports", "old-migration": "Move orders to the new schema"} {
		r.install(missionOf(id, objective))
	}
	must(r.alice.Cancel(r.t.Context(), "alice", "old-migration", "superseded"))
	tester := r.delegate(r.agent, "fix-build", "tester", 20)
	linter := r.delegate(tester, "fix-build", "linter", 5, "file:/srv/app/**")
	r.delegate(r.agent, "fix-build", "reviewer", 10, "read:file:/srv/app/**")
	for i := range 12 {
		r.run(r.agent, execIn("fix-build"), "go build ./...", []string{"write"}[:min(1, i%3)]...)
		r.run(r.agent, execIn("fix-build"), "cat go.mod")
		r.run(tester, execIn("fix-build"), "touch stamp", "write")
		r.run(r.agent, execIn("upgrade-deps"), "go mod tidy", "write")
		r.run(r.agent, execIn([]string{"upgrade-deps", "triage-bugs"}[i%2]), "git status")
	}
	r.abandon(execIn("upgrade-deps"), "go get -u ./...")
	r.run(r.agent, execIn("triage-bugs"), "git log --oneline -20")
	r.ask(r.agent, execIn("update-docs"), "cp manual.html /var/www/index.html")
	r.run(r.agent, execIn("update-docs"), "grep -rn TODO docs")
	r.run(linter, execIn("fix-build"), "go vet ./...")
	r.ask(r.agent, execIn("upgrade-deps"), "sudo apt-get install libssl-dev")
	index := r.run(r.agent, execIn("fix-build"), "rm -rf build && make", "delete", "write")
	r.run(r.agent, execIn("triage-bugs"), "cat logs/crash.txt")
	r.run(tester, execIn("fix-build"), "go test ./...")
	r.run(r.agent, execIn("fix-build"), "git commit -am 'Fix the flaky cache test'", "write")
	r.ask(r.agent, execIn("fix-build"), "git push origin main")
	r.run(r.agent, execIn("upgrade-deps"), "git diff go.mod")
	b.visit("", "git diff go.mod", "Approvals", "Unknown actions")
	b.Inspect("populated-overview")
	b.visit("missions/fix-build", "Tokens budget raised: 2,000,000 → 4,000,000", "Narrowed", "removed: http")
	b.Expect(`document.querySelector("[data-key=agent] [data-key=tester] [data-key=linter]")`)
	b.Inspect("populated-mission")
	b.visit("decisions/"+index, "rm -rf build && make", "Succeeded", "Verified by cainctl", "Blast radius", "Epistemic")
	b.Expect(`document.querySelectorAll("table.forecast tbody tr").length === 19`)
	b.Expect(`/^Privacy\s+Not modelled[^%]*$/.test(document.querySelector("[data-key=privacy]").innerText)`)
	b.Expect(`document.querySelectorAll(".signers .good").length >= 2`)
	b.Inspect("populated-decision")
}

func overdraftAndExecutor(r *fixture, b *tab) {
	r.install(missionOf("spender", "Spend too much"))
	args := execIn("spender")
	args.Executor = "executor"
	r.ask(r.agent, args, "git push origin spender")
	b.visit("waiting", "git push origin spender", "Executor")
	helper := r.delegate(r.agent, "spender", "helper", 5)
	must(helper.Outcome(r.t.Context(), api.OutcomeArgs{MissionID: "spender", AuthorizationID: "a" + r.ask(helper, execIn("spender"), "ls"),
		Status: api.Succeeded, Cost: contract.Cost{"tokens": 3e6}}))
	b.visit("missions/spender", "Overdrawn", "overdrawn its budget of tokens, so it admits nothing")
	b.Expect(`document.querySelector("[data-key=helper] .notice")`)
	b.visit("missions?q=spender", "Spend too much", "Overdrawn")
}

func missionLimits(r *fixture, b *tab) {
	m := missionOf("nightly", "Keep the dependencies fresh")
	m.Limits = []contract.Limit{{Dimension: "max_actions", Amount: 100, Window: contract.Day, OffsetMS: 12 * 36e5}, {Dimension: "max_cost_micros", Amount: 1e6, Window: contract.Month}}
	r.install(m)
	m.Limits[1].Amount, m.ApprovalTimeoutMS = 160e3, 12*36e5
	r.install(m)
	r.run(r.agent, execIn("nightly"), "ls")
	b.visit("missions/nightly", "$0.16 per month", "Resets", "Limit on cost per month lowered", "Approval timeout longer")
	b.Inspect("mission-limits")
	b.visit("missions?q=nightly", "100 per day", "$0.16 per month")
	b.Inspect("missions-limits")
}

// contrast checks that each text colour meets WCAG AA on each background that it is drawn on.
func contrast(_ *fixture, b *tab) {
	for _, scheme := range []string{"dark", "light"} {
		b.Look(1280, scheme)
		equal(b.t, "too faint in "+scheme, eval[string](b, `(() => {
			const probe = document.body.appendChild(document.createElement("i"));
			const light = (name) => {
				probe.style.color = "var(--" + name + ")";
				const [r, g, b] = getComputedStyle(probe).color.match(/\d+/g).map(c => c / 255).map(c => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
				return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
			};
			const tones = ["good", "warn", "bad"];
			const faint = [...["text", "quiet", "accent", ...tones].flatMap(foreground => ["page", "card", "well"].map(background => [foreground, background])), ...tones.map(foreground => [foreground, foreground + "-well"])]
				.filter(pair => Math.max(...pair.map(light)) / Math.min(...pair.map(light)) < 4.5);
			probe.remove();
			return faint.join(" ");
		})()`), "")
	}
}

func thousandMissions(r *fixture, b *tab) {
	const workers = 20
	var installs sync.WaitGroup
	for worker := range workers {
		installs.Go(func() {
			for i := worker; i < 995; i += workers {
				m := missionOf(fmt.Sprintf("ticket-%04d", i), fmt.Sprintf("Resolve support ticket %d", i))
				m.Budget[contract.MaxActions] = int64(1 + i%7)
				if r.install(m); i < 12 {
					r.run(r.agent, execIn(m.MissionID), "cat ticket.txt")
				}
			}
		})
	}
	installs.Wait()
	for name, texts := range map[string][]string{"overview": {"", "999"}, "missions": {"missions", "1,000 missions · page 1 of 40"},
		"mission": {"missions/ticket-0007", "Full"}, "decisions": {"decisions", "Older"}, "calibration": {"calibration", "Brier score"},
		"waiting": {"waiting", "cainctl approvals approve ", "--status not-run"}} {
		b.visit(texts[0], texts[1:]...)
		b.Inspect("thousand-" + name)
	}
	b.visit("decisions/"+r.run(r.agent, execIn("ticket-0994"), "curl https://example.com/ticket"), "Blast radius", "net:example.com")
	b.Inspect("thousand-decision")
}

func (b *tab) tabTo(condition string) {
	b.t.Helper()
	for range 80 {
		if b.Do(chromedp.KeyEvent(kb.Tab)); eval[bool](b, "(e => Boolean("+condition+"))(document.activeElement)") {
			b.Expect(`getComputedStyle(document.activeElement).outlineStyle === "solid"`)
			return
		}
	}
	b.t.Fatalf("Tab never reaches %s", condition)
}

func keyboard(r *fixture, b *tab) {
	b.visit("")
	b.tabTo(`e.textContent === "Missions"`)
	b.Do(chromedp.KeyEvent(kb.Enter))
	b.Await(says("page 1 of 40"))
	b.tabTo(`e.name === "q"`)
	b.Do(chromedp.KeyEvent("ticket-07"))
	b.Await(says("100 missions · page 1 of 4"))
	b.tabTo(`e.textContent === "Next"`)
	b.Do(chromedp.KeyEvent(kb.Enter))
	b.Await(says("page 2 of 4"))

	b.Do(chromedp.Reload())
	b.Await(says("page 2 of 4"))
	b.Expect(`document.querySelector("[name=q]").value === "ticket-07"`)
	b.tabTo(`e.textContent === "ticket-0745"`)
	scrolled := eval[float64](b, "scrollY")
	must(r.alice.Cancel(r.t.Context(), "alice", "ticket-0745", "done"))
	b.Await(`document.querySelector("[data-key=ticket-0745]").innerText.includes("Cancelled")`)
	b.Expect(fmt.Sprintf(`document.activeElement.textContent === "ticket-0745" && scrollY > 0 && Math.abs(scrollY - %f) < 2`, scrolled))
	b.Do(chromedp.KeyEvent(kb.Enter))
	b.Await(says("Resolve support ticket 745") + ` && document.title.startsWith("ticket-0745")`)

	b.visit("waiting")
	b.tabTo(`e.dataset.copy?.startsWith("cainctl approvals approve")`)
	b.Do(chromedp.KeyEvent(kb.Enter))
	b.Await(says("Copied"))
}

func liveStream(r *fixture, b *tab) {
	b.visit("decisions?verdict=deny", "sudo apt-get")
	b.Expect(`!document.querySelector("table .good") && document.querySelector("select").value === "deny"`)
	b.visit("decisions")
	b.Do(chromedp.Click("#pause"))
	b.Await(says("Paused"))
	var asks sync.WaitGroup
	for range 300 {
		asks.Go(func() { r.ask(r.agent, execIn("triage-bugs"), "sudo flood") })
	}
	asks.Wait()
	// The count of waiting items shows that the page has had its chance to update.
	r.ask(r.agent, execIn("triage-bugs"), "git push origin triage")
	b.Await(`document.querySelector(".count").textContent === "3"`)
	b.Expect("!" + says("sudo flood"))
	b.Do(chromedp.Click("#pause"))
	b.Await(says("git push origin triage"))
	b.Expect(`document.querySelectorAll("tbody tr").length === 50`)
}

func hostileText(r *fixture, b *tab) {
	paths := []string{"", "missions?q=hostile", "missions/hostile", "decisions", "waiting"}
	for _, index := range r.hostileMission() {
		paths = append(paths, "decisions/"+index)
	}
	for i, path := range paths {
		b.visit(path, "<img src=x onerror=pwned=1>", `\u202e`)
		b.Expect(`!window.pwned && !document.querySelector("main :is(img, script, b, [onload])")`)
		b.Expect(`!/[\x00-\x1f\u202e\u3164]/.test(document.querySelector("main").textContent)`)
		b.Inspect(fmt.Sprint("hostile-", i))
	}
}

func failover(r *fixture, b *tab) {
	b.ExpectFailures()
	b.visit("decisions")
	leader := r.Leader()
	r.Stop(leader)
	r.ask(r.agent, execIn("update-docs"), "echo after failover")
	b.Await(says("echo after failover") + " && " + says("Live · 2 of 3 nodes"))

	b.visit("", "Degraded", "No answer")
	r.Stop(r.Leader())
	b.Await(says("The cluster is unavailable") + " && " + says("stale, from") + " && " + says("echo after failover"))
	b.Inspect("lost")
	r.Restart(leader)
	r.ask(r.agent, execIn("update-docs"), "echo after recovery")
	b.Await(says("echo after recovery") + ` && !document.querySelector("#banner p, .stale, .notice")`)
}

func connectionErrors(r *fixture, b *tab) {
	b.visit("missions/none", string(api.CodeMissionNotFound))
	address := r.address()
	r.stop()
	b.Await(says("cainctl is not answering"))
	r.serve("auditor", address, -time.Minute)
	b.Await(says("lacks the console's secret"))
	eval[string](b, fmt.Sprintf("location.href = %q", r.server.Link()))
	b.Await(says("The read token has expired"))
}
