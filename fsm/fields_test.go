package fsm_test

import (
	"flag"
	"os"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // a default only: the command line is parsed afterwards
	os.Exit(m.Run())
}

func prohibit(id string, severity contract.Severity) func(*mission) {
	return func(m *mission) {
		m.ProhibitedOutcomes = append(m.ProhibitedOutcomes, contract.Prohibition{ID: id, Severity: severity})
	}
}

func needs(approver, when string) func(*mission) {
	return func(m *mission) {
		m.RequiredApprovals = append(m.RequiredApprovals, contract.RequiredApproval{Approver: approver, When: when})
	}
}

func assert(w *world, fact api.Fact) { w.Do("bob", api.OpFactAssert, fact).OK() }

func TestEachFieldAloneDenies(t *testing.T) {
	action := spend(5)
	action.Data = []string{"internal"}
	act := func(w *world) fsmtest.Answer { return w.Invoke("agent", "m", action) }
	complete := func(w *world) fsmtest.Answer {
		return w.Do("alice", api.OpMissionComplete, api.MissionArgs{MissionID: "m"})
	}
	after := func(event func(*world)) func(*world) fsmtest.Answer {
		return func(w *world) fsmtest.Answer { event(w); return act(w) }
	}
	renew := func(edit func(*mission)) func(*world) fsmtest.Answer {
		return func(w *world) fsmtest.Answer {
			draft := w.Draft(fsmtest.Edited(w.View("m").Mission, edit))
			draft.Approver = "alice"
			return w.Do("authority", api.OpMissionInstall, w.Signed(draft))
		}
	}
	type example struct {
		edit func(*mission)
		try  func(*world) fsmtest.Answer
		want api.Code
	}
	examples := map[string]example{
		"principal":              {func(m *mission) { m.Principal = "bob" }, complete, api.CodeForbidden},
		"success_criteria":       {func(m *mission) { m.SuccessCriteria = []string{"done"} }, complete, api.CodeCriterionUnmet},
		"required_evidence":      {func(m *mission) { m.RequiredEvidence = []string{"log"} }, complete, api.CodeEvidenceMissing},
		"prohibited_outcomes":    {prohibit("class:file.read", contract.SeverityLow), act, api.CodeProhibitedOutcome},
		"resource_scope":         {func(m *mission) { m.ResourceScope = nil }, act, api.CodeOutOfScope},
		"data_classifications":   {func(m *mission) { m.DataClassifications = nil }, act, api.CodeDataNotAllowed},
		"participating_agents":   {func(m *mission) { m.ParticipatingAgents = nil }, act, api.CodeAgentNotParticipating},
		"allowed_action_classes": {func(m *mission) { m.AllowedActionClasses = nil }, act, api.CodeClassNotAllowed},
		"required_approvals":     {needs("bob", "cost:tokens>=5"), act, api.CodeApprovalRequired},
		"budget":                 {limit(contract.MaxTokens, 4), act, api.CodeBudgetExhausted},
		"limits":                 {each(contract.Day, contract.MaxTokens, 4), act, api.CodeBudgetExhausted},
		"approval_timeout": {timeout(1000), func(w *world) fsmtest.Answer {
			w.Update("m", needs("bob", "*")).OK()
			w.Do("bob", api.OpActionApprove, requestOf(act(w))).OK()
			w.Wait(1000)
			return act(w)
		}, api.CodeApprovalRequired},
		"environmental_assumptions": {func(m *mission) { m.EnvironmentalAssumptions = []string{"green"} }, act, api.CodePreconditionMissing},
		"dependencies":              {func(m *mission) { m.Dependencies = []string{"first"} }, act, api.CodeDependencyIncomplete},
		"policy_versions":           {func(m *mission) { m.PolicyVersions = []string{"other"} }, act, api.CodePolicyNotAllowed},
		"cancellation_conditions": {func(m *mission) { m.CancellationConditions = []string{"breach"} },
			after(func(w *world) { assert(w, api.Fact{Name: "breach"}) }), api.CodeMissionCancelled},
		"failure_policy": {func(m *mission) { m.FailurePolicy = contract.FailurePause },
			after(func(w *world) { w.Report("agent", "m", act(w).ID(), api.Failed).OK() }), api.CodeMissionSuspended},
		"expires_at": {func(m *mission) { m.ExpiresAt = fsmtest.Start + 10 }, after(func(w *world) { w.Now += 10 }), api.CodeMissionExpired},
	}
	covered := func(m *mission) { m.DataClassifications = []string{"internal"} }
	for field, e := range examples {
		t.Run(field, func(t *testing.T) {
			e.try(start(t, covered)).OK()
			e.try(start(t, covered, e.edit)).Is(e.want)
		})
	}

	// The remaining fields affect an action by saying whose it is, what for, and what may be approved.
	w := start(t, covered)
	act(w).OK()
	w.Invoke("agent", "other", action).Is(api.CodeMissionNotFound)
	w.Update("m", onApproval("file:/**"), func(m *mission) { m.ResourceScope = nil }).OK()
	act(w).Is(api.CodeApprovalRequired)
	renew(func(m *mission) { m.Tenant = "other" })(w).Is(api.CodeMissionIdentityChanged)
	draft := w.Draft(w.Mission("m", covered, func(m *mission) { m.Objective = "Something else" }))
	draft.Approver = ""
	w.Do("authority", api.OpMissionInstall, w.Signed(draft)).Is(api.CodeWideningNotApproved)
	w.AddTenant("other")
	act(w).Is(api.CodeMissionNotFound)
	for field := range reflect.TypeFor[mission]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if _, ok := examples[name]; !ok && name != "mission_id" && name != "tenant" && name != "objective" && name != "approval_scope" && name != "exemptions" {
			t.Errorf("no example for %s", name)
		}
	}
}

func anywhere(m *mission) { m.ResourceScope = []string{"file:/**", "net:**"} }

func TestSelectors(t *testing.T) {
	for selector, lines := range map[string]struct{ denied, allowed []string }{
		"effect:delete": {
			[]string{"ls docs; rm docs/a.md", "ls $(rm docs/a.md)", "timeout 5 rm docs/a.md", "$(echo rm) a", "rm a\n((("},
			[]string{"ls docs | wc -l", `grep "x; rm y" docs/a.md`}},
		"program:git.push":       {[]string{"git -C . push", "env git push origin"}, []string{"git status", "echo git push"}},
		"resource:file:/**/.env": {[]string{"cat .env", "cd sub && wc < .env", "cat .e*"}, []string{"cat *", "cat env"}},
		"write:file:/app/ci/**":  {[]string{"echo x > ci/a", "rm -r ."}, []string{"cat ci/a", "rm -r build"}},
		"*":                      {[]string{"ls"}, nil},
		"never":                  {nil, []string{"ls", "$X"}},
	} {
		w := start(t, anywhere, prohibit(selector, contract.SeverityLow))
		for _, line := range lines.denied {
			w.Exec("agent", "m", line).Is(api.CodeProhibitedOutcome)
		}
		for _, line := range lines.allowed {
			w.Exec("agent", "m", line).OK()
		}
	}
	// Leaving the command line out does not bypass a prohibition.
	start(t, anywhere, prohibit("effect:privilege", contract.SeverityLow)).Admit("agent", "m", api.Action{Class: "exec", Resource: "file:/app"}).Is(api.CodeProhibitedOutcome)
}

func TestDenialNamesThePartThatDeletes(t *testing.T) {
	w := start(t, prohibit("effect:delete", contract.SeverityLow))
	for _, line := range []string{"ls docs; rm docs/a.md", "ls $(rm docs/a.md)", "timeout 5 rm docs/a.md"} {
		if message := w.Exec("agent", "m", line).Message; !strings.Contains(message, `rm docs/a.md" matches`) || strings.Contains(message, "ls ") {
			t.Errorf("%s: %s", line, message)
		}
	}
}

func TestStrictestConsequenceOfAnOutcomeWins(t *testing.T) {
	for _, c := range []struct {
		policy contract.FailurePolicy
		status api.OutcomeStatus
		seen   api.Observation
		want   api.MissionStatus
	}{
		{contract.FailureAbort, api.Failed, api.Observation{}, api.MissionCancelled},
		{contract.FailureContinue, api.Succeeded, api.Observation{Effects: []string{"leak"}}, api.MissionActive},
		{contract.FailurePause, api.Succeeded, api.Observation{Effects: []string{"leak"}}, api.MissionSuspended},
		{contract.FailureContinue, api.Succeeded, api.Observation{Effects: []string{"delete"}}, api.MissionSuspended},
		{contract.FailureAbort, api.Succeeded, api.Observation{Effects: []string{"delete"}}, api.MissionCancelled},
		{contract.FailurePause, api.Succeeded, api.Observation{Changed: []string{"keys/k"}}, api.MissionCancelled},
		{contract.FailureContinue, api.Succeeded, api.Observation{Changed: []string{"keys" + strings.Repeat("/a", 130)}}, api.MissionCancelled},
		{contract.FailureContinue, api.NotRun, api.Observation{Changed: []string{"file:/app/x/../keys/a\nb"}}, api.MissionCancelled},
	} {
		w := start(t, func(m *mission) { m.FailurePolicy = c.policy }, prohibit("leak", contract.SeverityMedium),
			prohibit("effect:delete", contract.SeverityHigh), prohibit("write:file:/app/keys/**", contract.SeverityCritical))
		w.Report("agent", "m", w.Exec("agent", "m", "ls").ID(), c.status, func(o *api.OutcomeArgs) { o.Observation = &c.seen }).OK()
		equal(t, w.View("m").Status, c.want)
		equal(t, w.View("m").Budget["max_failures"].Used, 1)
	}
}

func TestFactsAreCheckedAgainAtDispatch(t *testing.T) {
	w := fsmtest.New(t)
	w.Install(w.Mission("m", func(m *mission) { m.EnvironmentalAssumptions = []string{"green"} }),
		contract.Step{ID: "s", Class: "file.read", MaxUses: 1, Preconditions: []string{"scan"}}).OK()
	w.Do("agent", api.OpFactAssert, api.Fact{Name: "green"}).Is(api.CodeForbidden)
	assert(w, api.Fact{Name: "green"})
	assert(w, api.Fact{Name: "scan", MissionID: "m", ValidUntil: new(w.Now + 1000), EvidenceDigest: contract.Digest(nil)})

	id := w.Admit("agent", "m", spend(1)).ID()
	w.Do("alice", api.OpFactRetract, api.Fact{Name: "green"}).OK()
	equal(t, w.Dispatch("agent", "m", id).Is(api.CodePreconditionMissing).Details.Value, "green")
	assert(w, api.Fact{Name: "green"})
	w.Dispatch("agent", "m", id).Is(api.CodeAdmissionVoid)

	id = w.Admit("agent", "m", spend(1)).ID() // the void admission gave its one use back
	w.Wait(1000)
	equal(t, w.Dispatch("agent", "m", id).Is(api.CodePreconditionMissing).Details.Cause, "PAST_ITS_VALIDITY")
}

func TestCompletionNeedsEvidenceAndFreesDependants(t *testing.T) {
	w := start(t, func(m *mission) { m.SuccessCriteria, m.RequiredEvidence = []string{"done"}, []string{"log"} })
	w.Install(w.Mission("next", func(m *mission) { m.Dependencies = []string{"m"} })).OK()
	complete := func() fsmtest.Answer { return w.Do("alice", api.OpMissionComplete, api.MissionArgs{MissionID: "m"}) }
	assert(w, api.Fact{Name: "done", MissionID: "next"})
	complete().Is(api.CodeCriterionUnmet)
	assert(w, api.Fact{Name: "done", MissionID: "m"})
	assert(w, api.Fact{Name: "log"})
	complete().Is(api.CodeEvidenceMissing)
	assert(w, api.Fact{Name: "log", EvidenceDigest: contract.Digest(nil)})
	w.Admit("agent", "next", spend(1)).Is(api.CodeDependencyIncomplete)
	complete().OK()
	w.Admit("agent", "next", spend(1)).OK()
	w.Update("m", limit(contract.MaxActions, 1)).Is(api.CodeMissionCompleted)

	w.Install(w.Mission("late", func(m *mission) { m.CancellationConditions = []string{"log"} })).OK()
	w.Admit("agent", "late", spend(1)).Is(api.CodeCancellationCondition)
}

func TestPlanSteps(t *testing.T) {
	w := fsmtest.New(t)
	w.Install(w.Mission("m", prohibit("outage", contract.SeverityLow)),
		contract.Step{ID: "read", Class: "file.read", MaxUses: 1, Resource: "file:/app/a", MinCost: contract.Cost{"tokens": 7}},
		contract.Step{ID: "again", Class: "file.read", MaxUses: 1, Agent: "agent2"},
		contract.Step{ID: "build", Class: "exec", MaxUses: 9, After: []string{"read"}, InputDigest: contract.Digest([]byte("make"))},
		contract.Step{ID: "pay", Class: "refund", MaxUses: 9, Approvers: []string{"bob"}},
		contract.Step{ID: "wipe", Class: "file.write", MaxUses: 9, Postconditions: []string{"outage"}}).OK()
	w.Exec("agent", "m", "make").Is(api.CodeStepOutOfOrder)
	read := w.Invoke("agent", "m", spend(1)).ID()
	equal(t, tokens(w).Used, 7)
	w.Invoke("agent", "m", spend(1)).Is(api.CodeStepExhausted)
	w.Ask("agent", api.OpAdmit, api.AdmitArgs{MissionID: "m", Action: spend(1), Step: "again"}).Is(api.CodeNotInPlan)
	equal(t, w.Admit("agent2", "m", spend(1)).OK().Record.Step, "again")
	w.Exec("agent", "m", "make").Is(api.CodeStepOutOfOrder)
	w.Report("agent", "m", read, api.Succeeded).OK()
	w.Exec("agent", "m", "make").OK()
	w.Exec("agent", "m", "make clean").Is(api.CodeNotInPlan)
	w.Admit("agent", "m", api.Action{Class: "refund", Resource: "order:1"}).Is(api.CodeApprovalRequired)
	w.Admit("agent", "m", api.Action{Class: "file.write", Resource: "file:/app/a"}).Is(api.CodeProhibitedOutcome)

	amend := func(approver string, edit func(*contract.Plan)) fsmtest.Answer {
		plan := w.View("m").Plan
		plan.Version++
		edit(&plan)
		signed := w.Sign("planner", contract.DomainPlan, plan)
		digest, _ := signed.Digest()
		approval := w.Sign(approver, contract.DomainPlanApproval, contract.PlanApproval{Approver: approver, PlanDigest: digest})
		return w.Do("planner", api.OpPlanAmend, api.PlanAmendArgs{MissionID: "m", Plan: signed, Approval: &approval})
	}
	anyAgent := func(p *contract.Plan) { p.Steps[1].Agent = "" }
	amend("alice", func(p *contract.Plan) { p.Steps[0].MaxUses++ }).Is(api.CodePlanRewritesStarted)
	amend("bob", anyAgent).Is(api.CodePlanNotApproved)
	amend("alice", anyAgent).OK()
	equal(t, w.Invoke("agent", "m", spend(1)).OK().Record.Step, "again")
}

func TestNarrowingNeverAdmitsWhatWasDenied(t *testing.T) {
	some := func(t *rapid.T, from ...string) []string {
		var kept []string
		for _, member := range from {
			if rapid.IntRange(0, 4).Draw(t, member) < 4 {
				kept = append(kept, member)
			}
		}
		return kept
	}
	few := func(t *rapid.T, from ...string) []string {
		return rapid.SliceOfN(rapid.SampledFrom(from), 0, 1).Draw(t, "few")
	}
	selectors := []string{"effect:delete", "effect:network", "program:rm", "class:http", "write:file:/app/src/**", "resource:file:/**/a", "cost:tokens>=5", "never"}
	fields := []func(*rapid.T, *mission){
		func(t *rapid.T, m *mission) {
			m.ResourceScope = some(t, "file:/app", "file:/app/*", "file:/app/src/**", "read:file:/**", "net:*.org/**", "net:example.org/x")
			m.ResourceScope = append(m.ResourceScope, few(t, "file:/app/**", "file:/**", "file:/a*/**")...)
		},
		func(t *rapid.T, m *mission) {
			m.AllowedActionClasses = some(t, "exec", "file.read", "file.write", "http")
		},
		func(t *rapid.T, m *mission) { m.ParticipatingAgents = some(t, "agent", "agent2") },
		func(t *rapid.T, m *mission) { m.DataClassifications = some(t, "internal") },
		func(t *rapid.T, m *mission) { m.PolicyVersions = some(t, "*", "default") },
		func(t *rapid.T, m *mission) { m.EnvironmentalAssumptions = few(t, "held", "held", "held", "absent") },
		func(t *rapid.T, m *mission) { m.CancellationConditions = few(t, "absent", "absent", "absent", "held") },
		func(t *rapid.T, m *mission) {
			m.ProhibitedOutcomes = nil
			for _, id := range few(t, selectors...) {
				prohibit(id, rapid.SampledFrom([]contract.Severity{"LOW", "HIGH"}).Draw(t, "severity"))(m)
			}
		},
		func(t *rapid.T, m *mission) {
			m.RequiredApprovals = nil
			for _, when := range few(t, selectors...) {
				needs("bob", when)(m)
			}
		},
		func(t *rapid.T, m *mission) {
			m.Budget[rapid.IntRange(0, 11).Draw(t, "dimension")] = rapid.Int64Range(0, 9).Draw(t, "limit")
		},
	}
	var flipped int
	rapid.Check(t, func(t *rapid.T) {
		w := fsmtest.New(t)
		assert(w, api.Fact{Name: "held"})
		old := w.Mission("m", func(m *mission) {
			for _, draw := range fields {
				draw(t, m)
			}
		})
		next := fsmtest.Edited(old, func(m *mission) { m.ExpiresAt-- })
		for range 6 {
			trial := fsmtest.Edited(next, func(m *mission) { rapid.SampledFrom(fields).Draw(t, "field")(t, m) })
			if contract.Classify(&old, &trial).Classification != contract.Expanding {
				next = trial
			}
		}
		actions := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) func() bool {
			agent := rapid.SampledFrom([]string{"agent", "agent2"}).Draw(t, "agent")
			shape := strings.SplitN(rapid.SampledFrom([]string{"exec file:/app ls", "exec file:/app rm a", "exec file:/app rm -r src", "exec file:/app/src touch b",
				"exec file:/app curl https://example.org/x", "exec file:/usr cat a", "exec file:/app $X", "file.read file:/etc/a", "file.write file:/app/src/a",
				"file.write file:/app/b", "http net:example.org/x", "http net:go.org"}).Draw(t, "action"), " ", 3)
			action := api.Action{Class: shape[0], Resource: shape[1], Data: few(t, "internal"), Cost: contract.Cost{"tokens": rapid.Int64Range(0, 9).Draw(t, "tokens")}}
			return func() bool {
				answer := w.Ask(agent, api.OpAdmit, api.AdmitArgs{MissionID: "m", Action: action}, shape[2:]...)
				w.Wait(api.AdmissionLifeMS) // releases the hold, so that both versions see the same state
				return answer.Reply.OK
			}
		}), 8, 8).Draw(t, "actions")

		w.Install(old).OK()
		var before []bool
		for _, admitted := range actions {
			before = append(before, admitted())
		}
		draft := w.Draft(next)
		draft.Approver = ""
		w.Do("authority", api.OpMissionInstall, w.Signed(draft)).OK()
		for i, admitted := range actions {
			switch now := admitted(); {
			case now && !before[i]:
				t.Fatalf("action %d is newly admitted after %v", i, contract.Classify(&old, &next))
			case before[i] && !now:
				flipped++
			}
		}
	})
	if flipped < 10 {
		t.Errorf("only %d verdicts changed, so the changes hardly affect the actions", flipped)
	}
}
