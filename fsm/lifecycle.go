package fsm

import (
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm/internal/schema"
	"github.com/cain42/cain/internal/failpoint"
	"github.com/cain42/cain/internal/signing/cj1"
)

// transition makes a change to a mission's state or expiry, and applies the consequences if
// its status thereby changes.
func (tx *txn) transition(m *mission, cause string, change func()) {
	before := m.status()
	change()
	status := m.status()
	if status == before {
		return
	}
	tx.event(api.Event{Type: api.EventMissionStatus, MissionID: m.id(), Status: status, Cause: cause})
	if status == api.MissionActive {
		return
	}
	why := string(statusCodes[status])
	if !m.plantedIgnoresCancel() {
		tx.void(m, why, all)
	}
	if !m.live() {
		tx.closeRequests(m, why, all)
		tx.endDelegations(m, why, all)
		tx.dropProposal(m.id())
		tx.timers.stop(m.timer(timerMission, "", 0))
		m.Facts, m.Ended = facts{}, nil
		tx.retireIfDone(m)
	}
}

// plantedIgnoresCancel enables a deliberate bug, which lets a dispatch ignore a cancellation.
// It is false without the build tag planted.
func (m *mission) plantedIgnoresCancel() bool {
	return failpoint.Planted(failpoint.DispatchAfterCancel) && m.State == api.MissionCancelled
}

func (tx *txn) setState(m *mission, state api.MissionStatus, cause string) {
	tx.transition(m, cause, func() { m.State, m.Cause = state, cause })
}

// pause suspends a mission, unless something stricter has happened to it.
func (tx *txn) pause(m *mission, cause string) {
	if m.State == api.MissionActive {
		tx.setState(m, api.MissionSuspended, cause)
	}
}

func (tx *txn) expireMission(m *mission) {
	tx.transition(m, causeExpired, func() { m.Expired = true })
}

// maxInFlightListed keeps a record within the journal's limit. It is more than
// any one mission can have.
const maxInFlightListed = 120_000

// reportStop makes the record's result say what it voided, and what may still run.
func (tx *txn) reportStop(missions ...*mission) {
	var result api.StopResult
	for _, e := range tx.record.Events {
		if e.Type == api.EventAdmissionVoid {
			result.Voided = append(result.Voided, e.ID)
		}
	}
	for _, m := range missions {
		result.WrittenOff += m.WrittenOff
		indexes := sortedKeys(m.Actions)
		for _, index := range indexes[:min(len(indexes), maxInFlightListed-len(result.InFlight))] {
			result.InFlight = append(result.InFlight, authorizationID(index))
		}
	}
	tx.result(result)
}

// openCancellation returns the live mission that a valid cancellation names.
func openCancellation(s *State, t *tenant, record contract.Signed) (*mission, *refusal) {
	invalid := refusePlain(api.CodeCancellationInvalid)
	var claimed contract.Cancellation
	if !s.known(schema.Cancellation, record) || cj1.Unmarshal(record.Body, &claimed) != nil {
		return nil, invalid
	}
	id, ours := strings.CutPrefix(claimed.Cancel, t.Name+"/")
	if !ours || !contract.ValidName(id) {
		return nil, invalid
	}
	m := t.findMission(id)
	if m == nil {
		return nil, refuseMissing(id)
	}
	if !m.signedByPrincipalOrApprover(record, contract.DomainCancellation, claimed.Approver) &&
		(s.legacy().ignoresRevokedPrincipals || !m.cancelledForRevokedPrincipal(record, claimed.Approver)) {
		return m, invalid
	}
	if !m.live() {
		return m, m.refuseStatus(m.State)
	}
	return m, nil
}

func (m *mission) signedByPrincipalOrApprover(record contract.Signed, domain, name string) bool {
	id := m.tenant.Registry.Identities[name]
	return id.Can(api.RoleHuman) && slices.Contains(m.principalAndApprovers(), name) && record.Verify(domain, id.Key) == nil
}

// cancelledForRevokedPrincipal reports whether an operator signed the cancellation of a mission that nobody can resume.
func (m *mission) cancelledForRevokedPrincipal(record contract.Signed, name string) bool {
	identities := m.tenant.Registry.Identities
	principal, signer := identities[m.Contract.Principal], identities[name]
	return principal != nil && principal.Revoked && signer.Can(api.RoleOperator) && record.Verify(contract.DomainCancellation, signer.Key) == nil
}

func handleMissionCancel(tx *txn, args *api.CancelArgs) *refusal {
	m, refused := openCancellation(tx.State, tx.tenant, args.Cancellation)
	if m != nil {
		tx.record.MissionID = m.id()
	}
	if refused != nil {
		return refused
	}
	tx.setState(m, api.MissionCancelled, "CANCELLATION")
	tx.reportStop(m)
	return nil
}

func (m *mission) maySuspend(who caller) *refusal {
	if who.actor == m.Contract.Principal {
		return nil
	}
	return who.require(api.RoleOperator)
}

func handleMissionSuspend(tx *txn, args *api.MissionArgs) *refusal {
	m, refused := tx.liveMission(args.MissionID)
	if refused != nil {
		return refused
	}
	if refused := m.maySuspend(tx.caller); refused != nil {
		return refused
	}
	tx.pause(m, "BY_REQUEST")
	tx.reportStop(m)
	return nil
}

// principalsMission finds a mission for a command that only its principal may
// send, and that is refused once the mission is revoked.
func principalsMission(tx *txn, args *api.MissionArgs) (*mission, *refusal) {
	m, refused := tx.liveMission(args.MissionID)
	if refused == nil {
		refused = tx.caller.requireOneOf(m.Contract.Principal)
	}
	if refused == nil && m.State == api.MissionRevoked {
		refused = m.refuseStatus(m.State)
	}
	if refused == nil && args.Head != "" && args.Head != m.head().Digest {
		refused = m.refuseHead("NOT_THE_HEAD")
	}
	return m, refused
}

func (m *mission) refuseHead(cause string) *refusal {
	return refuse(api.CodeStaleBase, api.Details{Seq: m.head().Seq, Value: m.head().Digest, Cause: cause})
}

func handleMissionResume(tx *txn, args *api.MissionArgs) *refusal {
	m, refused := principalsMission(tx, args)
	if refused != nil {
		return refused
	}
	if m.Expired {
		return refusePlain(api.CodeMissionExpired)
	}
	if m.Cause == api.CauseWidenedAfterRestore && args.Head == "" {
		return m.refuseHead(m.Cause)
	}
	tx.setState(m, api.MissionActive, "")
	return nil
}

func handleMissionComplete(tx *txn, args *api.MissionArgs) *refusal {
	m, refused := principalsMission(tx, args)
	if refused != nil {
		return refused
	}
	for _, name := range m.Contract.SuccessCriteria {
		if m.trueFact(name, tx.now, all) == nil {
			return refuse(api.CodeCriterionUnmet, api.Details{Field: "success_criteria", Value: name})
		}
	}
	for _, name := range m.Contract.RequiredEvidence {
		if m.trueFact(name, tx.now, func(f *fact) bool { return f.EvidenceDigest != "" }) == nil {
			return refuse(api.CodeEvidenceMissing, api.Details{Field: "required_evidence", Value: name})
		}
	}
	tx.setState(m, api.MissionCompleted, "COMPLETION")
	tx.reportStop(m)
	return nil
}
