package crosscheck

import (
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

// Without its details, a decision does not show which rules asked.
func TestApprovalsOutlastAnErasedRetry(t *testing.T) {
	each := func(when string) []contract.RequiredApproval {
		return []contract.RequiredApproval{{Approver: "alice", When: when}, {Approver: "bob", When: when}}
	}
	for name, rules := range map[string][]contract.RequiredApproval{
		"a program":    each("program:touch"),
		"an exemption": each("effect:write"),
		"a group":      {{AnyOf: contract.GroupOf("alice", "bob"), Count: 2, When: "program:touch"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := fsmtest.New(t)
			w.SetPolicy(func(p *forecast.Policy) { p.RetentionMS = 3_600_000 }).OK()
			w.Install(w.Mission("m", func(m *contract.Mission) {
				m.RequiredApprovals, m.Exemptions = rules, []string{"command:git status"}
			})).OK()
			const line = "git status && touch a"
			for _, approver := range []string{"alice", "bob"} {
				id := w.Exec("agent", "m", line).Is(api.CodeApprovalRequired).Record.RequestID
				w.Do(approver, api.OpActionApprove, api.RequestArgs{MissionID: "m", RequestID: id}).OK()
			}
			w.Do("operator", api.OpDetailsErase, api.EraseArgs{MissionID: "m"}).OK()
			w.Exec("agent", "m", line).OK()
			accept(t, w, mark(w))
		})
	}
}
