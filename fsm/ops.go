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
	api.OpRosterChange:     define(api.KindRoster, (*txn).changeRoster),
	api.OpNodeAnnounce:     define(api.KindRoster, (*txn).announceNode),
	api.OpNodeAbandon:      define(api.KindRoster, (*txn).abandonNode),
	api.OpNodeLead:         define(api.KindRoster, (*txn).noteLeader),
	api.OpTenantCreate:     define(api.KindTenant, (*txn).createTenant),
	api.OpTenantHalt:       define(api.KindTenant, (*txn).haltTenant, api.RoleOperator),
	api.OpTenantResume:     define(api.KindTenant, (*txn).resumeTenant, api.RoleOperator),
	api.OpTenantLimits:     define(api.KindTenant, (*txn).setLimits, api.RoleOperator),
	api.OpIdentityAdd:      define(api.KindIdentity, (*txn).addIdentity, api.RoleOperator),
	api.OpIdentityRotate:   define(api.KindIdentity, (*txn).rotateIdentity),
	api.OpIdentityRevoke:   define(api.KindIdentity, (*txn).revokeIdentity, api.RoleOperator),
	api.OpGrantSet:         define(api.KindIdentity, (*txn).setGrant, api.RoleOperator),
	api.OpMissionInstall:   define(api.KindVersion, (*txn).install, nonAgents...),
	api.OpMissionPropose:   define(api.KindProposal, (*txn).propose, nonAgents...),
	api.OpPlanAmend:        define(api.KindPlan, (*txn).amendPlan, nonAgents...),
	api.OpMissionCancel:    define(api.KindCancellation, (*txn).cancel),
	api.OpMissionSuspend:   define(api.KindMission, (*txn).suspend),
	api.OpMissionResume:    define(api.KindMission, (*txn).resume),
	api.OpMissionComplete:  define(api.KindMission, (*txn).complete),
	api.OpAdmit:            define(api.KindDecision, (*txn).admit, api.RoleAgent),
	api.OpInvoke:           define(api.KindDecision, (*txn).invoke, api.RoleAgent),
	api.OpDispatch:         define(api.KindIntent, (*txn).dispatch, api.RoleAgent, api.RoleExecutor),
	api.OpActionExtend:     define(api.KindLease, (*txn).extend, api.RoleAgent, api.RoleExecutor),
	api.OpOutcome:          define(api.KindOutcome, (*txn).outcome, api.RoleAgent, api.RoleExecutor),
	api.OpReconcile:        define(api.KindOutcome, (*txn).reconcile, api.RoleHuman),
	api.OpActionApprove:    define(api.KindApproval, (*txn).approve, api.RoleHuman),
	api.OpActionReject:     define(api.KindApproval, (*txn).reject, api.RoleHuman),
	api.OpDelegationCreate: define(api.KindDelegation, (*txn).delegate, api.RoleAgent),
	api.OpDelegationRevoke: define(api.KindDelegation, (*txn).revokeDelegation),
	api.OpFactAssert:       define(api.KindFact, (*txn).assertFact, api.RoleHuman, api.RoleExecutor),
	api.OpPolicySet:        define(api.KindPolicy, (*txn).setPolicy, api.RoleOperator),
	api.OpMemoryRelease:    define(api.KindMemory, (*txn).releaseMemory, api.RoleHuman),
	api.OpAuditMark:        define(api.KindAuditMark, (*txn).mark, api.RoleAuditor),
	api.OpFactRetract:      define(api.KindFact, (*txn).retractFact, api.RoleHuman, api.RoleExecutor),
}
