package fsm_test

import (
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

func onApproval(patterns ...string) func(*mission) {
	return func(m *mission) { m.ApprovalScope = patterns }
}

// invokeAssessed invokes a command in /app as a leader would that found a in its line.
func invokeAssessed(w *world, a forecast.Assessment) *api.Record {
	w.Helper()
	command, _ := fsm.ParseCommand(w.Command("agent", api.OpInvoke, api.AdmitArgs{MissionID: "m", Action: api.Action{Class: "exec", Resource: "file:/app"}}))
	return w.Records[w.Apply(fsm.Item{At: w.Now, Command: command, Assessment: &a, ModelSet: w.ModelSet}).Index]
}

func TestHazardSelectors(t *testing.T) {
	publishes := forecast.Assessment{Effects: []string{"read"}, Hazards: []forecast.Hazard{{Name: contract.HazardPublishes, Extent: forecast.ExtentOne, Part: "ship it"}}}
	w := start(t, anywhere, prohibit("hazard:publishes", contract.SeverityLow))
	equal(t, *invokeAssessed(w, publishes).Details, api.Details{Field: "prohibited_outcomes", Rule: "hazard:publishes", Part: "ship it"})
	equal(t, w.Exec("agent", "m", "$X").Is(api.CodeProhibitedOutcome).Details.Cause, "OPAQUE")
	w.Exec("agent", "m", "ls").OK()

	w = start(t, needs("bob", "hazard:publishes"), needs("alice", "hazard:runs-later"))
	equal(t, *invokeAssessed(w, publishes).Details, api.Details{Names: []string{"bob"}, Rules: []string{"hazard:publishes"}})
	w.Update("m", needs("bob", "hazard:fire")).Is(api.CodeMissionInvalid)
}

func TestRiskAsksFromItsLevelUpInEveryMode(t *testing.T) {
	w := start(t, anywhere, needs("alice", "risk:medium"), needs("alice", "risk:high"), needs("bob", "risk:critical"))
	w.SetPolicy(func(p *policy) { p.Mode = forecast.Observe }).OK()
	levels := map[contract.Risk]bool{}
	for _, line := range []string{"ls", "touch a", "rm a", "rm -rf /etc", "kill 1", "sudo ls", "mystery", "$X"} {
		previewed := previewVerdict(w, line)
		answer := w.Ask("agent", api.OpAdmit, previewOf("m", line), line)
		equal(t, []any{previewed.Code, previewed.Details}, []any{answer.Code, answer.Details})
		risk := answer.Record.Forecast.Risk()
		if levels[risk] = true; risk == contract.RiskLow {
			answer.OK()
			continue
		}
		equal(t, answer.Is(api.CodeApprovalRequired).Details.Rules, map[contract.Risk][]string{
			contract.RiskMedium: {"risk:medium"}, contract.RiskHigh: {"risk:high", "risk:medium"},
			contract.RiskCritical: {"risk:high", "risk:medium", "risk:critical"}}[risk])
		for _, name := range answer.Details.Names {
			w.Do(name, api.OpActionApprove, requestOf(answer)).OK()
		}
		w.Exec("agent", "m", line).OK()
	}
	if !levels[contract.RiskLow] || len(levels) < 3 {
		t.Errorf("the lines reach only the levels %v", levels)
	}
	equal(t, w.Update("m", prohibit("risk:high", contract.SeverityLow)).Is(api.CodeMissionInvalid).Details.Cause, "RISK_PROHIBITED")
	equal(t, w.Update("m", needs("bob", "risk:low")).Is(api.CodeMissionInvalid).Details.Cause, "UNKNOWN_RISK")
}

func TestAFalseHomeAvoidsNoRule(t *testing.T) {
	key := forecast.Assessment{Effects: []string{"write"}, Targets: []forecast.Target{{Pattern: "file:/app/.ssh/id", Access: forecast.AccessWrite, Tail: "file:/.ssh/id"}}}
	equal(t, invokeAssessed(start(t, prohibit("write:file:/home/ada/.ssh/**", contract.SeverityLow)), key).Code, api.CodeProhibitedOutcome)
	equal(t, invokeAssessed(start(t, needs("bob", "resource:file:/home/ada/.ssh/**")), key).Code, api.CodeApprovalRequired)
	equal(t, invokeAssessed(start(t, prohibit("write:file:/home/ada/.aws/**", contract.SeverityLow)), key).Code, api.CodeOK)
}

func TestAChangeThatOnlyItsTailProhibitsAsks(t *testing.T) {
	for target, want := range map[forecast.Target]api.Code{
		{Pattern: "file:/app/**", Access: forecast.AccessWrite, Tail: "file:/**"}:                api.CodeApprovalRequired,
		{Pattern: "file:/app/ada/**", Access: forecast.AccessDelete, Tail: "file:/ada/**"}:       api.CodeApprovalRequired,
		{Pattern: "file:/home/ada/.ssh/id", Access: forecast.AccessWrite, Tail: "file:/.ssh/id"}: api.CodeProhibitedOutcome,
		{Pattern: "file:/home/eve/.ssh/id", Access: forecast.AccessRead, Tail: "file:/.ssh/id"}:  api.CodeProhibitedOutcome,
	} {
		w := start(t, onApproval("file:/**", "net:**"), prohibit("resource:file:/home/ada/.ssh/**", contract.SeverityLow))
		equal(t, invokeAssessed(w, forecast.Assessment{Effects: []string{"write"}, Targets: []forecast.Target{target}}).Code, want)
	}
}

func TestRequestNamesTheRulesThatAsked(t *testing.T) {
	for rules, want := range map[int64][]string{1: nil, 2: {"step:run", "effect:delete", "program:rm"}} {
		w := fsmtest.NewUnder(t, rules)
		w.Install(w.Mission("m", needs("alice", "effect:delete"), needs("bob", "effect:delete"), needs("bob", "program:rm"), needs("bob", "class:http")),
			contract.Step{ID: "run", Class: "exec", MaxUses: 9, Approvers: []string{"bob"}}).OK()
		answer := w.Exec("agent", "m", "rm a").Is(api.CodeApprovalRequired)
		view := fsmtest.Result[api.RequestView](w.Read("bob", api.Query{Route: api.RouteRequest, Mission: "m", ID: answer.Record.RequestID}).OK())
		equal(t, [][]string{answer.Details.Rules, view.Rules, view.Approvers}, [][]string{want, want, {"alice", "bob"}})
	}
}

func TestApprovalScopeAsksThePrincipal(t *testing.T) {
	w := start(t, onApproval("file:/srv/**", "read:file:/etc/**", "net:go.dev/**"))
	w.Exec("agent", "m", "touch a").OK()
	for _, line := range []string{"touch /etc/a", "touch /srv/a /var/a", "curl https://go.dev/a https://b.dev", "touch $X", "$X"} {
		w.Exec("agent", "m", line).Is(api.CodeOutOfScope)
	}
	w.Admit("agent", "m", api.Action{Class: "file.read", Resource: "file:/etc/a"}).Is(api.CodeApprovalRequired)
	w.Admit("agent", "m", api.Action{Class: "file.write", Resource: "file:/etc/a"}).Is(api.CodeOutOfScope)
	w.Admit("agent", "m", api.Action{Class: "tool", Resource: "file:/srv/a"}).Is(api.CodeClassNotAllowed)

	asked := w.Exec("agent", "m", "touch a /srv/a").Is(api.CodeApprovalRequired)
	equal(t, *asked.Details, api.Details{Names: []string{"alice"}, Rules: []string{"approval_scope:file:/srv/a"}})
	w.Do("bob", api.OpActionApprove, requestOf(asked)).Is(api.CodeForbidden)
	w.Do("alice", api.OpActionApprove, requestOf(asked)).OK()
	w.Exec("agent", "m", "touch a /srv/a").OK()
	w.Exec("agent", "m", "touch a /srv/a").Is(api.CodeApprovalRequired)
}

func TestApprovalScopePassesNoGrantDelegationOrStep(t *testing.T) {
	w := start(t, onApproval("file:/**", "net:**"))
	w.Delegate("agent", "m", "child").OK()
	w.Delegate("agent", "m", "wide", func(d *delegation) { d.Scope = []string{"file:/srv/**"} }).Is(api.CodeDelegationTooWide)
	w.Do("operator", api.OpGrantSet, api.GrantSetArgs{Name: "agent2", Grant: &api.Grant{Scope: []string{"file:/app/**"}}}).OK()
	for _, line := range []string{"touch /srv/a", "$X"} {
		w.Exec("agent", "m", line).Is(api.CodeApprovalRequired)
		equal(t, w.Exec("child", "m", line).Is(api.CodeOutOfScope).Details.Holder, "delegation:child")
		equal(t, w.Exec("agent2", "m", line).Is(api.CodeOutOfScope).Details.Holder, "grant:agent2")
	}
	w.Install(w.Mission("planned", onApproval("file:/**")), contract.Step{ID: "s", Class: "exec", MaxUses: 9, Resource: "file:/app/**"}).OK()
	w.Exec("agent", "planned", "touch /srv/a").Is(api.CodeNotInPlan)
}

func TestOnlyAPossibleMatchOfAProhibitionAsks(t *testing.T) {
	rules := []func(*mission){prohibit("write:file:/app/keys/**", contract.SeverityLow), prohibit("program:shred", contract.SeverityLow)}
	w := start(t, append(rules, onApproval("file:/**", "net:**"))...)
	partial := start(t, append(rules, anywhere, onApproval("file:/**"))...)
	for _, line := range []string{"$X", "touch $X"} {
		asked := w.Exec("agent", "m", line).Is(api.CodeApprovalRequired)
		w.Do("alice", api.OpActionApprove, requestOf(asked)).OK()
		w.Exec("agent", "m", line).OK()
		partial.Exec("agent", "m", line).Is(api.CodeProhibitedOutcome)
	}
	for _, line := range []string{"touch keys/a", "touch $X keys/a", "touch keys/a $X", "$X; touch keys/a", "$X; shred a"} {
		equal(t, w.Exec("agent", "m", line).Is(api.CodeProhibitedOutcome).Details.Cause, "")
	}
	w = start(t, anywhere, onApproval("file:/**", "net:**"), prohibit("resource:net:**", contract.SeverityLow), prohibit("program:shred", contract.SeverityLow))
	w.Exec("agent", "m", "curl $URL").Is(api.CodeProhibitedOutcome) // whichever host it is
	equal(t, w.Exec("agent", "m", "$X").Is(api.CodeApprovalRequired).Details.Rules, []string{"prohibited_outcomes:program:shred"})
}

func TestRulesVersion1HasNoNewerContracts(t *testing.T) {
	w := fsmtest.NewUnder(t, 1)
	for _, edit := range []func(*mission){onApproval("file:/**"), needs("bob", "risk:high"), prohibit("hazard:publishes", contract.SeverityLow)} {
		w.Install(w.Mission("m", edit)).Is(api.CodeUpgradeRequired)
	}
}

func previewVerdict(w *world, line string) api.Simulation {
	var p api.Preview
	w.Must(cj1.Unmarshal(preview(w, w.Command("agent", api.OpPreview, previewOf("m", line)), line).Result, &p))
	return p.Variants[0]
}
