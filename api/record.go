package api

import (
	"encoding/json"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
)

// A Kind says what a journal record is about.
type Kind string

// The kinds of record.
const (
	KindRoster       Kind = "ROSTER"       // the first roster, and roster.change
	KindTenant       Kind = "TENANT"       // tenant.*
	KindIdentity     Kind = "IDENTITY"     // identity.*, passkey.*, grant.set
	KindVersion      Kind = "VERSION"      // mission.install
	KindProposal     Kind = "PROPOSAL"     // mission.propose
	KindPlan         Kind = "PLAN"         // plan.amend
	KindCancellation Kind = "CANCELLATION" // mission.cancel
	KindMission      Kind = "MISSION"      // mission.suspend, resume and complete, and effects.accept
	KindDecision     Kind = "DECISION"     // admit and invoke, allowed or denied
	KindIntent       Kind = "TX_INTENT"    // dispatch, and the second record of an invoke
	KindLease        Kind = "LEASE"        // action.extend
	KindCharge       Kind = "CHARGE"       // action.charge
	KindOutcome      Kind = "OUTCOME"      // outcome and reconcile
	KindApproval     Kind = "APPROVAL"     // action.approve and reject
	KindDelegation   Kind = "DELEGATION"   // delegation.*
	KindFact         Kind = "FACT"         // fact.*
	KindPolicy       Kind = "POLICY"       // policy.set
	KindMemory       Kind = "MEMORY"       // memory.release
	KindAuditMark    Kind = "AUDIT_MARK"   // audit.mark
	KindErasure      Kind = "ERASURE"      // details.erase; without a command, the retention has passed
	KindFork         Kind = "FORK"         // fork.report and fork.clear
	KindArchive      Kind = "ARCHIVE"      // journal.archive
	KindRefusal      Kind = "REFUSAL"      // any refused command but admit and invoke
	KindExpiry       Kind = "EXPIRY"       // deadlines that passed; it has no command
	KindContinued    Kind = "CONTINUED"    // further events of the record before it
	KindRules        Kind = "RULES"        // cluster.upgrade; in each tenant, without a command, the rules version rose
	KindTombstone    Kind = "TOMBSTONE"    // a finished mission's final state; it has no command
	KindRestore      Kind = "RESTORE"      // the tenant was restored from a backup; it has no command
)

// Verdict is a DECISION's answer.
type Verdict string

// The verdicts.
const (
	Allow Verdict = "ALLOW"
	Deny  Verdict = "DENY"
)

// A Record is one leaf of the journal. It contains codes and numbers but no prose,
// so that a log replays to the same bytes in every later release.
type Record struct {
	Kind Kind  `json:"kind"`
	At   int64 `json:"at"`
	// Tenant is empty in the cluster's own records.
	Tenant string `json:"tenant"`
	// TenantSeq counts the tenant's records from 1, without gaps.
	TenantSeq int64            `json:"tenant_seq"`
	Command   *contract.Signed `json:"command,omitzero"`
	Code      Code             `json:"code"`
	Details   *Details         `json:"details,omitzero"`
	Result    json.RawMessage  `json:"result"`
	// Events are the record's other consequences, in order.
	Events []Event `json:"events,omitempty"`

	// CommandDigest takes the place of Command in the refusal of a large command, from rules version 2 on.
	CommandDigest *CommandDigest `json:"command_digest,omitzero"`

	// Actor signed the command: an identity, or "<root agent>/<delegation>".
	Actor string `json:"actor,omitzero"`
	// Agent is the root agent of the action or delegation concerned.
	Agent     string `json:"agent,omitzero"`
	MissionID string `json:"mission_id,omitzero"`

	// What binds an action to a version, in DECISION and TX_INTENT.
	MissionDigest   string `json:"mission_digest,omitzero"`
	ContractSeq     int64  `json:"contract_seq,omitzero"`
	Step            string `json:"step,omitzero"`
	StepDigest      string `json:"step_digest,omitzero"`
	ActionDigest    string `json:"action_digest,omitzero"`
	AuthorizationID string `json:"authorization_id,omitzero"`
	ForecastDigest  string `json:"forecast_digest,omitzero"`

	// In DECISION.
	Verdict    Verdict              `json:"verdict,omitzero"`
	Assessment *forecast.Assessment `json:"assessment,omitzero"`
	// AssessmentCut says that a denial's large assessment lacks its targets, its parts and perhaps some programs.
	AssessmentCut bool `json:"assessment_cut,omitzero"`
	// DetailsDigest is set if what the decision quotes from its input is stored beside it. See Quoted.
	DetailsDigest string `json:"details_digest,omitzero"`
	// DetailsErased is never journaled. AddDetails sets it.
	DetailsErased bool `json:"details_erased,omitzero"`
	// Charge is, by budget dimension, what the action holds; in CHARGE, what it
	// holds from then on; in OUTCOME, what it was charged in the end.
	Charge map[string]int64 `json:"charge,omitempty"`
	// BudgetBefore has the mission's budgets that the action draws on and,
	// under "autonomy", its root agent's autonomy in this window.
	BudgetBefore map[string]Usage `json:"budget_before,omitempty"`
	// Forecast, PolicyDigest and Gate are there if the contract allowed the action.
	Forecast     *forecast.Forecast `json:"forecast,omitzero"`
	PolicyDigest string             `json:"policy_digest,omitzero"`
	Gate         *forecast.Verdict  `json:"gate,omitzero"`
	// Exempted is there if the gate passed the action, and some of the contract's exemptions apply to it.
	Exempted *Exempted `json:"exempted,omitzero"`
	// RequestID is the approval request that was opened, met or consumed.
	RequestID string `json:"request_id,omitzero"`

	// In TX_INTENT. AuthorizationDigest is the digest of the DECISION record's
	// bytes, and DecisionSeq its TenantSeq.
	AuthorizationDigest string `json:"authorization_digest,omitzero"`
	DecisionSeq         int64  `json:"decision_seq,omitzero"`
	Challenge           string `json:"challenge,omitzero"`
	// ForecastStateDigest is the digest of the forecast's Binding.
	ForecastStateDigest string `json:"forecast_state_digest,omitzero"`

	// In ROSTER.
	Roster *contract.Signed `json:"roster,omitzero"`
}

// A CommandDigest is a signed command without its arguments. Whoever has the command can show that it is this one.
type CommandDigest struct {
	// Digest is that of the signed bytes, and Bytes the length of the canonical body.
	Digest    string       `json:"digest"`
	Bytes     int64        `json:"bytes"`
	Cluster   string       `json:"cluster"`
	ExpiresAt int64        `json:"expires_at"`
	Nonce     string       `json:"nonce"`
	Op        Op           `json:"op"`
	Key       contract.Key `json:"key"`
	Sig       string       `json:"sig"`
}

// Reply returns the reply that corresponds to the record, without its receipt.
func (r *Record) Reply() Reply {
	if r.Code == CodeOK {
		reply := Success(r.Result)
		if r.Kind == KindFact {
			reply.Message += explainRetraction(r.Result)
		}
		return reply
	}
	reply := Refusal(r.Code, r.Details)
	reply.Result = r.Result
	return reply
}

// An Event is a change of state that follows from a record.
type Event struct {
	Type      EventType `json:"type"`
	MissionID string    `json:"mission_id"`
	// ID is the authorization, request or delegation concerned.
	ID     string        `json:"id,omitzero"`
	Status MissionStatus `json:"status,omitzero"`
	Cause  string        `json:"cause,omitzero"`
}

// EventType says what an Event did.
type EventType string

// The types of event.
const (
	EventMissionStatus    EventType = "MISSION_STATUS"
	EventAdmissionVoid    EventType = "ADMISSION_VOID"    // its hold is released
	EventAdmissionExpired EventType = "ADMISSION_EXPIRED" // likewise
	EventLeaseLapsed      EventType = "LEASE_LAPSED"      // the action is now UNKNOWN
	EventWrittenOff       EventType = "WRITTEN_OFF"       // an UNKNOWN action is forgotten, and stays charged
	EventRequestOpened    EventType = "REQUEST_OPENED"
	EventRequestClosed    EventType = "REQUEST_CLOSED"
	EventDelegationEnded  EventType = "DELEGATION_ENDED"
	EventQuarantined      EventType = "QUARANTINED" // the action's note is unreadable until released
	EventProposalExpired  EventType = "PROPOSAL_EXPIRED"
)

// DescribeStakes puts the stakes of a decision's action in words. It is empty if there is nothing to say.
func (r *Record) DescribeStakes() string {
	var command struct {
		Args struct {
			Stakes *forecast.Stakes `json:"stakes"`
		} `json:"args"`
	}
	if r.Command == nil || r.Assessment == nil || json.Unmarshal(r.Command.Body, &command) != nil {
		return ""
	}
	return forecast.DescribeStakes(r.Assessment.Hazards, command.Args.Stakes)
}
