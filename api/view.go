package api

import (
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
)

// RostersView is the chain of signed rosters, from the first.
type RostersView struct {
	Rosters []contract.Signed `json:"rosters"`
}

// TenantView is the tenant as the caller sees it.
type TenantView struct {
	Name   string      `json:"name"`
	Halted bool        `json:"halted"`
	Epoch  int64       `json:"epoch"`
	Limits []LimitView `json:"limits"`
	// Now is the cluster's time.
	Now    int64        `json:"now"`
	Caller IdentityView `json:"caller"`
	// Rules is the rules version in force. A node that knows only version 1 leaves it out.
	Rules int64 `json:"rules,omitzero"`
}

// LimitView is a Limit with its use in the current window.
type LimitView struct {
	Limit
	Used     int64 `json:"used"`
	Held     int64 `json:"held"`
	ResetsAt int64 `json:"resets_at"`
	// Overdrawn says that reported costs have taken Used past the limit.
	Overdrawn bool `json:"overdrawn,omitzero"`
}

// IdentityView is an identity.
type IdentityView struct {
	Name    string       `json:"name"`
	Key     contract.Key `json:"key"`
	Roles   []Role       `json:"roles"`
	Revoked bool         `json:"revoked"`
	Grant   *Grant       `json:"grant,omitzero"`
	Limits  []LimitView  `json:"limits,omitempty"`
	// PreviousKey was replaced with an overlap, and works before the time PreviousUntil.
	PreviousKey   contract.Key `json:"previous_key,omitzero"`
	PreviousUntil int64        `json:"previous_until,omitzero"`
	// Autonomy is an agent's, in the current window.
	Autonomy *Usage `json:"autonomy,omitzero"`
}

// FactView is an asserted fact.
type FactView struct {
	Fact
	AssertedBy string `json:"asserted_by"`
	AssertedAt int64  `json:"asserted_at"`
	Holds      bool   `json:"holds"`
}

// ProposalView is a version that awaits its principal.
type ProposalView struct {
	MissionID  string `json:"mission_id"`
	Principal  string `json:"principal"`
	ProposedBy string `json:"proposed_by"`
	ProposedAt int64  `json:"proposed_at"`
	ExpiresAt  int64  `json:"expires_at"`
	InstallResult
	// Version lacks only the approval to be installed.
	Version *InstallArgs `json:"version,omitzero"`
}

// MissionSummary is a mission in a list.
type MissionSummary struct {
	MissionID string        `json:"mission_id"`
	Status    MissionStatus `json:"status"`
	// Cause is a code for why the mission is not active.
	Cause     string `json:"cause,omitzero"`
	Seq       int64  `json:"seq"`
	Digest    string `json:"digest"`
	Principal string `json:"principal"`
	Objective string `json:"objective"`
	ExpiresAt int64  `json:"expires_at"`
	// Budget has all twelve dimensions, by name.
	Budget          map[string]Usage `json:"budget"`
	UnknownActions  int              `json:"unknown_actions"`
	PendingRequests int              `json:"pending_requests"`
	// WrittenOff counts the unknown actions that were forgotten, still charged, to make room.
	WrittenOff int64 `json:"written_off"`
	// Overdrawn names the budgets that reported costs have taken past their limit. While there is one, the mission admits nothing.
	Overdrawn []string `json:"overdrawn,omitempty"`
	// Limits are the contract's, with their use, until the mission is finished.
	Limits []LimitView `json:"limits,omitempty"`
}

// MissionView is a mission with its current contract and plan.
type MissionView struct {
	MissionSummary
	// Authority is the identity that signs its versions.
	Authority string           `json:"authority"`
	Mission   contract.Mission `json:"mission"`
	Plan      contract.Plan    `json:"plan"`
	// Steps has the use of each step of the plan, by id.
	Steps map[string]StepView `json:"steps"`
	// Effects is absent under rules version 1, and once the mission is finished.
	Effects *EffectsView `json:"effects,omitzero"`
	// Spend has the model calls that are no longer running, sorted by day and then by model.
	Spend []ModelSpend `json:"spend,omitempty"`
}

// EffectsView has the effect declarations that a mission keeps. The policy's can add to them.
type EffectsView struct {
	Digest       string                 `json:"digest"`
	Declarations []forecast.Declaration `json:"declarations"`
}

// StepView is the use of one step.
type StepView struct {
	Usage
	Started   bool `json:"started"`
	Succeeded bool `json:"succeeded"`
}

// VersionView is one installed version. Index is its record's, in the journal.
type VersionView struct {
	Seq            int64                   `json:"seq"`
	Digest         string                  `json:"digest"`
	At             int64                   `json:"at"`
	Classification contract.Classification `json:"classification"`
	Index          int64                   `json:"index"`
}

// DelegationView is a delegation. Parent is empty if the root agent made it.
type DelegationView struct {
	Name      string           `json:"name"`
	Key       contract.Key     `json:"key"`
	Agent     string           `json:"agent"`
	Parent    string           `json:"parent,omitzero"`
	Depth     int64            `json:"depth"`
	Classes   []string         `json:"classes"`
	Scope     []string         `json:"scope"`
	Budget    map[string]Usage `json:"budget"`
	ExpiresAt int64            `json:"expires_at"`
	// Overdrawn is as in MissionSummary.
	Overdrawn []string `json:"overdrawn,omitempty"`
	// Ended is a code for why the delegation is no longer valid.
	Ended string `json:"ended,omitzero"`
	// Executor, if set, alone reports the costs of its actions.
	Executor string `json:"executor,omitzero"`
}

// ActionStatus is an action's current status.
type ActionStatus string

// The statuses. Lists contain only the first three.
const (
	ActionAdmitted   ActionStatus = "ADMITTED"
	ActionDispatched ActionStatus = "DISPATCHED"
	ActionUnknown    ActionStatus = "UNKNOWN" // its lease expired without an outcome
	ActionVoid       ActionStatus = "VOID"
	ActionExpired    ActionStatus = "EXPIRED"
	ActionSettled    ActionStatus = "SETTLED"
)

// ActionView is an action. Of one that has ended, only the status is kept.
type ActionView struct {
	MissionID       string       `json:"mission_id"`
	AuthorizationID string       `json:"authorization_id"`
	Status          ActionStatus `json:"status"`
	// Stop is empty while the action may run, and otherwise says why it must not.
	Stop       Code   `json:"stop,omitzero"`
	Actor      string `json:"actor,omitzero"`
	Class      string `json:"class,omitzero"`
	Resource   string `json:"resource,omitzero"`
	Step       string `json:"step,omitzero"`
	Summary    string `json:"summary,omitzero"`
	AdmittedAt int64  `json:"admitted_at,omitzero"`
	// Deadline is when the admission or the lease ends, or ended.
	Deadline int64 `json:"deadline,omitzero"`
}

// RequestStatus is an approval request's current status.
type RequestStatus string

// The statuses. A request that is consumed, void or expired is not found.
const (
	RequestPending  RequestStatus = "PENDING"
	RequestApproved RequestStatus = "APPROVED" // ask for the same action again
	RequestRejected RequestStatus = "REJECTED"
)

// RequestView is a request for approval of one action.
type RequestView struct {
	RequestID string        `json:"request_id"`
	MissionID string        `json:"mission_id"`
	Status    RequestStatus `json:"status"`
	RequestBinding
	Action  Action            `json:"action"`
	Context map[string]string `json:"context,omitempty"`
	Effects []string          `json:"effects"`
	// Summary is the leader's summary of the real input.
	Summary       string `json:"summary,omitzero"`
	SummaryCut    bool   `json:"summary_cut"`
	SummaryMasked bool   `json:"summary_masked"`
	// Rules are the first few that asked, from rules version 2 on: a selector of required_approvals, "step:<id>",
	// "approval_scope:<what is outside resource_scope>", or "prohibited_outcomes:<id>" for one that might match.
	Rules []string `json:"rules,omitempty"`
	// Approvers may answer, and ApprovedBy have approved. All must approve, unless a rule with any_of asked. Then there
	// are Groups, and each must be met; a person who is needed by name is a group of one.
	Approvers  []string        `json:"approvers"`
	Groups     []ApproverGroup `json:"groups,omitempty"`
	ApprovedBy []string        `json:"approved_by"`
	RejectedBy string          `json:"rejected_by,omitzero"`
	Reason     string          `json:"reason,omitzero"`
	OpenedAt   int64           `json:"opened_at"`
	ExpiresAt  int64           `json:"expires_at"`
	// From rules version 2 on, an approval fits only an action that names this Executor,
	// or none if it is empty, and OpenedSeq is the tenant_seq of the record that opened the request.
	Executor  string `json:"executor,omitzero"`
	OpenedSeq int64  `json:"opened_seq,omitzero"`
	// Likewise, it fits only an action with the path values of these Stakes, and with at most this Risk.
	Stakes  *forecast.Stakes  `json:"stakes,omitzero"`
	Risk    contract.Risk     `json:"risk,omitzero"`
	Hazards []forecast.Hazard `json:"hazards,omitempty"`
	// Repeat says that the same credential has already used an approval of this very action, so its caller may only be retrying.
	Repeat bool `json:"repeat,omitzero"`
}
