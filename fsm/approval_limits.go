package fsm

import (
	"cmp"
	"slices"

	"github.com/cain42/cain/api"
)

// The limits on a mission's requests for approval. Open ones are limited by root agent
// too, so that one agent cannot crowd the others out.
const (
	maxRequestsPerAgent   = 32
	maxRequestsPerMission = 256
	maxRejections         = 256

	// recentRequestMS is for how long somebody is assumed to be waiting on a request.
	recentRequestMS = 5 * 60 * 1000
	// unusedApprovalMS is for how long a caller is expected back after an approval.
	unusedApprovalMS = 15 * 60 * 1000
	causeDisplaced   = "DISPLACED"
)

// makeRoomForRequest closes an older request if the new one, id, would pass a limit.
func makeRoomForRequest(tx *txn, m *mission, agent, id string) *refusal {
	counts := func(r *request) bool { return r.open() && !r.ofCredential() }
	if tx.legacy().keepsRequests {
		counts = all
	}
	counted, byAgent := sortedWhere(m.Requests, counts), map[string]int{}
	for _, r := range counted {
		byAgent[r.Agent]++
	}
	var full *refusal
	switch {
	case byAgent[agent] >= maxRequestsPerAgent:
		full = refuseCapacity("agent:"+agent, "requests for approval", maxRequestsPerAgent)
		counted = slices.DeleteFunc(counted, func(r *request) bool { return r.Agent != agent })
	case len(counted) >= maxRequestsPerMission:
		full = refuseCapacity(holderMission, "requests for approval", maxRequestsPerMission)
	default:
		return nil
	}
	// Of the agent with the most requests, the oldest with the fewest approvals goes.
	oldest := slices.MinFunc(counted, func(a, b *request) int {
		return cmp.Or(cmp.Compare(byAgent[b.Agent], byAgent[a.Agent]), compareClaims(a, b))
	})
	// Under a long approval_timeout, approvals that nobody came back for must not crowd out callers that are waiting.
	if oldest.OpenedAt+recentRequestMS > tx.now {
		oldest = cmp.Or(longestUnused(m, counted, oldest.Agent, tx.now), oldest)
	}
	return displace(tx, m, oldest, id, full)
}

// compareClaims puts first the request that should go first: the oldest with the fewest approvals.
func compareClaims(a, b *request) int {
	return cmp.Or(cmp.Compare(len(a.ApprovedBy), len(b.ApprovedBy)), cmp.Compare(a.OpenedSeq, b.OpenedSeq))
}

// displace closes a request in favour of a new one, id, or else returns full.
//
// A caller whose request is closed asks again. If that closed another waiting caller's
// request, they would take turns without end. So a request that was displaced itself
// cannot displace a recent one.
func displace(tx *txn, m *mission, oldest *request, id string, full *refusal) *refusal {
	if tx.legacy().keepsRequests || slices.Contains(m.Displaced, id) && oldest.OpenedAt+recentRequestMS > tx.now {
		return full
	}
	tx.closeRequest(m, oldest.RequestID, causeDisplaced)
	m.Displaced = append(m.Displaced[max(len(m.Displaced)+1-maxRequestsPerMission, 0):], oldest.RequestID)
	return nil
}

// longestUnused returns the agent's request that was approved first, if that was over unusedApprovalMS ago.
func longestUnused(m *mission, requests []*request, agent string, now int64) (first *request) {
	for _, r := range requests {
		approvedAt := r.ExpiresAt - m.Contract.ApprovalLifetimeMS()
		if r.Agent == agent && r.Status == api.RequestApproved && approvedAt+unusedApprovalMS < now && (first == nil || r.ExpiresAt < first.ExpiresAt) {
			first = r
		}
	}
	return first
}

// limitRejections drops the rejection that would expire first, if there are too many like the latest.
func limitRejections(tx *txn, m *mission, latest *request) {
	limit := maxRejections
	if latest.ofCredential() {
		limit = maxCredentialRequests
	}
	if rejected := sortedWhere(m.Requests, func(r *request) bool { return !r.open() && r.ofCredential() == latest.ofCredential() }); len(rejected) > limit {
		oldest := slices.MinFunc(rejected, func(a, b *request) int {
			return cmp.Or(cmp.Compare(a.ExpiresAt, b.ExpiresAt), cmp.Compare(a.OpenedSeq, b.OpenedSeq))
		})
		tx.closeRequest(m, oldest.RequestID, causeDisplaced)
	}
}
