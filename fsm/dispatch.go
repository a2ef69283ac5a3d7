package fsm

import (
	"cmp"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/forecast"
)

// action finds an open action, and notes it in the record. ifSettled is the
// code for one that is known to have had its outcome.
func (tx *txn) action(m *mission, id string, ifSettled api.Code) (*action, *refusal) {
	// A delegate's name is only its own within its mission.
	if who := tx.caller; who.delegation != nil && who.mission != m.id() {
		return nil, refuse(api.CodeAgentNotParticipating, api.Details{Value: who.actor})
	}
	index := authorizationIndex(id)
	if a := m.Actions[index]; a != nil {
		tx.record.Agent, tx.record.AuthorizationID = a.Agent, id
		return a, nil
	}
	switch ended := m.ended(index); ended.Status {
	case api.ActionVoid:
		return nil, refuse(api.CodeAdmissionVoid, api.Details{Cause: ended.Cause})
	case api.ActionExpired:
		return nil, refusePlain(api.CodeAdmissionExpired)
	case api.ActionSettled:
		return nil, refusePlain(ifSettled)
	}
	return nil, refuse(api.CodeAdmissionNotFound, api.Details{Value: id})
}

func handleDispatch(tx *txn, args *api.DispatchArgs) *refusal {
	m, refused := tx.mission(args.MissionID)
	if refused == nil && !m.plantedIgnoresCancel() {
		refused = m.requireActive()
	}
	if refused != nil {
		return refused
	}
	a, refused := tx.action(m, args.AuthorizationID, api.CodeAlreadyDispatched)
	if refused != nil {
		return refused
	}
	if refused := a.mayDispatch(tx.caller); refused != nil {
		return refused
	}
	if a.Status != api.ActionAdmitted {
		return refusePlain(api.CodeAlreadyDispatched)
	}
	if refused := cmp.Or(checkStillValid(tx, a), a.checkStakes(tx.caller, args.Stakes)); refused != nil && !m.plantedIgnoresCancel() {
		tx.withdraw(a, api.ActionVoid, cmp.Or(refused.cause(), string(refused.code)))
		return refused
	}
	startAction(tx, a, args.DispatchOptions)
	tx.result(api.LeaseResult{AuthorizationID: a.id(), LeaseExpiresAt: a.Deadline})
	return nil
}

// mayDispatch refuses other executors if the admission names one: they would
// run an action whose outcome they cannot report.
func (a *action) mayDispatch(who caller) *refusal {
	switch {
	case a.Executor != "":
		return who.requireOneOf(a.Actor, a.Executor)
	case who.can(api.RoleExecutor):
		return nil
	}
	return who.requireOneOf(a.Actor)
}

func (r *refusal) cause() string {
	if r.code != api.CodeAdmissionVoid {
		return ""
	}
	return r.details.Cause
}

// checkStillValid checks again what an admission relied on. Most changes void
// admissions as they happen, but the dispatch does not rely on that.
func checkStillValid(tx *txn, a *action) *refusal {
	m, s := a.mission, a.mission.terms.step(a.Step)
	if refused := cmp.Or(m.mayAct(a.owner()), m.requireFacts(s, tx.now, all), m.tenant.requireReleased(a.Class, a.Resource),
		m.tenant.requireQuarantineRoom(a.Conditions.Suspect, a.Resource)); refused != nil {
		return refused
	}
	current := m.stateVersion(a.owner(), s, tx.rules, tx.now, &tx.digests)
	if cause := staleCause(&a.Conditions.Binding, current, tx.digests.ofModelSet(tx.rules, tx.item.ModelSet)); cause != "" {
		return refuse(api.CodeAdmissionVoid, api.Details{Cause: cause})
	}
	ledgers := a.ledgers()
	if details := cmp.Or(ledgers.Overdraft(&m.Account, tx.now), ledgers.Overrun(&a.Charge, tx.now)); details != nil && !tx.legacy().ignoresOverdrafts {
		return &refusal{api.CodeBudgetExhausted, details}
	}
	return nil
}

const causeStakesChanged = "STAKES_CHANGED"

// checkStakes compares the dispatcher's measurement with the admission's. An agent need not
// repeat its own, but an executor does not take the agent's word.
func (a *action) checkStakes(who caller, measured *forecast.Stakes) *refusal {
	if measured == nil && who.actor == a.Actor || a.Conditions.Stakes.Covers(measured) {
		return nil
	}
	return refuse(api.CodeAdmissionVoid, api.Details{Cause: causeStakesChanged})
}

// startAction turns an admission into a running action, and fills in its TX_INTENT.
func startAction(tx *txn, a *action, options api.DispatchOptions) {
	m, record, g := a.mission, tx.record, a.Conditions
	record.Agent, record.AuthorizationID, record.Challenge = a.Agent, a.id(), options.Challenge
	record.MissionDigest, record.ContractSeq = m.head().Digest, m.head().Seq
	record.Step, record.StepDigest = a.Step, m.terms.step(a.Step).digest
	record.ActionDigest, record.AuthorizationDigest, record.DecisionSeq = g.ActionDigest, g.DecisionDigest, g.DecisionSeq
	record.ForecastDigest, record.ForecastStateDigest = a.ForecastDigest, tx.digests.ofBinding(g.Binding)
	if a.Conditions = nil; g.Suspect {
		quarantineNote(tx, a)
	}

	a.ledgers().Spend(&a.Charge, tx.moment())
	m.Steps[a.Step].Held--
	m.Steps[a.Step].Used++
	m.dropAdmitted(a)
	a.Status, a.Dispatcher, a.IntentSeq = api.ActionDispatched, tx.caller.actor, record.TenantSeq
	if a.awaitsExecutor() && !tx.legacy().omitsUnsettled {
		a.Unsettled = true
		a.ledgers().MarkUnsettled(a.Charge, a.IntentSeq)
	}
	tx.lease(a, options.LeaseMS)
}

func (tx *txn) lease(a *action, leaseMS int64) {
	a.Deadline = tx.now + cmp.Or(leaseMS, api.DefaultLeaseMS)
	tx.expireAt(a, a.Deadline)
}

// mustStop says why a dispatched action may not go on, if it may not.
func (a *action) mustStop() *refusal {
	if refused := a.mission.mayAct(a.owner()); refused != nil {
		return refused
	}
	if a.Status == api.ActionUnknown {
		return refusePlain(api.CodeLeaseLapsed)
	}
	return nil
}

// findDispatched finds an action that has been dispatched, in a mission of any status.
func findDispatched(tx *txn, missionID, id string) (*action, *refusal) {
	m, refused := tx.mission(missionID)
	if refused != nil {
		return nil, refused
	}
	a, refused := tx.action(m, id, api.CodeAlreadySettled)
	if refused == nil && a.Status == api.ActionAdmitted {
		refused = refusePlain(api.CodeNotDispatched)
	}
	return a, refused
}

func requireRunner(tx *txn, a *action) *refusal {
	if tx.caller.can(api.RoleExecutor) {
		return nil
	}
	return tx.caller.requireOneOf(a.Dispatcher)
}

func handleActionExtend(tx *txn, args *api.ExtendArgs) *refusal {
	a, refused := findDispatched(tx, args.MissionID, args.AuthorizationID)
	if refused == nil {
		refused = cmp.Or(requireRunner(tx, a), a.mustStop())
	}
	if refused != nil {
		return refused
	}
	tx.lease(a, args.LeaseMS)
	tx.result(api.LeaseResult{AuthorizationID: a.id(), LeaseExpiresAt: a.Deadline})
	return nil
}
