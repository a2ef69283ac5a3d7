package fsm

import "github.com/cain42/cain/api"

// Backlog counts, over all tenants, what awaits a person: requests for approval,
// and actions whose lease expired without an outcome. It visits every mission but the tombstones.
func (s *State) Backlog() (pendingApprovals, unknownActions int) {
	for _, t := range s.tenants {
		for _, m := range t.Missions {
			unknownActions += m.unknownActions()
			for _, r := range m.Requests {
				if r.Status == api.RequestPending {
					pendingApprovals++
				}
			}
		}
	}
	return pendingApprovals, unknownActions
}
