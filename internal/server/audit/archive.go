package audit

import (
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm"
)

// lookUpExporter is lookUp, except that the records of all tenants take a cluster admin.
func (s *Service) lookUpExporter(tenant string, key contract.Key, cluster bool) (r reader, refusal *api.Reply) {
	if !cluster {
		return s.lookUp(tenant, key)
	}
	r = reader{key: key}
	if s.config.View(func(state *fsm.State) {
		r.size, r.archived = state.JournalSize(), state.Archived().Before
		switch r.Export = state.Trust() != nil && slices.Contains(state.Trust().Current().Admins, key); {
		case r.Export:
		case state.Knows(tenant, key):
			refusal = new(api.Refusal(api.CodeForbidden, &api.Details{Cause: "ROLE", Names: []string{"cluster admin"}}))
		default:
			refusal = new(api.Refusal(api.CodeUnknownKey, nil))
		}
	}) != nil {
		return r, unavailable("this node has stopped")
	}
	return r, refusal
}

// archived is the reply to a read of records that have left the nodes.
func (s *Service) archived() api.Reply {
	return api.Refusal(api.CodeRecordArchived, &api.Details{Seq: s.archivedBefore()})
}

func (s *Service) archivedBefore() (index int64) {
	_ = s.config.View(func(state *fsm.State) { index = state.Archived().Before }) // a node that has stopped drops nothing
	return index
}
