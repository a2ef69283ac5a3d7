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

var discardsWork = forecast.Hazard{Name: contract.HazardDiscardsWork, Extent: forecast.ExtentMany, Part: "rm -rf src"}

func removal(stakes *forecast.Stakes) api.AdmitArgs {
	return api.AdmitArgs{MissionID: "m", Action: api.Action{Class: "exec", Resource: "file:/app"}, Stakes: stakes}
}

func losing(unique int64, restorePoint string) *forecast.Stakes {
	return &forecast.Stakes{Paths: forecast.Paths{Root: "/app"}, Loss: &forecast.Loss{Files: 214, UniqueFiles: unique}, RestorePoint: restorePoint}
}

func TestARestorePointOutlastsTwentyObservedDeletions(t *testing.T) {
	w := start(t)
	w.Finding(false, discardsWork)
	for range 21 {
		answer := w.Ask("agent", api.OpAdmit, removal(losing(3, fsmtest.RestorePoint)), "rm -rf src").OK()
		f := answer.Record.Forecast
		equal(t, []any{f.Risk(), f.Consequences["data_loss"].Reversibility}, []any{contract.RiskLow, forecast.Reversible})
		w.Dispatch("agent", "m", answer.ID()).OK()
		w.Report("agent", "m", answer.ID(), api.Succeeded, func(o *api.OutcomeArgs) {
			o.Observation = &api.Observation{Effects: []string{"delete"}, Changed: []string{"src"}}
		}).OK()
	}
	f := w.Ask("agent", api.OpAdmit, removal(losing(3, "")), "rm -rf src").OK().Record.Forecast
	equal(t, []any{f.Risk(), f.Basis.History.Seen["delete"]}, []any{contract.RiskHigh, int64(21)})
}

func TestAnApprovalFitsNeitherOtherPathsNorAHigherRisk(t *testing.T) {
	w := start(t, needs("bob", "*"))
	w.Finding(false, discardsWork)
	asked := len(w.Log) // the place of the first ask
	ask := func(stakes *forecast.Stakes) fsmtest.Answer {
		return w.Ask("agent", api.OpInvoke, removal(stakes), "rm -rf src")
	}
	previewed := func(stakes *forecast.Stakes) api.Code {
		args := previewOf("m", "rm -rf src")
		args.Stakes = stakes
		command, _ := fsm.ParsePreview(w.Command("agent", api.OpPreview, args))
		fsm.Authenticate([]*fsm.Command{command})
		var p api.Preview
		w.Must(cj1.Unmarshal(w.State.Preview(fsm.Item{At: w.Now, Command: command, ModelSet: w.ModelSet, Assessment: w.Log[asked].Assessment}).Result, &p))
		return p.Variants[0].Code
	}
	elsewhere := losing(0, "")
	elsewhere.Paths.Home = "/app"
	for _, other := range []*forecast.Stakes{losing(3, ""), elsewhere, nil} {
		request := requestOf(ask(losing(0, "")))
		view := fsmtest.Result[api.RequestView](w.Read("bob", api.Query{Route: api.RouteRequest, Mission: "m", ID: request.RequestID}))
		equal(t, []any{view.Stakes, view.Hazards, view.Risk}, []any{losing(0, ""), []forecast.Hazard{discardsWork}, contract.RiskMedium})
		w.Do("bob", api.OpActionApprove, request).OK()
		equal(t, previewed(other), api.CodeApprovalRequired)
		equal(t, previewed(losing(0, "")), api.CodeOK)

		equal(t, ask(other).Is(api.CodeApprovalRequired).Record.Events[0].Cause, "STAKES_CHANGED")
		w.Do("bob", api.OpActionApprove, request).OK()
		ask(other).OK()
	}
	w.Do("bob", api.OpActionApprove, requestOf(ask(losing(3, "")))).OK()
	ask(losing(3, fsmtest.RestorePoint)).OK() // a lower risk
}

func TestAnExecutorMeasuresAgain(t *testing.T) {
	w := start(t)
	w.Finding(true, discardsWork)
	saved, pushing, settings := losing(3, fsmtest.RestorePoint), losing(0, ""), losing(0, "")
	pushing.Push, settings.Loss.Settings = forecast.PushBranch, true
	for i, c := range []struct {
		dispatcher        string
		claimed, measured *forecast.Stakes
		want              api.Code
	}{
		{"agent", saved, nil, api.CodeOK},
		{"executor", nil, nil, api.CodeOK},
		{"executor", nil, losing(200, ""), api.CodeOK},
		{"executor", saved, losing(200, fsmtest.RestorePoint), api.CodeOK},
		{"executor", losing(3, ""), losing(0, ""), api.CodeOK},
		{"executor", saved, nil, api.CodeAdmissionVoid},
		{"executor", saved, losing(3, ""), api.CodeAdmissionVoid},
		{"agent", losing(0, ""), losing(3, ""), api.CodeAdmissionVoid},
		{"executor", pushing, losing(0, ""), api.CodeAdmissionVoid},
		{"executor", nil, settings, api.CodeAdmissionVoid},
		{"executor", &forecast.Stakes{Paths: forecast.Paths{Root: "/"}}, saved, api.CodeAdmissionVoid},
	} {
		id := w.Ask("agent", api.OpAdmit, removal(c.claimed), "rm -rf src").ID()
		answer := w.Do(c.dispatcher, api.OpDispatch, api.DispatchArgs{MissionID: "m", AuthorizationID: id, Stakes: c.measured})
		equal(t, []any{i, answer.Code}, []any{i, c.want})
		if c.want != api.CodeOK {
			equal(t, w.Dispatch("agent", "m", id).Is(api.CodeAdmissionVoid).Details.Cause, "STAKES_CHANGED")
		}
	}
}

func TestHazardsLoseTheirPartsWhenSummariesAreOff(t *testing.T) {
	w := start(t)
	w.SetPolicy(func(p *forecast.Policy) { p.Summaries = false }).OK()
	w.Finding(false, discardsWork)
	equal(t, w.Ask("agent", api.OpAdmit, removal(nil), "ls; rm -rf src").OK().Record.Assessment.Hazards, []forecast.Hazard{{Name: discardsWork.Name, Extent: discardsWork.Extent}})
}

func TestAChargeIsForecastFromRulesVersion2On(t *testing.T) {
	w := fsmtest.NewUnder(t, 1)
	w.Install(w.Mission("m")).OK()
	refund := func() *forecast.Forecast {
		return w.Admit("agent", "m", api.Action{Class: "refund", Resource: "order:1", Cost: contract.Cost{"cost_micros": 5e9}}).OK().Record.Forecast
	}
	before := refund()
	equal(t, []any{before.Consequences["financial"].State, before.ModelSetDigest}, []any{forecast.NotModeled, forecast.ModelSetDigest(w.ModelSet)})
	w.Upgrade().OK()
	after := refund()
	equal(t, []any{after.Risk(), after.ModelSetDigest == before.ModelSetDigest}, []any{contract.RiskHigh, false})
}
