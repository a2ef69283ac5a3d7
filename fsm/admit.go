package fsm

import (
	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
)

func handleAdmit(tx *txn, args *api.AdmitArgs) *refusal {
	_, refused := authorize(tx, args)
	return refused
}

// handleInvoke journals a DECISION and then a TX_INTENT, as admit and dispatch would.
func handleInvoke(tx *txn, args *api.InvokeArgs) *refusal {
	a, refused := authorize(tx, &args.AdmitArgs)
	if refused != nil {
		return refused
	}
	decided := tx.record
	tx.commit()
	tx.open(api.KindIntent)
	tx.record.Command, tx.record.Actor, tx.record.MissionID = decided.Command, decided.Actor, decided.MissionID
	startAction(tx, a, args.DispatchOptions)
	tx.record.Result = admitResult(decided, a.Deadline)
	return nil
}

// authorize decides on an action, fills in its DECISION record and, if it is
// allowed, places a hold on its budget.
func authorize(tx *txn, args *api.AdmitArgs) (*action, *refusal) {
	record, who := tx.record, tx.caller
	record.Agent = who.identity.Name
	record.ActionDigest = tx.item.Command.actionDigest()
	m, refused := tx.mission(args.MissionID)
	modelCall := tx.isModelCall(m, &args.Action)
	assessment, keptAsRead := tx.tenant.assessment(tx.item, m, modelCall)
	record.Assessment = assessment
	if refused == nil && !tx.legacy().trustsAssessment {
		refused = checkAssessment(args.Action.Class, tx.item.Assessment)
	}
	if refused != nil {
		return nil, refused
	}
	if m.includes(who) {
		record.MissionDigest, record.ContractSeq = m.head().Digest, m.head().Seq
	}

	d := &decision{subject: newSubject(tx.State, &args.Action, assessment, keptAsRead, modelCall), mission: m, caller: who, args: args, now: tx.now}
	refused = d.decide()
	if d.step != nil {
		record.Step, record.StepDigest = d.step.ID, d.step.digest
		record.Charge, record.BudgetBefore = d.charge.Named(), d.budgetBefore()
	}
	if refused == nil {
		refused = forecastAndGate(tx, d)
	}
	if refused != nil {
		return nil, refused
	}
	d.findRiskApprovers(record.Forecast)
	record.Exempted = d.exempted
	if refused := consumeApproval(tx, d); refused != nil {
		return nil, refused
	}

	a := &action{
		Index: tx.size, Status: api.ActionAdmitted, Actor: who.actor, Agent: who.identity.Name, Delegation: who.delegationName(),
		Executor: d.executor(), Approvers: d.approvedBy, Step: d.step.ID, Class: d.Class, Resource: d.Resource,
		Summary: record.Assessment.Summary, Charge: d.charge, AdmittedAt: tx.now, Deadline: tx.now + api.AdmissionLifeMS,
		ForecastDigest: record.ForecastDigest, Prediction: record.Forecast.Prediction, HistoryKey: d.historyKey(), ModelCall: modelCall,
		Worktree: d.worktree.Worktree, Main: d.worktree.Main, Source: tx.source(),
		Conditions: &dispatchConditions{ActionDigest: record.ActionDigest, DecisionSeq: record.TenantSeq, Binding: record.Forecast.Binding,
			Suspect: d.assessment.Quarantine, Stakes: args.Stakes},
	}
	tx.tenant.spendAutonomy(a.Agent, record.Gate.SpendBP, tx.now)
	tx.hold(m, a)
	record.Verdict, record.AuthorizationID = api.Allow, a.id()
	record.Result = admitResult(record, 0)
	a.Conditions.DecisionDigest = contract.Digest(tx.encode())
	return a, nil
}

func forecastAndGate(tx *txn, d *decision) *refusal {
	record := tx.record
	record.Forecast, tx.forecastText = tx.forecasts.Build(new(d.forecastInput(tx.State, tx.item.ModelSet, &tx.digests)))
	if tx.separatesDetails() {
		tx.separateRadius(d.Resource)
	}
	record.ForecastDigest, record.PolicyDigest = contract.Digest(tx.forecastText), tx.tenant.PolicyDigest
	verdict, autonomy, refused := d.gate(nil, record.Forecast)
	record.Gate, record.BudgetBefore["autonomy"] = &verdict, autonomy
	return refused
}
