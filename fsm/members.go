package fsm

import (
	"maps"
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm/internal/schema"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/quorum"
)

// maxJoining bounds the nodes without a vote that a leader replicates to.
const maxJoining = 4

// Members returns every node that the cluster has had, by id.
func (s *State) Members() []api.Member {
	if s.trust == nil {
		return nil
	}
	members := map[string]api.Member{}
	maps.Copy(members, s.announced)
	current := s.trust.Current()
	for _, record := range s.trust.Records() {
		var roster quorum.Roster
		if err := cj1.Unmarshal(record.Body, &roster); err != nil {
			panic("fsm: a roster that was decoded once no longer decodes: " + err.Error())
		}
		for _, node := range roster.Nodes {
			m := members[node.ID]
			m.ID, m.Key, m.State = node.ID, node.Key, api.MemberRemoved
			if roster.Seq == current.Seq {
				m.State = api.MemberVoter
			}
			members[node.ID] = m
		}
	}
	return sortedWhere(members, all)
}

// ClusterSeq counts the records that belong to no tenant. Members changes only with it.
func (s *State) ClusterSeq() int64 { return s.tenants[""].Seq }

func (s *State) member(id string) (found api.Member) {
	for _, m := range s.Members() {
		if m.ID == id {
			found = m
		}
	}
	return found
}

// ClusterArgs returns the arguments of a cluster-level op, and otherwise nil.
func (c *Command) ClusterArgs() any {
	if !c.body.Op.ClusterLevel() {
		return nil
	}
	return c.args
}

// NextRoster returns the roster that a change would put in force, or its refusal.
func (s *State) NextRoster(args *api.RosterChangeArgs) (quorum.Roster, *api.Reply) {
	trust, refused := s.extendTrust(args)
	if refused != nil {
		return quorum.Roster{}, new(refused.reply())
	}
	return trust.Current(), nil
}

// extendTrust lets only a joining node into the roster, which keeps out the id
// of a node that has been removed.
func (s *State) extendTrust(args *api.RosterChangeArgs) (*quorum.Trust, *refusal) {
	trust, err := s.trust.Extend(args.Roster)
	if err != nil || !s.known(schema.Roster, args.Roster) {
		return nil, refusePlain(api.CodeRosterInvalid)
	}
	for _, node := range trust.Current().Nodes {
		if m := s.member(node.ID); m.Key != node.Key || m.State == api.MemberRemoved {
			return nil, refuse(api.CodeNodeNotJoining, api.Details{Value: node.ID})
		}
	}
	return trust, nil
}

func handleRosterChange(tx *txn, args *api.RosterChangeArgs) *refusal {
	trust, refused := tx.extendTrust(args)
	if refused == nil {
		tx.trust, tx.record.Roster = trust, &args.Roster
	}
	return refused
}

func handleNodeAnnounce(tx *txn, args *api.NodeAnnounceArgs) *refusal {
	members, joining := tx.Members(), 0
	for _, m := range members {
		if m.ID == args.ID {
			return refuse(api.CodeNameTaken, api.Details{Value: args.ID})
		}
		if m.State == api.MemberJoining {
			joining++
		}
	}
	if tx.isAdmin(args.Key) || slices.ContainsFunc(members, func(m api.Member) bool { return m.Key == args.Key }) {
		return refusePlain(api.CodeKeyTaken)
	}
	if joining >= maxJoining {
		return refuseCapacity("the cluster", "joining nodes", maxJoining)
	}
	if tx.announced == nil {
		tx.announced = map[string]api.Member{}
	}
	tx.announced[args.ID] = api.Member{ID: args.ID, Key: args.Key, State: api.MemberJoining, API: args.API, Peer: args.Peer}
	return nil
}

func handleNodeAbandon(tx *txn, args *api.NodeArgs) *refusal {
	m := tx.member(args.ID)
	if m.State != api.MemberJoining {
		return refuse(api.CodeNodeNotJoining, api.Details{Value: args.ID})
	}
	m.State = api.MemberRemoved
	tx.announced[m.ID] = m
	return nil
}

// handleNodeLead only leaves a record: a leader that is not the named node transfers
// leadership instead of proposing the command.
func handleNodeLead(tx *txn, args *api.NodeArgs) *refusal {
	if tx.member(args.ID).State != api.MemberVoter {
		return refuse(api.CodeNodeNotVoter, api.Details{Value: args.ID})
	}
	return nil
}
