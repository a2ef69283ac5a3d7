package replay

import (
	"slices"

	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/mission"
	"github.com/cain42/cain/verify/internal/wire"
)

const (
	active    = "ACTIVE"
	suspended = "SUSPENDED"
	revoked   = "REVOKED"
	cancelled = "CANCELLED"
	completed = "COMPLETED"
)

type missionState struct {
	id        string
	contract  *mission.Contract
	digest    string
	seq       int64
	author    *identity
	installed map[string]bool
	plan      plan
	// declarations are those that it keeps. Under rules version 1 there are none.
	declarations *declarations
	retired      bool
	// ownModelClasses says that it has allowed a model class since before those were built in.
	ownModelClasses bool
	spend           map[dayAndModel]callTotals

	baseStatus string // the status, ignoring expiry
	expired    bool
	expiry     deadline
	// needsHead says that it is suspended, and was widened by a version from before the latest restore.
	needsHead bool

	account     account
	meters      meters
	createdAt   int64
	facts       facts
	actions     map[string]*action // all that have not ended
	admitted    map[string]*action // the undispatched among them
	requests    map[string]*request
	delegations map[string]*delegation // the live ones
	delegated   map[string]bool        // every name used
}

func (m *missionState) finished() bool { return m.baseStatus == cancelled || m.baseStatus == completed }

func (m *missionState) status() string {
	if m.expired && !m.finished() {
		return "EXPIRED"
	}
	return m.baseStatus
}

// setStatus changes a mission that is not finished, with all that follows.
func (t *Tenant) setStatus(m *missionState, baseStatus string, expired bool) {
	if m.finished() {
		return
	}
	before := m.status()
	m.baseStatus, m.expired, m.needsHead = baseStatus, expired, m.needsHead && baseStatus == suspended
	if m.status() == before {
		return
	}
	t.expectedEvents[event{Type: "MISSION_STATUS", Mission: m.id, Status: m.status()}] = true
	t.voidIn(m, anyAction)
	if m.finished() {
		t.closeRequests(m, anyRequest)
		t.endDelegations(m, func(*delegation) bool { return true })
		t.deadlines.clear(&m.expiry)
		delete(t.unfinished, m.id)
		// Only late outcomes can follow, and they need no more than this.
		m.contract = &mission.Contract{Prohibitions: m.contract.Prohibitions}
		m.installed, m.plan, m.facts, m.admitted, m.requests, m.delegations, m.delegated = nil, plan{}, nil, nil, nil, nil, nil
	}
}

func (t *Tenant) suspend(m *missionState) {
	if m.baseStatus == active {
		t.setStatus(m, suspended, m.expired)
	}
}

// unfinishedMission returns a mission that is neither cancelled nor completed.
func (t *Tenant) unfinishedMission(id string) (*missionState, error) {
	switch m := t.missions[id]; {
	case m == nil:
		return nil, failure.Status.Errorf("there is no mission %q", id)
	case m.finished():
		return nil, failure.Status.Errorf("mission %s was already %s", id, m.baseStatus)
	default:
		return m, nil
	}
}

// runningMission returns a mission in which agents may act.
func (t *Tenant) runningMission(id string) (*missionState, error) {
	m, err := t.unfinishedMission(id)
	switch {
	case err != nil:
		return nil, err
	case t.halted:
		return nil, failure.Status.Errorf("the tenant was halted")
	case m.status() != active:
		return nil, failure.Status.Errorf("mission %s was %s", id, m.status())
	}
	return m, nil
}

// missionArgs decodes args, and checks that the record is for the mission that they name.
func (r *Record) missionArgs(args any) error {
	var named struct {
		Mission string `json:"mission_id"`
	}
	if err := first(r.args(&named), r.args(args)); err != nil {
		return err
	}
	if named.Mission != r.Mission {
		return failure.Binding.Errorf("the record names mission %q, and its command %q", r.Mission, named.Mission)
	}
	return nil
}

func applyMissionCancel(t *Tenant, r *Record, _ caller) error {
	var args struct {
		Cancellation wire.Signed `json:"cancellation"`
	}
	var body struct {
		Approver string `json:"approver"`
		Cancel   string `json:"cancel"`
		Reason   string `json:"reason"`
	}
	m, err := t.unfinishedMission(r.Mission)
	if err := first(r.args(&args), err); err != nil {
		return err
	}
	role := "human"
	byOperator := !t.older().ignoresRevocation && t.registry.identities[m.contract.Principal].revoked && t.registry.keys[args.Cancellation.Key].is("operator")
	if byOperator {
		role = "operator"
	}
	signer, err := t.registry.open(&args.Cancellation, "the cancellation", planApprovalDomain+"/CANCEL", role, &body)
	switch {
	case err != nil:
		return err
	case body.Cancel != t.name+"/"+m.id:
		return failure.Binding.Errorf("the cancellation is of %q, not of mission %s", body.Cancel, m.id)
	case body.Approver != signer.name || !byOperator && !slices.Contains(m.contract.PrincipalAndApprovers(), signer.name):
		return failure.Forbidden.Errorf("the cancellation is not by the principal or an approver")
	}
	t.setStatus(m, cancelled, m.expired)
	return nil
}

// applyMissionStatus suspends, resumes or completes a mission.
func applyMissionStatus(t *Tenant, r *Record, who caller) error {
	var args struct {
		Head string `json:"head"`
	}
	m, err := t.unfinishedMission(r.Mission)
	if err := first(r.missionArgs(&args), err); err != nil {
		return err
	}
	switch op := r.command.Op; {
	case r.Actor != m.contract.Principal && (op != "mission.suspend" || !who.is("operator")):
		return forbidden(r)
	case op == "mission.suspend":
		t.suspend(m)
	case args.Head != "" && args.Head != m.digest:
		return failure.Binding.Errorf("the command was signed for another version of mission %s than its head", m.id)
	case m.baseStatus == revoked:
		return failure.Status.Errorf("mission %s was revoked, and has had no new version", m.id)
	case op == "mission.resume" && m.needsHead && args.Head == "":
		return failure.Widening.Errorf("mission %s was widened by a version from before the restore, and the resume does not name it", m.id)
	case op == "mission.resume":
		t.setStatus(m, active, m.expired)
	default:
		if err := first(t.requireFacts(m, m.contract.Criteria, false), t.requireFacts(m, m.contract.Evidence, true)); err != nil {
			return err
		}
		t.setStatus(m, completed, m.expired)
	}
	return nil
}
