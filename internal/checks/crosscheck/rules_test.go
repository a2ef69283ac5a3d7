package crosscheck

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/testkit/fsmtest"
	"github.com/cain42/cain/verify"
)

func costing(dimension string, amount int64) func(*api.OutcomeArgs) {
	return func(o *api.OutcomeArgs) { o.Cost = contract.Cost{dimension: amount} }
}

func changedOnly(o *api.OutcomeArgs) { o.Observation = &api.Observation{Changed: []string{"x"}} }

func wantViolations(t *testing.T, outcome fsmtest.Answer, want ...string) {
	t.Helper()
	if got := fsmtest.Result[api.OutcomeResult](outcome.OK()).Violations; !slices.Equal(got, want) {
		t.Fatalf("got the violations %q, want %q", got, want)
	}
}

// twoSteps returns the steps "a" and "b", which differ only in their approver.
func twoSteps(a, b string) []contract.Step {
	return []contract.Step{{ID: "a", Class: "file.read", MaxUses: 9, Approvers: []string{a}}, {ID: "b", Class: "file.read", MaxUses: 9, Approvers: []string{b}}}
}

func underStep(mission, step string) api.AdmitArgs {
	return api.AdmitArgs{MissionID: mission, Action: fsmtest.Spend(1), Step: step}
}

func askUnder(w *fsmtest.World, mission, step string) api.RequestArgs {
	return api.RequestArgs{MissionID: mission, RequestID: w.Ask("agent", api.OpAdmit, underStep(mission, step)).Is(api.CodeApprovalRequired).Record.RequestID}
}

func TestACostViolationWithoutAnObservationVerifies(t *testing.T) {
	underEachRules(t, func(t *testing.T, w *fsmtest.World) {
		w.Install(w.Mission("m", prohibits("cost:runtime_ms>=200", contract.SeverityHigh))).OK()
		wantViolations(t, w.Report("agent", "m", w.Exec("agent", "m", "sleep 0.3").ID(), api.Succeeded, costing("runtime_ms", 300)), "cost:runtime_ms>=200")
		accept(t, w, mark(w))
	})
}

func TestChangedPathsWithoutEffectsVerify(t *testing.T) {
	underEachRules(t, func(t *testing.T, w *fsmtest.World) {
		w.Install(w.Mission("m", prohibits("effect:write", contract.SeverityHigh))).OK()
		outcome := w.Report("agent", "m", w.Exec("agent", "m", "ls").ID(), api.Succeeded, changedOnly)
		if w.State.RulesVersion() == 1 {
			wantViolations(t, outcome)
		} else {
			wantViolations(t, outcome, "effect:write")
		}
		accept(t, w, mark(w))
	})
}

func TestOneActionUnderTwoStepsVerifies(t *testing.T) {
	underEachRules(t, func(t *testing.T, w *fsmtest.World) {
		w.Install(w.Mission("m"), twoSteps("alice", "bob")...).OK()
		askUnder(w, "m", "a")
		w.Do("bob", api.OpActionApprove, askUnder(w, "m", "b")).OK()
		w.Ask("agent", api.OpInvoke, underStep("m", "b")).OK()
		accept(t, w, mark(w))
	})
}

func TestAnAssessmentThatContradictsItsClassFails(t *testing.T) {
	underEachRules(t, func(t *testing.T, w *fsmtest.World) {
		tryForgery(t, w, "BINDING", func(f forger) {
			f.admit("agent", 1)
			f.edit(func(r object) {
				at(r, "command.body.args.action")["class"], r["step"] = "file.write", "file.write"
				r["step_digest"] = contract.Digest(canonical(object{"class": "file.write", "id": "file.write", "max_uses": contract.Unlimited}))
			})
		})
		lines := majority(w).export(w.Journal, "dev")
		failure(t, second(verify.Receipt(lines[len(lines)-2], trust(w), nil)), "BINDING")
	})
}

func TestAnOutcomeThatSuspendsAndThenRevokesVerifies(t *testing.T) {
	underEachRules(t, func(t *testing.T, w *fsmtest.World) {
		w.SetPolicy(func(p *forecast.Policy) { p.OnMaterialDivergence = forecast.Revoke }).OK()
		w.Install(w.Mission("m", prohibits("effect:delete", contract.SeverityHigh))).OK()
		events := w.Report("agent", "m", w.Exec("agent", "m", "ls").ID(), api.Succeeded, observed("delete", "a")).OK().Record.Events
		if len(events) != 2 || events[0].Status != api.MissionSuspended || events[1].Status != api.MissionRevoked {
			t.Fatalf("got %+v", events)
		}
		accept(t, w, mark(w))
	})
}

// Each URL is inside its pattern as written, but not once both are decoded.
func TestSelectorsMatchURLsAsWrittenFromRules2On(t *testing.T) {
	for pattern, url := range map[string]string{"net:example.org/*.js": "net:example.org/a;b.js", "net:example.org/*": "net:example.org/a%2Fb", "net:*43": "net:example.org:8443"} {
		t.Run(pattern, func(t *testing.T) {
			w := fsmtest.NewUnder(t, 1)
			w.Install(w.Mission("m", prohibits("resource:"+pattern, contract.SeverityLow), func(m *contract.Mission) { m.ResourceScope = []string{"net:**", "file:/**"} })).OK()
			w.Invoke("agent", "m", api.Action{Class: "http", Resource: url}).OK()
			w.Upgrade().OK()
			w.Invoke("agent", "m", api.Action{Class: "http", Resource: url}).Is(api.CodeProhibitedOutcome)
			w.Exec("agent", "m", "curl 'https://"+strings.TrimPrefix(url, "net:")+"'").Is(api.CodeProhibitedOutcome)
			accept(t, w, mark(w))
		})
	}
}

func TestARaiseAndATombstoneOfSeveralRecordsVerify(t *testing.T) {
	t.Parallel()
	w := fsmtest.NewUnder(t, 1)
	w.Install(w.Mission("finished")).OK()
	for i := range 260 {
		w.Delegate("agent", "finished", fmt.Sprint("d", i)).OK()
	}
	w.Cancel("alice", "finished").OK()
	w.Install(w.Mission("m")).OK()
	for range 1030 {
		w.Admit("agent", "m", fsmtest.Spend(1)).OK()
	}
	w.Upgrade().OK()
	if kinds := accept(t, w, mark(w)).Kinds; kinds["RULES"] != 1 || kinds["CONTINUED"] != 1 || kinds["TOMBSTONE"] != 2 {
		t.Fatalf("got %v", kinds)
	}
}

// redeclare has the operator declare that a refund only reads, and the principal accept that.
func (f forger) redeclare() {
	declared := []forecast.Declaration{{Class: "refund", Effects: []string{"read"}}}
	f.SetPolicy(func(p *forecast.Policy) { p.Effects = declared }).OK()
	if f.State.RulesVersion() > 1 {
		f.Do("alice", api.OpEffectsAccept, api.EffectsAcceptArgs{MissionID: "m", EffectsDigest: (&forecast.Policy{Effects: declared}).EffectsDigest()}).OK()
	}
}

// dispatchAfterOverdraft moves a dispatch that costs nothing behind a report of some tokens.
func (f forger) dispatchAfterOverdraft(actor string, tokens int64) {
	running := f.Invoke(actor, "m", fsmtest.Spend(1)).ID()
	f.Dispatch(actor, "m", f.admit(actor, 0)).OK()
	f.Report(actor, "m", running, api.Succeeded, costing("tokens", tokens)).OK()
	f.reorder()
}

func (f forger) putRaise(rules int64) {
	f.put(object{"kind": "RULES", "at": f.Now, "tenant": "dev", "code": "OK", "result": object{"rules": rules}})
}

func (f forger) editTombstone(change func(r object)) {
	f.Report("agent", "m", f.Invoke("agent", "m", fsmtest.Spend(7)).ID(), api.Succeeded).OK()
	f.Cancel("alice", "m").OK()
	f.edit(change)
}

func onApproval(patterns ...string) func(*contract.Mission) {
	return func(m *contract.Mission) { m.ApprovalScope = patterns }
}

func (f forger) admitLine(line string) fsmtest.Answer {
	return f.Ask("agent", api.OpAdmit, api.AdmitArgs{MissionID: "m", Action: api.Action{Class: "exec", Resource: "file:/app"}}, line)
}

// approved has a line admitted after its one approver has agreed.
func (f forger) approved(line string) {
	asked := f.admitLine(line).Is(api.CodeApprovalRequired)
	f.Do(asked.Details.Names[0], api.OpActionApprove, api.RequestArgs{MissionID: "m", RequestID: asked.Record.RequestID}).OK()
	f.admitLine(line).OK()
}

// assessed has a harmless line admitted, and changes its assessment.
func (f forger) assessed(change func(assessment object)) {
	f.admitLine("ls").OK()
	f.edit(func(r object) { change(at(r, "assessment")) })
}

// exempted has a line admitted under a mission that asks about high risk and exempts a push, and changes its record.
func (f forger) exempted(line string, change func(r object)) {
	f.Update("m", approvals("bob", "risk:high"), func(m *contract.Mission) {
		m.ResourceScope, m.Exemptions = []string{"file:/**", "net:**"}, []string{"command:git push origin main"}
	}).OK()
	f.admitLine(line).OK()
	f.edit(change)
}

func daily(d contract.Dimension, amount int64) func(*contract.Mission) {
	return func(m *contract.Mission) {
		m.Limits = []contract.Limit{{Dimension: d.String(), Amount: amount, Window: contract.Day}}
	}
}

var fiveTokens = []api.Limit{{Dimension: "tokens", Amount: 5, WindowMS: 60_000}}

// versionedForgeries give the reason under each rules version that they apply to. "" means that the journal is valid.
var versionedForgeries = []struct {
	name    string
	reasons map[int64]string
	forge   func(forger)
}{
	{"an admission while overdrawn", map[int64]string{2: "OVERSPEND"}, func(f forger) {
		running := f.Invoke("agent", "m", fsmtest.Spend(1)).ID()
		f.admit("agent", 0)
		f.Report("agent", "m", running, api.Succeeded, costing("tokens", 101)).OK()
		f.reorder()
	}},
	{"a dispatch when exactly spent", map[int64]string{1: "", 2: ""}, func(f forger) { f.dispatchAfterOverdraft("agent", 100) }},
	{"a dispatch while overdrawn", map[int64]string{1: "", 2: "OVERSPEND"}, func(f forger) { f.dispatchAfterOverdraft("agent", 101) }},
	{"a dispatch while a delegation is overdrawn", map[int64]string{1: "", 2: "OVERSPEND"}, func(f forger) {
		f.Delegate("agent", "m", "child", func(d *api.DelegationCreateArgs) { d.Budget = map[string]int64{"max_tokens": 5} }).OK()
		f.dispatchAfterOverdraft("child", 6)
	}},
	{"a dispatch while a grant is overdrawn", map[int64]string{1: "", 2: "OVERSPEND"}, func(f forger) {
		f.Do("operator", api.OpGrantSet, api.GrantSetArgs{Name: "agent", Grant: &api.Grant{Limits: fiveTokens}}).OK()
		f.dispatchAfterOverdraft("agent", 6)
	}},
	{"a dispatch while the tenant is overdrawn", map[int64]string{1: "", 2: "OVERSPEND"}, func(f forger) {
		f.Do("operator", api.OpTenantLimits, api.LimitsArgs{Limits: fiveTokens}).OK()
		f.dispatchAfterOverdraft("agent", 6)
	}},
	{"a dispatch while a mission's limit is overdrawn", map[int64]string{2: "OVERSPEND"}, func(f forger) {
		f.Update("m", daily(contract.MaxTokens, 5)).OK()
		f.dispatchAfterOverdraft("agent", 6)
	}},
	{"an overspend of a limit that was removed and added again", map[int64]string{2: "OVERSPEND"}, func(f forger) {
		f.Update("m", daily(contract.MaxTokens, 9), func(m *contract.Mission) { m.ExpiresAt = f.Now + 9*86_400_000 }).OK()
		f.Wait(86_400_000)
		f.Invoke("agent", "m", fsmtest.Spend(3)).OK()
		f.Update("m", func(m *contract.Mission) { m.Limits = nil }).OK()
		f.Update("m", daily(contract.MaxTokens, 8)).OK()
		f.admit("agent", 5)
		f.setTokens(6)
	}},
	{"an admission after too many failures in a day", map[int64]string{2: "OVERSPEND"}, func(f forger) {
		f.Update("m", daily(contract.MaxFailures, 0)).OK()
		running := f.Invoke("agent", "m", fsmtest.Spend(1)).ID()
		f.admit("agent", 0)
		f.Report("agent", "m", running, api.Failed).OK()
		f.reorder()
	}},
	{"an effect removed by redeclaring", map[int64]string{1: "", 2: "BINDING"}, func(f forger) {
		f.redeclare()
		f.Admit("agent", "m", api.Action{Class: "refund", Resource: "order:1"}).OK()
		decision := f.take()
		if f.State.RulesVersion() > 1 {
			f.take() // the principal's acceptance
		}
		f.put(decision)
	}},
	{"declarations accepted by another human", map[int64]string{2: "FORBIDDEN"}, func(f forger) {
		f.redeclare()
		f.edit(func(r object) { r["actor"], at(r, "command")["key"] = "bob", fsmtest.Key("bob") })
	}},
	{"an acceptance of other declarations", map[int64]string{2: "WIDENING"}, func(f forger) {
		f.redeclare()
		f.edit(func(r object) { at(r, "command.body.args")["effects_digest"] = new(forecast.Policy).EffectsDigest() })
	}},
	{"an approval used without its executor", map[int64]string{1: "", 2: "APPROVAL"}, func(f forger) {
		args := api.AdmitArgs{MissionID: "m", Action: fsmtest.Spend(70), Executor: "executor"}
		f.Do("bob", api.OpActionApprove, api.RequestArgs{MissionID: "m", RequestID: f.Ask("agent", api.OpAdmit, args).Record.RequestID}).OK()
		f.Ask("agent", api.OpAdmit, args).OK()
		f.edit(func(r object) { delete(at(r, "command.body.args"), "executor") })
	}},
	{"an approval of an earlier opening of its request", map[int64]string{2: "APPROVAL"}, func(f forger) {
		request(f.World, "agent", 70, "bob")
		f.edit(func(r object) { at(r, "command.body.args")["opened_seq"] = 1 })
	}},
	{"a missed violation of effect:write", map[int64]string{1: "", 2: "OUTCOME"}, func(f forger) {
		f.Update("m", prohibits("effect:write", contract.SeverityLow)).OK()
		f.Report("agent", "m", f.Exec("agent", "m", "ls").ID(), api.Failed, changedOnly).OK()
		f.edit(func(r object) { delete(at(r, "result"), "violations") })
	}},
	{"a resume bound to another head", map[int64]string{2: "BINDING"}, func(f forger) {
		old := f.View("m").Digest
		f.Update("m", func(m *contract.Mission) { m.ExpiresAt++ }).OK()
		f.Do("alice", api.OpMissionSuspend, api.MissionArgs{MissionID: "m"}).OK()
		f.Do("alice", api.OpMissionResume, api.MissionArgs{MissionID: "m", Head: f.View("m").Digest}).OK()
		f.edit(func(r object) { at(r, "command.body.args")["head"] = old })
	}},
	{"an approved action in the approval scope", map[int64]string{2: ""}, func(f forger) {
		f.Update("m", onApproval("file:/**", "net:**"), prohibits("program:shred", contract.SeverityLow)).OK()
		f.approved("touch /srv/a")
		f.approved("$X")
	}},
	{"an unapproved action in the approval scope", map[int64]string{2: "APPROVAL"}, func(f forger) {
		f.Update("m", onApproval("file:/srv/**")).OK()
		f.admit("agent", 1)
		f.retarget("file:/srv/a")
	}},
	{"an action beyond the approval scope", map[int64]string{2: "SCOPE"}, func(f forger) {
		f.Update("m", onApproval("file:/srv/**")).OK()
		f.admit("agent", 1)
		f.retarget("file:/etc/a")
	}},
	{"a delegate in the approval scope", map[int64]string{2: "SCOPE"}, func(f forger) {
		f.Update("m", onApproval("file:/srv/**")).OK()
		f.Delegate("agent", "m", "child").OK()
		f.admit("child", 1)
		f.retarget("file:/srv/a")
	}},
	{"an approved action that is certainly prohibited", map[int64]string{2: "PROHIBITED"}, func(f forger) {
		f.Update("m", onApproval("file:/**", "net:**"), prohibits("program:shred", contract.SeverityLow)).OK()
		f.approved("$X")
		f.edit(func(r object) { at(r, "assessment")["programs"] = []string{"shred"} })
	}},
	{"a prohibited path behind a false home", map[int64]string{2: "PROHIBITED"}, func(f forger) {
		f.assessed(func(a object) {
			a["targets"] = []object{{"pattern": "file:/app/a", "access": "read", "tail": "file:/.env"}}
		})
	}},
	{"a prohibited change behind a false home", map[int64]string{2: "PROHIBITED"}, func(f forger) {
		f.assessed(func(a object) {
			a["targets"] = []object{{"pattern": "file:/app/a", "access": "write", "tail": "file:/.env"}}
		})
	}},
	{"a prohibited hazard", map[int64]string{2: "PROHIBITED"}, func(f forger) {
		f.Update("m", prohibits("hazard:discards-work", contract.SeverityLow)).OK()
		f.assessed(func(a object) { a["hazards"] = []object{{"name": "discards-work", "extent": "one"}} })
	}},
	{"a prohibited command", map[int64]string{2: "PROHIBITED"}, func(f forger) {
		f.Update("m", prohibits("command:rm -r", contract.SeverityLow)).OK()
		f.assessed(func(a object) { at(a, "commands")["possible"] = []string{"command:rm -r"} })
	}},
	{"commands matched for another version", map[int64]string{2: "BINDING"}, func(f forger) {
		old := f.View("m").Digest
		f.Update("m", prohibits("command:rm -r", contract.SeverityLow)).OK()
		f.assessed(func(a object) { at(a, "commands")["mission_digest"] = old })
	}},
	{"a high risk without approval", map[int64]string{2: "APPROVAL"}, func(f forger) {
		f.SetPolicy(func(p *forecast.Policy) { p.Mode = forecast.Observe }).OK()
		f.Update("m", approvals("bob", "risk:high")).OK()
		f.approved("sudo ls")
		decision := f.take()
		f.take() // the approval
		f.put(decision)
	}},
	{"an exempt command", map[int64]string{2: ""}, func(f forger) { f.exempted("ls; git push origin main", func(object) {}) }},
	{"an exemption that the record leaves out", map[int64]string{2: "APPROVAL"}, func(f forger) {
		f.exempted("git push origin main", func(r object) { delete(r, "exempted") })
	}},
	{"an exemption that the contract lacks", map[int64]string{2: "APPROVAL"}, func(f forger) {
		f.exempted("git push origin main", func(r object) {
			at(r, "assessment.commands")["exempt"], at(r, "exempted")["by"] = []string{"command:git push"}, []string{"command:git push"}
		})
	}},
	{"a line with other commands called wholly exempt", map[int64]string{2: "APPROVAL"}, func(f forger) {
		f.exempted("ls; git push origin main", func(r object) { at(r, "exempted")["whole"] = true })
	}},
	{"an understated risk of what is not exempt", map[int64]string{2: "FORECAST"}, func(f forger) {
		f.exempted("ls; git push origin main", func(r object) { at(r, "assessment.commands.rest")["pushes"] = true })
	}},
	{"exemptions matched for another version", map[int64]string{2: "BINDING"}, func(f forger) {
		old := f.View("m").Digest
		f.exempted("git push origin main", func(r object) { at(r, "assessment.commands")["mission_digest"] = old })
	}},
	{"a true tombstone", map[int64]string{2: ""}, func(f forger) { f.editTombstone(func(object) {}) }},
	{"a tombstone with another status", map[int64]string{2: "ACCOUNTING"}, func(f forger) {
		f.editTombstone(func(r object) { at(r, "result.final")["status"] = "COMPLETED" })
	}},
	{"a tombstone with another contract", map[int64]string{2: "ACCOUNTING"}, func(f forger) {
		f.editTombstone(func(r object) { at(r, "result.final.contract")["objective"] = "Other" })
	}},
	{"a tombstone with less use", map[int64]string{2: "ACCOUNTING"}, func(f forger) {
		f.editTombstone(func(r object) { at(r, "result.final.account")["used"].([]any)[contract.MaxTokens] = 6 })
	}},
	{"a second tombstone", map[int64]string{2: "SEQUENCE"}, func(f forger) { f.editTombstone(f.put) }},
	{"a tombstone of a live mission", map[int64]string{2: "STATUS"}, func(f forger) {
		f.editTombstone(func(object) { f.take() })
	}},
	{"a fork cleared within a tenant", map[int64]string{1: "MALFORMED", 2: "MALFORMED"}, func(f forger) {
		f.Do("alice", api.OpMissionSuspend, api.MissionArgs{MissionID: "m"}).OK()
		f.edit(func(r object) { r["kind"], at(r, "command.body")["op"] = "FORK", "fork.clear" })
	}},
	{"a raise to version 2", map[int64]string{1: "", 2: "SEQUENCE"}, func(f forger) { f.putRaise(2) }},
	{"a rules version that falls", map[int64]string{2: "SEQUENCE"}, func(f forger) { f.putRaise(1) }},
	{"an unknown rules version", map[int64]string{1: "UNSUPPORTED", 2: "UNSUPPORTED"}, func(f forger) { f.putRaise(1000) }},
	{"a forecast of the other rules version", map[int64]string{1: "BINDING", 2: "BINDING"}, func(f forger) {
		f.admit("agent", 1)
		f.edit(func(r object) { at(r, "forecast.state_version")["runtime"] = 3 - f.State.RulesVersion() })
	}},
	{"a raise that voids no admission", map[int64]string{1: "EVENT"}, func(f forger) {
		f.admit("agent", 1)
		f.Upgrade().OK()
		f.edit(func(r object) { delete(r, "events") })
	}},
	{"a raise that closes no request", map[int64]string{1: "EVENT"}, func(f forger) {
		request(f.World, "agent", 70, "bob")
		f.Upgrade().OK()
		f.edit(func(r object) { delete(r, "events") })
	}},
}

func TestForgeriesOfRulesVersionsFail(t *testing.T) {
	for _, forgery := range versionedForgeries {
		t.Run(forgery.name, func(t *testing.T) {
			underEachRules(t, func(t *testing.T, w *fsmtest.World) {
				if reason, applies := forgery.reasons[w.State.RulesVersion()]; applies {
					tryForgery(t, w, reason, forgery.forge)
				}
			})
		})
	}
}
