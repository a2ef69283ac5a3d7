package fsm

import (
	"container/list"
	"slices"
	"strconv"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/fsm/internal/budget"
)

// These caps keep the state in proportion to live work, not to past actions.
const (
	maxOpenPerMission = 50_000
	maxOpenPerTenant  = 100_000
	// Past these, the oldest UNKNOWN action that an agent ran by itself is written off: repeated
	// lost reports must not block a mission. An action that awaits an executor never is, or an
	// agent could push the action out before the executor reports; with that many of those, the
	// mission admits nothing more.
	maxUnknownPerMission = 1000
	maxUnknownPerTenant  = 10_000
	// maxEnded is how many ended actions a mission remembers, only to say why a
	// late dispatch or outcome is refused. It is refused either way.
	maxEnded = 128
)

// An action is admitted, dispatched or unknown. One that has ended is forgotten.
type action struct {
	// Index is that of its DECISION record in the journal.
	Index      int64            `json:"index"`
	Status     api.ActionStatus `json:"status"`
	Actor      string           `json:"actor"`
	Agent      string           `json:"agent"`
	Delegation string           `json:"delegation,omitzero"`
	Executor   string           `json:"executor,omitzero"`
	Dispatcher string           `json:"dispatcher,omitzero"`
	Approvers  []string         `json:"approvers,omitempty"`
	Step       string           `json:"step"`
	Class      string           `json:"class"`
	Resource   string           `json:"resource"`
	Summary    string           `json:"summary,omitzero"`
	Charge     budget.Amounts   `json:"charge"`
	AdmittedAt int64            `json:"admitted_at"`
	Source     source           `json:"source,omitzero"` // of Summary
	// Worktree is the linked worktree that the mission accepted for it, and Main the working tree that it stands for.
	Worktree string `json:"worktree,omitzero"`
	Main     string `json:"main,omitzero"`
	// Deadline is the end of the admission, and then of the lease.
	Deadline int64 `json:"deadline"`
	// IntentSeq is the record that dispatched it.
	IntentSeq int64 `json:"intent_seq,omitzero"`
	ModelCall bool  `json:"model_call,omitzero"`
	// Unsettled says that its ledgers count its charge as unsettled.
	Unsettled bool `json:"unsettled,omitzero"`

	// Conditions are dropped once the action is dispatched.
	Conditions *dispatchConditions `json:"grounds,omitzero"`
	// What its outcome is scored against.
	ForecastDigest string              `json:"forecast_digest"`
	Prediction     forecast.Prediction `json:"prediction"`
	HistoryKey     string              `json:"history_key"`

	mission             *mission
	timer               *timer
	inMission, inTenant *list.Element // while it is unknown
}

// dispatchConditions are what an admission's dispatch is bound to.
type dispatchConditions struct {
	ActionDigest   string           `json:"action_digest"`
	DecisionDigest string           `json:"decision_digest"`
	DecisionSeq    int64            `json:"decision_seq"`
	Binding        forecast.Binding `json:"binding"`
	// Suspect says that the action writes a note that must be quarantined.
	Suspect bool `json:"suspect,omitzero"`
	// Stakes are those that the agent gave.
	Stakes *forecast.Stakes `json:"stakes,omitzero"`
}

type endedAction struct {
	Index  int64            `json:"index"`
	Status api.ActionStatus `json:"status"`
	Cause  string           `json:"cause,omitzero"`
}

// An authorization id is "a" and the index of the DECISION that granted it.
func authorizationID(index int64) string { return "a" + strconv.FormatInt(index, 10) }

// authorizationIndex returns -1 for anything that authorizationID can't return.
func authorizationIndex(id string) int64 {
	index, err := strconv.ParseInt(strings.TrimPrefix(id, "a"), 10, 64)
	if err != nil || authorizationID(index) != id {
		return -1
	}
	return index
}

func (a *action) id() string { return authorizationID(a.Index) }

func (a *action) timerID() timerID { return a.mission.timer(timerAction, "", a.Index) }

// expireAt sets the action's timer.
func (s *State) expireAt(a *action, at int64) {
	if a.timer == nil {
		a.timer = newTimer(a.timerID())
	}
	s.timers.schedule(a.timer, at)
}

func (a *action) ledgers() budget.Chain { return a.mission.ledgers(a.Agent, a.Delegation) }

func (a *action) event(kind api.EventType, cause string) api.Event {
	return api.Event{Type: kind, MissionID: a.mission.id(), ID: a.id(), Cause: cause}
}

// owner returns the agent or delegate that asked for the action.
func (a *action) owner() caller {
	m := a.mission
	return caller{actor: a.Actor, identity: m.tenant.Registry.Identities[a.Agent], delegation: m.Delegations[a.Delegation], mission: m.id()}
}

func (m *mission) ended(index int64) endedAction {
	if i := slices.IndexFunc(m.Ended, func(e endedAction) bool { return e.Index == index }); i >= 0 {
		return m.Ended[i]
	}
	return endedAction{}
}

// track adds an admitted or dispatched action to the derived indexes, counts and timers.
func (s *State) track(a *action) {
	if a.Status == api.ActionAdmitted {
		a.mission.addAdmitted(a)
	}
	a.mission.tenant.open++
	s.expireAt(a, a.Deadline)
}

func (m *mission) addAdmitted(a *action) {
	m.admitted[a.Index] = a
	if a.Delegation == "" {
		return
	}
	if m.admittedTo == nil {
		m.admittedTo = map[string]map[int64]*action{}
	}
	if m.admittedTo[a.Delegation] == nil {
		m.admittedTo[a.Delegation] = map[int64]*action{}
	}
	m.admittedTo[a.Delegation][a.Index] = a
}

func (m *mission) dropAdmitted(a *action) {
	delete(m.admitted, a.Index)
	if delete(m.admittedTo[a.Delegation], a.Index); len(m.admittedTo[a.Delegation]) == 0 {
		delete(m.admittedTo, a.Delegation)
	}
}

func (a *action) awaitsExecutor() bool { return a.Executor != "" || a.Dispatcher != a.Actor }

func (s *State) trackUnknown(a *action) {
	switch {
	case a.ModelCall:
		s.expireAt(a, a.Deadline+lateSettlementMS)
	case a.awaitsExecutor():
		a.mission.awaitingExecutor++
	default:
		a.inMission, a.inTenant = a.mission.unknown.PushBack(a), a.mission.tenant.unknown.PushBack(a)
	}
}

// untrack undoes track or trackUnknown.
func (s *State) untrack(a *action) {
	switch m := a.mission; {
	case a.Status != api.ActionUnknown:
		m.dropAdmitted(a)
		m.tenant.open--
		s.timers.remove(a.timer)
	case a.ModelCall:
		s.timers.remove(a.timer)
	case a.awaitsExecutor():
		m.awaitingExecutor--
	default:
		m.unknown.Remove(a.inMission)
		m.tenant.unknown.Remove(a.inTenant)
	}
}

func (tx *txn) hold(m *mission, a *action) {
	a.mission, m.Actions[a.Index] = m, a
	tx.track(a)
	m.countAction(a, 1)
	a.ledgers().Hold(&a.Charge)
	if m.Steps[a.Step] == nil {
		m.Steps[a.Step] = &stepUse{}
	}
	m.Steps[a.Step].Held++
}

// end forgets an action.
func (tx *txn) end(a *action, status api.ActionStatus, cause string) {
	m := a.mission
	tx.untrack(a)
	delete(m.Actions, a.Index)
	m.countAction(a, -1)
	m.Ended = append(m.Ended[max(len(m.Ended)+1-maxEnded, 0):], endedAction{a.Index, status, cause})
	tx.retireIfDone(m)
}

// withdraw ends an admission, and releases its hold and its use of the step.
func (tx *txn) withdraw(a *action, status api.ActionStatus, cause string) {
	a.ledgers().Release(&a.Charge)
	a.mission.Steps[a.Step].Held--
	tx.end(a, status, cause)
	kind := api.EventAdmissionVoid
	if status == api.ActionExpired {
		kind = api.EventAdmissionExpired
	}
	tx.event(a.event(kind, cause))
}

// void withdraws each undispatched admission of a mission for which match returns true.
func (tx *txn) void(m *mission, cause string, match func(*action) bool) {
	for _, a := range sortedWhere(m.admitted, match) {
		tx.withdraw(a, api.ActionVoid, cause)
	}
}

func (tx *txn) voidAcrossMissions(cause string, match func(*action) bool) {
	for _, m := range sortedWhere(tx.tenant.Missions, (*mission).hasActions) {
		tx.void(m, cause, match)
	}
}

// stopRunning frees a dispatched action's slot. Nobody should wait for its charge any more.
func (tx *txn) stopRunning(a *action) {
	ledgers := a.ledgers()
	ledgers.Adjust(&budget.Amounts{contract.MaxConcurrency: -1}, a.IntentSeq, tx.moment())
	if a.Unsettled {
		a.Unsettled = false
		ledgers.ClearUnsettled(a.Charge, a.IntentSeq)
	}
}

// expireAction ends an admission that was never dispatched. An expired lease
// instead leaves the action unknown: it may have run, so it stays charged.
func (tx *txn) expireAction(m *mission, a *action) {
	if a.Status == api.ActionAdmitted {
		tx.withdraw(a, api.ActionExpired, "")
		return
	}
	if a.lapsedModelCall() {
		m.Spend.Add(a.spend(&a.Charge, ""))
		tx.writeOff(a)
		return
	}
	tx.stopRunning(a)
	tx.untrack(a)
	a.Status = api.ActionUnknown
	tx.trackUnknown(a)
	tx.event(a.event(api.EventLeaseLapsed, ""))
	tx.writeOffOldest(&m.unknown, maxUnknownPerMission)
	tx.writeOffOldest(&m.tenant.unknown, maxUnknownPerTenant)
}

func (tx *txn) writeOffOldest(unknown *list.List, limit int) {
	if unknown.Len() > limit {
		tx.writeOff(unknown.Front().Value.(*action))
	}
}

// writeOff forgets an unknown action, which stays charged.
func (tx *txn) writeOff(a *action) {
	a.mission.WrittenOff++
	tx.end(a, api.ActionSettled, string(api.EventWrittenOff))
	tx.event(a.event(api.EventWrittenOff, ""))
}
