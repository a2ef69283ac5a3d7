package api

import "github.com/cain42/cain/forecast"

// A Code says how a request ended. Treat an unknown one as a refusal.
type Code string

// Codes of any request.
const (
	CodeOK               Code = "OK"
	CodeMalformed        Code = "MALFORMED"
	CodeUnknownOp        Code = "UNKNOWN_OP"
	CodeInputMismatch    Code = "INPUT_MISMATCH"
	CodeTooLarge         Code = "TOO_LARGE"
	CodeBadSignature     Code = "BAD_SIGNATURE"
	CodeUnknownKey       Code = "UNKNOWN_KEY"
	CodeKeyRetired       Code = "KEY_RETIRED"
	CodeWrongCluster     Code = "WRONG_CLUSTER"
	CodeCommandExpired   Code = "COMMAND_EXPIRED"
	CodeExpiryTooFar     Code = "EXPIRY_TOO_FAR"
	CodeTokenInvalid     Code = "TOKEN_INVALID"
	CodeReplay           Code = "REPLAY"
	CodeNonceReused      Code = "NONCE_REUSED"
	CodeNotFound         Code = "NOT_FOUND"
	CodeRecordArchived   Code = "RECORD_ARCHIVED"
	CodeForbidden        Code = "FORBIDDEN"
	CodeCapacityExceeded Code = "CAPACITY_EXCEEDED"
	CodeTooComplex       Code = "TOO_COMPLEX"
	CodeUpgradeRequired  Code = "UPGRADE_REQUIRED"
	CodeRateLimited      Code = "RATE_LIMITED"
	CodeUnavailable      Code = "UNAVAILABLE"     // certainly not applied
	CodeOutcomeUnknown   Code = "OUTCOME_UNKNOWN" // send the same bytes again
)

// Codes of the cluster, tenants and identities.
const (
	CodeRosterInvalid     Code = "ROSTER_INVALID"
	CodeNodeNotJoining    Code = "NODE_NOT_JOINING"
	CodeNodeNotVoter      Code = "NODE_NOT_VOTER"
	CodeMembershipUnsafe  Code = "MEMBERSHIP_UNSAFE"
	CodeUpgradeNotReady   Code = "UPGRADE_NOT_READY"
	CodeForkDetected      Code = "FORK_DETECTED"
	CodeForkInvalid       Code = "FORK_INVALID"
	CodeForkNotFound      Code = "FORK_NOT_FOUND"
	CodeTenantExists      Code = "TENANT_EXISTS"
	CodeTenantHalted      Code = "TENANT_HALTED"
	CodeNameTaken         Code = "NAME_TAKEN"
	CodeKeyTaken          Code = "KEY_TAKEN"
	CodeRolesInvalid      Code = "ROLES_INVALID"
	CodeIdentityNotFound  Code = "IDENTITY_NOT_FOUND"
	CodeInvitationInvalid Code = "INVITATION_INVALID"
	CodePasskeyNotFound   Code = "PASSKEY_NOT_FOUND"
	CodePasskeysLost      Code = "PASSKEYS_LOST"
	CodeLastOperator      Code = "LAST_OPERATOR"
	CodeFactNotFound      Code = "FACT_NOT_FOUND"
)

// Codes of missions, the install rules first and in their order.
const (
	CodeMissionCancelled        Code = "MISSION_CANCELLED"
	CodeMissionCompleted        Code = "MISSION_COMPLETED"
	CodeMissionSignatureInvalid Code = "MISSION_SIGNATURE_INVALID"
	CodeMissionExpired          Code = "MISSION_EXPIRED"
	CodeSuccessionInvalid       Code = "SUCCESSION_INVALID"
	CodeVersionRollback         Code = "VERSION_ROLLBACK"
	CodeStaleBase               Code = "STALE_BASE"
	CodeMissionInvalid          Code = "MISSION_INVALID"
	CodeMissionIdentityChanged  Code = "MISSION_IDENTITY_CHANGED"
	CodePrincipalIsAuthority    Code = "PRINCIPAL_IS_AUTHORITY"
	CodeWideningNotApproved     Code = "WIDENING_NOT_APPROVED"
	CodePlanInvalid             Code = "PLAN_INVALID"
	CodePlanVersionStale        Code = "PLAN_VERSION_STALE"
	CodePlanRewritesStarted     Code = "PLAN_REWRITES_STARTED_ACTION"
	CodePlanOutsideContract     Code = "PLAN_OUTSIDE_CONTRACT"

	CodeMissionNotFound     Code = "MISSION_NOT_FOUND"
	CodeMissionSuspended    Code = "MISSION_SUSPENDED"
	CodeMissionRevoked      Code = "MISSION_REVOKED"
	CodePlanNotApproved     Code = "PLAN_NOT_APPROVED"
	CodeCancellationInvalid Code = "CANCELLATION_INVALID"
	CodeCriterionUnmet      Code = "CRITERION_UNMET"
	CodeEvidenceMissing     Code = "EVIDENCE_MISSING"
	CodeDeclarationsChanged Code = "DECLARATIONS_CHANGED"
	CodeDelegationTooWide   Code = "DELEGATION_TOO_WIDE"
	CodeDelegationNotFound  Code = "DELEGATION_NOT_FOUND"
	CodeDelegationEnded     Code = "DELEGATION_ENDED"
)

// Codes of actions.
const (
	CodeAssessmentInvalid     Code = "ASSESSMENT_INVALID"
	CodeAgentNotParticipating Code = "AGENT_NOT_PARTICIPATING"
	CodeCancellationCondition Code = "CANCELLATION_CONDITION_HOLDS"
	CodeDependencyIncomplete  Code = "DEPENDENCY_INCOMPLETE"
	CodePolicyNotAllowed      Code = "POLICY_VERSION_NOT_ALLOWED"
	CodeClassNotAllowed       Code = "CLASS_NOT_ALLOWED"
	CodeOutOfScope            Code = "OUT_OF_SCOPE"
	CodeDataNotAllowed        Code = "DATA_NOT_ALLOWED"
	CodeProhibitedOutcome     Code = "PROHIBITED_OUTCOME"
	CodePreconditionMissing   Code = "PRECONDITION_MISSING"
	CodeNotInPlan             Code = "NOT_IN_PLAN"
	CodeStepExhausted         Code = "STEP_EXHAUSTED"
	CodeStepOutOfOrder        Code = "STEP_OUT_OF_ORDER"
	CodeUncertaintyTooHigh    Code = "UNCERTAINTY_TOO_HIGH"
	CodeBudgetExhausted       Code = "BUDGET_EXHAUSTED"
	CodeApprovalRequired      Code = "APPROVAL_REQUIRED"
	CodeApprovalRejected      Code = "APPROVAL_REJECTED"
	CodeRequestNotFound       Code = "REQUEST_NOT_FOUND"
	CodeAdmissionNotFound     Code = "ADMISSION_NOT_FOUND"
	CodeAdmissionVoid         Code = "ADMISSION_VOID"
	CodeAdmissionExpired      Code = "ADMISSION_EXPIRED"
	CodeAlreadyDispatched     Code = "ALREADY_DISPATCHED"
	CodeNotDispatched         Code = "NOT_DISPATCHED"
	CodeAlreadySettled        Code = "ALREADY_SETTLED"
	CodeLeaseLapsed           Code = "LEASE_LAPSED"
	CodeStillRunning          Code = "STILL_RUNNING"
)

// Codes of forecasts.
const (
	CodeForecastLimit        Code = forecast.OverLimit
	CodeForecastUnquantified Code = forecast.TooUnquantified
	CodeForecastDrift        Code = forecast.Drifted
	CodeAutonomyExhausted    Code = forecast.AutonomyExhausted
	CodePolicyVersionUsed    Code = "POLICY_VERSION_USED"
	CodeNoRetention          Code = "NO_RETENTION"
	CodeMemoryQuarantined    Code = "MEMORY_QUARANTINED"
)

// HTTPStatus returns the HTTP status of a reply with this code.
func (c Code) HTTPStatus() int {
	switch c {
	case CodeOK:
		return 200
	case CodeMalformed, CodeUnknownOp, CodeInputMismatch, CodeExpiryTooFar:
		return 400
	case CodeBadSignature, CodeUnknownKey, CodeKeyRetired, CodeWrongCluster, CodeCommandExpired, CodeTokenInvalid:
		return 401
	case CodeNotFound, CodeForkNotFound, CodeIdentityNotFound, CodePasskeyNotFound, CodeFactNotFound, CodeMissionNotFound,
		CodeDelegationNotFound, CodeRequestNotFound, CodeAdmissionNotFound:
		return 404
	case CodeStaleBase, CodeDeclarationsChanged, CodeReplay, CodeNonceReused:
		return 409
	case CodeRecordArchived:
		return 410
	case CodeTooLarge:
		return 413
	case CodeRateLimited:
		return 429
	case CodeUnavailable:
		return 503
	case CodeOutcomeUnknown:
		return 504
	}
	return 403
}
