package fsm

import (
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/cj1"
)

// rejectionLifetimeMS is how long a rejection stays in force, whatever the approval timeout, unless a group was asked.
const rejectionLifetimeMS = 15 * 60 * 1000

// A request asks people to approve one action, once.
type request struct {
	api.RequestView
	Agent string `json:"agent"`
	// Source is that of Summary, Rules and Hazards.
	Source source `json:"source,omitzero"`
	// These are set if the actor is a credential, or was made from one; see credentialsOf.
	Credential      string `json:"credential,omitzero"`
	OuterCredential string `json:"outer_credential,omitzero"`
}

func (r *request) approvedBy(name string) bool { return slices.Contains(r.ApprovedBy, name) }

func (r *request) open() bool { return r.Status != api.RequestRejected }

// misfit says how the request differs from what is being asked, beyond what its id covers, or is empty if it fits. An
// executor reports the real cost in place of the agent, so an approver may be relying on it.
// A rejection fits in any case.
func (r *request) misfit(d *decision, risk contract.Risk) (cause string) {
	switch {
	case !r.open():
	case r.Executor != d.executor() && !d.old.ignoresExecutor:
		return "EXECUTOR_CHANGED"
	case !d.old.ignoresStakes && (pathsOf(r.Stakes) != pathsOf(d.args.Stakes) || risk.FromBP() > r.Risk.FromBP()):
		return causeStakesChanged
	}
	return ""
}

func (s *State) binding(d *decision, actionDigest string) api.RequestBinding {
	return api.RequestBinding{ActionDigest: actionDigest, Actor: d.caller.actor, Cluster: s.trust.Cluster(), MissionDigest: d.mission.head().Digest}
}

func requestID(binding api.RequestBinding) string { return contract.Digest(cj1.MustMarshal(binding)) }

// consumeApproval uses up the approval of an action that needs one, or else
// opens a request for it. It comes after every other check, so that nobody is
// asked needlessly and no approval is spent on a denial.
func consumeApproval(tx *txn, d *decision) *refusal {
	if len(d.approvers) == 0 && len(d.groups) == 0 {
		return nil
	}
	m := d.mission
	if refused := d.requireApprovers(); refused != nil {
		return refused
	}
	binding := tx.binding(d, tx.record.ActionDigest)
	id := requestID(binding)
	r := m.Requests[id]
	if r != nil {
		if cause := r.misfit(d, tx.record.Forecast.Risk()); cause != "" {
			tx.closeRequest(m, id, cause)
			r = nil
		}
	}
	if r == nil {
		if refused := openRequest(tx, d, id, binding); refused != nil {
			return refused
		}
		r = m.Requests[id]
	}
	tx.record.RequestID = id
	tx.renewQuotes(r, d)
	if r.Status == api.RequestRejected {
		return refuse(api.CodeApprovalRejected, api.Details{Value: r.RejectedBy})
	}
	d.setApprovers(r)
	if waiting := r.WaitingFor(); len(waiting) > 0 {
		r.Status = api.RequestPending
		tx.result(api.AdmitResult{RequestID: id, Approvers: waiting, Groups: r.Groups})
		return d.refuseUnapproved(r)
	}
	d.approvedBy = slices.Sorted(slices.Values(r.ApprovedBy))
	rememberApproval(d.caller.delegation, id)
	tx.closeRequest(m, id, "CONSUMED")
	return nil
}

func openRequest(tx *txn, d *decision, id string, binding api.RequestBinding) *refusal {
	m, agent := d.mission, d.caller.identity.Name
	r := &request{Agent: agent, RequestView: api.RequestView{
		RequestID: id, MissionID: m.id(), Status: api.RequestPending, RequestBinding: binding, Action: *d.Action,
		Context: d.args.Context, Effects: d.assessment.Effects, Summary: d.assessment.Summary,
		SummaryCut: d.assessment.SummaryCut, SummaryMasked: d.assessment.SummaryMasked, OpenedAt: tx.now,
	}}
	var refused *refusal
	if r.OuterCredential, r.Credential = m.credentialsOf(d.caller.delegationName()); r.ofCredential() {
		r.Repeat, refused = slices.Contains(d.caller.delegation.UsedApprovals, id), makeRoomForCredential(tx, m, r)
	} else {
		refused = makeRoomForRequest(tx, m, agent, id)
	}
	if refused != nil {
		return refused
	}
	if !tx.legacy().ignoresExecutor {
		r.Executor, r.OpenedSeq = d.executor(), tx.record.TenantSeq
	}
	if !tx.legacy().ignoresStakes {
		r.Stakes, r.Risk, r.Hazards = d.args.Stakes, tx.record.Forecast.Risk(), d.assessment.Hazards
	}
	d.setApprovers(r)
	m.Requests[id] = r
	tx.setRequestExpiry(m, r, m.Contract.RequestLifetimeMS())
	tx.event(api.Event{Type: api.EventRequestOpened, MissionID: m.id(), ID: id})
	return nil
}

func (tx *txn) setRequestExpiry(m *mission, r *request, lifetimeMS int64) {
	r.ExpiresAt = tx.now + lifetimeMS
	tx.timers.set(m.timer(timerRequest, r.RequestID, 0), r.ExpiresAt)
}

func (tx *txn) closeRequest(m *mission, id, cause string) {
	delete(m.Requests, id)
	tx.timers.stop(m.timer(timerRequest, id, 0))
	tx.event(api.Event{Type: api.EventRequestClosed, MissionID: m.id(), ID: id, Cause: cause})
}

func (tx *txn) closeRequests(m *mission, cause string, match func(*request) bool) {
	for _, r := range sortedWhere(m.Requests, match) {
		tx.closeRequest(m, r.RequestID, cause)
	}
}

// findAnswerableRequest finds a request that the caller may answer. A rejection is final, but
// an approval can be withdrawn until it is used.
func findAnswerableRequest(tx *txn, args *api.RequestArgs) (*mission, *request, *refusal) {
	m, refused := tx.liveMission(args.MissionID)
	if refused != nil {
		return nil, nil, refused
	}
	r := m.Requests[args.RequestID]
	if r == nil {
		return nil, nil, refusePlain(api.CodeRequestNotFound)
	}
	tx.record.Agent, tx.record.RequestID = r.Agent, r.RequestID
	if refused := tx.caller.requireOneOf(r.Approvers...); refused != nil {
		return nil, nil, refused
	}
	if r.Status == api.RequestRejected {
		return nil, nil, refuse(api.CodeApprovalRejected, api.Details{Value: r.RejectedBy})
	}
	return m, r, nil
}

func handleActionApprove(tx *txn, args *api.RequestArgs) *refusal {
	m, r, refused := findAnswerableRequest(tx, args)
	switch {
	case refused != nil:
		return refused
	case args.OpenedSeq != 0 && args.OpenedSeq != r.OpenedSeq:
		return refuse(api.CodeRequestNotFound, api.Details{Cause: "REOPENED"})
	case r.approvedBy(tx.caller.actor):
		return nil
	}
	r.ApprovedBy = append(r.ApprovedBy, tx.caller.actor)
	if r.Status == api.RequestPending && len(r.WaitingFor()) == 0 {
		r.Status = api.RequestApproved
		tx.setRequestExpiry(m, r, m.Contract.ApprovalLifetimeMS())
	}
	return nil
}

func handleActionReject(tx *txn, args *api.RequestArgs) *refusal {
	m, r, refused := findAnswerableRequest(tx, args)
	if refused != nil {
		return refused
	}
	r.Status, r.RejectedBy, r.Reason = api.RequestRejected, tx.caller.actor, args.Reason
	lifetime := int64(rejectionLifetimeMS)
	if len(r.Groups) > 0 {
		// Otherwise the caller's next try would put the same action to the other members.
		lifetime = max(lifetime, m.Contract.ApprovalTimeoutMS)
	}
	tx.setRequestExpiry(m, r, lifetime)
	limitRejections(tx, m, r)
	return nil
}

// dropApprover takes a revoked person out of the requests that they may answer, with any approval
// that they gave. It closes those that can no longer be met.
func (tx *txn) dropApprover(m *mission, name, cause string) {
	without := func(names []string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(other string) bool { return other == name })
	}
	for _, r := range sortedWhere(m.Requests, func(r *request) bool { return inSet(r.Approvers, name) }) {
		groups, possible := slices.Clone(r.Groups), len(r.Groups) > 0
		for i, g := range groups {
			groups[i].AnyOf = without(g.AnyOf)
			possible = possible && int64(len(groups[i].AnyOf)) >= g.Count
		}
		if !possible {
			tx.closeRequest(m, r.RequestID, cause)
			continue
		}
		r.Approvers, r.Groups, r.ApprovedBy = without(r.Approvers), groups, without(r.ApprovedBy)
		if r.open() && len(r.WaitingFor()) > 0 {
			r.Status = api.RequestPending
		}
	}
}
