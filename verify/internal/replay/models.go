package replay

import (
	"slices"
	"strings"
	"time"

	"github.com/cain42/cain/verify/internal/mission"
)

// lateSettlementMS is how long after its lease a model call is written off.
const lateSettlementMS = 600_000

func isModelClass(class string) bool { return class == "model.call" || class == "model.unbounded" }

func (m *missionState) allowsModelClass() bool {
	return slices.ContainsFunc(m.contract.Classes, isModelClass)
}

// recognizeModelCall notes whether the action is a model call, which counts as a network call only if it says so.
func (a *requestedAction) recognizeModelCall(t *Tenant, m *missionState) {
	model, onModel := strings.CutPrefix(a.action.Resource, "model:")
	if onModel && isModelClass(a.action.Class) && !t.older().hasNoModelCalls && !m.ownModelClasses {
		a.call = &dayAndModel{time.UnixMilli(t.now).UTC().Format(time.DateOnly), model}
		a.subject.Named = append(a.subject.Named, a.resource.AsModel())
		a.subject.Cost[mission.NetworkCalls] = a.action.Cost["network_calls"]
	}
}

type dayAndModel struct {
	Day   string `json:"day"`
	Model string `json:"model"`
}

type callTotals struct {
	Calls      int64 `json:"calls"`
	Errors     int64 `json:"errors"`
	Tokens     int64 `json:"tokens"`
	CostMicros int64 `json:"cost_micros"`
}

func (c callTotals) plus(d callTotals) callTotals {
	return callTotals{c.Calls + d.Calls, c.Errors + d.Errors, add(c.Tokens, d.Tokens), add(c.CostMicros, d.CostMicros)}
}

type spendRow struct {
	dayAndModel
	callTotals
}

// end forgets an action that was dispatched, and counts it if it is a model call.
func (t *Tenant) end(a *action, final mission.Amounts, status string) {
	m := a.mission
	t.deadlines.clear(&a.deadline)
	t.forget(a)
	if a.call == nil {
		return
	}
	call := callTotals{Calls: 1, Tokens: final[mission.Tokens], CostMicros: final[mission.CostMicros]}
	if status == "FAILED" {
		call.Errors = 1
	}
	if m.spend == nil {
		m.spend = map[dayAndModel]callTotals{}
	}
	m.spend[*a.call] = m.spend[*a.call].plus(call)
}

// spendIs reports whether rows add up to the mission's model calls, and each that names its day and model is exact.
func (m *missionState) spendIs(rows []spendRow) bool {
	var got, want callTotals
	seen := map[dayAndModel]bool{}
	for _, row := range rows {
		if seen[row.dayAndModel] || row.Day != "" && row.Model != "" && row.callTotals != m.spend[row.dayAndModel] {
			return false
		}
		seen[row.dayAndModel], got = true, got.plus(row.callTotals)
	}
	for _, calls := range m.spend {
		want = want.plus(calls)
	}
	return got == want
}
