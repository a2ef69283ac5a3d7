package fsm

import (
	"errors"
	"fmt"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/quorum"
)

const causeRestored = "RESTORED"

type refoundResult struct {
	Rules int64      `json:"rules"`
	From  api.Origin `json:"from"`
}

// Refound turns the state of a backup, whose checkpoint is from, into that of a
// new cluster with the first roster genesis, at the time at. It returns the
// records by which the journal continues.
//
// Anything that the old cluster revoked after the backup is still valid in the backup, so
// nothing that lets an agent act is carried over.
func (s *State) Refound(genesis contract.Signed, from api.Origin, at int64) (Applied, error) {
	trust, err := quorum.NewTrust(genesis)
	switch {
	case err != nil:
		return Applied{}, fmt.Errorf("the new cluster's roster: %w", err)
	case s.trust == nil || from.Cluster != s.trust.Cluster() || from.Size != s.size:
		return Applied{}, errors.New("the checkpoint is not that of this state")
	case trust.Cluster() == from.Cluster:
		return Applied{}, errors.New("a restored cluster needs a new id, or old commands would be accepted again")
	}
	out := Applied{First: s.size}
	s.advance(at, &out)
	result := api.RestoreResult{Cluster: trust.Cluster(), From: from, Rosters: s.trust.Records()}
	// Every spent nonce is of a command that names the old cluster.
	s.trust, s.nonces, s.announced, s.forks = trust, newNonces(), nil, forks{}
	s.backupKeys = nil // the old cluster's admins chose them, and may have removed them since

	tx := s.begin(s.tenants[""], api.KindRoster, &out)
	tx.record.Roster = &genesis
	tx.result(refoundResult{s.rules, from})
	tx.commit()
	for _, t := range sortedWhere(s.tenants, func(t *tenant) bool { return t.Name != "" }) {
		tx := s.begin(t, api.KindRestore, &out)
		tx.result(result)
		restoreTenant(tx)
		tx.commit()
	}
	s.recordBytes = nil // the caller keeps them
	return out, nil
}

func restoreTenant(tx *txn) {
	tx.tenant.Epoch++
	if !tx.legacy().forgetsRestore {
		tx.tenant.RestoredAt = tx.now
	}
	for _, id := range tx.tenant.Registry.Identities {
		id.Invitation = nil // it may have been used since, and its link no longer kept secret
	}
	tx.voidAcrossMissions(causeRestored, all)
	for _, m := range sortedWhere(tx.tenant.Missions, (*mission).live) {
		tx.closeRequests(m, causeRestored, all)
		tx.pause(m, causeRestored)
	}
	for _, id := range sortedKeys(tx.tenant.Proposals) {
		tx.dropProposal(id)
		tx.event(api.Event{Type: api.EventProposalExpired, MissionID: id, Cause: causeRestored})
	}
}
