package crosscheck

import (
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

// remove asks to delete files that a restore point has, and to push to a branch.
func (f forger) remove() fsmtest.Answer {
	f.Finding(true, forecast.Hazard{Name: contract.HazardDiscardsWork, Extent: forecast.ExtentMany})
	return f.Ask("agent", api.OpAdmit, api.AdmitArgs{MissionID: "m", Action: api.Action{Class: "exec", Resource: "file:/app", Cost: contract.Cost{"cost_micros": 5}},
		Stakes: savedStakes()}, "rm -r src")
}

func savedStakes() *forecast.Stakes {
	return &forecast.Stakes{Paths: forecast.Paths{Root: "/app", Isolated: true}, Loss: &forecast.Loss{Files: 9, UniqueFiles: 3}, RestorePoint: fsmtest.RestorePoint, Push: forecast.PushBranch}
}

func TestForgedStakesAreRejected(t *testing.T) {
	const stakes = "command.body.args.stakes"
	admitted := func(f forger) { f.remove().OK() }
	approved := func(f forger) {
		f.Update("m", func(m *contract.Mission) {
			m.RequiredApprovals = []contract.RequiredApproval{{Approver: "bob", When: "*"}}
		}).OK()
		f.Do("bob", api.OpActionApprove, api.RequestArgs{MissionID: "m", RequestID: f.remove().Record.RequestID}).OK()
		f.remove().OK()
	}
	dispatched := func(f forger) {
		f.Do("executor", api.OpDispatch, api.DispatchArgs{MissionID: "m", AuthorizationID: f.remove().ID(), Stakes: savedStakes()}).OK()
	}
	for _, c := range []struct {
		name, reason string
		honest       func(forger)
		change       func(r object)
	}{
		{"another count of the same size", "", admitted, func(r object) { at(r, stakes+".loss")["unique_files"] = 9 }},
		{"a larger loss", "FORECAST", admitted, func(r object) { at(r, stakes+".loss")["commits"] = 7 }},
		{"no restore point", "FORECAST", admitted, func(r object) { delete(at(r, stakes), "restore_point") }},
		{"an unsaved file", "FORECAST", admitted, func(r object) { at(r, stakes+".loss")["unsaved_files"] = 1 }},
		{"the hook's settings", "FORECAST", admitted, func(r object) { at(r, stakes+".loss")["settings"] = true }},
		{"no measurement", "FORECAST", admitted, func(r object) { delete(at(r, stakes), "loss") }},
		{"the default branch", "FORECAST", admitted, func(r object) { at(r, stakes)["push"] = "default_branch" }},
		{"another hazard", "FORECAST", admitted, func(r object) {
			at(r, "assessment")["hazards"] = []object{{"name": "discards-work", "extent": "many"}, {"name": "publishes", "extent": "one"}}
		}},
		{"a larger charge", "FORECAST", admitted, func(r object) {
			at(r, "command.body.args.action.cost")["cost_micros"], at(r, "charge")["max_cost_micros"] = 5000, 5000
		}},
		{"an approval as it was", "", approved, func(object) {}},
		{"an approval with other paths", "APPROVAL", approved, func(r object) { at(r, stakes+".paths")["home"] = "/app" }},
		{"a dispatch as it was", "", dispatched, func(object) {}},
		{"a dispatch outside the sandbox", "DISPATCH", dispatched, func(r object) { delete(at(r, stakes+".paths"), "isolated") }},
		{"an executor that measured nothing", "DISPATCH", dispatched, func(r object) { delete(at(r, "command.body.args"), "stakes") }},
	} {
		t.Run(c.name, func(t *testing.T) {
			tryForgery(t, fsmtest.New(t), c.reason, func(f forger) { c.honest(f); f.edit(c.change) })
		})
	}
}
