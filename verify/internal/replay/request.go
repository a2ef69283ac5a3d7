package replay

import (
	"slices"

	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/mission"
	"github.com/cain42/cain/verify/internal/risk"
	"github.com/cain42/cain/verify/internal/wire"
)

// rejectedMS is how long a rejection lasts.
const rejectedMS = 900_000

// The cluster also asks the approver of a rule that an action only may match, so the
// approvers of a request are known within bounds.
type request struct {
	actor    caller
	executor string
	paths    risk.Paths
	level    int // of risk
	// certain are known to be approvers, and possible may be.
	certain, possible []string
	waiting, approved []string
	// groups, if a rule with any_of asked, are all that must be met. They replace certain and waiting.
	groups   []mission.Approval
	rejected bool
	seq      int64 // of the record that opened it
	expiry   deadline
}

func (q *request) groupsMetBy(names []string) bool {
	return !slices.ContainsFunc(q.groups, func(g mission.Approval) bool { return !g.MetBy(names) })
}

// dropApprover forgets a revoked person and their approval, and reports whether the request can still be met.
func (q *request) dropApprover(name string) bool {
	revoked := func(other string) bool { return other == name }
	q.possible, q.approved = slices.DeleteFunc(q.possible, revoked), slices.DeleteFunc(q.approved, revoked)
	return !slices.Contains(q.certain, name) && q.groupsMetBy(q.possible)
}

func anyRequest(*request) bool { return true }

func (t *Tenant) closeRequest(m *missionState, id string) {
	t.deadlines.clear(&m.requests[id].expiry)
	delete(m.requests, id)
	t.expectEvent("REQUEST_CLOSED", m, id)
}

func (t *Tenant) closeRequests(m *missionState, match func(*request) bool) {
	for id, q := range m.requests {
		if match(q) {
			t.closeRequest(m, id)
		}
	}
}

func (t *Tenant) setRequestExpiry(m *missionState, id string, ms int64) {
	t.deadlines.set(&m.requests[id].expiry, t.now+ms, func() { t.closeRequest(m, id) })
}

func (t *Tenant) requestID(r *Record) string {
	return wire.DigestOf(map[string]any{"action_digest": r.ActionDigest, "actor": r.Actor, "cluster": t.cluster, "mission_digest": r.MissionDigest})
}

// approversFor returns the approvals that an action certainly needs.
func approversFor(a *requestedAction, m *missionState, s *step) (needed []mission.Approval) {
	for _, name := range s.Approvers {
		needed = append(needed, mission.Approval{Approver: name})
	}
	if a.needsPrincipal {
		needed = append(needed, mission.Approval{Approver: m.contract.Principal})
	}
	for _, approval := range m.contract.Approvals {
		if approval.Matches(&a.subject) && !a.exempt && (a.rest == nil || approval.Matches(a.rest)) {
			needed = append(needed, approval)
		}
	}
	return needed
}

func peopleOf(approvals []mission.Approval) (names []string) {
	for _, a := range approvals {
		names = append(names, a.People()...)
	}
	return names
}

// mayBeAsked returns the approvers of the rules that the cluster matches more widely than the verifier.
// A record whose details are erased lacks the programs, and what exemptions leave, so there that is every rule.
func mayBeAsked(r *Record, m *missionState) (names []string) {
	if len(m.contract.ApprovalPatterns) > 0 {
		names = append(names, m.contract.Principal)
	}
	for _, a := range m.contract.Approvals {
		if r.erased || mission.SelectsPlaces(a.When) {
			names = append(names, a.People()...)
		}
	}
	return names
}

// openRequest follows a denial with APPROVAL_REQUIRED, which opens a request or finds one waiting.
func openRequest(t *Tenant, r *Record, m *missionState, who caller, s *step) error {
	var result struct {
		Approvers []string           `json:"approvers"`
		Groups    []mission.Approval `json:"groups"`
	}
	if err := r.result(&result); err != nil {
		return err
	}
	id := t.requestID(r)
	if r.RequestID != id {
		return failure.Binding.Errorf("request_id is not that of this action, actor and contract")
	}
	has := func(kind string) bool {
		return slices.ContainsFunc(r.Events, func(e event) bool { return e.Type == kind && e.ID == id })
	}
	q := m.requests[id]
	switch {
	case q != nil && q.rejected:
		return failure.Approval.Errorf("the request is asked for again while its rejection is in force")
	case q != nil && has("REQUEST_CLOSED"):
		t.closeRequest(m, id)
		fallthrough
	case q == nil:
		q = &request{actor: who, executor: r.requested.Executor, paths: r.requested.Stakes.Paths, level: r.requested.forecast.Level(), seq: r.Seq}
		m.requests[id] = q
		t.setRequestExpiry(m, id, m.contract.WaitingMS())
		t.expectEvent("REQUEST_OPENED", m, id)
	}
	// The action may be under another step than last time. An approval by someone who is no longer asked is dropped.
	needed := peopleOf(approversFor(r.requested, m, s))
	waiting, asked := setOf(result.Approvers), setOf(slices.Concat(needed, mayBeAsked(r, m)))
	q.approved = slices.DeleteFunc(q.approved, func(name string) bool { return waiting[name] || !asked[name] })
	if q.groups = result.Groups; q.groups != nil {
		q.waiting, q.certain, q.possible = nil, nil, peopleOf(q.groups)
		q.approved = slices.DeleteFunc(q.approved, func(name string) bool { return !slices.Contains(q.possible, name) })
		return nil
	}
	q.waiting, q.certain = result.Approvers, slices.Concat(needed, result.Approvers)
	q.possible = slices.Concat(q.certain, q.approved)
	return nil
}

// consumeRequest checks and spends the approvals of an allowed action, and returns who gave them.
func consumeRequest(t *Tenant, r *Record, m *missionState, needed []mission.Approval) ([]string, error) {
	if len(needed) == 0 && r.RequestID == "" {
		return nil, nil
	}
	id := t.requestID(r)
	q := m.requests[id]
	people := peopleOf(needed)
	if q == nil || q.rejected || slices.ContainsFunc(needed, func(a mission.Approval) bool { return !a.MetBy(q.approved) }) {
		return nil, failure.Approval.Errorf("the action needs the approval of %q, and does not have it", people)
	}
	if q.executor != r.requested.Executor && !t.older().ignoresExecutor {
		return nil, failure.Approval.Errorf("the approval is of the action with the executor %q, not %q", q.executor, r.requested.Executor)
	}
	if (q.paths != r.requested.Stakes.Paths || q.level < r.requested.forecast.Level()) && !t.older().ignoresStakes {
		return nil, failure.Approval.Errorf("the approval is of the action with other path values, or at a lower risk")
	}
	t.closeRequest(m, id)
	return slices.DeleteFunc(people, func(name string) bool { return !slices.Contains(q.approved, name) }), nil
}

func applyApproval(t *Tenant, r *Record, _ caller) error {
	var args struct {
		RequestID string `json:"request_id"`
		OpenedSeq int64  `json:"opened_seq"`
	}
	m, err := t.unfinishedMission(r.Mission)
	if err := first(r.missionArgs(&args), err); err != nil {
		return err
	}
	switch q := m.requests[args.RequestID]; {
	case q == nil || q.rejected:
		return failure.Approval.Errorf("the request is not open")
	case !slices.Contains(q.possible, r.Actor):
		return forbidden(r)
	case r.command.Op == "action.reject":
		q.rejected = true
		lasts := int64(rejectedMS)
		if q.groups != nil {
			lasts = max(lasts, m.contract.TimeoutMS)
		}
		t.setRequestExpiry(m, args.RequestID, lasts)
	case args.OpenedSeq != 0 && args.OpenedSeq != q.seq:
		return failure.Approval.Errorf("the approval is of the request that record %d opened, not record %d", args.OpenedSeq, q.seq)
	case q.groups != nil && !slices.Contains(q.approved, r.Actor):
		wasMet := q.groupsMetBy(q.approved)
		if q.approved = append(q.approved, r.Actor); !wasMet && q.groupsMetBy(q.approved) {
			t.setRequestExpiry(m, args.RequestID, m.contract.ApprovedMS())
		}
	case slices.Contains(q.waiting, r.Actor):
		q.approved = append(q.approved, r.Actor)
		if q.waiting = slices.DeleteFunc(q.waiting, func(name string) bool { return name == r.Actor }); len(q.waiting) == 0 {
			t.setRequestExpiry(m, args.RequestID, m.contract.ApprovedMS())
		}
	}
	return nil
}
