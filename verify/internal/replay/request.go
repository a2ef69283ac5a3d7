package replay

import (
	"slices"

	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/wire"
)

// How long a request for approval lasts.
const (
	waitingMS  = 3_600_000
	answeredMS = 900_000
)

type request struct {
	actor               caller
	approvers, approved []string
	rejected            bool
	expiry              deadline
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

// approversFor returns the people whom an action certainly needs.
func approversFor(a *requestedAction, m *missionState, s *step) []string {
	names := slices.Clone(s.Approvers)
	for _, approval := range m.contract.Approvals {
		if approval.Matches(&a.subject) {
			names = append(names, approval.Approver)
		}
	}
	return names
}

// openRequest follows a denial with APPROVAL_REQUIRED, which opens a request or finds one waiting.
func openRequest(t *Tenant, r *Record, m *missionState, who caller, needed []string) error {
	var result struct {
		Approvers []string `json:"approvers"`
	}
	if err := r.result(&result); err != nil {
		return err
	}
	id := t.requestID(r)
	if r.RequestID != id {
		return failure.Binding.Errorf("request_id is not that of this action, actor and contract")
	}
	if old := m.requests[id]; old != nil {
		if !slices.ContainsFunc(r.Events, func(e event) bool { return e.Type == "REQUEST_OPENED" }) {
			return nil
		}
		if old.rejected {
			return failure.Approval.Errorf("the request is opened again while its rejection is in force")
		}
		t.deadlines.clear(&old.expiry)
	}
	m.requests[id] = &request{actor: who, approvers: slices.Concat(needed, result.Approvers)}
	t.setRequestExpiry(m, id, waitingMS)
	t.expectEvent("REQUEST_OPENED", m, id)
	return nil
}

// consumeRequest checks and spends the approvals of an allowed action, and returns who gave them.
func consumeRequest(t *Tenant, r *Record, m *missionState, needed []string) ([]string, error) {
	if len(needed) == 0 && r.RequestID == "" {
		return nil, nil
	}
	id := t.requestID(r)
	q := m.requests[id]
	if q == nil || q.rejected || !subset(needed, q.approved) {
		return nil, failure.Approval.Errorf("the action needs the approval of %q, and does not have it", needed)
	}
	t.closeRequest(m, id)
	return needed, nil
}

func applyApproval(t *Tenant, r *Record, _ caller) error {
	var args struct {
		RequestID string `json:"request_id"`
	}
	m, err := t.unfinishedMission(r.Mission)
	if err := first(r.missionArgs(&args), err); err != nil {
		return err
	}
	switch q := m.requests[args.RequestID]; {
	case q == nil || q.rejected:
		return failure.Approval.Errorf("the request is not open")
	case !slices.Contains(q.approvers, r.Actor):
		return forbidden(r)
	case r.command.Op == "action.reject":
		q.rejected = true
		t.setRequestExpiry(m, args.RequestID, answeredMS)
	case !slices.Contains(q.approved, r.Actor):
		if q.approved = append(q.approved, r.Actor); subset(q.approvers, q.approved) {
			t.setRequestExpiry(m, args.RequestID, answeredMS)
		}
	}
	return nil
}
