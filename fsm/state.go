// Package fsm is CAIN's replicated state machine: a pure function from a state
// and a log entry to the next state and the journal's next records.
//
// It reads no clock, disk or socket and uses no floating point, so every
// replica, and every later replay of the log, derives the same bytes. Time and
// the assessment of an action's input arrive inside the entry.
//
//	state := fsm.New()
//	items, _ := fsm.DecodeEntry(data)
//	applied, _ := state.Apply(items)
//
// To follow a command through the package, start at Apply in state.go:
//
//   - command.go parses it and verifies its signature (Authenticate). caller.go completes
//     authentication: checkCaller checks the cluster, expiry and nonce, and finds who owns the key.
//   - ops.go maps its op to the roles that may send it and to its handler. A handler makes
//     its checks, any of which can refuse the command, and then changes the state.
//   - For an action, decide.go checks the contract and the budgets, and admit.go records the
//     decision and places a hold on each budget (txn.hold, in action.go).
//   - dispatch.go charges the budgets: startAction turns the hold into use. outcome.go corrects
//     the charge to the reported cost. The arithmetic is in internal/budget.
//   - txn.go writes the journal record.
//
// The rules have versions. versions.go keeps a newer version's names out of an older log,
// legacy.go lists how older versions behave, and upgrade.go raises the version.
package fsm

import (
	"bytes"
	"errors"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/quorum"
)

// Rules is the newest rules version that this program knows. Decisions follow
// the version in the state, which only an entry can raise.
const Rules = 2

// State is a replica's state. Only Apply changes it, so any number of other
// calls may run at once between two calls of Apply.
type State struct {
	rules   int64
	now     int64
	size    int64 // of the journal
	trust   *quorum.Trust
	tenants map[string]*tenant // the cluster's own records count under ""
	nonces  nonces
	timers  timers
	// retiring has the finished missions that are due to become tombstones.
	retiring timers
	// announced has the nodes that were announced after the first roster. A roster that names one
	// overrides its State.
	announced map[string]api.Member
	forks     forks
	archived  *Archived
	erasures  Erasures // derived from the tenants
	// backupKeys is never changed in place.
	backupKeys []api.NamedKey

	// These are caches and buffers: no result depends on their contents.
	forecasts   forecast.Builder
	recordBytes []byte // of the entry being applied
	digests     digests
}

// New returns the state before the first entry.
func New() *State {
	return &State{tenants: map[string]*tenant{"": newTenant("")}, nonces: newNonces()}
}

// Now returns log time: the latest timestamp so far, in Unix milliseconds.
func (s *State) Now() int64 { return s.now }

// JournalSize returns the number of records so far.
func (s *State) JournalSize() int64 { return s.size }

// Trust returns the chain of rosters, or nil before the first.
func (s *State) Trust() *quorum.Trust { return s.trust }

// RulesVersion returns the rules version in force, or 0 before the first roster.
func (s *State) RulesVersion() int64 { return s.rules }

// Applied is what one entry added to the journal, and how each item ended.
type Applied struct {
	// First is the journal index of the first record.
	First int64
	// Bytes are the records' canonical bytes, and Records the same, decoded.
	Bytes   [][]byte
	Records []*api.Record
	Results []Result
	// Details go beside some of the records.
	Details []Details
}

// A Result says where an item's reply is to be found.
type Result struct {
	// Index is the journal index of the record that answers the command, or -1.
	Index int64
	// Replay says that the command was decided before, in the record at Index.
	Replay bool
	// Refusal is set if the command was refused without a record.
	Refusal *api.Reply
}

// Apply applies the items of one entry, with the same result as one by one.
// A refused command is not an error: an error means that this program cannot follow
// the log, and that the node must stop.
func (s *State) Apply(items []Item) (Applied, error) {
	applied, err := s.ApplyBuffered(items)
	for i, text := range applied.Bytes {
		applied.Bytes[i] = bytes.Clone(text)
	}
	return applied, err
}

// maxKeptRecordBytes is the largest buffer that is kept from one entry to the next.
const maxKeptRecordBytes = 4 << 20

// ApplyBuffered is Apply for a caller that is done with the records' Bytes before it applies another entry,
// which overwrites them.
func (s *State) ApplyBuffered(items []Item) (Applied, error) {
	if s.recordBytes = s.recordBytes[:0]; cap(s.recordBytes) > maxKeptRecordBytes {
		s.recordBytes = nil
	}
	commands := make([]*Command, 0, len(items))
	for i := range items {
		if needed := items[i].newestRules(); needed > Rules {
			return Applied{}, errNewerRules(needed)
		}
		if items[i].Command != nil {
			commands = append(commands, items[i].Command)
		}
	}
	Authenticate(commands)

	out := Applied{First: s.size, Results: make([]Result, len(items))}
	for i := range items {
		item := &items[i]
		s.advance(item.At, &out)
		out.Results[i].Index = -1
		switch {
		case item.Genesis != nil:
			if err := s.applyGenesis(item, &out); err != nil {
				return Applied{}, err
			}
		case item.Command != nil:
			out.Results[i] = s.execute(item, &out)
		case s.trust != nil && item.Rules > s.rules:
			tx := s.begin(s.tenants[""], api.KindRules, &out)
			tx.result(api.UpgradeResult{Rules: item.Rules})
			tx.commit()
			s.raiseRules(item.Rules, &out)
		}
		s.retireQueued(&out)
	}
	return out, nil
}

// applyGenesis starts the journal with the first roster. Two leaders may each propose it; the
// second changes nothing.
func (s *State) applyGenesis(item *Item, out *Applied) error {
	if s.trust != nil {
		return nil
	}
	trust, err := quorum.NewTrust(*item.Genesis)
	if err != nil {
		return errors.Join(errors.New("the log starts with an invalid roster"), err)
	}
	s.trust, s.rules = trust, max(item.Rules, 1)
	tx := s.begin(s.tenants[""], api.KindRoster, out)
	tx.record.Roster = item.Genesis
	tx.result(api.UpgradeResult{Rules: s.rules})
	tx.commit()
	return nil
}

func (s *State) execute(item *Item, out *Applied) Result {
	c := item.Command
	if s.NeedsSalt(c) {
		s.noteDetails(s.tenants[c.body.Tenant])
	}
	who, result := s.checkCaller(c, s.now)
	if result.Replay || result.Refusal != nil {
		return result
	}
	if item.Assessment != nil && item.Rules != 0 && item.Rules < s.rules { // it may lack what the new rules decide by
		return Result{Index: -1, Refusal: new(api.Refusalf(api.CodeUnavailable, "the rules version rose while the command waited, so nothing was done; send it again"))}
	}
	if item.Salt == "" && s.NeedsSalt(c) {
		return Result{Index: -1, Refusal: new(api.Refusalf(api.CodeUnavailable, "the policy changed while the command waited, so nothing was done; send it again"))}
	}
	t := s.tenants[c.body.Tenant]
	if t == nil { // only tenant.create gets this far without one
		t = newTenant(c.body.Tenant)
		s.tenants[t.Name] = t
	}
	tx := s.begin(t, c.op.kind, out)
	tx.item, tx.caller = item, who
	tx.record.Command, tx.record.Actor = &c.signed, who.actor
	refused := who.require(c.op.roles...)
	if refused == nil {
		refused = c.op.run(tx, c.args)
	}
	if refused != nil {
		if tx.refuse(refused); !s.legacy().keepsLargeRefusals {
			shortenRefusal(tx.record, c)
		}
	}
	result.Index = tx.commit()
	s.nonces.spend(c, result.Index)
	s.raiseRules(tx.raiseTo, out)
	return result
}
