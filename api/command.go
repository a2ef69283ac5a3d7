// Package api defines CAIN's wire types: commands and their arguments, replies
// and their codes, what reads return, and journal records. It does no I/O.
package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/cain42/cain/contract"
)

// Limits on requests.
const (
	MaxCommandBytes  = 256 << 10 // a signed command
	MaxInputBytes    = 4 << 20   // an action's input
	MaxCommandDepth  = 16        // of arrays and objects in a command's body
	MaxBatchCommands = 256

	MaxCommandLifeMS   = 5 * 60 * 1000
	MaxReadTokenLifeMS = 12 * 60 * 60 * 1000

	// AdmissionLifeMS is the time within which an admission must be dispatched.
	AdmissionLifeMS = 30 * 1000
	DefaultLeaseMS  = 60 * 1000
	MaxLeaseMS      = 24 * 60 * 60 * 1000
)

// A Command is the body of a record signed under contract.DomainCommand.
type Command struct {
	Args      json.RawMessage `json:"args"`
	Cluster   string          `json:"cluster"`
	ExpiresAt int64           `json:"expires_at"`
	Nonce     string          `json:"nonce"`
	Op        Op              `json:"op"`
	Tenant    string          `json:"tenant"`
}

// Validate checks everything but Op and Args.
func (c *Command) Validate() error {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"
	if len(c.Nonce) < 16 || len(c.Nonce) > 64 || strings.Trim(c.Nonce, alphabet) != "" {
		return errors.New("nonce must be 16 to 64 of A-Z, a-z, 0-9, '_' and '-'")
	}
	if c.Op.ClusterLevel() {
		return require(c.Tenant == "", "tenant must be empty for %s", c.Op)
	}
	return checkName("tenant", c.Tenant)
}

// A ReadToken is the body of a record signed under contract.DomainReadToken.
// Reads carry the record's JSON, in unpadded base64url, as a bearer token.
type ReadToken struct {
	Cluster   string `json:"cluster"`
	ExpiresAt int64  `json:"expires_at"`
	Tenant    string `json:"tenant"`
}

// A Request is the body of POST /fabric/commands.
type Request struct {
	Command contract.Signed `json:"command"`
	// Input is bound by the action's input digest, and never enters the log.
	Input *string `json:"input,omitzero"`
}

// A Batch is the body of POST /fabric/commands/batch. Its commands are decided
// one by one, in order, and the reply's result is a BatchResult.
type Batch struct {
	Commands []Request `json:"commands"`
}

// BatchResult has a reply for each command of a Batch.
type BatchResult struct {
	Replies []Reply `json:"replies"`
}

// An Op names what a command does.
type Op string

// The ops, each with the type of its arguments and of its result, if any.
const (
	OpRosterChange     Op = "roster.change"     // RosterChangeArgs
	OpNodeAnnounce     Op = "node.announce"     // NodeAnnounceArgs
	OpNodeAbandon      Op = "node.abandon"      // NodeArgs
	OpNodeLead         Op = "node.lead"         // NodeArgs
	OpClusterUpgrade   Op = "cluster.upgrade"   // UpgradeArgs; UpgradeResult
	OpForkReport       Op = "fork.report"       // ForkReportArgs
	OpForkClear        Op = "fork.clear"        // ForkClearArgs
	OpJournalArchive   Op = "journal.archive"   // ArchiveArgs; ArchiveResult
	OpTenantCreate     Op = "tenant.create"     // TenantCreateArgs
	OpTenantHalt       Op = "tenant.halt"       // ReasonArgs; StopResult
	OpTenantResume     Op = "tenant.resume"     // ReasonArgs
	OpTenantLimits     Op = "tenant.limits"     // LimitsArgs
	OpIdentityAdd      Op = "identity.add"      // IdentityAddArgs
	OpIdentityRotate   Op = "identity.rotate"   // RotateArgs, signed by the old key
	OpIdentityRevoke   Op = "identity.revoke"   // IdentityRevokeArgs
	OpGrantSet         Op = "grant.set"         // GrantSetArgs
	OpMissionInstall   Op = "mission.install"   // InstallArgs; InstallResult
	OpMissionPropose   Op = "mission.propose"   // InstallArgs; InstallResult
	OpMissionCancel    Op = "mission.cancel"    // CancelArgs; StopResult
	OpMissionSuspend   Op = "mission.suspend"   // MissionArgs; StopResult
	OpMissionResume    Op = "mission.resume"    // MissionArgs
	OpMissionComplete  Op = "mission.complete"  // MissionArgs; StopResult
	OpPlanAmend        Op = "plan.amend"        // PlanAmendArgs
	OpEffectsAccept    Op = "effects.accept"    // EffectsAcceptArgs
	OpAdmit            Op = "admit"             // AdmitArgs; AdmitResult
	OpInvoke           Op = "invoke"            // InvokeArgs; AdmitResult
	OpDispatch         Op = "dispatch"          // DispatchArgs; LeaseResult
	OpActionExtend     Op = "action.extend"     // ExtendArgs; LeaseResult
	OpActionCharge     Op = "action.charge"     // ChargeArgs; ChargeResult
	OpOutcome          Op = "outcome"           // OutcomeArgs; OutcomeResult
	OpReconcile        Op = "reconcile"         // ReconcileArgs; OutcomeResult
	OpActionApprove    Op = "action.approve"    // RequestArgs
	OpActionReject     Op = "action.reject"     // RequestArgs
	OpDelegationCreate Op = "delegation.create" // DelegationCreateArgs
	OpDelegationRevoke Op = "delegation.revoke" // DelegationRevokeArgs
	OpFactAssert       Op = "fact.assert"       // Fact
	OpFactRetract      Op = "fact.retract"      // Fact; RetractResult
	OpPolicySet        Op = "policy.set"        // PolicyArgs; PolicyResult
	OpMemoryRelease    Op = "memory.release"    // MemoryReleaseArgs
	OpDetailsErase     Op = "details.erase"     // EraseArgs
	OpAuditMark        Op = "audit.mark"        // MarkArgs

	OpPasskeyInvite  Op = "passkey.invite"  // Invitation
	OpPasskeyAdd     Op = "passkey.add"     // PasskeyAddArgs, signed by the invitation's key; PasskeyView
	OpPasskeyConfirm Op = "passkey.confirm" // PasskeyArgs
	OpPasskeyRemove  Op = "passkey.remove"  // PasskeyArgs

	OpIdentityEndOverlap Op = "identity.end_overlap" // NameArgs
	OpBackupKeyAdd       Op = "backup_key.add"       // NamedKey
	OpBackupKeyRemove    Op = "backup_key.remove"    // NameArgs

	// OpPreview goes to POST /fabric/contracts/forecast, and never into the log.
	OpPreview Op = "preview" // AdmitArgs; Preview
)

func require(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func checkName(field, name string) error {
	if contract.ValidName(name) {
		return nil
	}
	return fmt.Errorf("%s %.80q is not a name: use up to 64 of a-z, 0-9, '.', '_' and '-', starting with a letter or digit", field, name)
}

func checkOptionalName(field, name string) error {
	if name == "" {
		return nil
	}
	return checkName(field, name)
}

const maxListMembers = 256

func checkNames(field string, names []string) error {
	if len(names) > maxListMembers {
		return fmt.Errorf("%s has more than %d members", field, maxListMembers)
	}
	for _, name := range names {
		if err := checkName(field, name); err != nil {
			return err
		}
	}
	return nil
}

func checkScope(patterns []string) error {
	const maxBytes = 16 << 10
	if len(patterns) > maxListMembers || len(strings.Join(patterns, "")) > maxBytes {
		return fmt.Errorf("scope has more than %d patterns or %d bytes", maxListMembers, maxBytes)
	}
	_, err := contract.ParseScope(patterns)
	return err
}

func checkOptionalDigest(field, digest string) error {
	if digest == "" || contract.ValidDigest(digest) {
		return nil
	}
	return fmt.Errorf(`%s must be "sha256:" and 64 lower-case hex digits`, field)
}

func checkKey(key contract.Key) error {
	return require(key.Valid(), `key must be "ed25519:" and the padded base64 of a public key that is not of small order`)
}

const maxReasonBytes = 1024

func checkReason(reason string) error {
	return require(len(reason) <= maxReasonBytes, "reason is longer than %d bytes", maxReasonBytes)
}
