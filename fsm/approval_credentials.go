package fsm

import (
	"cmp"
	"slices"

	"github.com/cain42/cain/fsm/internal/authority"
)

// One agent may hold a credential for each of hundreds of tickets, which all wait for an answer.
// So the requests of credentials are counted apart from the mission's others.
const (
	maxCredentialRequests = 2048
	// maxRememberedApprovals is how many of its used approvals a credential remembers.
	maxRememberedApprovals = 8
)

// credentialsOf names the outermost and the innermost credential that a delegation is, or was made from.
func (m *mission) credentialsOf(delegation string) (outer, inner string) {
	for d := range m.Delegations.Lineage(delegation) {
		if d.IsCredential() {
			outer, inner = d.Name, cmp.Or(inner, d.Name)
		}
	}
	return outer, inner
}

func (r *request) ofCredential() bool { return r.Credential != "" }

// holders lists those among whom room is shared out, from the top.
func (r *request) holders() [3]string { return [3]string{r.Agent, r.OuterCredential, r.Credential} }

// makeRoomForCredential is makeRoomForRequest for a credential's new request. When the mission is full, room is
// taken only from a holder that has more than the newcomer's, so no ticket loses its one request to another's.
func makeRoomForCredential(tx *txn, m *mission, added *request) *refusal {
	var counted []*request
	for _, r := range m.Requests {
		if r.open() && r.ofCredential() {
			counted = append(counted, r)
		}
	}
	own := slices.DeleteFunc(slices.Clone(counted), func(r *request) bool { return r.Credential != added.Credential })
	switch {
	case len(own) >= maxRequestsPerAgent:
		full := refuseCapacity("delegation:"+added.Credential, "requests for approval", maxRequestsPerAgent)
		return displace(tx, m, slices.MinFunc(own, compareClaims), added.RequestID, full)
	case len(counted) < maxCredentialRequests:
		return nil
	}
	full := refuseCapacity(holderMission, "credentials' requests for approval", maxCredentialRequests)
	rival := false // whether counted is now another holder's
	for level, mine := range added.holders() {
		counts, most := map[string]int{}, ""
		for _, r := range counted {
			counts[r.holders()[level]]++
		}
		for name, n := range counts {
			if n > counts[most] || n == counts[most] && name < most {
				most = name
			}
		}
		if rival = rival || counts[most] > counts[mine]+1; !rival {
			most = mine
		}
		counted = slices.DeleteFunc(counted, func(r *request) bool { return r.holders()[level] != most })
	}
	if !rival {
		return full
	}
	return displace(tx, m, slices.MinFunc(counted, compareClaims), added.RequestID, full)
}

// rememberApproval notes that a credential has used the approval of a request. A caller that retries after
// that opens the same request again, and its approvers must know that the action was admitted before.
func rememberApproval(d *authority.Delegation, id string) {
	if d != nil && d.IsCredential() && !slices.Contains(d.UsedApprovals, id) {
		d.UsedApprovals = slices.Concat(d.UsedApprovals[max(len(d.UsedApprovals)+1-maxRememberedApprovals, 0):], []string{id})
	}
}
