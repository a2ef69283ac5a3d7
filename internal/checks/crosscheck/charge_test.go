package crosscheck

import (
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

// raise has the cluster raise a new action's charge to 10 bytes, and rewrites that record for another total, with nothing left.
func (f forger) raise(total int64, edit func(*contract.Mission)) {
	f.Update("m", edit).OK()
	f.Charge("agent", "m", f.running(), 10).OK()
	f.edit(func(r object) {
		at(r, "command.body.args.cost")["bytes_egress"], at(r, "charge")["max_bytes_egress"] = total, total
		at(r, "result.cost")["bytes_egress"], at(r, "result.left")["bytes_egress"] = total, 0
	})
}

func (f forger) running() string { return f.Invoke("agent", "m", fsmtest.Spend(1)).ID() }

func TestForgedChargesFail(t *testing.T) {
	budget := func(m *contract.Mission) { m.Budget[contract.MaxBytesEgress] = 50 }
	hourly := func(m *contract.Mission) {
		m.Limits = []contract.Limit{{Dimension: "max_bytes_egress", Amount: 50, Window: contract.Hour}}
	}
	edited := func(change func(object)) func(forger) {
		return func(f forger) { f.raise(50, budget); f.edit(change) }
	}
	for _, c := range []struct {
		name, reason string
		forge        func(forger)
	}{
		{"one that just fits", "", func(f forger) { f.raise(50, budget) }},
		{"past the budget", "OVERSPEND", func(f forger) { f.raise(51, budget) }},
		{"past a limit", "OVERSPEND", func(f forger) { f.raise(51, hourly) }},
		{"just below a rule", "", func(f forger) { f.raise(49, approvals("bob", "cost:bytes_egress>=50")) }},
		{"past an approval rule", "APPROVAL", func(f forger) { f.raise(50, approvals("bob", "cost:bytes_egress>=50")) }},
		{"past a prohibition", "PROHIBITED", func(f forger) { f.raise(50, prohibits("cost:bytes_egress>=50", contract.SeverityLow)) }},
		{"with a wrong remainder", "ACCOUNTING", func(f forger) { f.raise(49, budget) }},
		{"with a wrong charge", "ACCOUNTING", edited(func(r object) { at(r, "charge")["max_bytes_egress"] = 10 })},
		{"of another cost", "MALFORMED", edited(func(r object) { at(r, "command.body.args.cost")["tokens"] = 5 })},
		{"by another agent", "FORBIDDEN", edited(func(r object) { r["actor"], at(r, "command")["key"] = "agent2", fsmtest.Key("agent2") })},
		{"after its agent left the mission", "DISPATCH", func(f forger) {
			f.raise(50, budget)
			f.Update("m", func(m *contract.Mission) { m.ParticipatingAgents = []string{"agent2"} }).OK()
			f.reorder()
		}},
		{"after a suspension", "STATUS", func(f forger) {
			f.raise(50, budget)
			f.Do("alice", api.OpMissionSuspend, api.MissionArgs{MissionID: "m"}).OK()
			f.reorder()
		}},
	} {
		t.Run(c.name, func(t *testing.T) { tryForgery(t, fsmtest.New(t), c.reason, c.forge) })
	}
}
