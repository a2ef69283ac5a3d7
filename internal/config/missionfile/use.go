package missionfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/yamlfile"
)

// Here a budget is an api.LimitView that never resets.

// Blocks reports whether a mission's budget or limit leaves it no action at all.
func Blocks(v *api.LimitView) bool {
	return v.Overdrawn || v.Used >= v.Amount && v.Dimension == contract.MaxActions.String() ||
		v.Used > v.Amount && v.Dimension == contract.MaxFailures.String()
}

// DescribeUse puts a budget's or limit's use in words, as in "the limit max_cost has used $41 of $50/day".
func DescribeUse(v *api.LimitView) string {
	d, _ := contract.ParseDimension(v.Dimension)
	use := fmt.Sprintf("%s has used %s of %s", BudgetName(d), FormatAmount(d, v.Used), FormatAmount(d, v.Amount))
	if v.ResetsAt == 0 {
		return "the budget " + use
	}
	return fmt.Sprintf("the limit %s/%s, and resets at %s", use, cmp.Or(string(v.Window()), yamlfile.FormatDuration(v.WindowMS)), yamlfile.FormatTime(v.ResetsAt))
}

// WhyBlocked says which budgets and limits leave an active mission no action at all. It is empty if none does.
func WhyBlocked(m *api.MissionSummary) string {
	if m.Status != api.MissionActive {
		return ""
	}
	var all []api.LimitView
	for d := range contract.Dimensions {
		if usage, listed := m.Budget[d.String()]; listed && usage.Limit != contract.Unlimited {
			all = append(all, api.LimitView{Limit: api.Limit{Dimension: d.String(), Amount: usage.Limit}, Used: usage.Used, Overdrawn: slices.Contains(m.Overdrawn, d.String())})
		}
	}
	var reasons []string
	for _, v := range append(all, m.Limits...) {
		if Blocks(&v) {
			reasons = append(reasons, DescribeUse(&v))
		}
	}
	return strings.Join(reasons, "; ")
}

// ExpiryWarningMS is long enough to span a weekend.
const ExpiryWarningMS = 4 * 24 * 3600e3

// EndsSoon reports whether a mission is in its last four days, and in the last
// quarter of its life: one that was signed for an hour needs no warning at the start.
func EndsSoon(createdAt, expiresAt, now int64) bool {
	left := expiresAt - now
	return left > 0 && left <= ExpiryWarningMS && 4*left <= expiresAt-createdAt
}
