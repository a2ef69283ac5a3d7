package fsm_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

type (
	world   = fsmtest.World
	mission = contract.Mission
)

var spend = fsmtest.Spend

// start returns a world with the mission "m".
func start(t *testing.T, edits ...func(*mission)) *world {
	t.Helper()
	w := fsmtest.New(t)
	w.Install(w.Mission("m", edits...)).OK()
	return w
}

func limit(d contract.Dimension, n int64) func(*mission) { return func(m *mission) { m.Budget[d] = n } }

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func TestFirstFailingInstallRuleNamesTheRefusal(t *testing.T) {
	// Each case breaks its own rule and every later one that it can.
	type invalid struct {
		code    api.Code
		mission func(*mission)
		draft   func(*fsmtest.Draft)
	}
	rules := []invalid{
		{api.CodeMissionSignatureInvalid, nil, func(d *fsmtest.Draft) { d.Authority = "authority2" }},
		{api.CodeMissionExpired, func(m *mission) { m.ExpiresAt = fsmtest.Start }, nil},
		{api.CodeSuccessionInvalid, nil, func(d *fsmtest.Draft) { d.Succession.MissionID = "other" }},
		{api.CodeStaleBase, nil, func(d *fsmtest.Draft) { d.Succession.Seq++ }},
		{api.CodeMissionInvalid, func(m *mission) { m.ResourceScope = []string{"file:/a/../b"} }, nil},
		{api.CodeMissionIdentityChanged, func(m *mission) { m.Principal = "bob" }, nil},
		{api.CodeWideningNotApproved, nil, func(d *fsmtest.Draft) { d.Approver = "" }},
		{api.CodePlanInvalid, nil, func(d *fsmtest.Draft) { d.Planner = "authority" }},
		{api.CodePlanVersionStale, nil, func(d *fsmtest.Draft) { d.Plan.Version-- }},
		{api.CodePlanRewritesStarted, nil, func(d *fsmtest.Draft) { d.Plan.Steps[0].MaxUses-- }},
		{api.CodePlanOutsideContract, nil, func(d *fsmtest.Draft) { d.Plan.Steps[1].Resource = "file:/etc/**" }},
		{api.CodeOK, nil, nil},
	}
	w := start(t, limit(contract.MaxActions, 5))
	w.AddIdentity("authority2", api.RoleAuthority)
	w.Invoke("agent", "m", spend(1)).OK()
	for i, rule := range rules {
		m := w.Mission("m")
		for _, later := range rules[i:] {
			if later.mission != nil {
				later.mission(&m)
			}
		}
		draft := w.Draft(m)
		for _, later := range rules[i:] {
			if later.draft != nil {
				later.draft(&draft)
			}
		}
		equal(t, w.View("m").Seq, 1)
		w.Do("planner", api.OpMissionInstall, w.Signed(draft)).Is(rule.code)
	}

	rollback := w.Draft(w.Mission("m", limit(contract.MaxActions, 5)))
	rollback.Succession.Seq++
	equal(t, w.Do("planner", api.OpMissionInstall, w.Signed(rollback)).Is(api.CodeVersionRollback).Details.Seq, 1)
	w.Cancel("alice", "m").OK()
	rollback.Authority = "agent"
	w.Do("planner", api.OpMissionInstall, w.Signed(rollback)).Is(api.CodeMissionCancelled)
}

func TestApprovalMustCoverExactlyThisWidening(t *testing.T) {
	w := start(t, limit(contract.MaxActions, 5))
	for name, corrupt := range map[string]func(*fsmtest.Draft){
		"the authority's key": func(d *fsmtest.Draft) { d.Approver = "authority" },
		"an agent's key":      func(d *fsmtest.Draft) { d.Approver = "agent" },
		"another human":       func(d *fsmtest.Draft) { d.Approver, d.Approval.Approver = "bob", "bob" },
		"another name":        func(d *fsmtest.Draft) { d.Approval.Approver = "bob" },
		"a shorter list":      func(d *fsmtest.Draft) { d.Approval.Widened = nil },
		"a longer list":       func(d *fsmtest.Draft) { d.Approval.Widened = append(d.Approval.Widened, "objective:changed") },
		"another mission":     func(d *fsmtest.Draft) { d.Approval.MissionID = "x" },
		"another seq":         func(d *fsmtest.Draft) { d.Approval.Seq++ },
		"another base":        func(d *fsmtest.Draft) { d.Approval.PrevDigest = "" },
		"another version":     func(d *fsmtest.Draft) { d.Approval.NewDigest = d.Approval.PrevDigest },
	} {
		draft := w.Draft(w.Mission("m"))
		corrupt(&draft)
		if got := w.Do("authority", api.OpMissionInstall, w.Signed(draft)).Code; got != api.CodeWideningNotApproved {
			t.Errorf("%s: %s", name, got)
		}
	}
	narrower := w.Draft(w.Mission("m", limit(contract.MaxActions, 4)))
	narrower.Approver = ""
	w.Do("agent", api.OpMissionInstall, w.Signed(narrower)).Is(api.CodeForbidden)
	result := fsmtest.Result[api.InstallResult](w.Do("authority", api.OpMissionInstall, w.Signed(narrower)).OK())
	equal(t, result.Change, contract.Change{Classification: contract.Restricting, Widened: []string{}, Narrowed: []string{"budget.max_actions:lowered"}})
}

func TestFirstVersionWidensFromNothing(t *testing.T) {
	w := fsmtest.New(t)
	draft := w.Draft(w.Mission("m"))
	draft.Approval.Widened = []string{"mission:created:elsewhere"}
	w.Do("authority", api.OpMissionInstall, w.Signed(draft)).Is(api.CodeWideningNotApproved)
	w.Install(w.Mission("m", func(m *mission) { m.Tenant = "other" })).Is(api.CodeMissionIdentityChanged)
	w.Install(w.Mission("m", func(m *mission) { m.Principal = "agent" })).Is(api.CodeMissionInvalid)

	w.AddIdentity("both", api.RoleAuthority, api.RoleHuman)
	draft = w.Draft(w.Mission("m", func(m *mission) { m.Principal = "both" }))
	draft.Authority = "both"
	w.Do("both", api.OpMissionInstall, w.Signed(draft)).Is(api.CodePrincipalIsAuthority)
}

func TestMalformedMissionIsRefusedByValidation(t *testing.T) {
	w := fsmtest.New(t)
	for field, value := range map[string]string{"extra": "1", "dependencies": "null", "objective": "", "expires_at": `"soon"`} {
		var body map[string]json.RawMessage
		draft := w.Draft(w.Mission("m"))
		w.Must(cj1.Unmarshal(cj1.MustMarshal(draft.Mission), &body))
		if body[field] = json.RawMessage(value); value == "" {
			delete(body, field)
		}
		draft.Succession.NewDigest, _ = contract.DigestOf(contract.DomainMission, body)
		args := w.Signed(draft)
		args.Mission = w.Sign("authority", contract.DomainMission, body)
		equal(t, w.Do("authority", api.OpMissionInstall, args).Is(api.CodeMissionInvalid).Details.Field, field)
	}
}

func TestNewVersionCarriesUseOverAndVoidsAdmissions(t *testing.T) {
	w := start(t, limit(contract.MaxTokens, 100))
	w.Invoke("agent", "m", spend(60)).OK()
	waiting := w.Admit("agent", "m", spend(30)).ID()
	w.Update("m", limit(contract.MaxTokens, 50)).OK()
	equal(t, w.View("m").Budget["max_tokens"], api.Usage{Limit: 50, Used: 60})
	w.Dispatch("agent", "m", waiting).Is(api.CodeAdmissionVoid)
	w.Admit("agent", "m", spend(1)).Is(api.CodeBudgetExhausted)
	w.Admit("agent", "m", spend(0)).OK()
}

func TestRenewalDoesNotResumeASuspendedMission(t *testing.T) {
	w := start(t, func(m *mission) { m.ExpiresAt = fsmtest.Start + 1000 })
	w.Do("operator", api.OpMissionSuspend, api.MissionArgs{MissionID: "m"}).OK()
	w.Wait(1000)
	w.Admit("agent", "m", spend(1)).Is(api.CodeMissionExpired)
	w.Install(w.Mission("m")).OK()
	w.Admit("agent", "m", spend(1)).Is(api.CodeMissionSuspended)
	w.Do("operator", api.OpMissionResume, api.MissionArgs{MissionID: "m"}).Is(api.CodeForbidden)
	w.Do("alice", api.OpMissionResume, api.MissionArgs{MissionID: "m"}).OK()
	w.Admit("agent", "m", spend(1)).OK()
}

func TestOnlyThePrincipalOrAnApproverCancels(t *testing.T) {
	w := start(t)
	for _, name := range []string{"bob", "operator", "authority", "agent"} {
		w.Cancel(name, "m").Is(api.CodeCancellationInvalid)
	}
	for _, invalid := range []contract.Signed{
		w.Sign("alice", contract.DomainCancellation, contract.Cancellation{Approver: "alice", Cancel: "other/m"}),
		w.Sign("alice", contract.DomainPlanApproval, contract.Cancellation{Approver: "alice", Cancel: "dev/m"}),
		w.Sign("bob", contract.DomainCancellation, contract.Cancellation{Approver: "alice", Cancel: "dev/m"}),
	} {
		w.Do("alice", api.OpMissionCancel, api.CancelArgs{Cancellation: invalid}).Is(api.CodeCancellationInvalid)
	}
	w.Update("m", func(m *mission) { m.RequiredApprovals = []contract.RequiredApproval{{Approver: "bob", When: "never"}} }).OK()
	running, waiting := w.Invoke("agent", "m", spend(1)).ID(), w.Admit("agent", "m", spend(1)).ID()
	equal(t, fsmtest.Result[api.StopResult](w.Cancel("bob", "m").OK()), api.StopResult{InFlight: []string{running}, Voided: []string{waiting}})
	w.Dispatch("agent", "m", waiting).Is(api.CodeMissionCancelled)
	w.Do("agent", api.OpActionExtend, api.ExtendArgs{MissionID: "m", AuthorizationID: running}).Is(api.CodeMissionCancelled)
	w.Do("alice", api.OpMissionResume, api.MissionArgs{MissionID: "m"}).Is(api.CodeMissionCancelled)
	w.Report("agent", "m", running, api.Interrupted).OK()
}
