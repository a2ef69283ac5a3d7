package fsm

import (
	"container/list"
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm/internal/authority"
	"github.com/cain42/cain/fsm/internal/budget"
	"github.com/cain42/cain/internal/signing/cj1"
)

type mission struct {
	Contract contract.Mission `json:"contract"`
	Plan     contract.Plan    `json:"plan"`
	// Authority is the identity that signed the first version.
	Authority string `json:"authority"`
	// Versions are all that were ever installed. The last is the head.
	Versions []api.VersionView `json:"versions"`
	// State is never EXPIRED. Expiry is kept apart, so that renewing a mission
	// that was suspended when it expired does not also resume it.
	State   api.MissionStatus `json:"state"`
	Cause   string            `json:"cause,omitzero"`
	Expired bool              `json:"expired,omitzero"`

	Account     budget.Account        `json:"account"`
	Steps       map[string]*stepUse   `json:"steps"`
	Facts       facts                 `json:"facts"`
	Actions     map[int64]*action     `json:"actions"`
	WrittenOff  int64                 `json:"written_off,omitzero"`
	Ended       []endedAction         `json:"ended"`
	Requests    map[string]*request   `json:"requests"`
	Delegations authority.Delegations `json:"delegations"`
	// Delegated has, by agent, the live delegations that it made itself.
	Delegated map[string][]string `json:"delegated"`
	// EffectsDigest names the tenant's Declarations that it keeps.
	EffectsDigest string `json:"effects_digest,omitzero"`
	// Displaced are the latest requests that were closed to make room.
	Displaced []string `json:"displaced,omitempty"`
	// Limits meter the contract's limits, and some that earlier versions had.
	Limits budget.Meters `json:"limits,omitempty"`
	// OwnModelClasses says that it has allowed a model class since before those were built in. They stay
	// classes of its own, since its principal may rely on their unknown effect and on their failures.
	OwnModelClasses bool `json:"own_model_classes,omitzero"`
	// Spend has the model calls that have ended.
	Spend budget.ModelSpend `json:"spend,omitempty"`
	// Lists are set only in a snapshot. They are the classes and scopes that its live delegations refer to.
	Lists [][]string `json:"lists,omitempty"`

	tombstone        *tombstone // set in the stand-in for a retired mission
	tenant           *tenant
	credentials      credentialCounts
	terms            terms
	admitted         map[int64]*action            // the Actions that are not dispatched yet
	admittedTo       map[string]map[int64]*action // the same, by delegation
	unknown          list.List                    // of *action, in the order in which their leases expired
	awaitingExecutor int                          // unknown actions that are in no list, since an executor will report
}

// stepUse outlives plans: a step that has started is in every later one.
type stepUse struct {
	Used      int64 `json:"used"`
	Held      int64 `json:"held"`
	Succeeded bool  `json:"succeeded,omitzero"`
}

// terms are the contract and the plan, parsed once for each version.
type terms struct {
	permissions *authority.Permissions
	// onApproval has the approval scope. It is never nil.
	onApproval   *authority.Permissions
	prohibitions selectors
	approvals    selectors
	commands     []string // the "command:" selectors of both
	exemptions   exemptions
	stepByID     map[string]*step
	steps        []step
}

type step struct {
	*contract.Step
	digest  string
	pattern contract.Pattern // of Resource, if there is one
}

func newMission(t *tenant, authorityName string) *mission {
	return &mission{Authority: authorityName, State: api.MissionActive, Steps: map[string]*stepUse{}, Facts: facts{},
		Actions: map[int64]*action{}, Requests: map[string]*request{}, Delegations: authority.Delegations{},
		Delegated: map[string][]string{}, tenant: t, admitted: map[int64]*action{}}
}

// parseTerms takes a contract and a plan that were validated.
func parseTerms(c *contract.Mission, plan *contract.Plan) terms {
	return parseContractTerms(c).withPlan(plan)
}

func parseContractTerms(c *contract.Mission) terms {
	t := terms{
		// A contract's empty list allows nothing, so it must not become nil, which in Permissions allows everything.
		permissions:  authority.NewPermissions(append([]string{}, c.AllowedActionClasses...), append([]string{}, c.ResourceScope...)),
		onApproval:   authority.NewPermissions(nil, append([]string{}, c.ApprovalScope...)),
		prohibitions: parseSelectors(c.ProhibitedOutcomes, func(p contract.Prohibition) string { return p.ID }),
		approvals:    parseSelectors(c.RequiredApprovals, func(a contract.RequiredApproval) string { return a.When }),
	}
	t.commands, t.exemptions = commandSelectors(t.prohibitions, t.approvals), parseExemptions(c.Exemptions)
	return t
}

func (t terms) withPlan(plan *contract.Plan) terms {
	t.steps, t.stepByID = make([]step, len(plan.Steps)), make(map[string]*step, len(plan.Steps))
	for i := range plan.Steps {
		s := &t.steps[i]
		s.Step, s.digest = &plan.Steps[i], contract.Digest(cj1.MustMarshal(plan.Steps[i]))
		s.pattern, _ = contract.ParsePattern(s.Resource)
		t.stepByID[s.ID] = s
	}
	return t
}

func (t *terms) step(id string) *step { return t.stepByID[id] }

func (m *mission) id() string { return m.Contract.MissionID }

func (m *mission) head() api.VersionView { return m.Versions[len(m.Versions)-1] }

func (m *mission) timer(kind timerKind, name string, index int64) timerID {
	return timerID{m.tenant.Name, m.id(), kind, name, index}
}

// use returns a copy of a step's use, which is zero if it was never taken.
func (m *mission) use(stepID string) stepUse {
	if use := m.Steps[stepID]; use != nil {
		return *use
	}
	return stepUse{}
}

func (m *mission) live() bool {
	return m.State != api.MissionCancelled && m.State != api.MissionCompleted
}

func (m *mission) unknownActions() int { return m.unknown.Len() + m.awaitingExecutor }

func (m *mission) hasActions() bool { return len(m.Actions) > 0 }

func (m *mission) status() api.MissionStatus {
	if m.Expired && m.live() {
		return api.MissionExpired
	}
	return m.State
}

var statusCodes = map[api.MissionStatus]api.Code{
	api.MissionSuspended: api.CodeMissionSuspended,
	api.MissionRevoked:   api.CodeMissionRevoked,
	api.MissionExpired:   api.CodeMissionExpired,
	api.MissionCompleted: api.CodeMissionCompleted,
	api.MissionCancelled: api.CodeMissionCancelled,
}

func (m *mission) refuseStatus(status api.MissionStatus) *refusal {
	if status == api.MissionExpired {
		return refusePlain(api.CodeMissionExpired)
	}
	return refuse(statusCodes[status], api.Details{Cause: m.Cause})
}

// requireActive is the check behind "nothing after cancel".
func (m *mission) requireActive() *refusal {
	switch status := m.status(); {
	case status != api.MissionActive:
		return m.refuseStatus(status)
	case m.tenant.Halted:
		return refusePlain(api.CodeTenantHalted)
	}
	return nil
}

// principalAndApprovers returns the people who may cancel the mission and approve a new plan. A group's members may not.
func (m *mission) principalAndApprovers() []string {
	names := []string{m.Contract.Principal}
	for _, a := range m.Contract.RequiredApprovals {
		if a.AnyOf == "" {
			names = append(names, a.Approver)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// mission finds the mission that a command is about, and notes it in the record.
func (tx *txn) mission(id string) (*mission, *refusal) {
	tx.record.MissionID = id
	if m := tx.tenant.findMission(id); m != nil {
		return m, nil
	}
	return nil, refuseMissing(id)
}

func refuseMissing(missionID string) *refusal {
	return refuse(api.CodeMissionNotFound, api.Details{Value: missionID})
}

// liveMission is mission for the commands that a finished mission refuses.
func (tx *txn) liveMission(id string) (*mission, *refusal) {
	m, refused := tx.mission(id)
	if refused == nil && !m.live() {
		return nil, m.refuseStatus(m.State)
	}
	return m, refused
}
