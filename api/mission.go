package api

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/cain42/cain/contract"
)

// MissionStatus is a mission's current status. Only an active one admits actions.
type MissionStatus string

// The statuses. Completed and cancelled are final.
const (
	MissionActive    MissionStatus = "ACTIVE"
	MissionSuspended MissionStatus = "SUSPENDED" // until its principal resumes it
	MissionRevoked   MissionStatus = "REVOKED"   // needs a new version, then the principal's resume
	MissionExpired   MissionStatus = "EXPIRED"
	MissionCompleted MissionStatus = "COMPLETED"
	MissionCancelled MissionStatus = "CANCELLED"
)

// InstallArgs carries a version of a mission. A proposal has no Approval.
type InstallArgs struct {
	MissionID  string           `json:"mission_id"`
	Mission    contract.Signed  `json:"mission"`
	Succession contract.Signed  `json:"succession"`
	Plan       contract.Signed  `json:"plan"`
	Approval   *contract.Signed `json:"approval,omitzero"`
}

// Validate checks only that the records are present: the install rules check their content.
func (a *InstallArgs) Validate() error {
	return cmp.Or(checkName("mission_id", a.MissionID), checkPresent("mission", &a.Mission),
		checkPresent("succession", &a.Succession), checkPresent("plan", &a.Plan), checkPresent("approval", a.Approval))
}

func checkPresent(field string, record *contract.Signed) error {
	return require(record == nil || len(record.Body) > 0, "%s must be a signed record: {domain, body, key, sig}", field)
}

// InstallResult describes the version that was installed or proposed.
type InstallResult struct {
	Seq    int64  `json:"seq"`
	Digest string `json:"digest"`
	contract.Change
}

// PlanAmendArgs replaces the plan of the current version. The approval is the
// principal's, or that of an approver whom the contract names.
type PlanAmendArgs struct {
	MissionID string           `json:"mission_id"`
	Plan      contract.Signed  `json:"plan"`
	Approval  *contract.Signed `json:"approval,omitzero"`
}

// Validate checks the arguments' form.
func (a *PlanAmendArgs) Validate() error {
	return cmp.Or(checkName("mission_id", a.MissionID), checkPresent("plan", &a.Plan), checkPresent("approval", a.Approval))
}

// CancelArgs carries a signed contract.Cancellation. Anyone may deliver it.
type CancelArgs struct {
	Cancellation contract.Signed `json:"cancellation"`
}

// Validate checks the arguments' form.
func (a *CancelArgs) Validate() error { return checkPresent("cancellation", &a.Cancellation) }

// StopResult lists what a cancellation, suspension, completion or halt voided, and what may
// still be running.
type StopResult struct {
	// InFlight lists the dispatched actions that have no outcome. They may
	// still be running.
	InFlight []string `json:"in_flight"`
	// Voided lists the admissions that can no longer be dispatched.
	Voided []string `json:"voided"`
	// WrittenOff counts further actions that never reported, and are no longer listed.
	WrittenOff int64 `json:"written_off,omitzero"`
}

// MissionArgs names a mission.
type MissionArgs struct {
	MissionID string `json:"mission_id"`
	Reason    string `json:"reason,omitzero"`
	// Head, if set, is the digest of the version that the sender looked at. The command is refused
	// if another is in force, except that a suspension never is. It needs rules version 2.
	Head string `json:"head,omitzero"`
}

// Validate checks the arguments' form.
func (a *MissionArgs) Validate() error {
	return cmp.Or(checkName("mission_id", a.MissionID), checkReason(a.Reason), checkOptionalDigest("head", a.Head))
}

// CauseWidenedAfterRestore is the cause of a suspended mission that, since a restore, was widened
// by a version signed before the restore. Resuming it needs MissionArgs.Head.
const CauseWidenedAfterRestore = "WIDENED_AFTER_RESTORE"

// EffectsAcceptArgs is a principal's consent to the policy's current effect declarations,
// which replace those that the mission kept.
type EffectsAcceptArgs struct {
	MissionID string `json:"mission_id"`
	// EffectsDigest is the policy's; see forecast.Policy.EffectsDigest.
	EffectsDigest string `json:"effects_digest"`
}

// Validate checks the arguments' form.
func (a *EffectsAcceptArgs) Validate() error {
	return cmp.Or(checkName("mission_id", a.MissionID), require(a.EffectsDigest != "", "effects_digest is missing"),
		checkOptionalDigest("effects_digest", a.EffectsDigest))
}

// DelegationCreateArgs delegates part of the caller's authority to a new key. What
// is left out is copied from the caller.
type DelegationCreateArgs struct {
	MissionID string       `json:"mission_id"`
	Name      string       `json:"name"`
	Key       contract.Key `json:"key"`
	Classes   []string     `json:"classes,omitzero"`
	Scope     []string     `json:"scope,omitzero"`
	// Budget has limits by their names in a mission, such as "max_tokens".
	Budget    map[string]int64 `json:"budget,omitzero"`
	ExpiresAt *int64           `json:"expires_at,omitzero"`
	// Credential asks for a delegation that leaves the state once it has ended. Name may then
	// repeat, and the result is a CredentialResult. It needs rules version 2.
	Credential bool `json:"credential,omitzero"`
	// Executor, for a credential, is the executor of all its actions and those of its delegates.
	Executor string `json:"executor,omitzero"`
}

// Validate checks the arguments' form.
func (a *DelegationCreateArgs) Validate() error {
	for _, name := range slices.Sorted(maps.Keys(a.Budget)) {
		if d, known := contract.ParseDimension(name); !known || name != d.String() || a.Budget[name] < 0 {
			return fmt.Errorf("budget: %.80q is negative or not one of the twelve dimensions", name)
		}
	}
	return cmp.Or(checkName("mission_id", a.MissionID), checkName("name", a.Name), checkKey(a.Key),
		checkNames("classes", a.Classes), checkScope(a.Scope), checkOptionalName("executor", a.Executor),
		require(a.Credential || a.Executor == "", "only a credential can name an executor"))
}

// DelegationRevokeArgs ends a delegation and all that were made from it.
type DelegationRevokeArgs struct {
	MissionID string `json:"mission_id"`
	Name      string `json:"name"`
}

// Validate checks the arguments' form.
func (a *DelegationRevokeArgs) Validate() error {
	if _, ok := CutCredentialName(a.Name); ok {
		return checkName("mission_id", a.MissionID)
	}
	return cmp.Or(checkName("mission_id", a.MissionID), checkName("name", a.Name))
}
