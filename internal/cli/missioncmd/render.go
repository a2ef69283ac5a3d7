package missioncmd

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/missionfile"
	"github.com/cain42/cain/internal/config/yamlfile"
)

// A field is one of a contract's lists, as people read it.
type field struct {
	name    string
	members []string
}

func listFields(m *contract.Mission) []field {
	var prohibited, approvals []string
	for _, p := range m.ProhibitedOutcomes {
		prohibited = append(prohibited, describeProhibition(m, p.ID))
	}
	for _, a := range m.RequiredApprovals {
		approvals = append(approvals, describeApproval(a.Who(), a.When))
	}
	return []field{
		{"participating_agents", m.ParticipatingAgents},
		{"allowed_action_classes", m.AllowedActionClasses},
		{"resource_scope", m.ResourceScope},
		{"approval_scope", m.ApprovalScope},
		{"data_classifications", m.DataClassifications},
		{"prohibited_outcomes", prohibited},
		{"required_approvals", approvals},
		{"exemptions", m.Exemptions},
		{"success_criteria", m.SuccessCriteria},
		{"required_evidence", m.RequiredEvidence},
		{"environmental_assumptions", m.EnvironmentalAssumptions},
		{"dependencies", m.Dependencies},
		{"cancellation_conditions", m.CancellationConditions},
		{"policy_versions", m.PolicyVersions},
	}
}

func severityOf(m *contract.Mission, id string) contract.Severity {
	for _, p := range m.ProhibitedOutcomes {
		if p.ID == id {
			return p.Severity
		}
	}
	return ""
}

func describeProhibition(m *contract.Mission, id string) string {
	return fmt.Sprintf("%s (%s)", missionfile.FormatSelector(id), severityOf(m, id))
}

func describeApproval(approver, when string) string {
	return approver + " approves " + missionfile.FormatSelector(when)
}

func describeTimeout(m *contract.Mission) string {
	if m.ApprovalTimeoutMS != 0 {
		return yamlfile.FormatDuration(m.ApprovalTimeoutMS)
	}
	return fmt.Sprintf("%s to answer and %s to use", yamlfile.FormatDuration(m.RequestLifetimeMS()), yamlfile.FormatDuration(m.ApprovalLifetimeMS()))
}

// describeLimit takes a limit's name.
func describeLimit(m *contract.Mission, name string) string {
	i := slices.IndexFunc(m.Limits, func(l contract.Limit) bool { return l.Name() == name })
	if i < 0 {
		return name
	}
	l := m.Limits[i]
	d, _ := contract.ParseDimension(l.Dimension)
	text := missionfile.BudgetName(d) + " " + missionfile.FormatLimit(l)
	if l.OffsetMS == 0 {
		return text
	}
	switch start := time.UnixMilli(l.OffsetMS).UTC(); {
	case l.Window == contract.Hour:
		return text + start.Format(", from minute 04 UTC")
	case l.Window == contract.Day:
		return text + start.Format(", from 15:04 UTC")
	case l.Window == contract.Week:
		return text + start.AddDate(0, 0, 4).Format(", from Monday 15:04 UTC") // the epoch was a Thursday
	case l.OffsetMS < 0:
		return text + start.Format(", from 15:04 UTC") + " on the day before the 1st"
	default:
		return text + start.Format(", from 15:04 UTC on day 2")
	}
}

func describeExpiry(at, now int64) string {
	const day = 24 * 3600e3
	switch left := at - now; {
	case left > 1000*365*day: // also "never" less the second that --reissue takes off
		return "never"
	case left <= 0:
		return yamlfile.FormatTime(at) + " (past)"
	default:
		unit := int64(60e3)
		if left < 10*60e3 {
			unit = 1e3
		} else if left > 3*day {
			unit = day
		}
		return fmt.Sprintf("%s (in %s)", yamlfile.FormatTime(at), yamlfile.FormatDuration((left+unit/2)/unit*unit))
	}
}

// contractRows lists all of a contract but its budget and limits. It truncates nothing,
// because this is what a principal signs.
func contractRows(m *contract.Mission, now int64) [][]any {
	rows := [][]any{{"principal", m.Principal}, {"objective", m.Objective}}
	for _, f := range listFields(m) {
		for i, member := range f.members {
			if i > 0 {
				f.name = ""
			}
			rows = append(rows, []any{f.name, member})
		}
	}
	if m.ApprovalTimeoutMS != 0 {
		rows = append(rows, []any{"approval_timeout", describeTimeout(m)})
	}
	return append(rows, []any{"failure_policy", m.FailurePolicy}, []any{"expires", describeExpiry(m.ExpiresAt, now)})
}

func limitRows(m *contract.Mission) (rows [][]any) {
	label := "limits"
	for _, l := range m.Limits {
		rows, label = append(rows, []any{label, describeLimit(m, l.Name())}), ""
	}
	return rows
}

func printNewContract(a *app.App, m *contract.Mission, now int64) {
	rows := contractRows(m, now)
	for d := range contract.Dimensions {
		rows = append(rows, []any{missionfile.BudgetName(d), missionfile.FormatAmount(d, m.Budget[d])})
	}
	rows = append(rows, limitRows(m)...)
	for i, row := range rows {
		rows[i] = append([]any{app.Green.Of("  +")}, row...)
	}
	a.Table(nil, rows)
}

// changeRow describes one entry of a contract.Change. Working from the entries,
// rather than comparing again, shows exactly what an approval signs.
func changeRow(entry string, old, next *contract.Mission, now int64) (sign, name, text string) {
	name, rest, _ := strings.Cut(entry, ":")
	verb, member, _ := strings.Cut(rest, ":")
	fromTo := func(value func(*contract.Mission) string) string { return value(old) + " -> " + value(next) }
	if d, ok := contract.ParseDimension(strings.TrimPrefix(name, "budget.")); ok {
		return "~", missionfile.BudgetName(d), fromTo(func(m *contract.Mission) string { return missionfile.FormatAmount(d, m.Budget[d]) })
	}
	sign, holder := "+", next
	if verb == "removed" {
		sign, holder = "-", old
	}
	switch name {
	case "expires_at":
		return "~", "expires", fromTo(func(m *contract.Mission) string { return describeExpiry(m.ExpiresAt, now) })
	case "approval_timeout":
		return "~", name, fromTo(describeTimeout)
	case "limits":
		if verb == "raised" || verb == "lowered" {
			return "~", name, fromTo(func(m *contract.Mission) string { return describeLimit(m, member) })
		}
		return sign, name, describeLimit(holder, member)
	case "objective":
		return "~", name, fromTo(func(m *contract.Mission) string { return strconv.Quote(m.Objective) })
	case "success_criteria":
		return "~", name, fromTo(func(m *contract.Mission) string { return "[" + strings.Join(m.SuccessCriteria, ", ") + "]" })
	case "failure_policy":
		return "~", name, fromTo(func(m *contract.Mission) string { return string(m.FailurePolicy) })
	case "required_approvals":
		approver, when, _ := strings.Cut(member, ":")
		return sign, name, describeApproval(approver, when)
	case "prohibited_outcomes":
		if verb == "raised" || verb == "lowered" {
			return "~", name, missionfile.FormatSelector(member) + " " + fromTo(func(m *contract.Mission) string { return string(severityOf(m, member)) })
		}
		return sign, name, describeProhibition(holder, member)
	}
	return sign, name, member
}

func describeStep(s contract.Step) string {
	parts := []string{s.Class, "max_uses " + yamlfile.FormatCount(s.MaxUses)}
	add := func(label string, values ...string) {
		if text := strings.Join(values, " "); text != "" {
			parts = append(parts, label+" "+text)
		}
	}
	add("on", s.Resource)
	add("by", s.Agent)
	add("input", s.InputDigest)
	add("after", s.After...)
	add("needs", s.Preconditions...)
	add("establishes", s.Postconditions...)
	add("approved by", s.Approvers...)
	for _, name := range slices.Sorted(maps.Keys(s.MinCost)) {
		d, _ := contract.ParseDimension(name)
		add("min "+strings.TrimPrefix(missionfile.BudgetName(d), "max_"), missionfile.FormatAmount(d, s.MinCost[name]))
	}
	if s.MaxUncertaintyBP != nil {
		add("max_uncertainty_bp", fmt.Sprint(*s.MaxUncertaintyBP))
	}
	return strings.Join(parts, ", ")
}

// planRows lists the steps that differ. It is empty if the plans mean the same.
func planRows(old, next []contract.Step) (rows [][]any) {
	// Order matters only among the steps of one class.
	byClass := func(a, b contract.Step) int { return strings.Compare(a.Class, b.Class) }
	old, next = slices.SortedStableFunc(slices.Values(old), byClass), slices.SortedStableFunc(slices.Values(next), byClass)
	gone := map[string]string{}
	for _, s := range old {
		gone[s.ID] = describeStep(s)
	}
	var keptOrder, oldOrder []string
	for _, s := range next {
		was, kept := gone[s.ID]
		if kept {
			keptOrder = append(keptOrder, s.ID)
		} else {
			rows = append(rows, []any{"  +", s.ID, describeStep(s)})
		}
		if kept && was != describeStep(s) {
			rows = append(rows, []any{"  ~", s.ID, was + " -> " + describeStep(s)})
		}
		delete(gone, s.ID)
	}
	for _, s := range old {
		if was, removed := gone[s.ID]; removed {
			rows = append(rows, []any{"  -", s.ID, was})
		} else {
			oldOrder = append(oldOrder, s.ID)
		}
	}
	if !slices.Equal(oldOrder, keptOrder) {
		rows = append(rows, []any{"  ~", "(order)", strings.Join(oldOrder, ", ") + " -> " + strings.Join(keptOrder, ", ")})
	}
	return rows
}
