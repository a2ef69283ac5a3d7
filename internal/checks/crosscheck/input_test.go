package crosscheck

import (
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

const dropDatabase = `{"sql":"DROP DATABASE shop"}`

func withTools(m *contract.Mission) {
	m.AllowedActionClasses, m.ResourceScope = []string{contract.ClassTool}, []string{"tool:**"}
}

func query(digest string) api.AdmitArgs {
	return api.AdmitArgs{MissionID: "m", Executor: "executor", Action: api.Action{Class: contract.ClassTool, Resource: "tool:db/query", InputDigest: digest}}
}

// An executor that is shown the certificate would run the arguments that have this digest.
func TestWithholdingAToolsArgumentsPassesNoRuleOnHazards(t *testing.T) {
	for name, c := range map[string]struct {
		rule         func(*contract.Mission)
		sent, hidden api.Code
	}{
		"a prohibition":  {prohibits("hazard:destroys-data", contract.SeverityLow), api.CodeProhibitedOutcome, api.CodeInputMismatch},
		"an approval":    {approvals("bob", "hazard:destroys-data"), api.CodeApprovalRequired, api.CodeInputMismatch},
		"a risk":         {approvals("bob", "risk:high"), api.CodeApprovalRequired, api.CodeInputMismatch},
		"no rule on any": {approvals("bob", "class:exec"), api.CodeOK, api.CodeOK},
	} {
		t.Run(name, func(t *testing.T) {
			w := fsmtest.New(t)
			w.Install(w.Mission("m", withTools, c.rule)).OK()
			w.Ask("agent", api.OpAdmit, query(""), dropDatabase).Is(c.sent)
			w.Ask("agent", api.OpAdmit, query(contract.Digest([]byte(dropDatabase)))).Is(c.hidden)
			w.Ask("agent", api.OpAdmit, query(""), `{"sql":"SELECT 1"}`).OK()
			w.Ask("agent", api.OpAdmit, query(""), "").OK()
			w.Ask("agent", api.OpAdmit, query("")).OK()
			accept(t, w, mark(w))
		})
	}
}

func TestAToolWhoseArgumentsWereNotAssessedFails(t *testing.T) {
	tryForgery(t, fsmtest.New(t), "BINDING", func(f forger) {
		f.Update("m", withTools, approvals("bob", "hazard:destroys-data")).OK()
		f.Ask("agent", api.OpAdmit, query("")).OK()
		f.edit(func(r object) {
			at(r, "command.body.args.action")["input_digest"] = contract.Digest([]byte(dropDatabase))
		})
	})
}
