package contract

import (
	"cmp"
	"slices"
)

// A Mission is one version of a contract. Its lists are sets: sorted by bytes,
// without repeats, so that one meaning has one digest. See Normalize.
type Mission struct {
	MissionID string `json:"mission_id"`
	Tenant    string `json:"tenant"`
	// Principal is the human whose signature alone can widen the mission.
	Principal string `json:"principal"`
	Objective string `json:"objective"`
	// SuccessCriteria are facts that must be true for the mission to be completed.
	SuccessCriteria    []string      `json:"success_criteria"`
	ProhibitedOutcomes []Prohibition `json:"prohibited_outcomes"`
	// ResourceScope lists patterns; see Pattern.
	ResourceScope        []string           `json:"resource_scope"`
	DataClassifications  []string           `json:"data_classifications"`
	ParticipatingAgents  []string           `json:"participating_agents"`
	AllowedActionClasses []string           `json:"allowed_action_classes"`
	RequiredApprovals    []RequiredApproval `json:"required_approvals"`
	Budget               Budget             `json:"budget"`
	// RequiredEvidence are facts that must be true, with an evidence digest, for
	// the mission to be completed.
	RequiredEvidence []string `json:"required_evidence"`
	// EnvironmentalAssumptions are facts that must be true at admission and dispatch.
	EnvironmentalAssumptions []string `json:"environmental_assumptions"`
	// Dependencies are missions that must be completed first.
	Dependencies []string `json:"dependencies"`
	// CancellationConditions are facts whose assertion cancels the mission.
	CancellationConditions []string      `json:"cancellation_conditions"`
	FailurePolicy          FailurePolicy `json:"failure_policy"`
	// PolicyVersions are the forecast policies that it may run under; "*" is any.
	PolicyVersions []string `json:"policy_versions"`
	// ExpiresAt is in Unix milliseconds.
	ExpiresAt int64 `json:"expires_at"`
	// ApprovalScope lists patterns beyond ResourceScope that an action may touch with the principal's approval.
	ApprovalScope []string `json:"approval_scope,omitempty"`
	// Limits are budgets for each window of time. They hold beside Budget, which is for the mission's whole life.
	Limits []Limit `json:"limits,omitempty"`
	// ApprovalTimeoutMS is how long a request for approval waits, and how long
	// an approval can be used. Without it they are an hour and 15 minutes.
	ApprovalTimeoutMS int64 `json:"approval_timeout,omitzero"`
	// Exemptions are the commands and resources that RequiredApprovals leave out of account; see ExemptionKind.
	Exemptions []string `json:"exemptions,omitempty"`
}

// A Prohibition forbids the actions that a selector matches, or the steps that
// list a plain name as a postcondition.
type Prohibition struct {
	ID       string   `json:"id"`
	Severity Severity `json:"severity"`
}

// Severity says what follows when a prohibited outcome is reported.
type Severity string

// Every severity counts as a failure. HIGH also suspends, and CRITICAL cancels.
const (
	SeverityLow      Severity = "LOW"
	SeverityMedium   Severity = "MEDIUM"
	SeverityHigh     Severity = "HIGH"
	SeverityCritical Severity = "CRITICAL"
)

// rank orders severities from 0 up. It is -1 for an unknown one.
func (s Severity) rank() int {
	return slices.Index([]Severity{SeverityLow, SeverityMedium, SeverityHigh, SeverityCritical}, s)
}

// FailurePolicy says what follows a failed action.
type FailurePolicy string

// The failure policies.
const (
	FailureAbort    FailurePolicy = "ABORT"    // cancel the mission
	FailurePause    FailurePolicy = "PAUSE"    // suspend it
	FailureContinue FailurePolicy = "CONTINUE" // go on until failures pass max_failures
)

// direction is the way in which a list's change widens a mission.
type direction int

const (
	widensWhenAdded direction = iota
	widensWhenRemoved
	classifiedApart
)

// A stringSet is one of the mission's lists of strings, with its rules.
type stringSet struct {
	field     string
	members   *[]string
	check     func(string) Fault
	direction direction
}

func (m *Mission) stringSets() []stringSet {
	return []stringSet{
		{"success_criteria", &m.SuccessCriteria, checkName, classifiedApart},
		{"resource_scope", &m.ResourceScope, checkPattern, classifiedApart},
		{"approval_scope", &m.ApprovalScope, checkPattern, classifiedApart},
		{"exemptions", &m.Exemptions, checkExemption, widensWhenAdded},
		{"data_classifications", &m.DataClassifications, checkName, widensWhenAdded},
		{"participating_agents", &m.ParticipatingAgents, checkName, widensWhenAdded},
		{"allowed_action_classes", &m.AllowedActionClasses, checkName, widensWhenAdded},
		{"policy_versions", &m.PolicyVersions, checkPolicyVersion, widensWhenAdded},
		{"required_evidence", &m.RequiredEvidence, checkName, widensWhenRemoved},
		{"environmental_assumptions", &m.EnvironmentalAssumptions, checkName, widensWhenRemoved},
		{"dependencies", &m.Dependencies, checkName, widensWhenRemoved},
		{"cancellation_conditions", &m.CancellationConditions, checkName, widensWhenRemoved},
	}
}

// Normalize sorts every list and drops exact repeats.
func (m *Mission) Normalize() {
	for _, set := range m.stringSets() {
		*set.members = sortedSet(*set.members, cmp.Compare)
	}
	if len(m.ApprovalScope) == 0 {
		m.ApprovalScope = nil // as it is after decoding
	}
	if m.Limits = sortedSet(m.Limits, compareLimits); len(m.Limits) == 0 {
		m.Limits = nil
	}
	if len(m.Exemptions) == 0 {
		m.Exemptions = nil
	}
	m.ProhibitedOutcomes = sortedSet(m.ProhibitedOutcomes, compareProhibitions)
	m.RequiredApprovals = normalizeApprovals(m.RequiredApprovals)
}

func sortedSet[T comparable](list []T, compare func(a, b T) int) []T {
	set := append([]T{}, list...)
	slices.SortStableFunc(set, compare)
	return slices.Compact(set)
}

func compareProhibitions(a, b Prohibition) int { return cmp.Compare(a.ID, b.ID) }
