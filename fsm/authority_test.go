package fsm_test

import (
	"fmt"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

type delegation = api.DelegationCreateArgs

func TestDelegationOnlyNarrows(t *testing.T) {
	w := start(t)
	w.Delegate("agent", "m", "child", func(d *delegation) {
		d.Classes, d.Scope, d.Budget, d.ExpiresAt = []string{"file.read"}, []string{"file:/app/*"}, map[string]int64{"max_tokens": 10}, new(w.Now+1000)
	}).OK()
	for _, widen := range []func(*delegation){
		func(d *delegation) { d.Classes = []string{"exec"} },
		func(d *delegation) { d.Scope = []string{"file:/app/**"} },
		func(d *delegation) { d.Budget = map[string]int64{"max_tokens": 11} },
		func(d *delegation) { d.ExpiresAt = new(w.Now + 1001) },
	} {
		w.Delegate("child", "m", "grandchild", widen).Is(api.CodeDelegationTooWide)
	}
	w.Delegate("child", "m", "agent2").Is(api.CodeKeyTaken)
	w.Delegate("child", "m", "grandchild").OK()
	w.Exec("grandchild", "m", "ls").Is(api.CodeClassNotAllowed)
	w.Admit("grandchild", "m", api.Action{Class: "file.read", Resource: "file:/app/a/b"}).Is(api.CodeOutOfScope)

	w.Invoke("child", "m", spend(4)).OK()
	w.Invoke("grandchild", "m", spend(4)).OK()
	equal(t, w.Invoke("grandchild", "m", spend(4)).Is(api.CodeBudgetExhausted).Details.Holder, "delegation:child")
	equal(t, tokens(w).Used, 8)
	w.Wait(1000)
	w.Invoke("grandchild", "m", spend(0)).Is(api.CodeDelegationEnded)
}

func TestDelegateStaysInItsMission(t *testing.T) {
	w := start(t)
	w.Install(w.Mission("other")).OK()
	w.Delegate("agent", "m", "child").OK()
	w.Delegate("agent", "other", "child", func(d *delegation) { d.Key = fsmtest.Key("twin") }).OK()
	w.Admit("child", "other", spend(1)).Is(api.CodeAgentNotParticipating)
	w.Dispatch("child", "other", w.Admit("twin", "other", spend(1)).ID()).Is(api.CodeAgentNotParticipating)
	w.Do("child", api.OpDelegationRevoke, api.DelegationRevokeArgs{MissionID: "other", Name: "child"}).Is(api.CodeForbidden)
	w.Read("child", api.Query{Route: api.RouteMission, Mission: "other"}).Is(api.CodeMissionNotFound)
}

func TestDelegationsAreCountedAndRevokedTogether(t *testing.T) {
	w := start(t, limit(contract.MaxDelegations, 3), limit(contract.MaxDelegationDepth, 2))
	w.Delegate("agent", "m", "a").OK()
	w.Delegate("a", "m", "b").OK()
	equal(t, w.Delegate("b", "m", "c").Is(api.CodeBudgetExhausted).Details.Field, "max_delegation_depth")
	w.Delegate("agent", "m", "c").OK()
	equal(t, w.Delegate("agent", "m", "d").Is(api.CodeBudgetExhausted).Details.Field, "max_delegations")

	running, waiting := w.Invoke("b", "m", spend(1)).ID(), w.Admit("b", "m", spend(1)).ID()
	revoke := api.DelegationRevokeArgs{MissionID: "m", Name: "a"}
	for _, name := range []string{"b", "c", "agent2", "bob"} {
		w.Do(name, api.OpDelegationRevoke, revoke).Is(api.CodeForbidden)
	}
	w.Do("agent", api.OpDelegationRevoke, revoke).OK()
	w.Dispatch("b", "m", waiting).Is(api.CodeAdmissionVoid)
	w.Admit("b", "m", spend(1)).Is(api.CodeDelegationEnded)
	equal(t, fsmtest.Result[api.ActionView](w.Read("b", api.Query{Route: api.RouteAction, Mission: "m", ID: running})).Stop, api.CodeDelegationEnded)
	w.Report("b", "m", running, api.Interrupted).OK()
	w.Delegate("agent", "m", "d").OK()
}

func TestDelegationDepthHasACap(t *testing.T) {
	w, parent := start(t), "agent"
	for depth := range 16 {
		child := fmt.Sprint("d", depth)
		w.Delegate(parent, "m", child).OK()
		parent = child
	}
	w.Delegate(parent, "m", "deeper").Is(api.CodeCapacityExceeded)
}

func TestNewVersionDropsDelegationsThatNoLongerFit(t *testing.T) {
	w := start(t)
	small := func(d *delegation) { d.Scope = []string{"file:/app/a"} }
	w.Delegate("agent", "m", "fits", small).OK()
	w.Delegate("agent", "m", "wide").OK()
	w.Delegate("agent2", "m", "orphan", small).OK()
	w.Update("m", func(m *mission) { m.ResourceScope, m.ParticipatingAgents = []string{"file:/app/*"}, []string{"agent"} }).OK()
	w.Admit("fits", "m", spend(1)).OK()
	w.Admit("wide", "m", spend(1)).Is(api.CodeDelegationEnded)
	w.Admit("orphan", "m", spend(1)).Is(api.CodeDelegationEnded)
}

const minute = 60_000

func TestHourlyLimitSurvivesARestart(t *testing.T) {
	hourly := []api.Limit{{Dimension: "tokens", Amount: 10, WindowMS: 60 * minute}}
	for holder, set := range map[string]func(*world){
		"tenant": func(w *world) { w.Do("operator", api.OpTenantLimits, api.LimitsArgs{Limits: hourly}).OK() },
		"grant:agent": func(w *world) {
			w.Do("operator", api.OpGrantSet, api.GrantSetArgs{Name: "agent", Grant: &api.Grant{Limits: hourly}}).OK()
		},
	} {
		w := start(t)
		w.Install(w.Mission("other")).OK()
		w.Delegate("agent", "m", "child").OK()
		set(w)
		w.Wait(minute)
		early := w.Invoke("child", "m", spend(10)).ID()
		var err error
		w.State, err = fsm.Restore(w.State.Snapshot())
		w.Must(err)
		w.Wait(58 * minute)
		set(w) // restating a limit refills nothing
		details := w.Invoke("agent", "other", spend(1)).Is(api.CodeBudgetExhausted).Details
		equal(t, []any{details.Holder, details.RetryAt}, []any{holder, fsmtest.Start + 60*minute})
		equal(t, w.Invoke("agent2", "m", spend(1)).Reply.OK, holder != "tenant")
		w.Wait(2 * minute)
		w.Invoke("agent", "m", spend(10)).OK()
		w.Report("executor", "m", early, api.NotRun).OK() // a refund for the last hour
		w.Invoke("agent", "m", spend(1)).Is(api.CodeBudgetExhausted)
	}
}

func TestHoldCountsInTheNextWindow(t *testing.T) {
	w := start(t)
	w.Do("operator", api.OpTenantLimits, api.LimitsArgs{Limits: []api.Limit{{Dimension: "max_tokens", Amount: 10, WindowMS: minute, OffsetMS: 1000}}}).OK()
	id := w.Admit("agent", "m", spend(10)).ID()
	w.Wait(1000)
	w.Invoke("agent", "m", spend(1)).Is(api.CodeBudgetExhausted)
	w.Dispatch("agent", "m", id).OK()
	w.Invoke("agent", "m", spend(1)).Is(api.CodeBudgetExhausted)
}

func TestGrantIsACeilingOverDelegatesToo(t *testing.T) {
	w := start(t)
	w.Delegate("agent", "m", "child").OK()
	waiting := w.Admit("child", "m", spend(1)).ID()
	grant := api.GrantSetArgs{Name: "agent", Grant: &api.Grant{Classes: []string{"file.read"}, Scope: []string{}}}
	w.Do("agent", api.OpGrantSet, grant).Is(api.CodeForbidden)
	w.Do("operator", api.OpGrantSet, grant).OK()
	w.Dispatch("child", "m", waiting).Is(api.CodeAdmissionVoid)
	w.Exec("child", "m", "ls").Is(api.CodeClassNotAllowed)
	equal(t, w.Admit("child", "m", spend(1)).Is(api.CodeOutOfScope).Details.Holder, "grant:agent")
}

func TestHaltStopsOneTenant(t *testing.T) {
	w := start(t)
	running, waiting := w.Invoke("agent", "m", spend(1)).ID(), w.Admit("agent", "m", spend(1)).ID()
	w.Do("alice", api.OpTenantHalt, api.ReasonArgs{}).Is(api.CodeForbidden)
	equal(t, fsmtest.Result[api.StopResult](w.Do("operator", api.OpTenantHalt, api.ReasonArgs{}).OK()).InFlight, []string{running})
	w.Admit("agent", "m", spend(1)).Is(api.CodeTenantHalted)
	w.Do("agent", api.OpActionExtend, api.ExtendArgs{MissionID: "m", AuthorizationID: running}).Is(api.CodeTenantHalted)
	w.AddTenant("other")
	w.Install(w.Mission("m")).OK()
	w.Admit("agent", "m", spend(1)).OK()
	w.Tenant = "dev"
	w.Do("operator", api.OpTenantResume, api.ReasonArgs{}).OK()
	w.Dispatch("agent", "m", waiting).Is(api.CodeAdmissionVoid)
	w.Admit("agent", "m", spend(1)).OK()
}

func TestOperatorCannotBecomeAPrincipal(t *testing.T) {
	w := start(t)
	add := func(name, key string, roles ...api.Role) fsmtest.Answer {
		return w.Do("operator", api.OpIdentityAdd, api.IdentityAddArgs{Name: name, Key: fsmtest.Key(key), Roles: roles})
	}
	rotation := api.NamedKey{Name: "alice", Key: fsmtest.Key("new")}
	w.Do("operator", api.OpIdentityRotate, rotation).Is(api.CodeForbidden)
	w.Do("operator", api.OpTenantCreate, api.TenantCreateArgs{Operator: rotation}).Is(api.CodeForbidden)
	w.Do("admin", api.OpTenantCreate, api.TenantCreateArgs{Operator: rotation}).Is(api.CodeTenantExists)
	add("mixed", "mixed", api.RoleAgent, api.RoleHuman).Is(api.CodeRolesInvalid)

	signed := w.Command("alice", api.OpIdentityRotate, rotation)
	w.Send(signed, nil).OK()
	w.Send(signed, nil).Is(api.CodeReplay)
	w.Cancel("alice", "m").Is(api.CodeKeyRetired)
	add("again", "alice", api.RoleHuman).Is(api.CodeKeyTaken)
	draft := w.Draft(w.Mission("m", func(m *mission) { m.ExpiresAt++ }))
	w.Do("authority", api.OpMissionInstall, w.Signed(draft)).Is(api.CodeWideningNotApproved)
	draft.Approver = "new"
	w.Do("authority", api.OpMissionInstall, w.Signed(draft)).OK()

	w.Do("operator", api.OpIdentityRevoke, api.IdentityRevokeArgs{Name: "alice"}).OK()
	w.Admit("agent", "m", spend(1)).Is(api.CodeMissionSuspended)
	add("alice", "fresh", api.RoleHuman).Is(api.CodeNameTaken)
	w.Do("operator", api.OpIdentityRevoke, api.IdentityRevokeArgs{Name: "operator"}).Is(api.CodeLastOperator)
}

func TestAgentsReadOnlyTheirOwnMissions(t *testing.T) {
	w := start(t)
	for _, id := range []string{"a", "b", "hidden"} {
		w.Install(w.Mission(id, func(m *mission) {
			if id == "hidden" {
				m.ParticipatingAgents = []string{"agent2"}
			}
		})).OK()
	}
	var seen []string
	for query := (api.Query{Route: api.RouteMissions, Limit: 2}); ; {
		page := fsmtest.Result[api.Page[api.MissionSummary]](w.Read("agent", query).OK())
		for _, m := range page.Items {
			seen = append(seen, m.MissionID)
		}
		if query.After = page.Next; page.Next == "" {
			break
		}
	}
	equal(t, seen, []string{"a", "b", "m"})
	id := w.Invoke("agent2", "hidden", spend(1)).ID()
	for _, route := range api.Routes() {
		query := api.Query{Route: route, Mission: "hidden", ID: id}
		open := route == api.RouteRosters || route == api.RouteFork || route == api.RouteTenant || route == api.RouteMissions
		if w.Read("agent", query).Reply.OK && !open || w.Read("unknown", query).Reply.OK {
			t.Errorf("%s shows too much", route)
		}
	}
}
