package replay

import (
	"cmp"

	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/mission"
	"github.com/cain42/cain/verify/internal/risk"
)

const (
	defaultLeaseMS = 60_000
	maxLeaseMS     = 86_400_000
)

type actionState int

const (
	admitted actionState = iota
	dispatched
	unknown
)

// An action is an allowed decision that has not ended.
type action struct {
	binding
	provenance
	state             actionState
	mission           *missionState
	actor, dispatcher caller
	executor          string
	approvers         []string
	step              *step
	charge            mission.Amounts
	policy            *risk.Policy
	prediction        risk.Prediction
	stakes            risk.Stakes
	call              *dayAndModel // of a model call
	note              string       // the resource that its dispatch quarantines
	class, resource   string
	deadline          deadline // of the admission, then of the lease

	dispatchedAt, dispatchSeq int64
}

func anyAction(*action) bool { return true }

func (t *Tenant) void(a *action) {
	t.hold(a, -1)
	a.step.uses--
	t.deadlines.clear(&a.deadline)
	t.forget(a)
	a.endAdmission()
	t.expectEvent("ADMISSION_VOID", a.mission, a.AuthorizationID)
}

func (a *action) endAdmission() {
	delete(a.mission.admitted, a.AuthorizationID)
	if d := a.actor.delegation; d != nil {
		delete(d.admitted, a)
	}
}

func (t *Tenant) voidIn(m *missionState, match func(*action) bool) {
	for _, a := range m.admitted {
		if match(a) {
			t.void(a)
		}
	}
}

func (t *Tenant) voidEverywhere(match func(*action) bool) {
	for _, m := range t.unfinished {
		t.voidIn(m, match)
	}
}

type leaseArgs struct {
	AuthorizationID string       `json:"authorization_id"`
	LeaseMS         int64        `json:"lease_ms"`
	Challenge       string       `json:"challenge"`
	Stakes          *risk.Stakes `json:"stakes"`
}

// leasedAction returns the action of a dispatch, an extension or a charge, or nil if it has ended.
func leasedAction(t *Tenant, r *Record) (*action, leaseArgs, error) {
	var args leaseArgs
	m, err := t.runningMission(r.Mission)
	if err := first(r.missionArgs(&args), err); err != nil {
		return nil, args, err
	}
	if r.endsInvoke() {
		args.AuthorizationID = t.last.AuthorizationID
	}
	if args.AuthorizationID != r.AuthorizationID {
		return nil, args, failure.Binding.Errorf("the record is for %q, and its command for %q", r.AuthorizationID, args.AuthorizationID)
	}
	return m.actions[args.AuthorizationID], args, nil
}

// mayDispatch accepts the agent that asked and the executor that it named, or any executor if it named none.
func (a *action) mayDispatch(r *Record, who caller) bool {
	return who == a.actor || who.is("executor") && (a.executor == "" || a.executor == r.Actor)
}

func (a *action) lostAuthority() bool {
	return a.actor.root.revoked || a.mission.checkMember(a.actor) != nil
}

// applyDispatch needs no check of the epoch, head or deadline: a change of any has voided the
// admission.
func applyDispatch(t *Tenant, r *Record, who caller) error {
	a, args, err := leasedAction(t, r)
	switch {
	case err != nil:
		return err
	case a == nil:
		return failure.Dispatch.Errorf("%q was never admitted, or had been voided, expired or settled", r.AuthorizationID)
	case a.state != admitted:
		return failure.Dispatch.Errorf("%s had been dispatched already", r.AuthorizationID)
	case !a.mayDispatch(r, who):
		return forbidden(r)
	case a.policy != t.policy:
		return failure.Dispatch.Errorf("the forecast policy had changed since %s was admitted", r.AuthorizationID)
	case (args.Stakes != nil || who != a.actor) && cmp.Or(args.Stakes, &risk.Stakes{}).WorseThan(&a.stakes):
		return failure.Dispatch.Errorf("the dispatcher's stakes are worse than those that %s was admitted with", r.AuthorizationID)
	case t.quarantine.blocks(a.class, a.resource):
		return failure.Quarantined.Errorf("%q was quarantined", a.resource)
	case r.binding != a.binding || r.provenance != a.provenance || r.Challenge != args.Challenge || r.Agent != a.actor.root.name:
		return failure.Binding.Errorf("the record does not repeat its decision, record %d, and its command's challenge", a.DecisionSeq)
	}
	m := a.mission
	if err := first(t.requireFacts(m, m.contract.Assumptions, false), t.requireFacts(m, a.step.Preconditions, false),
		checkNoOverdraft(t, m, a.actor, a.charge)); err != nil {
		return err
	}
	a.state, a.dispatcher, a.dispatchedAt, a.dispatchSeq, a.step.started = dispatched, who, r.At, r.Seq, true
	a.endAdmission()
	t.hold(a, -1)
	t.use(a, a.charge)
	if a.note != "" {
		t.quarantine.add(a.note)
		t.expectEvent("QUARANTINED", m, a.AuthorizationID)
	}
	return t.lease(r, a, args.LeaseMS)
}

func applyActionExtend(t *Tenant, r *Record, who caller) error {
	a, args, err := leasedAction(t, r)
	switch {
	case err != nil:
		return err
	case a == nil || a.state != dispatched:
		return failure.Dispatch.Errorf("%q had no lease to extend", r.AuthorizationID)
	case who != a.dispatcher && !who.is("executor"):
		return forbidden(r)
	case a.lostAuthority():
		return failure.Dispatch.Errorf("%s had to stop, since %s had lost its authority", r.AuthorizationID, a.actor)
	}
	return t.lease(r, a, args.LeaseMS)
}

func (t *Tenant) lease(r *Record, a *action, ms int64) error {
	until := t.now + min(cmp.Or(ms, defaultLeaseMS), maxLeaseMS)
	t.deadlines.set(&a.deadline, until, func() {
		a.state = unknown
		t.use(a, mission.Amounts{mission.Concurrency: -1})
		t.expectEvent("LEASE_LAPSED", a.mission, a.AuthorizationID)
		if a.call != nil {
			t.deadlines.set(&a.deadline, until+lateSettlementMS, func() {
				t.end(a, a.charge, "")
				t.expectEvent("WRITTEN_OFF", a.mission, a.AuthorizationID)
			})
		}
	})
	return r.checkResult(a.ForecastDigest, until)
}

// checkResult checks what the caller of an admission, dispatch or extension was told.
func (r *Record) checkResult(forecastDigest string, leaseUntil int64) error {
	var result struct {
		AuthorizationID string `json:"authorization_id"`
		ForecastDigest  string `json:"forecast_digest"`
		LeaseUntil      int64  `json:"lease_expires_at"`
	}
	if err := r.result(&result); err != nil {
		return err
	}
	if result.AuthorizationID != r.AuthorizationID || cmp.Or(result.ForecastDigest, forecastDigest) != forecastDigest || result.LeaseUntil != leaseUntil {
		return failure.Binding.Errorf("the result has another authorization, forecast or lease than the record and its command")
	}
	return nil
}
