package fsm_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

const pushMain = "git push origin main"

func exempting(exemptions ...string) func(*mission) {
	return func(m *mission) { m.Exemptions = exemptions }
}

func admitLine(w *world, line string) fsmtest.Answer {
	return w.Ask("agent", api.OpAdmit, previewOf("m", line), line)
}

func TestAnExemptCommandAsksNobody(t *testing.T) {
	for _, rule := range []string{"risk:high", "program:git.push", "command:git push", "effect:network"} {
		w := start(t, anywhere, needs("bob", rule))
		asked := admitLine(w, pushMain).Is(api.CodeApprovalRequired)
		w.Update("m", exempting("command:"+pushMain)).OK()
		passed := admitLine(w, pushMain).OK().Record
		equal(t, *passed.Exempted, api.Exempted{By: []string{"command:" + pushMain}, Whole: true})
		equal(t, []any{passed.Forecast.Consequences, passed.Charge}, []any{asked.Record.Forecast.Consequences, asked.Record.Charge})

		line := "git add -A && git commit -m x && " + pushMain
		previewed := previewVerdict(w, line)
		equal(t, previewed.Exempted, admitLine(w, line).OK().Record.Exempted)
		equal(t, previewed.Exempted.Whole, false)
		for _, line := range []string{pushMain + " --force", "git push other main", pushMain + "; git push other main", "cd /srv && " + pushMain} {
			equal(t, admitLine(w, line).Is(api.CodeApprovalRequired).Details.Rules, []string{rule})
		}

		w.Update("m", exempting("line:"+pushMain)).OK()
		admitLine(w, pushMain+" 2>&1").OK()
		admitLine(w, pushMain+" && ls").Is(api.CodeApprovalRequired)
	}
}

func TestTheRestOfALineStillAsks(t *testing.T) {
	for _, rule := range []string{"risk:high", "*", "class:exec", "program:terraform", "hazard:changes-infrastructure", "command:terraform destroy"} {
		w := start(t, anywhere, needs("bob", rule), exempting("command:"+pushMain))
		w.SetPolicy(func(p *policy) { p.Mode = forecast.Observe }).OK()
		admitLine(w, pushMain).OK()
		equal(t, admitLine(w, pushMain+"; terraform destroy").Is(api.CodeApprovalRequired).Record.Exempted.By, []string{"command:" + pushMain})
		equal(t, admitLine(w, pushMain+"; $X").Is(api.CodeApprovalRequired).Record.Exempted == nil, true)
	}
}

func TestTheRestOfALineHasTheWholeLinesStakes(t *testing.T) {
	w := start(t, anywhere, needs("bob", "risk:high"), exempting("command:"+pushMain, "command:rm -rf dist"))
	ask := func(line string, stakes forecast.Stakes) fsmtest.Answer {
		args := previewOf("m", line)
		args.Stakes = &stakes
		return w.Ask("agent", api.OpAdmit, args, line)
	}
	ask(pushMain+" && git push origin dev", forecast.Stakes{Push: forecast.PushDefaultBranch}).Is(api.CodeApprovalRequired)
	ask(pushMain+" && git push origin dev", forecast.Stakes{Push: forecast.PushBranch}).OK()
	lost := forecast.Stakes{Loss: &forecast.Loss{Files: 3, UniqueFiles: 3, UnsavedFiles: 3}}
	ask("rm -rf dist && ls", lost).OK()
	ask("rm -rf dist && rm -rf src", lost).Is(api.CodeApprovalRequired)
}

func TestAnExemptionWaivesOnlyRequiredApprovals(t *testing.T) {
	exempt := exempting("command:touch /srv/a", "resource:file:/srv/**")
	w := start(t, exempt, needs("bob", "*"))
	admitLine(w, "touch /srv/a").Is(api.CodeOutOfScope)
	w.Update("m", onApproval("file:/srv/**")).OK()
	equal(t, *admitLine(w, "touch /srv/a").Is(api.CodeApprovalRequired).Details, api.Details{Names: []string{"alice"}, Rules: []string{"approval_scope:file:/srv/a"}})
	w.Update("m", prohibit("program:touch", contract.SeverityLow)).OK()
	admitLine(w, "touch /srv/a").Is(api.CodeProhibitedOutcome)

	w = fsmtest.New(t)
	w.Install(w.Mission("m", anywhere, exempt), contract.Step{ID: "s", Class: "exec", MaxUses: 1, Approvers: []string{"bob"}}).OK()
	equal(t, admitLine(w, "touch /srv/a").Is(api.CodeApprovalRequired).Details.Rules, []string{"step:s"})
}

func TestExemptResources(t *testing.T) {
	w := start(t, anywhere, needs("bob", "*"), exempting("resource:file:/app/**", "resource:net:go.dev/**", "resource:read:file:/srv/**"))
	for _, c := range []struct {
		class, resource string
		code            api.Code
	}{
		{"file.write", "file:/app/a", api.CodeOK}, {"http", "net:go.dev/doc", api.CodeOK}, {"file.read", "file:/srv/a", api.CodeOK},
		{"file.write", "file:/srv/a", api.CodeApprovalRequired}, {"file.write", "file:/apple", api.CodeApprovalRequired}, {"http", "net:go.dev.test/doc", api.CodeApprovalRequired},
	} {
		w.Admit("agent", "m", api.Action{Class: c.class, Resource: c.resource}).Is(c.code)
	}
	admitLine(w, "terraform destroy").Is(api.CodeApprovalRequired)
	admitLine(w, "pwd").Is(api.CodeApprovalRequired)
	admitLine(w, "touch a").Is(api.CodeApprovalRequired)

	w = start(t, anywhere, needs("bob", "write:file:/srv/**"), exempting("resource:file:/srv/out/**", "resource:read:file:/srv/**"))
	admitLine(w, "cp a /srv/out/a && rm -r /srv/out/old").OK()
	for _, line := range []string{"touch /srv/out/a /srv/b", "rm -r /srv", "touch /srv/out/../b", "touch /srv/o*/a", "touch /srv/out/$X", "touch /srv/out/a; $X"} {
		admitLine(w, line).Is(api.CodeApprovalRequired)
	}
}

func TestHistoryDoesNotMakeAnExemptCallAskAgain(t *testing.T) {
	const line = "git push origin main && echo done"
	w := start(t, anywhere, needs("bob", "risk:medium"), exempting("command:"+pushMain))
	observed := func(o *api.OutcomeArgs) {
		o.Observation = &api.Observation{Effects: []string{"delete", "network", "privilege", "write"}}
	}
	var last *api.Record
	for range 15 {
		answer := admitLine(w, line).OK()
		w.Dispatch("agent", "m", answer.ID()).OK()
		w.Report("agent", "m", answer.ID(), api.Succeeded, observed).OK()
		last = answer.Record
	}
	equal(t, last.Forecast.Consequences["privilege"].Models, []string{"history_frequency@1"})
}

func TestExemptionsOfAnotherVersionApplyToNothing(t *testing.T) {
	w := start(t, needs("bob", "*"), exempting("command:ls"))
	a := forecast.Assessment{Effects: []string{"read"}, Commands: &forecast.CommandMatches{MissionDigest: w.View("m").Digest, Exempt: []string{"command:ls"}}}
	equal(t, invokeAssessed(w, a).Code, api.CodeOK)
	w.Update("m", exempting("command:ls", "command:pwd")).OK()
	equal(t, invokeAssessed(w, a).Code, api.CodeStaleBase)
	w.Update("m", exempting("resource:file:/app/**")).OK()
	equal(t, invokeAssessed(w, a).Code, api.CodeApprovalRequired)

	draft := w.Draft(w.Mission("m", needs("bob", "*"), exempting("command:id")))
	draft.Approver = ""
	w.Do("authority", api.OpMissionInstall, w.Signed(draft)).Is(api.CodeWideningNotApproved)
	old := fsmtest.NewUnder(t, 1)
	old.Install(old.Mission("m", exempting("command:ls"))).Is(api.CodeUpgradeRequired)
}

// TestAnExemptionChangesNothingElse compares random lines under two missions that differ only in their exemptions.
func TestAnExemptionChangesNothingElse(t *testing.T) {
	r := rand.New(rand.NewPCG(18, 3))
	pick := func(options ...string) string { return options[r.IntN(len(options))] }
	commands := []string{pushMain, pushMain, pushMain + " -f", "git push other main", "git add -A", "git commit -m x", "ls", "cat /etc/hosts", "rm -rf src", "touch /srv/a",
		"terraform destroy", "curl https://x.test", "kill 1", "sudo ls", "npm publish", "mystery", "rm $X", "$X"}
	selectors := []string{"*", "risk:medium", "risk:high", "risk:high", "effect:network", "effect:delete", "effect:write", "program:git", "command:git push", "hazard:publishes",
		"write:file:/srv/**", "resource:file:/etc/**", "cost:network_calls>=1"}
	changed := 0
	for range 60 {
		exempt := pick(commands[:15]...)
		exemption := pick("command:", "command:", "line:") + exempt
		edits := []func(*mission){needs("bob", pick(selectors...)), needs("alice", pick(selectors...)),
			prohibit(pick("never", "never", "program:sudo", "command:git push -f", "effect:delete"), contract.SeverityLow),
			[]func(*mission){anywhere, anywhere, onApproval("file:/**", "net:**"), onApproval()}[r.IntN(4)]}
		w := start(t, edits...)
		w.Install(w.Mission("x", append(edits, exempting(exemption))...)).OK()
		decide := func(id, line string) (api.Code, []string, *api.Record) {
			answer := w.Ask("agent", api.OpAdmit, previewOf(id, line), line)
			if answer.Code == api.CodeApprovalRequired {
				return answer.Code, answer.Details.Names, answer.Record
			}
			return answer.Code, nil, answer.Record
		}
		for range 8 {
			parts := make([]string, 1+r.IntN(3))
			for i := range parts {
				parts[i] = pick(exempt, pick(commands...))
			}
			line := strings.Join(parts, pick(" && ", "; ", "\n"))
			was, wasAsked, before := decide("m", line)
			is, isAsked, after := decide("x", line)
			about := fmt.Sprintf("%q under %s and %v", line, exemption, w.View("x").Mission.RequiredApprovals)
			if before.Forecast != nil {
				equal(t, []any{after.Forecast.Consequences, after.Gate.Code, after.Charge}, []any{before.Forecast.Consequences, before.Gate.Code, before.Charge})
			}
			if was == is && slices.Equal(wasAsked, isAsked) {
				continue
			}
			changed++
			others := slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == exempt })
			switch {
			case was != api.CodeApprovalRequired || is != api.CodeOK && is != was || len(isAsked) >= len(wasAsked):
				t.Errorf("%s: %s %v became %s %v", about, was, wasAsked, is, isAsked)
			case len(others) == len(parts) || strings.HasPrefix(exemption, "line:") && len(parts) > 1:
				t.Errorf("%s: the decision changed, though the exemption does not match", about)
			case len(others) > 0:
				if _, needed, _ := decide("m", strings.Join(others, "; ")); slices.ContainsFunc(needed, func(name string) bool { return !slices.Contains(isAsked, name) }) {
					t.Errorf("%s: asks %v, but its other commands need %v", about, isAsked, needed)
				}
			}
		}
	}
	if changed < 30 {
		t.Errorf("exemptions changed only %d decisions", changed)
	}
}
