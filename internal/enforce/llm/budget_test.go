package llm

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/enforce/llm/mock"
)

const dollar = 1_000_000

func TestBudgetIsAHardCap(t *testing.T) {
	runScenarios(t, map[string]func(*fixture){
		"only the concurrent calls whose holds fit pass":   onlyHoldsThatFit,
		"replicas share one cap, and nearly all is used":   oneCapForThreeGateways,
		"a call with no output limit has a bounded hold":   boundedHold,
		"a long prompt is held at the long-context price":  heldAtTheStep,
		"the output limit is lowered, and then refused":    loweredThenRefused,
		"a runaway costs no record for each call":          runaway,
		"the next call waits for the last to settle":       nextCallWaits,
		"calls wait for a slot in order":                   waitInOrder,
		"the wait is bounded":                              boundedWait,
		"a limit for each day caps too":                    dailyLimit,
		"an unlisted model is refused":                     unlistedModel,
		"an unlisted model is served where tokens are all": tokensOnly,
		"an unbounded call needs its class":                unboundedCall,
		"a dear call waits for approval":                   approval,
		"a credential has a budget of its own":             credentialBudget,
	})
}

func onlyHoldsThatFit(f *fixture) {
	f.install(350_000) // each call holds about 111,000
	arrived, release := f.holdAnswers()
	s := f.serve()
	var calls sync.WaitGroup
	for range 10 {
		calls.Go(func() { s.call(chatPath, chat(1000, "")).is(200) })
	}
	await(f.T, "seven calls to wait", func() bool { return s.gateway.queues.waiting() == 7 && len(arrived) == 3 })
	release()
	calls.Wait()
	for range 10 {
		if call := <-arrived; call.OutputLimit != 1000 {
			f.Errorf("a call that only had to wait was limited to %d tokens", call.OutputLimit)
		}
	}
	f.chargedTheBill()
}

func oneCapForThreeGateways(f *fixture) {
	f.install(5 * dollar)
	f.answers(mock.Answer{OutputTokens: 300, Delay: 5 * time.Millisecond})
	gateways := []served{f.serve(), f.serve(), f.serve()}
	var callers sync.WaitGroup
	for i := range 200 {
		callers.Go(func() {
			for {
				if a := gateways[i%3].call(chatPath, chat(2000, "")); a.status != http.StatusOK {
					a.refused("BUDGET_EXHAUSTED")
					return
				}
			}
		})
	}
	callers.Wait()
	f.chargedTheBill()
	if bill := f.provider.Bill().Micros; bill > 5*dollar || bill < 5*dollar*95/100 {
		f.Errorf("the bill is %d micros of a budget of $5", bill)
	}
	// Each caller may be refused once before its gateway knows, and the gateways may race for each hold.
	holds, denials := f.decisions()
	if f.Logf("%d micros, %d calls, %d journaled refusals", f.provider.Bill().Micros, len(holds), denials); denials > 200+3*len(holds) {
		f.Errorf("%d calls cost %d journaled refusals", len(holds), denials)
	}
}

func boundedHold(f *fixture) {
	f.install(100 * dollar)
	f.serve().call(chatPath, `{"model":"m","messages":[]}`).is(200)
	if holds, _ := f.decisions(); holds[0] < dollar || holds[0] > dollar+20_000 {
		f.Errorf("the hold is %d, and the model's longest answer costs $1", holds[0])
	}
}

func heldAtTheStep(f *fixture) {
	f.install(100 * dollar)
	f.config.Prices = nil
	const tokens = 300_000
	f.answers(mock.Answer{InputTokens: tokens})
	s := f.serve()
	s.call(chatPath, `{"model":"gpt-5.4","max_completion_tokens":16,"messages":[{"role":"user","content":"`+strings.Repeat("x", tokens)+`"}]}`).is(200)
	s.call(chatPath, `{"model":"gpt-5.4","max_completion_tokens":16,"messages":[{"role":"user","content":"`+strings.Repeat("x", tokens/2)+`"}]}`).is(200)
	if holds, _ := f.decisions(); holds[0] < 39*holds[1]/10 {
		f.Errorf("twice the prompt at twice the rate is held at %d, against %d", holds[0], holds[1])
	}
}

func loweredThenRefused(f *fixture) {
	f.install(100_000)
	f.answers(mock.Answer{OutputTokens: 5000})
	s := f.serve()
	limit, _ := strconv.ParseInt(s.call(chatPath, chat(5000, "")).is(200, `"length"`).header.Get(HeaderOutputLimit), 10, 64)
	if holds, _ := f.decisions(); limit != f.provider.Bill().OutputTokens || holds[0] > 100_000 || holds[0] <= 100_000-100 {
		f.Errorf("the limit is %d, the hold %d and the bill %+v", limit, holds[0], f.provider.Bill())
	}
	left := dollars(100_000-f.provider.Bill().Micros) + " left of its max_cost of $0.10"
	s.call(chatPath, chat(5000, "")).refused(left, `"code":"BUDGET_EXHAUSTED"`, "256 tokens")
	s.call("/anthropic/v1/messages", `{"model":"m","max_tokens":5000,"messages":[]}`).refused(left, `"type":"error"`)
	s.call("/gemini/v1beta/models/m:generateContent", `{"contents":[]}`).refused(left, `"code":400`)
	f.chargedTheBill()
}

func runaway(f *fixture) {
	f.install(1000)
	s := f.serve()
	for range 30 {
		s.call(chatPath, chat(1000, "")).refused("$0.001 left")
	}
	if _, denials := f.decisions(); denials != 1 {
		f.Errorf("%d refusals were journaled", denials)
	}
	f.install(dollar)
	s.call(chatPath, chat(1000, "")).is(200)
	f.cancelMission()
	for range 10 {
		s.call(chatPath, chat(1000, "")).refused("MISSION_CANCELLED")
	}
	if _, denials := f.decisions(); denials != 2 {
		f.Errorf("%d refusals were journaled, of two kinds", denials)
	}
	contains(f.T, s.call("/metrics", "").body, `cain_llm_refusals_total{code="BUDGET_EXHAUSTED"} 30`, `cain_llm_calls_total{model="openai/m",charged="usage"} 1`,
		fmt.Sprintf(`cain_llm_cost_micros_total{model="openai/m"} %d`, f.provider.Bill().Micros))
}

func nextCallWaits(f *fixture) {
	f.install(200_000, budget(contract.MaxConcurrency, 1))
	gateways := []served{f.serve(), f.serve()}
	for i := range 10 {
		if a := gateways[i%2].call(chatPath, chat(1000, "")).is(200); a.header.Get(HeaderOutputLimit) != "" {
			f.Errorf("call %d was limited", i)
		}
	}
	f.chargedTheBill()
}

func waitInOrder(f *fixture) {
	f.install(10*dollar, budget(contract.MaxConcurrency, 1))
	arrived, release := f.holdAnswers()
	s := f.serve()
	var calls sync.WaitGroup
	for i := range 6 {
		calls.Go(func() { s.call(chatPath, chat(300+i, "")).is(200) })
		await(f.T, "the call to arrive or wait", func() bool { return len(arrived) == 1 && s.gateway.queues.waiting() == int64(i) })
	}
	release()
	calls.Wait()
	for i := range int64(6) {
		if call := <-arrived; call.OutputLimit != 300+i {
			f.Errorf("call %d came in place %d", call.OutputLimit-300, i)
		}
	}
}

func boundedWait(f *fixture) {
	f.install(120_000)
	f.answers(mock.Answer{Interval: time.Hour})
	f.config.Wait = 200 * time.Millisecond
	s := f.serve()
	s.open(chatPath, chat(1000, streamed))
	s.call(chatPath, chat(1000, "")).refused("still running hold $0.11")
}

func dailyLimit(f *fixture) {
	f.install(contract.Unlimited, func(m *contract.Mission) {
		m.Limits = []contract.Limit{{Dimension: "max_cost_micros", Amount: 1000, Window: contract.Day}}
	})
	s := f.serve()
	s.call(chatPath, chat(1000, "")).refused("$0.001 left")
	s.call(chatPath, `{"model":"new","messages":[]}`).refused("MODEL_UNPRICED")
}

func unlistedModel(f *fixture) {
	f.install(1000 * dollar)
	f.serve().call(chatPath, `{"model":"new","messages":[]}`).refused("MODEL_UNPRICED", "openai/new", "--prices")
	if bill := f.provider.Bill(); bill.Requests != 0 {
		f.Errorf("the provider got %+v", bill)
	}
}

func tokensOnly(f *fixture) {
	f.install(contract.Unlimited, budget(contract.MaxTokens, 3000))
	f.answers(mock.Answer{OutputTokens: 5000})
	s := f.serve()
	s.call(chatPath, `{"model":"new","messages":[]}`).is(200)
	s.call(chatPath, `{"model":"new","messages":[]}`).refused("max_tokens")
	if bill := f.provider.Bill(); f.charged() != 0 || f.used(contract.MaxTokens) != bill.InputTokens+bill.OutputTokens || f.used(contract.MaxTokens) > 3000 {
		f.Errorf("%d tokens are charged for %+v", f.used(contract.MaxTokens), bill)
	}

	// A cap on the caller's own budget counts, although the mission has none.
	f.install(contract.Unlimited)
	f.config.Agent = nil
	f.serve().with("Authorization", "Bearer "+f.credential(dollar).Secret()).call(chatPath, `{"model":"new","messages":[]}`).refused("MODEL_UNPRICED", "delegation")
}

func unboundedCall(f *fixture) {
	f.install(100 * dollar)
	s := f.serve()
	const body = `{"model":"m","input":"x","tools":[{"type":"code_interpreter"}]}`
	s.call("/openai/v1/responses", body).refused("no bound", "model.unbounded")
	f.install(100*dollar, func(m *contract.Mission) {
		m.AllowedActionClasses = append(m.AllowedActionClasses, contract.ClassModelUnbounded)
	})
	s.call("/openai/v1/responses", body).is(200)
	f.chargedTheBill()
}

func approval(f *fixture) {
	f.install(100*dollar, func(m *contract.Mission) {
		m.RequiredApprovals = []contract.RequiredApproval{{Approver: "alice", When: "cost:cost_micros>=1000000"}}
	})
	s := f.serve()
	request := func() api.RequestArgs {
		var pending []api.RequestView
		await(f.T, "a request", func() bool {
			pending = must(client.Collect(f.alice.Requests(f.Context(), f.mission, api.RequestPending)))
			return len(pending) > 0
		})
		return api.RequestArgs{MissionID: f.mission, RequestID: pending[0].RequestID}
	}
	var dear sync.WaitGroup
	dear.Go(func() { s.call(chatPath, chat(10_000, "")).is(200) })
	asked := request()
	s.call(chatPath, chat(100, "")).is(200)
	if calls := f.provider.Bill().Calls; calls != 1 {
		f.Errorf("%d calls ran before the approval", calls)
	}
	must(f.alice.ApproveAction(f.Context(), asked))
	dear.Wait()

	dear.Go(func() { s.call(chatPath, chat(10_000, "")).refused("APPROVAL_REJECTED") })
	must(f.alice.RejectAction(f.Context(), request()))
	dear.Wait()

	f.config.Wait = 50 * time.Millisecond
	f.serve().call(chatPath, chat(9999, "")).refused("APPROVAL_REQUIRED", "alice")
	f.chargedTheBill()
}

func (f *fixture) credential(micros int64) client.Credential {
	return must(f.cluster.Client("agent").CreateCredential(f.Context(), api.DelegationCreateArgs{
		MissionID: f.mission, Name: "job", Executor: "executor", Budget: map[string]int64{"max_cost_micros": micros}})).Result
}

func credentialBudget(f *fixture) {
	f.install(100 * dollar)
	f.config.Agent = nil
	s, rich := f.serve(), f.credential(dollar)
	s.call(chatPath, chat(1000, "")).is(401, "credential")
	s.call("/openai/v1/models", "").is(401)
	s.with("Authorization", "Bearer "+f.credential(1000).Secret()).call(chatPath, chat(1000, "")).refused("delegation", "$0.001 left")
	s = s.with("Authorization", "Bearer "+rich.Secret())
	s.call("/openai/v1/models", "").is(200)
	s.call(chatPath, chat(1000, "")).is(200)
	f.chargedTheBill()

	f.answers(mock.Answer{Interval: time.Hour})
	stream := s.open(chatPath, chat(1000, streamed))
	must(f.alice.RevokeDelegation(context.Background(), api.DelegationRevokeArgs{MissionID: f.mission, Name: rich.Name}))
	contains(f.T, string(must(io.ReadAll(stream))), "DELEGATION_ENDED")
	s.call(chatPath, chat(1000, "")).refused("DELEGATION_ENDED")
	s.call("/openai/v1/models", "").refused("DELEGATION_ENDED")
}
