// Package replay replays one tenant's records and checks each against docs/reference/journal-rules.md.
// It keeps its own state and applies each rule's consequences itself, and then requires the
// journal to report the same ones.
package replay

import (
	"crypto/sha256"
	"maps"
	"slices"

	"github.com/cain42/cain/verify/internal/certificate"
	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/risk"
)

// A Tenant is the state that a tenant's records have led to. After an error it must not be used.
type Tenant struct {
	name  string
	chain *certificate.Chain
	last  *Record
	now   int64
	rules int64
	// followed has each rules version so far.
	followed []int64
	// cluster is the id that commands name. Before a restore it is not the chain's.
	cluster       string
	claimedAdmins map[adminClaim]bool
	restoredAt    int64

	registry registry
	nonces   map[[16]byte]int64 // when each command expires
	sweepAt  int                // the size at which expired nonces are next dropped

	halted         bool
	epoch          int64
	meters         meters
	facts          facts
	quarantine     quarantine
	missions       map[string]*missionState
	unfinished     map[string]*missionState
	deadlines      deadlines
	expectedEvents map[event]bool

	policy       *risk.Policy
	policyDigest string
	policyLabels map[string]bool
	declarations *declarations
	corpus       risk.Corpus
	challenge    string
	erasures     erasures
}

// New returns a tenant that has no records yet.
func New(name string, chain *certificate.Chain) *Tenant {
	return &Tenant{name: name, chain: chain, last: &Record{}, epoch: 1, claimedAdmins: map[adminClaim]bool{},
		registry: newRegistry(),
		nonces:   map[[16]byte]int64{}, facts: facts{}, quarantine: quarantine{notes: map[string]bool{}, below: map[string]int{}},
		missions: map[string]*missionState{}, unfinished: map[string]*missionState{}, expectedEvents: map[event]bool{}, policyLabels: map[string]bool{}}
}

// An operation is an op's kind of record, the roles of which its signer needs
// one (if none, apply checks the signer), and its rules.
type operation struct {
	kind  string
	roles []string
	apply func(*Tenant, *Record, caller) error
}

var (
	operators     = []string{"operator"}
	humans        = []string{"human"}
	factAsserters = []string{"human", "executor"}
	agents        = []string{"agent"}
	notAgents     = []string{"operator", "authority", "planner", "human", "executor", "auditor"}
)

var ops = map[string]operation{
	"roster.change":     {kind: "ROSTER"}, // in no tenant's records
	"node.announce":     {kind: "ROSTER"},
	"node.abandon":      {kind: "ROSTER"},
	"node.lead":         {kind: "ROSTER"},
	"cluster.upgrade":   {kind: "RULES"},
	"fork.report":       {kind: "FORK"},
	"fork.clear":        {kind: "FORK"},
	"journal.archive":   {kind: "ARCHIVE"},
	"tenant.create":     {"TENANT", nil, applyTenantCreate},
	"tenant.halt":       {"TENANT", operators, applyTenantHalt},
	"tenant.resume":     {"TENANT", operators, applyTenantResume},
	"tenant.limits":     {"TENANT", operators, applyTenantLimits},
	"policy.set":        {"POLICY", operators, applyPolicySet},
	"audit.mark":        {"AUDIT_MARK", []string{"auditor"}, applyAuditMark},
	"identity.add":      {"IDENTITY", operators, applyIdentityAdd},
	"identity.rotate":   {"IDENTITY", nil, applyIdentityRotate},
	"identity.revoke":   {"IDENTITY", operators, applyIdentityRevoke},
	"passkey.invite":    {"IDENTITY", operators, applyPasskeyInvite},
	"passkey.add":       {"IDENTITY", nil, applyPasskeyAdd},
	"passkey.confirm":   {"IDENTITY", nil, applyPasskeyConfirm},
	"passkey.remove":    {"IDENTITY", nil, applyPasskeyRemove},
	"grant.set":         {"IDENTITY", operators, applyGrantSet},
	"mission.install":   {"VERSION", notAgents, applyVersion},
	"mission.propose":   {"PROPOSAL", notAgents, applyVersion},
	"plan.amend":        {"PLAN", notAgents, applyPlanAmend},
	"mission.cancel":    {"CANCELLATION", nil, applyMissionCancel},
	"mission.suspend":   {"MISSION", nil, applyMissionStatus},
	"mission.resume":    {"MISSION", nil, applyMissionStatus},
	"mission.complete":  {"MISSION", nil, applyMissionStatus},
	"effects.accept":    {"MISSION", humans, applyEffectsAccept},
	"fact.assert":       {"FACT", factAsserters, applyFact},
	"fact.retract":      {"FACT", factAsserters, applyFact},
	"delegation.create": {"DELEGATION", agents, applyDelegationCreate},
	"delegation.revoke": {"DELEGATION", nil, applyDelegationRevoke},
	"admit":             {"DECISION", nil, applyDecision},
	"invoke":            {"DECISION", nil, applyDecision},
	"action.approve":    {"APPROVAL", humans, applyApproval},
	"action.reject":     {"APPROVAL", humans, applyApproval},
	"dispatch":          {"TX_INTENT", nil, applyDispatch},
	"action.extend":     {"LEASE", nil, applyActionExtend},
	"action.charge":     {"CHARGE", nil, applyActionCharge},
	"outcome":           {"OUTCOME", nil, applyOutcome},
	"reconcile":         {"OUTCOME", humans, applyOutcome},
	"details.erase":     {"ERASURE", operators, applyDetailsErase},
	"memory.release":    {"MEMORY", humans, applyMemoryRelease},

	"identity.end_overlap": {"IDENTITY", nil, applyEndOverlap},
	"backup_key.add":       {kind: "ROSTER"},
	"backup_key.remove":    {kind: "ROSTER"},
}

// withoutCommand has the rules of the records that change the state, but have no command.
var withoutCommand = map[string]func(*Tenant, *Record) error{"RESTORE": applyRestore, "RULES": applyRaise, "TOMBSTONE": applyTombstone, "ERASURE": applyRetention}

// Apply checks the next record, which Parse accepted, and updates the state.
func (t *Tenant) Apply(r *Record) error {
	if err := t.checkOrder(r); err != nil {
		return err
	}
	// The events of one moment may be spread over several EXPIRY and CONTINUED records.
	if r.At != t.now {
		if err := t.checkNoMissingEvents(); err != nil {
			return err
		}
		t.advance(r.At)
	}
	if r.Seq == 1 {
		t.cluster = r.command.Cluster
	}
	if err := r.RequireCluster(t.cluster); err != nil {
		return err
	}
	apply := withoutCommand[r.Kind]
	if r.hasCommand() {
		apply = (*Tenant).execute
	}
	if apply != nil {
		if err := t.checkNoMissingEvents(); err != nil { // an EXPIRY record should have come first
			return err
		}
		if err := apply(t, r); err != nil {
			return err
		}
	}
	t.last = r
	for _, e := range r.Events {
		if err := t.matchEvent(e); err != nil {
			return err
		}
	}
	if apply == nil || len(r.Events) == maxEvents {
		return nil
	}
	return t.checkNoMissingEvents()
}

// Finish checks that the records end with a mark, which has the challenge if there is one.
func (t *Tenant) Finish(challenge string) error {
	switch {
	case t.last.Kind != "AUDIT_MARK":
		return failure.Truncated.Errorf("the last record is not an AUDIT_MARK, so the export's end is missing")
	case t.cluster != t.chain.Cluster():
		return failure.Foreign.Errorf("the commands were signed for cluster %q, and no restore leads from it to the trusted one", t.cluster)
	case challenge != "" && challenge != t.challenge:
		return failure.Challenge.Errorf("the export ends with the challenge %q, not %q, so it may be an older one", t.challenge, challenge)
	}
	return first(t.checkNoMissingEvents(), t.erasures.checkNoneHidden())
}

func (t *Tenant) checkOrder(r *Record) error {
	last := t.last
	invoked := last.Verdict == "ALLOW" && last.command.Op == "invoke"
	switch {
	case r.Tenant != t.name:
		return failure.Foreign.Errorf("the record is of tenant %q, not %q", r.Tenant, t.name)
	case r.Seq != last.Seq+1:
		return failure.Sequence.Errorf("record %d should come here: one is missing, repeated or out of order", last.Seq+1)
	case r.At < last.At:
		return failure.Sequence.Errorf("time goes back by %d ms", last.At-r.At)
	case (r.Seq == 1) != (r.Kind == "TENANT" && r.command.Op == "tenant.create"):
		return failure.Sequence.Errorf("the first record, and no other, must create the tenant")
	case r.Kind == "CONTINUED" && (len(last.Events) < maxEvents || r.At != last.At):
		return failure.Sequence.Errorf("the record before has no events to continue")
	case invoked != r.endsInvoke() || invoked && (r.At != last.At || r.Signed.Digest() != last.Signed.Digest()):
		return failure.Dispatch.Errorf("an allowed invoke and its TX_INTENT must be adjacent, with one command and one time")
	}
	return nil
}

func (r *Record) endsInvoke() bool { return r.Kind == "TX_INTENT" && r.command.Op == "invoke" }

func (t *Tenant) execute(r *Record) error {
	if (r.ByDigest != nil || r.AssessmentCut) && t.older().keepsLargeRefusals {
		return failure.Malformed.Errorf("rules version %d journals every refusal whole", t.rules)
	}
	who, err := t.authenticate(r)
	if err != nil {
		return err
	}
	if r.endsInvoke() {
		return applyDispatch(t, r, who)
	}
	if err := t.spendNonce(r); err != nil || r.Kind == "REFUSAL" {
		return err
	}
	op := ops[r.command.Op]
	if op.roles != nil && !slices.ContainsFunc(op.roles, who.is) {
		return forbidden(r)
	}
	return op.apply(t, r, who)
}

func forbidden(r *Record) error {
	return failure.Forbidden.Errorf("%s may not do this %s", r.Actor, r.command.Op)
}

func (t *Tenant) spendNonce(r *Record) error {
	sum := sha256.Sum256([]byte(string(r.key) + r.command.Nonce))
	id := [16]byte(sum[:])
	if t.nonces[id] > t.now {
		return failure.Replay.Errorf("an earlier record has this key and nonce")
	}
	if len(t.nonces) >= t.sweepAt {
		maps.DeleteFunc(t.nonces, func(_ [16]byte, expiresAt int64) bool { return expiresAt <= t.now })
		t.sweepAt = max(t.sweepAt, 2*len(t.nonces), 1024)
	}
	t.nonces[id] = r.command.ExpiresAt
	return nil
}
