package fsm

import (
	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
)

// handleAuditMark changes nothing: its record marks the end of an export.
func handleAuditMark(tx *txn, _ *api.MarkArgs) *refusal { return nil }

// A JournalAccess is the part of a tenant's journal that a key may read.
type JournalAccess struct {
	// Export says that it may export the tenant's whole journal.
	Export bool
	// Agent, if set, limits it to the records of that root agent's work. Actor
	// and Mission, if set, limit it further to what one delegate signed.
	Agent, Actor, Mission string
}

// JournalAccess returns what key may read of the tenant's journal, or the refusal.
func (s *State) JournalAccess(tenant string, key contract.Key) (JournalAccess, *api.Reply) {
	who, code := s.identify(tenant, key)
	switch d := who.delegation; {
	case code != api.CodeOK:
		return JournalAccess{}, new(api.Refusal(code, nil))
	case d != nil && d.Ended != "":
		return JournalAccess{}, new(api.Refusal(api.CodeDelegationEnded, &api.Details{Cause: d.Ended}))
	case d != nil:
		return JournalAccess{Agent: d.Agent, Actor: who.actor, Mission: who.mission}, nil
	case who.can(api.RoleApprovalPage):
		return JournalAccess{}, new(refusePage().reply())
	case who.can(api.RoleAgent):
		return JournalAccess{Agent: who.actor}, nil
	}
	return JournalAccess{Export: who.can(api.RoleAuditor)}, nil
}
