package fsm_test

import (
	"fmt"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

func requestOf(answer fsmtest.Answer) api.RequestArgs {
	return api.RequestArgs{MissionID: "m", RequestID: fsmtest.Result[api.AdmitResult](answer.Is(api.CodeApprovalRequired)).RequestID}
}

func TestApprovalIsBoundAndConsumedOnce(t *testing.T) {
	w := start(t, needs("alice", "program:git.push"), needs("bob", "effect:network"))
	push := func(agent string) fsmtest.Answer { return w.Exec(agent, "m", "git push") }
	request := requestOf(push("agent"))
	query := api.Query{Route: api.RouteRequest, Mission: "m", ID: request.RequestID}
	equal(t, fsmtest.Result[api.RequestView](w.Read("alice", query)).Summary, "git push")
	w.Read("agent2", query).Is(api.CodeRequestNotFound)

	w.AddIdentity("carol", api.RoleHuman)
	for _, name := range []string{"agent", "operator", "carol"} {
		w.Do(name, api.OpActionApprove, request).Is(api.CodeForbidden)
	}
	w.Do("alice", api.OpActionApprove, request).OK()
	w.Do("alice", api.OpActionApprove, request).OK()
	equal(t, requestOf(push("agent")), request)
	_, waiting := w.State.Read("dev", fsmtest.Key("agent"), query, w.Now)
	w.Do("bob", api.OpActionApprove, request).OK()
	_, stillWaiting := w.State.Read("dev", fsmtest.Key("agent"), query, w.Now)
	equal(t, []bool{waiting, stillWaiting}, []bool{true, false})

	push("agent2").Is(api.CodeApprovalRequired)
	w.Exec("agent", "m", "git push --force").Is(api.CodeApprovalRequired)
	push("agent").OK()
	push("agent").Is(api.CodeApprovalRequired)
}

func TestApprovalDoesNotOverrideLaterChanges(t *testing.T) {
	for want, change := range map[api.Code]func(*world, api.RequestArgs){
		api.CodeApprovalRequired: func(w *world, _ api.RequestArgs) { w.Update("m", limit(contract.MaxActions, 9)).OK() },
		api.CodeApprovalRejected: func(w *world, r api.RequestArgs) { w.Do("bob", api.OpActionReject, r).OK() },
		api.CodeBudgetExhausted:  func(w *world, _ api.RequestArgs) { w.Invoke("agent", "m", spend(1)).OK() },
		api.CodeIdentityNotFound: func(w *world, _ api.RequestArgs) {
			w.Do("operator", api.OpIdentityRevoke, api.IdentityRevokeArgs{Name: "bob"}).OK()
		},
	} {
		w := start(t, needs("bob", "cost:tokens>=10"), limit(contract.MaxTokens, 10))
		request := requestOf(w.Admit("agent", "m", spend(10)))
		w.Do("bob", api.OpActionApprove, request).OK()
		change(w, request)
		w.Admit("agent", "m", spend(10)).Is(want)
	}
	w := start(t, needs("bob", "*"))
	w.Do("bob", api.OpActionApprove, requestOf(w.Admit("agent", "m", spend(1)))).OK()
	w.Wait(15 * 60_000)
	w.Admit("agent", "m", spend(1)).Is(api.CodeApprovalRequired)
}

func TestReconciledAdmissionCannotBeReplayed(t *testing.T) {
	w := start(t)
	id := w.Admit("agent", "m", spend(10)).ID()
	captured := w.Command("agent", api.OpDispatch, api.DispatchArgs{MissionID: "m", AuthorizationID: id, DispatchOptions: api.DispatchOptions{LeaseMS: 10}})
	w.Send(captured, nil).OK()
	report := api.ReconcileArgs{MissionID: "m", AuthorizationID: id, Status: api.NotRun}
	w.Do("bob", api.OpReconcile, report).Is(api.CodeStillRunning)
	w.Wait(10)
	w.Do("agent", api.OpReconcile, report).Is(api.CodeForbidden)
	w.Do("bob", api.OpReconcile, report).OK()
	w.Send(captured, nil).Is(api.CodeReplay)
	w.Dispatch("agent", "m", id).Is(api.CodeAlreadyDispatched)
	equal(t, tokens(w).Used, 0)
}

func TestUnknownActionsAreCappedAndStayCharged(t *testing.T) {
	w := start(t)
	for range 1100 {
		w.Invoke("agent", "m", spend(1)).OK()
	}
	w.Wait(api.DefaultLeaseMS)
	equal(t, w.Records[len(w.Records)-1].Kind, api.KindContinued)
	equal(t, w.View("m").UnknownActions, 1000)
	equal(t, tokens(w).Used, 1100)
}

func TestProposalAwaitsItsPrincipal(t *testing.T) {
	w := start(t, limit(contract.MaxActions, 0))
	draft := w.Draft(w.Mission("m"))
	draft.Approver = ""
	w.Do("authority", api.OpMissionPropose, w.Signed(draft)).OK()
	w.Admit("agent", "m", spend(1)).Is(api.CodeBudgetExhausted)
	query := api.Query{Route: api.RouteProposal, Mission: "m"}
	w.Read("agent", query).Is(api.CodeForbidden)
	version := fsmtest.Result[api.ProposalView](w.Read("alice", query).OK()).Version
	version.Approval = new(w.Sign("alice", contract.DomainApproval, draft.Approval))
	w.Do("alice", api.OpMissionInstall, version).OK()
	w.Admit("agent", "m", spend(1)).OK()
	w.Read("alice", query).Is(api.CodeNotFound)
}

func TestAnAgentCannotEvictAnActionThatAwaitsAnExecutor(t *testing.T) {
	w := start(t)
	supervised := api.AdmitArgs{MissionID: "m", Action: spend(0), Executor: "executor"}
	first := w.Ask("agent", api.OpInvoke, supervised).ID()
	for range 1000 {
		w.Ask("agent", api.OpInvoke, supervised).OK()
	}
	w.Wait(api.DefaultLeaseMS)
	w.Admit("agent", "m", spend(0)).Is(api.CodeCapacityExceeded)
	w.Report("executor", "m", first, api.Succeeded, costing(5000)).OK()
	equal(t, tokens(w).Used, 5000)
}

func TestApprovalIsDiscardedWhenTheActionMovesToAnotherStep(t *testing.T) {
	w := fsmtest.New(t)
	w.Install(w.Mission("m"), contract.Step{ID: "a", Class: "file.read", MaxUses: 9, Approvers: []string{"bob"}},
		contract.Step{ID: "b", Class: "file.read", MaxUses: 9, Approvers: []string{"alice"}}).OK()
	under := func(step string) fsmtest.Answer {
		return w.Ask("agent", api.OpInvoke, api.AdmitArgs{MissionID: "m", Action: spend(1), Step: step})
	}
	w.Do("bob", api.OpActionApprove, requestOf(under("a"))).OK()
	under("b").Is(api.CodeApprovalRequired)
	under("a").Is(api.CodeApprovalRequired)
}

func openRequests(w *world) int {
	return len(fsmtest.Result[api.Page[api.RequestView]](w.Read("bob", api.Query{Route: api.RouteRequests, Status: "PENDING", Limit: 1000})).Items)
}

func TestTheOldestUnansweredRequestMakesRoom(t *testing.T) {
	w := start(t, needs("bob", "*"))
	other := requestOf(w.Admit("agent2", "m", spend(0)))
	w.Do("bob", api.OpActionApprove, requestOf(w.Admit("agent", "m", spend(0)))).OK()
	oldest := requestOf(w.Admit("agent", "m", spend(1)))
	for i := range int64(100) {
		requestOf(w.Admit("agent", "m", spend(2+i)))
	}
	equal(t, openRequests(w), 1+31)
	w.Do("bob", api.OpActionApprove, oldest).Is(api.CodeRequestNotFound)
	w.Do("bob", api.OpActionApprove, other).OK()

	// A caller that was still waiting asks again, and must not displace another that may be.
	w.Admit("agent", "m", spend(1)).Is(api.CodeCapacityExceeded)
	w.Wait(5 * 60_000)
	requestOf(w.Admit("agent", "m", spend(1)))
	w.Admit("agent", "m", spend(0)).OK()
}

func TestAFullMissionTakesRoomFromTheAgentWithTheMostRequests(t *testing.T) {
	w := start(t, needs("bob", "*"))
	for i := range 8 {
		name := fmt.Sprint("busy", i)
		w.AddIdentity(name, api.RoleAgent)
		w.Update("m", func(m *mission) { m.ParticipatingAgents = append(m.ParticipatingAgents, name) }).OK()
	}
	first := requestOf(w.Admit("agent", "m", spend(0)))
	for i := range 8 * 32 {
		requestOf(w.Admit(fmt.Sprint("busy", i%8), "m", spend(int64(i))))
	}
	requestOf(w.Admit("agent2", "m", spend(0)))
	equal(t, openRequests(w), 256)
	w.Do("bob", api.OpActionApprove, first).OK()
}

func TestRejectionsStayInForceAndBlockNoOtherRequest(t *testing.T) {
	w := start(t, needs("bob", "*"))
	for i := range int64(257) {
		w.Do("bob", api.OpActionReject, requestOf(w.Admit("agent", "m", spend(i)))).OK()
	}
	w.Admit("agent", "m", spend(1)).Is(api.CodeApprovalRejected)
	w.Admit("agent", "m", spend(0)).Is(api.CodeApprovalRequired)
}

func TestAnApprovalFitsOnlyTheExecutorThatWasNamed(t *testing.T) {
	w := start(t, needs("bob", "*"))
	ask := func(executor string) fsmtest.Answer {
		return w.Ask("agent", api.OpInvoke, api.AdmitArgs{MissionID: "m", Action: spend(1), Executor: executor})
	}
	shown := func(request api.RequestArgs) (api.RequestArgs, string) {
		view := fsmtest.Result[api.RequestView](w.Read("bob", api.Query{Route: api.RouteRequest, Mission: "m", ID: request.RequestID}))
		request.OpenedSeq = view.OpenedSeq
		return request, view.Executor
	}
	with, executor := shown(requestOf(ask("executor")))
	equal(t, executor, "executor")
	w.Do("bob", api.OpActionApprove, with).OK()
	without, executor := shown(requestOf(ask("")))
	equal(t, []string{executor, without.RequestID}, []string{"", with.RequestID})

	w.Do("bob", api.OpActionApprove, with).Is(api.CodeRequestNotFound) // signed while the first was on the screen
	w.Do("bob", api.OpActionApprove, without).OK()
	ask("").OK()
	w.Do("bob", api.OpActionReject, requestOf(ask(""))).OK()
	ask("executor").Is(api.CodeApprovalRejected)
}
