package fsm_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

// The ops and their arguments are literals here, since external clients hard-code them too.
func TestEachOpIsOpenToItsRolesAlone(t *testing.T) {
	type args = map[string]any
	const nonAgents = "operator authority planner alice bob executor auditor"
	version := start(t).Signed(fsmtest.Draft{Authority: "authority", Planner: "planner", Plan: contract.Plan{MissionID: "m"}})
	mission, request := args{"mission_id": "m"}, args{"mission_id": "m", "request_id": contract.Digest(nil)}
	ask := args{"mission_id": "m", "action": args{"class": "refund", "resource": "order:1"}}
	action, ended := args{"mission_id": "m", "authorization_id": "a0"}, args{"mission_id": "m", "authorization_id": "a0", "status": "NOT_RUN"}
	for op, c := range map[api.Op]struct {
		open string
		args any
	}{
		"tenant.create":        {"", args{"operator": args{"name": "new", "key": fsmtest.Key("new")}}},
		"tenant.halt":          {"operator", args{}},
		"tenant.resume":        {"operator", args{}},
		"tenant.limits":        {"operator", args{"limits": []args{{"dimension": "tokens", "amount": 1, "window_ms": minute, "offset_ms": 0}}}},
		"identity.add":         {"operator", args{"name": "new", "key": fsmtest.Key("new"), "roles": []string{"agent"}, "grant": args{"classes": []string{"exec"}, "scope": []string{"file:/**"}}}},
		"identity.rotate":      {"bob", args{"name": "bob", "key": fsmtest.Key("new")}},
		"identity.end_overlap": {"operator agent", args{"name": "agent"}},
		"identity.revoke":      {"operator", args{"name": "agent2"}},
		"grant.set":            {"operator", args{"name": "agent"}},
		"policy.set":           {"operator", args{"policy": forecast.DefaultPolicy()}},
		"mission.install":      {nonAgents, version},
		"mission.propose":      {nonAgents, version},
		"plan.amend":           {nonAgents, args{"mission_id": "m", "plan": version.Plan}},
		"mission.suspend":      {"operator alice", mission},
		"mission.resume":       {"alice", mission},
		"mission.complete":     {"alice", mission},
		"admit":                {"agent", ask},
		"invoke":               {"agent", ask},
		"dispatch":             {"agent executor", action},
		"action.extend":        {"agent executor", action},
		"action.charge":        {"agent executor", args{"mission_id": "m", "authorization_id": "a0", "cost": args{"bytes_egress": 1}}},
		"outcome":              {"agent executor", ended},
		"reconcile":            {"alice bob", ended},
		"action.approve":       {"alice bob", request},
		"action.reject":        {"alice bob", request},
		"delegation.create":    {"agent", args{"mission_id": "m", "name": "child", "key": fsmtest.Key("child")}},
		"fact.assert":          {"alice bob executor", args{"name": "f", "mission_id": "m", "valid_until": fsmtest.Start + 1, "evidence_digest": contract.Digest(nil)}},
		"fact.retract":         {"alice bob executor", args{"name": "f"}},
		"memory.release":       {"alice bob", args{"resource": "memory:x"}},
		"audit.mark":           {"auditor", args{}},
	} {
		// The criterion keeps the mission from being completed before every role has been tried.
		w := start(t, func(m *contract.Mission) { m.SuccessCriteria = []string{"done"} })
		for name := range strings.FieldsSeq(nonAgents + " agent") {
			// Whatever else the op answers, a known caller's command is journaled.
			answer := w.Do(name, op, c.args)
			if open := slices.Contains(strings.Fields(c.open), name); answer.Record == nil || open == (answer.Code == api.CodeForbidden) {
				t.Errorf("%s from %s: %s (%s)", op, name, answer.Code, answer.Message)
			}
		}
	}
}
