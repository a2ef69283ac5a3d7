package api

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cain42/cain/contract"
)

// A Role is something that an identity may do. Roles never change.
type Role string

// The roles. An agent can have no other.
const (
	RoleOperator  Role = "operator"
	RoleAuthority Role = "authority"
	RolePlanner   Role = "planner"
	RoleHuman     Role = "human"
	RoleExecutor  Role = "executor"
	RoleAuditor   Role = "auditor"
	RoleAgent     Role = "agent"
	// RoleApprovalPage reads requests for approval, passkeys and invitations, and can have no other role. It needs rules version 2.
	RoleApprovalPage Role = "approval-page"
)

// Roles lists every role.
func Roles() []Role {
	return []Role{RoleOperator, RoleAuthority, RolePlanner, RoleHuman, RoleExecutor, RoleAuditor, RoleAgent, RoleApprovalPage}
}

// RosterChangeArgs carries the roster that succeeds the current one.
type RosterChangeArgs struct {
	Roster contract.Signed `json:"roster"`
}

// Validate accepts any record: the state machine checks it.
func (*RosterChangeArgs) Validate() error { return nil }

// A NamedKey gives an identity its key.
type NamedKey struct {
	Name string       `json:"name"`
	Key  contract.Key `json:"key"`
}

// Validate checks the arguments' form.
func (a *NamedKey) Validate() error { return cmp.Or(checkName("name", a.Name), checkKey(a.Key)) }

// TenantCreateArgs creates the command's tenant, with its first operator.
type TenantCreateArgs struct {
	Operator NamedKey `json:"operator"`
}

// Validate checks the arguments' form.
func (a *TenantCreateArgs) Validate() error { return a.Operator.Validate() }

// ReasonArgs says why, for the journal.
type ReasonArgs struct {
	Reason string `json:"reason,omitzero"`
}

// Validate checks the arguments' form.
func (a *ReasonArgs) Validate() error { return checkReason(a.Reason) }

// IdentityAddArgs registers an identity. Only an agent can have a grant.
type IdentityAddArgs struct {
	Name  string       `json:"name"`
	Key   contract.Key `json:"key"`
	Roles []Role       `json:"roles"`
	Grant *Grant       `json:"grant,omitzero"`
}

// Validate checks the arguments' form.
func (a *IdentityAddArgs) Validate() error {
	for i, role := range a.Roles {
		if !slices.Contains(Roles(), role) || slices.Contains(a.Roles[:i], role) {
			return fmt.Errorf("role %.80q is repeated or not one of %v", role, Roles())
		}
	}
	return cmp.Or(checkName("name", a.Name), checkKey(a.Key),
		require(len(a.Roles) > 0, "roles is empty"), a.Grant.validate())
}

// IdentityRevokeArgs retires an identity, its name and its key permanently.
type IdentityRevokeArgs struct {
	Name   string `json:"name"`
	Reason string `json:"reason,omitzero"`
}

// Validate checks the arguments' form.
func (a *IdentityRevokeArgs) Validate() error {
	return cmp.Or(checkName("name", a.Name), checkReason(a.Reason))
}

// A Grant is a ceiling over all of an agent's missions. A list that is left
// out sets no ceiling; an empty one allows nothing.
type Grant struct {
	Classes []string `json:"classes,omitzero"`
	Scope   []string `json:"scope,omitzero"`
	Limits  []Limit  `json:"limits,omitzero"`
}

func (g *Grant) validate() error {
	if g == nil {
		return nil
	}
	return cmp.Or(checkNames("classes", g.Classes), checkScope(g.Scope), checkLimits(g.Limits))
}

// GrantSetArgs replaces an agent's grant. No grant removes it.
type GrantSetArgs struct {
	Name  string `json:"name"`
	Grant *Grant `json:"grant,omitzero"`
}

// Validate checks the arguments' form.
func (a *GrantSetArgs) Validate() error { return cmp.Or(checkName("name", a.Name), a.Grant.validate()) }

// A Limit caps what is spent in each window of time. Windows start OffsetMS
// after each multiple of WindowMS, counted from the Unix epoch.
type Limit struct {
	// Dimension is a cost dimension, "actions" or "irreversible_actions", with
	// or without the prefix "max_".
	Dimension string `json:"dimension"`
	Amount    int64  `json:"amount"`
	WindowMS  int64  `json:"window_ms"`
	OffsetMS  int64  `json:"offset_ms"`
	// CalendarMonth, from rules version 2 on, starts a window OffsetMS after each month does in UTC. WindowMS is then 0.
	CalendarMonth bool `json:"calendar_month,omitzero"`
}

// LimitOf returns a contract's limit in the form that views and refusals have.
func LimitOf(l contract.Limit) Limit {
	limit := Limit{Dimension: l.Dimension, Amount: l.Amount, WindowMS: l.Window.LengthMS(), OffsetMS: l.OffsetMS, CalendarMonth: l.Window == contract.Month}
	if l.Window == contract.Week {
		limit.OffsetMS += 4 * dayMS // the epoch was a Thursday
	}
	return limit
}

// Window names the limit's window. It is empty for a length that has no name.
func (l Limit) Window() contract.Window {
	for _, w := range contract.Windows() {
		if w.LengthMS() == l.WindowMS {
			return w
		}
	}
	return ""
}

const (
	maxLimits   = 32
	dayMS       = 24 * 60 * 60 * 1000
	maxWindowMS = 366 * dayMS
)

func checkLimits(limits []Limit) error {
	if len(limits) > maxLimits {
		return fmt.Errorf("more than %d limits", maxLimits)
	}
	for _, l := range limits {
		d, known := contract.ParseDimension(l.Dimension)
		if err := cmp.Or(
			require(known && d <= contract.MaxIrreversibleActions,
				"a limit's dimension must be actions, irreversible_actions or a cost, not %.80q", l.Dimension),
			require(l.Amount >= 0, "a limit's amount is negative"),
			l.checkWindow(),
		); err != nil {
			return err
		}
	}
	return nil
}

func (l Limit) checkWindow() error {
	if l.CalendarMonth {
		return cmp.Or(require(l.WindowMS == 0, "a limit with calendar_month must have a window_ms of 0"),
			require(-dayMS < l.OffsetMS && l.OffsetMS < 2*dayMS, "a monthly limit's offset_ms must be above -24 hours and below 48"))
	}
	return cmp.Or(require(0 < l.WindowMS && l.WindowMS <= maxWindowMS, "a limit's window_ms must be positive and at most 366 days"),
		require(-l.WindowMS < l.OffsetMS && l.OffsetMS < l.WindowMS, "a limit's offset_ms must be shorter than its window"))
}

// LimitsArgs replaces the limits that all of the tenant's agents share.
type LimitsArgs struct {
	Limits []Limit `json:"limits"`
}

// Validate checks the arguments' form.
func (a *LimitsArgs) Validate() error {
	return cmp.Or(require(a.Limits != nil, "limits is missing: send [] to remove them all"), checkLimits(a.Limits))
}

// A Fact is something that a human or an executor asserts to be true: in one mission, or in
// all of the tenant's if MissionID is empty.
type Fact struct {
	Name      string `json:"name"`
	MissionID string `json:"mission_id,omitzero"`
	// ValidUntil is the first moment at which the fact is no longer true.
	ValidUntil     *int64 `json:"valid_until,omitzero"`
	EvidenceDigest string `json:"evidence_digest,omitzero"`
}

// Validate checks the arguments' form.
func (f *Fact) Validate() error {
	return cmp.Or(checkName("name", f.Name), checkOptionalName("mission_id", f.MissionID),
		require(f.ValidUntil == nil || *f.ValidUntil >= 0, "valid_until is negative"),
		checkOptionalDigest("evidence_digest", f.EvidenceDigest))
}

// RetractResult is the result of fact.retract, from rules version 2 on.
type RetractResult struct {
	// StillHolds has the other assertions that keep a fact of that name true: the tenant's, after
	// a mission's is retracted, or those of up to MaxStillHolds missions, after the tenant's is.
	StillHolds []FactView `json:"still_holds,omitempty"`
}

// MaxStillHolds is the most that a RetractResult lists.
const MaxStillHolds = 100
