package fsm

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm/internal/authority"
	"github.com/cain42/cain/fsm/internal/budget"
	"github.com/cain42/cain/internal/signing/cj1"
)

// A finished mission is retired once no action refers to it: its final state goes into
// TOMBSTONE records, and a tombstone takes its place.

const (
	// After one item, missions are retired until there are this many records or bytes. A fact can
	// cancel any number at once, and the first raise of the rules finds all that ever finished.
	maxRetireRecords = 256
	maxRetireBytes   = 1 << 20
	// partMembers is how many versions, and how many delegations, one record has.
	partMembers = 256
)

// A finalPart is the result of one TOMBSTONE record. The first has Final and the newest versions.
type finalPart struct {
	Final       *finalState             `json:"final,omitzero"`
	Versions    []api.VersionView       `json:"versions,omitempty"`
	Delegations []*authority.Delegation `json:"delegations,omitempty"`
}

type finalState struct {
	Status     api.MissionStatus   `json:"status"`
	Cause      string              `json:"cause"`
	Contract   contract.Mission    `json:"contract"`
	Plan       contract.Plan       `json:"plan"`
	Authority  string              `json:"authority"`
	Account    budget.Account      `json:"account"`
	Steps      map[string]*stepUse `json:"steps"`
	WrittenOff int64               `json:"written_off,omitzero"`
	Ended      []endedAction       `json:"ended,omitempty"`
	Spend      budget.ModelSpend   `json:"spend,omitempty"`
}

// retireIfDone queues a mission for retirement if it is finished and has no actions left.
func (s *State) retireIfDone(m *mission) {
	if !m.live() && !m.hasActions() && !s.legacy().keepsFinishedMissions {
		s.retiring.set(m.timer(timerMission, "", 0), 0)
	}
}

// retireQueued retires some of the queued missions, in the order of their names.
func (s *State) retireQueued(out *Applied) {
	for records, bytes := 0, 0; s.retiring.Len() > 0 && records < maxRetireRecords && bytes < maxRetireBytes; {
		id, before := s.retiring.queue[0].timerID, len(out.Bytes)
		s.retiring.stop(id)
		s.retire(s.tenants[id.tenant].Missions[id.mission], out)
		for _, record := range out.Bytes[before:] {
			records, bytes = records+1, bytes+len(record)
		}
	}
}

func (s *State) retire(m *mission, out *Applied) {
	t, first := m.tenant, s.size
	versions, delegations := m.Versions, sortedWhere(m.Delegations, all)
	for _, d := range delegations {
		t.Registry.Keys[d.Key] = authority.Owner{Name: d.Name, Mission: m.id(), Agent: d.Agent, Ended: d.Ended}
	}
	final := &finalState{m.State, m.Cause, m.Contract, m.Plan, m.Authority, m.Account, m.Steps, m.WrittenOff, m.Ended, m.Spend}
	for ; len(versions)+len(delegations) > 0; final = nil {
		older, these := max(len(versions)-partMembers, 0), min(len(delegations), partMembers)
		tx := s.begin(t, api.KindTombstone, out)
		tx.record.MissionID = m.id()
		tx.result(finalPart{final, versions[older:], delegations[:these]})
		tx.commit()
		versions, delegations = versions[:older], delegations[these:]
	}
	t.add(m, first, s.size-first-1)
	m.unpinDeclarations()
	delete(t.Missions, m.id())
}

// A RecordReader returns the bytes of a record of the journal.
type RecordReader func(index int64) ([]byte, error)

// load reads a retired mission back from the journal, for a query. Unless whole is set,
// it reads only the first record, and so may lack older versions and some delegations.
func (stone *tombstone) load(read RecordReader, whole bool) (*mission, error) {
	m := &mission{Delegations: authority.Delegations{}}
	for i := int64(0); i == 0 || whole && i <= stone.More; i++ {
		text, err := read(stone.Index + i)
		if err != nil {
			return nil, err
		}
		var record struct {
			MissionID string    `json:"mission_id"`
			Result    finalPart `json:"result"`
		}
		if err := cj1.UnmarshalLoose(text, &record); err != nil || record.MissionID != stone.ID || (record.Result.Final != nil) != (i == 0) {
			return nil, errors.Join(fmt.Errorf("record %d is not the final state of the mission %s", stone.Index+i, stone.ID), err)
		}
		if f := record.Result.Final; f != nil {
			m.State, m.Cause, m.Contract, m.Plan, m.Authority = f.Status, f.Cause, f.Contract, f.Plan, f.Authority
			m.Account, m.Steps, m.WrittenOff, m.Ended, m.Spend = f.Account, f.Steps, f.WrittenOff, f.Ended, f.Spend
		}
		m.Versions = slices.Insert(m.Versions, 0, record.Result.Versions...)
		for _, d := range record.Result.Delegations {
			m.Delegations[d.Name] = d
		}
	}
	return m, nil
}
