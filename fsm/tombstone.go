package fsm

import (
	"slices"
	"strings"

	"github.com/google/btree"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
)

// A tombstone is what the state keeps of a finished mission: enough to refuse any command
// about it, and to find its TOMBSTONE records, which have the rest. It never changes.
type tombstone struct {
	ID     string            `json:"id"`
	State  api.MissionStatus `json:"state"`
	Cause  string            `json:"cause"`
	Seq    int64             `json:"seq"`
	Digest string            `json:"digest"`
	// Index is that of its first record, and More counts those that follow.
	Index int64 `json:"index"`
	More  int64 `json:"more,omitzero"`
	// Parties indexes the tenant's Parties.
	Parties int `json:"parties,omitzero"`
	// Settled are the actions that ended after it did, so that a repeated report is told that it was received.
	Settled []int64 `json:"settled,omitempty"`
}

// parties are the names in a finished mission's contract. Missions with the same ones share them.
type parties struct {
	Principal string   `json:"principal"`
	Agents    []string `json:"agents"`
	Approvers []string `json:"approvers,omitempty"`
}

func (p parties) key() string {
	return p.Principal + "/" + strings.Join(p.Agents, " ") + "/" + strings.Join(p.Approvers, " ")
}

// finished holds a tenant's tombstones. Both lists only grow, so a snapshot can share them.
type finished struct {
	Tombstones []*tombstone `json:"tombstones,omitempty"`
	Parties    []parties    `json:"parties,omitempty"`

	byID         *btree.BTreeG[*tombstone]
	partiesIndex map[string]int
}

// index builds the lookups.
func (f *finished) index() {
	f.byID, f.partiesIndex = btree.NewG(32, func(a, b *tombstone) bool { return a.ID < b.ID }), map[string]int{}
	for _, stone := range f.Tombstones {
		f.byID.ReplaceOrInsert(stone)
	}
	for i, p := range f.Parties {
		f.partiesIndex[p.key()] = i
	}
}

func (f *finished) add(m *mission, index, more int64) {
	p := parties{Principal: m.Contract.Principal, Agents: m.Contract.ParticipatingAgents,
		Approvers: slices.DeleteFunc(m.principalAndApprovers(), func(name string) bool { return name == m.Contract.Principal })}
	at, known := f.partiesIndex[p.key()]
	if !known {
		at = len(f.Parties)
		f.Parties, f.partiesIndex[p.key()] = append(f.Parties, p), at
	}
	stone := &tombstone{ID: m.id(), State: m.State, Cause: m.Cause, Seq: m.head().Seq, Digest: m.head().Digest, Index: index, More: more, Parties: at}
	for _, ended := range m.Ended {
		stone.Settled = append(stone.Settled, ended.Index)
	}
	f.Tombstones = append(f.Tombstones, stone)
	f.byID.ReplaceOrInsert(stone)
}

func (t *tenant) completed(missionID string) bool {
	if m := t.Missions[missionID]; m != nil {
		return m.State == api.MissionCompleted
	}
	stone, found := t.byID.Get(&tombstone{ID: missionID})
	return found && stone.State == api.MissionCompleted
}

// findMission returns a mission, or nil. For a tombstone it returns a stand-in that has only
// what is needed to refuse a command, and that must not be changed.
func (t *tenant) findMission(id string) *mission {
	if m := t.Missions[id]; m != nil {
		return m
	}
	stone, found := t.byID.Get(&tombstone{ID: id})
	if !found {
		return nil
	}
	p := t.Parties[stone.Parties]
	m := &mission{State: stone.State, Cause: stone.Cause, Versions: []api.VersionView{{Seq: stone.Seq, Digest: stone.Digest}}, tenant: t, tombstone: stone,
		Contract: contract.Mission{MissionID: id, Principal: p.Principal, ParticipatingAgents: p.Agents}}
	m.terms = parseTerms(&m.Contract, &m.Plan)
	for _, name := range p.Approvers {
		m.Contract.RequiredApprovals = append(m.Contract.RequiredApprovals, contract.RequiredApproval{Approver: name})
	}
	for _, index := range stone.Settled {
		m.Ended = append(m.Ended, endedAction{Index: index, Status: api.ActionSettled})
	}
	return m
}
