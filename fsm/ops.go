package fsm

import "github.com/cain42/cain/api"

// An op is one row of the table: its record's kind, who may send it, and what it does.
type op struct {
	kind api.Kind
	// roles are those of which the caller needs one. With none, run decides.
	roles   []api.Role
	newArgs func() arguments
	run     func(*txn, arguments) *refusal
}

type arguments interface{ Validate() error }

func define[T any, P interface {
	*T
	arguments
}](kind api.Kind, run func(*txn, P) *refusal, roles ...api.Role) *op {
	return &op{kind, roles,
		func() arguments { return P(new(T)) },
		func(tx *txn, args arguments) *refusal { return run(tx, args.(P)) }}
}

var nonAgents = []api.Role{api.RoleOperator, api.RoleAuthority, api.RolePlanner, api.RoleHuman, api.RoleExecutor, api.RoleAuditor}

var previewOps = map[api.Op]*op{api.OpPreview: {newArgs: func() arguments { return new(api.AdmitArgs) }}}

var ops = map[api.Op]*op{
	api.OpRosterChange:     define(api.KindRoster, handleRosterChange),
	api.OpNodeAnnounce:     define(api.KindRoster, handleNodeAnnounce),
	api.OpNodeAbandon:      define(api.KindRoster, handleNodeAbandon),
	api.OpNodeLead:         define(api.KindRoster, handleNodeLead),
	api.OpClusterUpgrade:   define(api.KindRules, handleClusterUpgrade),
	api.OpForkReport:       define(api.KindFork, handleForkReport),
	api.OpForkClear:        define(api.KindFork, handleForkClear),
	api.OpJournalArchive:   define(api.KindArchive, handleJournalArchive),
	api.OpTenantCreate:     define(api.KindTenant, handleTenantCreate),
	api.OpTenantHalt:       define(api.KindTenant, handleTenantHalt, api.RoleOperator),
	api.OpTenantResume:     define(api.KindTenant, handleTenantResume, api.RoleOperator),
	api.OpTenantLimits:     define(api.KindTenant, handleTenantLimits, api.RoleOperator),
	api.OpIdentityAdd:      define(api.KindIdentity, handleIdentityAdd, api.RoleOperator),
	api.OpIdentityRotate:   define(api.KindIdentity, handleIdentityRotate),
	api.OpIdentityRevoke:   define(api.KindIdentity, handleIdentityRevoke, api.RoleOperator),
	api.OpPasskeyInvite:    define(api.KindIdentity, handlePasskeyInvite, api.RoleOperator),
	api.OpPasskeyAdd:       define(api.KindIdentity, handlePasskeyAdd),
	api.OpPasskeyConfirm:   define(api.KindIdentity, handlePasskeyConfirm, api.RoleHuman, api.RoleOperator),
	api.OpPasskeyRemove:    define(api.KindIdentity, handlePasskeyRemove),
	api.OpGrantSet:         define(api.KindIdentity, handleGrantSet, api.RoleOperator),
	api.OpMissionInstall:   define(api.KindVersion, handleMissionInstall, nonAgents...),
	api.OpMissionPropose:   define(api.KindProposal, handleMissionPropose, nonAgents...),
	api.OpPlanAmend:        define(api.KindPlan, handlePlanAmend, nonAgents...),
	api.OpMissionCancel:    define(api.KindCancellation, handleMissionCancel),
	api.OpMissionSuspend:   define(api.KindMission, handleMissionSuspend),
	api.OpMissionResume:    define(api.KindMission, handleMissionResume),
	api.OpMissionComplete:  define(api.KindMission, handleMissionComplete),
	api.OpEffectsAccept:    define(api.KindMission, handleEffectsAccept, api.RoleHuman),
	api.OpAdmit:            define(api.KindDecision, handleAdmit, api.RoleAgent),
	api.OpInvoke:           define(api.KindDecision, handleInvoke, api.RoleAgent),
	api.OpDispatch:         define(api.KindIntent, handleDispatch, api.RoleAgent, api.RoleExecutor),
	api.OpActionExtend:     define(api.KindLease, handleActionExtend, api.RoleAgent, api.RoleExecutor),
	api.OpActionCharge:     define(api.KindCharge, handleActionCharge, api.RoleAgent, api.RoleExecutor),
	api.OpOutcome:          define(api.KindOutcome, handleOutcome, api.RoleAgent, api.RoleExecutor),
	api.OpReconcile:        define(api.KindOutcome, handleReconcile, api.RoleHuman),
	api.OpActionApprove:    define(api.KindApproval, handleActionApprove, api.RoleHuman),
	api.OpActionReject:     define(api.KindApproval, handleActionReject, api.RoleHuman),
	api.OpDelegationCreate: define(api.KindDelegation, handleDelegationCreate, api.RoleAgent),
	api.OpDelegationRevoke: define(api.KindDelegation, handleDelegationRevoke),
	api.OpFactAssert:       define(api.KindFact, handleFactAssert, api.RoleHuman, api.RoleExecutor),
	api.OpPolicySet:        define(api.KindPolicy, handlePolicySet, api.RoleOperator),
	api.OpMemoryRelease:    define(api.KindMemory, handleMemoryRelease, api.RoleHuman),
	api.OpDetailsErase:     define(api.KindErasure, handleDetailsErase, api.RoleOperator),
	api.OpAuditMark:        define(api.KindAuditMark, handleAuditMark, api.RoleAuditor),
	api.OpFactRetract:      define(api.KindFact, handleFactRetract, api.RoleHuman, api.RoleExecutor),

	api.OpIdentityEndOverlap: define(api.KindIdentity, handleEndOverlap),
	api.OpBackupKeyAdd:       define(api.KindRoster, handleBackupKeyAdd),
	api.OpBackupKeyRemove:    define(api.KindRoster, handleBackupKeyRemove),
}
