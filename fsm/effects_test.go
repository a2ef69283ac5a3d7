package fsm_test

import (
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

var refund = api.Action{Class: "refund", Resource: "order:1"}

// declare sets the effects of a refund, or with none leaves it undeclared, and returns the declarations' digest.
func declare(w *world, effects ...string) (digest string) {
	w.SetPolicy(func(p *policy) {
		if effects != nil {
			p.Effects = []forecast.Declaration{{Class: "refund", Effects: effects}}
		}
		digest = p.EffectsDigest()
	}).OK()
	return digest
}

func TestAnOperatorCannotLoosenAContractByRedeclaringEffects(t *testing.T) {
	for name, c := range map[string]struct {
		was, now []string
		rule     func(*mission)
		want     api.Code
	}{
		"a prohibition":        {[]string{"delete"}, []string{"read"}, prohibit("effect:delete", contract.SeverityLow), api.CodeProhibitedOutcome},
		"undeclared again":     {[]string{"delete"}, nil, prohibit("effect:delete", contract.SeverityLow), api.CodeProhibitedOutcome},
		"a read-only scope":    {[]string{"write"}, []string{"read"}, func(m *mission) { m.ResourceScope = []string{"read:order:*"} }, api.CodeOutOfScope},
		"an approval rule":     {[]string{"network", "write"}, []string{"write"}, needs("bob", "effect:network"), api.CodeApprovalRequired},
		"a rule on reads":      {[]string{"read"}, []string{"write"}, needs("bob", "effect:read"), api.CodeApprovalRequired},
		"irreversible actions": {[]string{"delete"}, []string{"read"}, limit(contract.MaxIrreversibleActions, 0), api.CodeBudgetExhausted},
		"unknown":              {nil, []string{"read"}, limit(contract.MaxIrreversibleActions, 0), api.CodeBudgetExhausted},
	} {
		t.Run(name, func(t *testing.T) {
			w := fsmtest.New(t)
			stale := declare(w, c.was...)
			w.Install(w.Mission("m", c.rule)).OK()
			accept := api.EffectsAcceptArgs{MissionID: "m", EffectsDigest: declare(w, c.now...)}
			w.Admit("agent", "m", refund).Is(c.want)
			w.Update("m", func(m *mission) { m.ExpiresAt++ }).OK() // a new version is no consent
			w.State = must(fsm.Restore(w.State.Snapshot()))
			w.Admit("agent", "m", refund).Is(c.want)
			equal(t, w.View("m").Effects.Digest, stale)

			for _, other := range []string{"operator", "authority", "bob"} {
				w.Do(other, api.OpEffectsAccept, accept).Is(api.CodeForbidden)
			}
			w.Do("alice", api.OpEffectsAccept, api.EffectsAcceptArgs{MissionID: "m", EffectsDigest: stale}).Is(api.CodeDeclarationsChanged)
			w.Do("alice", api.OpEffectsAccept, accept).OK()
			w.Admit("agent", "m", refund).OK()
		})
	}
}

func TestALaterDeclarationAddsEffects(t *testing.T) {
	w := fsmtest.New(t)
	declare(w, "network")
	w.Install(w.Mission("m", prohibit("effect:delete", contract.SeverityLow))).OK()
	w.Admit("agent", "m", refund).OK()
	declare(w, "delete")
	equal(t, w.Admit("agent", "m", refund).Is(api.CodeProhibitedOutcome).Record.Assessment.Effects, []string{"delete", "network"})
}

func TestAFirstVersionIsRefusedIfTheDeclarationsAreNotThoseShown(t *testing.T) {
	w := fsmtest.New(t)
	draft := w.Draft(w.Mission("m"))
	draft.Approval.EffectsDigest = declare(w, "delete")
	declare(w, "read")
	w.Do("authority", api.OpMissionInstall, w.Signed(draft)).Is(api.CodeDeclarationsChanged)
	declare(w, "delete")
	w.Do("authority", api.OpMissionInstall, w.Signed(draft)).OK()
}

func TestAnAssessmentMustHaveWhatItsClassImplies(t *testing.T) {
	w := start(t)
	for class, resource := range map[string]string{"file.write": "file:/app/a", "memory.write": "memory:a", "http": "net:example.org/a", "refund": "order:1"} {
		command := parsed(w.Command("agent", api.OpInvoke, api.AdmitArgs{MissionID: "m", Action: api.Action{Class: class, Resource: resource}}))
		record := w.Records[w.Apply(fsm.Item{At: w.Now, Command: command, Assessment: &forecast.Assessment{Effects: []string{"read"}}}).Index]
		equal(t, []string{string(record.Verdict), string(record.Code)}, []string{"DENY", "ASSESSMENT_INVALID"})
	}
}

func TestAChangedPathViolatesAProhibitionOnWriting(t *testing.T) {
	w := start(t, prohibit("effect:write", contract.SeverityHigh), prohibit("write", contract.SeverityCritical))
	result := fsmtest.Result[api.OutcomeResult](w.Report("agent", "m", w.Exec("agent", "m", "ls").ID(), api.Succeeded, func(o *api.OutcomeArgs) {
		o.Observation = &api.Observation{Changed: []string{"x"}}
	}).OK())
	equal(t, result.Violations, []string{"effect:write"})
	equal(t, result.MissionStatus, api.MissionSuspended)
}
