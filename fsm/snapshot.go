package fsm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm/internal/authority"
	"github.com/cain42/cain/internal/failpoint"
	"github.com/cain42/cain/quorum"
)

// A snapshot is its format number, the rules version, the length and JSON of
// a snapshotBody, and then the nonces, which are too many for JSON. The body has
// no field that is newer than its rules version, so that release can still read it.
const snapshotFormat = 1

type snapshotBody struct {
	Now       int64                 `json:"now"`
	Size      int64                 `json:"size"`
	Rosters   []contract.Signed     `json:"rosters"`
	Tenants   map[string]*tenant    `json:"tenants"`
	Announced map[string]api.Member `json:"announced,omitempty"`
	Forks     forks                 `json:"forks,omitzero"`
	Archived  *Archived             `json:"archived,omitzero"`

	BackupKeys []api.NamedKey `json:"backup_keys,omitempty"`
}

// Snapshot returns the whole state. Equal states give equal bytes.
func (s *State) Snapshot() []byte { return s.Capture()() }

// Capture copies the state, and returns a function that gives what Snapshot would have. Copying
// is much quicker than encoding, and the function may run while later entries are applied.
func (s *State) Capture() (encode func() []byte) {
	body := snapshotBody{Now: s.now, Size: s.size, Tenants: map[string]*tenant{}, Announced: maps.Clone(s.announced), Forks: s.forks, Archived: s.archived}
	body.BackupKeys = s.backupKeys
	if s.trust != nil {
		body.Rosters = s.trust.Records()
	}
	for name, t := range s.tenants {
		body.Tenants[name] = t.capture()
	}
	rules, nonces := s.rules, maps.Clone(s.nonces.bySecond)
	shareLists := sync.OnceFunc(func() {
		for _, t := range body.Tenants {
			for _, m := range t.Missions {
				m.numberLists()
			}
		}
	})
	return func() []byte {
		if !legacyByRules[rules].repeatsLists {
			shareLists()
		}
		text, err := json.Marshal(body, json.Deterministic(true))
		if err != nil {
			panic("fsm: the state cannot be encoded: " + err.Error())
		}
		data := binary.AppendUvarint(binary.AppendUvarint(nil, snapshotFormat), uint64(rules))
		return nonces.appendTo(appendField(data, text))
	}
}

// Restore returns the state stored in a snapshot.
func Restore(data []byte) (_ *State, err error) {
	// Deriving relies on what holds of every state, and panics otherwise. A backup can come from anywhere.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("read the snapshot: it is inconsistent: %v", cause)
		}
	}()
	r := reader{data: data}
	if err := r.format("snapshot", snapshotFormat); err != nil {
		return nil, err
	}
	s := &State{rules: r.number(), nonces: newNonces()}
	if s.rules > Rules {
		return nil, errNewerRules(s.rules)
	}
	text := r.field()
	if s.nonces.readFrom(&r); failpoint.Planted(failpoint.ForgottenNonce) {
		s.nonces = newNonces()
	}
	var body snapshotBody
	if err := errors.Join(r.end(), json.Unmarshal(text, &body, json.RejectUnknownMembers(true))); err != nil {
		return nil, fmt.Errorf("read the snapshot: %w", err)
	}
	s.now, s.size, s.tenants, s.announced, s.forks = body.Now, body.Size, body.Tenants, body.Announced, body.Forks
	s.archived = body.Archived
	s.backupKeys = body.BackupKeys
	for i, roster := range body.Rosters {
		var err error
		if i == 0 {
			s.trust, err = quorum.NewTrust(roster)
		} else {
			s.trust, err = s.trust.Extend(roster)
		}
		if err != nil {
			return nil, fmt.Errorf("read the snapshot: %w", err)
		}
	}
	for _, t := range s.tenants {
		s.derive(t)
		for _, m := range t.Missions {
			if err := m.restoreLists(); err != nil {
				return nil, fmt.Errorf("read the snapshot: %w", err)
			}
		}
	}
	return s, nil
}

// numberLists makes a captured mission's live delegations refer to their lists by number.
func (m *mission) numberLists() {
	lists := authority.NewLists(m.terms.permissions)
	for _, d := range m.liveDelegations() {
		d.Permissions = lists.Add(d.Permissions)
	}
	m.Lists = lists.Added()
}

func (m *mission) restoreLists() (err error) {
	restore := authority.NewLists(m.terms.permissions).Restorer(m.Lists)
	m.Lists = nil
	for _, d := range m.Delegations {
		if d.Ended != "" {
			d.Permissions = authority.None
		} else if d.Permissions, err = restore(d.Permissions); err != nil {
			return err
		}
	}
	return nil
}

// derive rebuilds what a snapshot leaves out: links, parsed terms and timers.
func (s *State) derive(t *tenant) {
	t.index()
	s.deriveErasures(t)
	if t.effectsDigest = t.Policy.EffectsDigest(); t.Declarations == nil {
		t.Declarations = map[string]*declarations{}
	}
	for _, id := range t.Registry.Identities {
		if id.PreviousKey != "" {
			s.timers.set(t.overlapTimer(id), id.PreviousUntil)
		}
		if id.Grant != nil {
			id.Grant = authority.NewPermissions(id.Grant.Classes, id.Grant.Scope)
		}
	}
	for id, p := range t.Proposals {
		s.timers.set(t.proposalTimer(id), p.ExpiresAt)
	}
	var unknown []*action
	for _, m := range t.Missions {
		m.tenant, m.terms, m.admitted = t, parseTerms(&m.Contract, &m.Plan), map[int64]*action{}
		if kept := t.Declarations[m.EffectsDigest]; kept != nil {
			kept.missions++
		}
		s.retireIfDone(m)
		if m.live() && !m.Expired {
			s.timers.set(m.timer(timerMission, "", 0), m.Contract.ExpiresAt)
		}
		for id, r := range m.Requests {
			s.timers.set(m.timer(timerRequest, id, 0), r.ExpiresAt)
		}
		for name, d := range m.Delegations {
			if m.credentials.add(d); d.Ended == "" {
				s.timers.set(m.timer(timerDelegation, name, 0), d.ExpiresAt)
			}
		}
		for _, a := range m.Actions {
			m.countAction(a, 1)
			if a.mission = m; a.Status == api.ActionUnknown {
				unknown = append(unknown, a)
			} else {
				s.track(a)
			}
		}
	}
	// Their leases expired in the order of their timers.
	slices.SortFunc(unknown, func(a, b *action) int {
		return (&timer{timerID: a.timerID(), at: a.Deadline}).compare(&timer{timerID: b.timerID(), at: b.Deadline})
	})
	for _, a := range unknown {
		s.trackUnknown(a)
	}
}
