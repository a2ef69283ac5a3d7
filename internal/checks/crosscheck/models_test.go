package crosscheck

import (
	"fmt"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

func TestModelCallsVerifyAcrossTheRaise(t *testing.T) {
	w := fsmtest.NewUnder(t, 1)
	call := func(mission string) {
		for i := range 20 {
			w.SettleCall(mission, w.CallModel("agent", mission, fmt.Sprint("openai/m", i), 100).OK().ID(), api.Failed, 20).OK()
		}
		w.CallModel("agent", mission, "openai/m1", 100).OK()
	}
	w.Install(w.Mission("old", fsmtest.CallsModels)).OK()
	call("old")
	w.Upgrade().OK()
	call("old")
	w.Install(w.Mission("new", fsmtest.CallsModels)).OK()
	call("new")
	w.Wait(86_400_000)
	call("new")
	w.Cancel("alice", "new").OK()
	w.Wait(86_400_000)
	if kinds := accept(t, w, mark(w)).Kinds; kinds["TOMBSTONE"] != 1 {
		t.Fatalf("got %v", kinds)
	}
}

func TestSelectorsMatchAModelInAnyCase(t *testing.T) {
	tryForgery(t, fsmtest.New(t), "PROHIBITED", func(f forger) {
		f.Update("m", fsmtest.CallsModels, prohibits("resource:model:a/*-Pro", contract.SeverityLow)).OK()
		f.Admit("agent", "m", api.Action{Class: contract.ClassModelCall, Resource: "model:a/b"}).OK()
		f.retarget("model:a/b-PRO")
	})
}

func TestForgedModelCallsAreRejected(t *testing.T) {
	settled := func(f forger) { f.SettleCall("m", f.CallModel("agent", "m", "a/b", 100).ID(), api.Failed, 20).OK() }
	finished := func(f forger) { settled(f); f.Cancel("alice", "m").OK() }
	lapsed := func(f forger) { f.CallModel("agent", "m", "a/b", 100).OK(); f.Wait(api.DefaultLeaseMS) }
	row := func(r object) object { return at(r, "result.final")["spend"].([]any)[0].(object) }
	for _, c := range []struct {
		name, reason string
		honest       func(forger)
		change       func(r object)
	}{
		{"a provider's error as a failure", "ACCOUNTING", settled, func(r object) { at(r, "charge")["max_failures"] = 1 }},
		{"the spend as it was", "", finished, func(object) {}},
		{"a lower spend", "ACCOUNTING", finished, func(r object) { row(r)["cost_micros"] = 19 }},
		{"another model", "ACCOUNTING", finished, func(r object) { row(r)["model"] = "a/c" }},
		{"no spend", "ACCOUNTING", finished, func(r object) { delete(at(r, "result.final"), "spend") }},
		{"an early write-off", "EVENT", lapsed, func(r object) {
			events := r["events"].([]any)
			r["events"] = append(events, object{"type": "WRITTEN_OFF", "mission_id": "m", "id": events[0].(object)["id"]})
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			tryForgery(t, fsmtest.New(t), c.reason, func(f forger) { f.Update("m", fsmtest.CallsModels).OK(); c.honest(f); f.edit(c.change) })
		})
	}
}
