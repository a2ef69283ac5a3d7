package contract

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/cain42/cain/internal/signing/cj1"
)

const (
	maxMembers        = 1024 // of any one list
	maxObjectiveBytes = 8192
)

// ParseMission decodes a mission's JSON, which must have every field that is not optional, and no
// other. The error is a Problem. It does not call Validate.
func ParseMission(text []byte) (*Mission, error) {
	var m Mission
	if cj1.UnmarshalExact(text, &m) == nil {
		return &m, nil
	}
	// The name of the invalid field is journaled, so it is found by a rule of our own: the order
	// in which the JSON library finds errors may change.
	fields, problem := exactFields(text, "", Mission{}, optionalFields...)
	if problem == nil {
		_, problem = exactFields(fields["budget"], "budget.", m.Budget)
	}
	if problem != nil {
		return nil, *problem
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		trial, _ := exactFields(cj1.MustMarshal(Mission{}), "", Mission{})
		trial[name] = fields[name]
		if text, err := cj1.Marshal(trial); err != nil || cj1.UnmarshalExact(text, new(Mission)) != nil {
			return nil, Problem{Field: name, Fault: faultForm}
		}
	}
	return nil, Problem{Field: "mission", Fault: faultForm}
}

// optionalFields are left out of a mission's JSON when they are empty.
var optionalFields = []string{"approval_scope", "limits", "approval_timeout", "exemptions"}

// exactFields splits an object, and compares its field names with model's.
func exactFields(text []byte, prefix string, model any, optional ...string) (map[string]json.RawMessage, *Problem) {
	var got, want map[string]json.RawMessage
	if cj1.Unmarshal(text, &got) != nil || cj1.Unmarshal(cj1.MustMarshal(model), &want) != nil {
		return nil, &Problem{Field: cmp.Or(strings.TrimSuffix(prefix, "."), "mission"), Fault: faultForm}
	}
	for _, name := range slices.Sorted(maps.Keys(got)) {
		if want[name] == nil && !slices.Contains(optional, name) {
			return nil, &Problem{Field: prefix + name, Fault: faultUnknownField}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(want)) {
		if _, ok := got[name]; !ok {
			return nil, &Problem{Field: prefix + name, Fault: faultMissing}
		}
	}
	return got, nil
}

// Validate returns everything that is wrong with m. isHuman says whether a
// name is a registered human; nil skips that check, for use offline.
func (m *Mission) Validate(isHuman func(name string) bool) []Problem {
	return m.ValidateWith(isHuman, func(SelectorKind) bool { return true })
}

// ValidateWith is Validate for a rules version that has only the kinds of selector for which knows returns true.
func (m *Mission) ValidateWith(isHuman func(name string) bool, knows func(SelectorKind) bool) []Problem {
	checkSelector := func(text string) Fault {
		s, fault := parseSelector(text)
		return cmp.Or(unless(knows(s.Kind), faultSelector), fault)
	}
	var ps problems
	ps.add("mission_id", m.MissionID, checkName(m.MissionID))
	ps.add("tenant", m.Tenant, checkName(m.Tenant))
	ps.add("principal", m.Principal, checkHuman(m.Principal, isHuman))
	ps.add("objective", "", unless(len(m.Objective) <= maxObjectiveBytes, faultTooLong))
	for _, set := range m.stringSets() {
		checkSet(&ps, set.field, *set.members, cmp.Compare, func(s string) string { return s })
		ps.each(set.field, *set.members, set.check)
	}
	m.validateProhibitions(&ps, checkSelector)
	m.validateApprovals(&ps, isHuman, checkSelector)
	for d := range Dimensions {
		ps.add("budget."+d.String(), "", unless(validAmount(m.Budget[d]), faultRange))
	}
	checkSet(&ps, "limits", m.Limits, compareLimits, Limit.Name)
	for _, l := range m.Limits {
		ps.add("limits", l.Name(), l.check())
	}
	ps.add("approval_timeout", "", checkApprovalTimeout(m.ApprovalTimeoutMS))
	ps.add("dependencies", m.MissionID, unless(!slices.Contains(m.Dependencies, m.MissionID), faultSelf))
	known := slices.Contains([]FailurePolicy{FailureAbort, FailurePause, FailureContinue}, m.FailurePolicy)
	ps.add("failure_policy", string(m.FailurePolicy), unless(known, faultFailurePolicy))
	ps.add("expires_at", "", unless(validAmount(m.ExpiresAt), faultRange))
	return ps
}

func (m *Mission) validateProhibitions(ps *problems, checkSelector func(string) Fault) {
	const field = "prohibited_outcomes"
	checkSet(ps, field, m.ProhibitedOutcomes, compareProhibitions, func(p Prohibition) string { return p.ID })
	prohibited := make(map[string]bool, len(m.ProhibitedOutcomes))
	for _, p := range m.ProhibitedOutcomes {
		prohibited[p.ID] = true
		if strings.ContainsAny(p.ID, ":*") {
			ps.add(field, p.ID, cmp.Or(checkSelector(p.ID), unless(!strings.HasPrefix(p.ID, string(SelectRisk)+":"), faultProhibitsRisk)))
		} else {
			ps.add(field, p.ID, checkName(p.ID))
		}
		ps.add(field, string(p.Severity), unless(p.Severity.rank() >= 0, faultSeverity))
	}
	for _, criterion := range m.SuccessCriteria {
		ps.add("success_criteria", criterion, unless(!prohibited[criterion], faultProhibited))
	}
}

func checkSet[T any](ps *problems, field string, list []T, compare func(a, b T) int, show func(T) string) {
	ps.add(field, "", unless(len(list) <= maxMembers, faultTooLong))
	for i := 1; i < len(list); i++ {
		order := compare(list[i-1], list[i])
		ps.add(field, show(list[i]), cmp.Or(unless(order != 0, faultRepeated), unless(order < 0, faultOrder)))
	}
}

func (ps *problems) each(field string, members []string, check func(string) Fault) {
	for _, member := range members {
		ps.add(field, member, check(member))
	}
}

func checkName(s string) Fault { return unless(ValidName(s), faultName) }

func checkHuman(name string, isHuman func(string) bool) Fault {
	return cmp.Or(checkName(name), unless(isHuman == nil || isHuman(name), faultNotHuman))
}

func checkPolicyVersion(s string) Fault { return unless(s == "*" || ValidName(s), faultName) }

func checkPattern(s string) Fault {
	_, fault := parsePattern(s)
	return fault
}
