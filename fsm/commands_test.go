package fsm_test

import (
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

func TestCommandSelectors(t *testing.T) {
	w := start(t, anywhere, prohibit("command:git push --force", contract.SeverityLow), needs("bob", "command:git tag -d"))
	denied := w.Exec("agent", "m", "git push -f").Is(api.CodeProhibitedOutcome)
	equal(t, *denied.Record.Assessment.Commands, forecast.CommandMatches{MissionDigest: w.View("m").Digest, Matched: []string{"command:git push --force"}})
	equal(t, w.Exec("agent", "m", "git push $X").Is(api.CodeProhibitedOutcome).Details.Cause, "COMPUTED")
	equal(t, w.Exec("agent", "m", "$X").Is(api.CodeProhibitedOutcome).Details.Cause, "OPAQUE")
	equal(t, w.Exec("agent", "m", "git tag --delete v1").Is(api.CodeApprovalRequired).Details.Rules, []string{"command:git tag -d"})
	w.Exec("agent", "m", "git push").OK()
	w.Admit("agent", "m", spend(1)).OK()

	w.Update("m", onApproval("file:/**", "net:**"), func(m *mission) { m.ParticipatingAgents = []string{"agent"} }).OK()
	w.Exec("agent", "m", "git push $X").Is(api.CodeApprovalRequired)
	w.Exec("agent", "m", "git push $X -f").Is(api.CodeProhibitedOutcome)
	equal(t, w.Exec("agent2", "m", "git push -f").Is(api.CodeAgentNotParticipating).Record.Assessment.Commands == nil, true)

	for _, text := range []string{"command:", "command:/bin/rm", "command:git  push", "command:git\tpush"} {
		equal(t, w.Update("m", needs("bob", text)).Is(api.CodeMissionInvalid).Details.Cause, "BAD_COMMAND")
	}
	old := fsmtest.NewUnder(t, 1)
	old.Install(old.Mission("m", needs("bob", "command:ls"))).Is(api.CodeUpgradeRequired)
}

func TestAnAssessmentForAnotherVersionAdmitsNothing(t *testing.T) {
	w := start(t, prohibit("command:rm -r", contract.SeverityLow))
	a := forecast.Assessment{Effects: []string{"read"}}
	equal(t, invokeAssessed(w, a).Code, api.CodeStaleBase)
	a.Commands = &forecast.CommandMatches{MissionDigest: w.View("m").Digest}
	equal(t, invokeAssessed(w, a).Code, api.CodeOK)
	w.Update("m", prohibit("command:ls", contract.SeverityLow)).OK()
	equal(t, invokeAssessed(w, a).Code, api.CodeStaleBase)
}
