package crosscheck

import (
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

func TestEachBindingOfAnActionIsRecomputed(t *testing.T) {
	wrong := contract.Digest(nil)
	set := func(path, field string, value any) func(object) {
		return func(r object) {
			if path != "" {
				r = at(r, path)
			}
			r[field] = value
		}
	}
	for name, c := range map[string]struct {
		after  int // of the decision, the dispatch and the outcome
		change func(object)
	}{
		"nothing":                      {1, func(object) {}},
		"policy_digest":                {1, set("", "policy_digest", wrong)},
		"budget_before":                {1, set("budget_before.max_tokens", "used", 1)},
		"autonomy before":              {1, set("budget_before.autonomy", "used", 1)},
		"autonomy spent":               {1, set("gate", "spend_bp", 1)},
		"a missing dimension":          {1, func(r object) { delete(at(r, "forecast.consequences"), "legal") }},
		"a missing uncertainty":        {1, func(r object) { delete(at(r, "forecast.uncertainty"), "sensor") }},
		"an unmeasured zero":           {1, set("forecast.uncertainty.environment", "bp", 0)},
		"validity":                     {1, set("forecast", "valid_until", fsmtest.Start+30_001)},
		"state version":                {1, set("forecast.state_version", "policy", wrong)},
		"intent's forecast":            {2, set("", "forecast_digest", wrong)},
		"intent's forecast state":      {2, set("", "forecast_state_digest", wrong)},
		"intent's mission":             {2, set("", "mission_digest", wrong)},
		"intent's contract_seq":        {2, set("", "contract_seq", 2)},
		"intent's step":                {2, set("", "step_digest", wrong)},
		"intent's action":              {2, set("", "action_digest", wrong)},
		"intent's decision":            {2, set("", "decision_seq", 1)},
		"score without a class":        {3, func(r object) { delete(at(r, "result.prediction_error"), "class") }},
		"score of another observation": {3, set("result.prediction_error", "observation_digest", wrong)},
	} {
		t.Run(name, func(t *testing.T) {
			f := forger{fsmtest.New(t)}
			f.Do("auditor", api.OpAuditMark, api.MarkArgs{}).OK()
			end := f.take()
			f.World = fsmtest.New(t)
			f.Install(f.Mission("m")).OK()
			id := f.admit("agent", 1)
			if c.after > 1 {
				f.Dispatch("agent", "m", id).OK()
			}
			if c.after > 2 {
				f.Report("agent", "m", id, api.Succeeded, observed("write", "a")).OK()
			}
			f.edit(c.change)
			forged := int64(len(f.Journal) - 1)
			f.put(end)
			lines := majority(f.World).export(f.Journal, "dev")
			if name == "nothing" {
				accept(t, f.World, lines)
			} else if bad := failure(t, second(check(f.World, lines)), ""); bad.Index != forged {
				t.Errorf("got %q, want record %d named", &bad, forged)
			}
		})
	}
}
