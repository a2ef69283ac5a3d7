//go:build manual

package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/testkit/authenticator"
)

// This file checks what each section of the production guide promises. The 500 tickets that wait for six hours
// need a clock that can be moved, so internal/enforce/mcp tests them, with the guide's mission and map.

const paid = `"paid"`

func (c *company) nodesStart() {
	for _, port := range []string{"7400", "7402", "7404"} {
		c.awaitOK(c.addresses.Replace("http://127.0.0.1:" + port + "/readyz"))
	}
}

func (c *company) keysAreApart() {
	keys, err := filepath.Glob(filepath.Join(c.home, "*/keys/*"))
	check(c.t, err)
	for _, key := range keys {
		if owner := filepath.Base(filepath.Dir(filepath.Dir(key))); owner != "prod" && strings.TrimSuffix(filepath.Base(key), ".pub") != owner {
			c.t.Errorf("%s holds %s", owner, key)
		}
	}
	c.expect(c.must("cainctl --profile ci whoami"), "ci (agent)")
}

func (c *company) enrol(name string) {
	link := regexp.MustCompile(approvalsURL + `/#/acme/enrol/` + name + `/[\w-]+`).FindString(c.printed)
	check(c.t, authenticator.New(name, approvalsURL).Enrol(c.t.Context(), c.client("page"), link))
}

func (c *company) managersEnrol() {
	for _, name := range []string{"ann", "bob", "eve"} {
		c.enrol(name)
	}
}

func (c *company) refund(ticket string, customer int, dollars string) string {
	return c.post("http://127.0.0.1:9001/mcp", ticket, fmt.Sprintf(
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"refund","arguments":{"customer":%d,"order":7,"iban":"XX-private","amount":%s}}}`, customer, dollars))
}

// ask makes a call that must wait, and returns its request.
func (c *company) ask(ticket string, customer int, dollars string) api.RequestArgs {
	c.t.Helper()
	answer := c.refund(ticket, customer, dollars)
	c.expect(answer, "APPROVAL_REQUIRED")
	pending, err := client.Collect(c.client("page").Requests(c.t.Context(), "", api.RequestPending))
	check(c.t, err)
	for _, r := range pending {
		if r.Action.Resource == fmt.Sprintf("customer:%d/7", customer) {
			return api.RequestArgs{MissionID: r.MissionID, RequestID: r.RequestID, OpenedSeq: r.OpenedSeq}
		}
	}
	c.t.Fatalf("no request waits after %s", answer)
	return api.RequestArgs{}
}

func (c *company) approveByPasskey(name string, request api.RequestArgs) error {
	page := c.client("page")
	command, err := page.Unsigned(api.OpActionApprove, request)
	check(c.t, err)
	_, err = page.Relay(c.t.Context(), authenticator.New(name, approvalsURL).Sign(command))
	return err
}

func (c *company) refundsAreGoverned() {
	ticket := c.variable("ticket")
	c.expect(c.refund(ticket, 42, "100"), paid)
	c.expect(c.refund(ticket, 43, "1"), "OUT_OF_SCOPE")
	c.expect(c.refund(ticket, 42, "150.01"), "BUDGET_EXHAUSTED")

	request := c.ask(ticket, 42, "100.01")
	c.eventually("a notice with the amount and the link", func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return strings.Contains(c.notices, "$100.01") && strings.Contains(c.notices, approvalsURL+"/#/acme/"+strings.TrimPrefix(request.RequestID, "sha256:"))
	})
	for _, name := range []string{"alice", "olga", "author", "audit", "helpdesk", "gateway", "page"} {
		_, err := c.client(name).ApproveAction(c.t.Context(), request)
		c.expect(name+": "+fmt.Sprint(err), "FORBIDDEN")
	}
	c.printed += c.must("cainctl identity passkey invite sam --url " + approvalsURL)
	c.enrol("sam")
	c.expect(fmt.Sprint(c.approveByPasskey("sam", request)), "FORBIDDEN")
	check(c.t, c.approveByPasskey("ann", request))
	c.expect(c.refund(ticket, 42, "100.01"), paid)
	c.expect(c.refund(ticket, 42, "100.01"), "BUDGET_EXHAUSTED")

	// These leave $150 of the day's $2,000.
	large := c.reissue("ticket", "customer:42", "customer:50", "$250", "$2000")
	c.largeTicket = large
	for name, dollars := range map[string]string{"bob": "1000", "eve": "649.99"} {
		check(c.t, c.approveByPasskey(name, c.ask(large, 50, dollars)))
		c.expect(c.refund(large, 50, dollars), paid)
	}
	c.expect(c.refund(large, 50, "150.01"), "BUDGET_EXHAUSTED", "day")
	check(c.t, c.approveByPasskey("ann", c.ask(large, 50, "149"))) // it is left unused
	if n := c.refunds.Load(); n != 4 {
		c.t.Fatalf("the shop paid %d refunds, want 4", n)
	}
}

// spend calls a model until the gateway refuses, and checks the provider's bill against a cap.
func (c *company) spend(credential string, dollars float64) {
	c.t.Helper()
	const dollarsPerToken = 50e-6
	before, answer := c.tokens.Load(), ""
	for range 90 {
		answer = c.post(c.variable("OPENAI_BASE_URL")+"/chat/completions", credential,
			`{"model":"gpt-6-astra","max_completion_tokens":100000,"messages":[{"role":"user","content":"hello"}]}`)
		if !strings.HasPrefix(answer, "200") {
			break
		}
	}
	c.expect(answer, "BUDGET_EXHAUSTED")
	if bill := float64(c.tokens.Load()-before) * dollarsPerToken; bill > dollars || bill < dollars-0.5 {
		c.t.Fatalf("the provider billed $%.4f, want just under $%.2f", bill, dollars)
	}
}

func (c *company) theNightIsCapped() {
	c.spend(c.variable("OPENAI_API_KEY"), 50)
	c.spend(c.reissue("OPENAI_API_KEY"), 0)
}

func (c *company) aPullRequestIsConfined() {
	job := func(credential, folder, command string) string {
		return fmt.Sprintf("(export CAIN_PROFILE=~/job CAIN_CREDENTIAL=%s; cd ~/checkouts/%s && %s)", credential, folder, command)
	}
	c.expect(read(c.t, filepath.Join(c.home, "checkouts/pr-12/review.txt")), "reviewed")
	c.must("mkdir checkouts/pr-13")
	other := c.reissue("pr", "pr-12", "pr-13", "actions=100", "actions=2")
	c.refused(job("$pr", "pr-12", "cainctl exec -- touch ../pr-13/x"), "OUT_OF_SCOPE")
	c.refused(job("$pr", "pr-13", "cainctl exec -- touch x"), "OUT_OF_SCOPE")
	if _, err := os.Stat(filepath.Join(c.home, "checkouts/pr-13/x")); err == nil {
		c.t.Fatal("one pull request wrote in another's folder")
	}
	c.spend(c.variable("pr"), 5)
	c.must(job(other, "pr-13", "cainctl exec -- touch x && cainctl exec -- touch y"))
	c.refused(job(other, "pr-13", "cainctl exec -- touch z"), "BUDGET_EXHAUSTED")

	c.must("sed 's/200.day/900\\/day/' prs.yaml > wider.yaml")
	c.refused("cainctl --profile ci mission apply wider.yaml --propose", "authority")
}

func (c *company) recordsAreComplete() {
	for _, row := range []string{`\$100\.01 .*ann`, `\$1,?000\.00 .*bob`, `\$649\.99 .*eve`, `helpdesk .*\$1,?850\.00`, `scheduler .*\$49\.`} {
		if !regexp.MustCompile(row).MatchString(c.printed) {
			c.t.Fatalf("no report has the row %s:\n%s", row, c.printed)
		}
	}
	c.must("cainctl cluster backup --check ./*.cain --trust audit/trust.json")
	c.mu.Lock()
	told := c.notices
	c.mu.Unlock()
	if strings.Contains(told+read(c.t, filepath.Join(c.home, "journal.jsonl")), "XX-private") {
		c.t.Fatal("a notice or the export has a hidden argument")
	}
	c.must("cainctl --profile audit journal export --out erased.jsonl")
	for file, want := range map[string]bool{"journal.jsonl": true, "erased.jsonl": false} {
		if has := regexp.MustCompile(`order\\*":7`).MatchString(read(c.t, filepath.Join(c.home, file))); has != want {
			c.t.Fatalf("%s has a refund's arguments: %t, want %t", file, has, want)
		}
	}
}

func (c *company) theNewPasskeyAnswers() {
	c.enrol("eve2")
	ticket := c.largeTicket
	request := c.ask(ticket, 50, "149") // Ann's approval ended with the old version
	if c.approveByPasskey("eve", request) == nil {
		c.t.Fatal("the lost passkey approved")
	}
	check(c.t, c.approveByPasskey("eve2", request))
	c.expect(c.refund(ticket, 50, "149"), paid)
	// The first ticket's credential still works, and has $49.99, but the day has $1.
	c.expect(c.refund(c.variable("ticket"), 42, "1"), paid)
	c.expect(c.refund(c.variable("ticket"), 42, "0.01"), "BUDGET_EXHAUSTED", "day")
}

func (c *company) theSuccessorsMissionsWork() {
	c.expect(c.refund(c.variable("ticket"), 42, "1"), "401")
	c.expect(c.refund(c.reissue("ticket", "refunds", "refunds-2"), 42, "100"), paid)
	c.spend(c.reissue("OPENAI_API_KEY", "nightly", "nightly-2"), 50)
	c.must("cainctl --profile audit journal export --out last.jsonl && cainctl verify last.jsonl --trust audit/trust.json")
}
