package missionfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cain42/cain/contract"
)

var builtInClasses = append(contract.Classes(), contract.ClassModelCall, contract.ClassModelUnbounded)

func isOwnClass(class string) bool { return !slices.Contains(builtInClasses, class) }

// modelClass returns the first model class that the mission allows, or "".
func modelClass(m *contract.Mission) string {
	if i := slices.IndexFunc(m.AllowedActionClasses, contract.IsModelClass); i >= 0 {
		return m.AllowedActionClasses[i]
	}
	return ""
}

// noModelInScope returns an allowed model class, and why, if all of its calls would be denied.
func noModelInScope(m *contract.Mission) (class, why string) {
	isModel := func(pattern string) bool { return strings.HasPrefix(pattern, contract.ModelPrefix) }
	if class = modelClass(m); class == "" || slices.ContainsFunc(slices.Concat(m.ResourceScope, m.ApprovalScope), isModel) {
		return "", ""
	}
	return class, `is allowed, but no model is in resource_scope, so every call is denied; add "model:**", or a pattern such as "model:openai/*"`
}

// warnModelDefaults covers the budgets that the file leaves at defaults that are too small for model calls.
func (r *reader) warnModelDefaults() {
	class := modelClass(&r.mission)
	var small []string
	for _, d := range []contract.Dimension{contract.MaxActions, contract.MaxTokens, contract.MaxConcurrency} {
		if class != "" && r.budgets[d] == nil && r.mission.Budget[d] == defaultBudget[d] {
			small = append(small, fmt.Sprintf("%s: %s", BudgetName(d), FormatAmount(d, defaultBudget[d])))
		}
	}
	if len(small) > 0 {
		find(r.fields["allowed_action_classes"], class).Warnf(
			"default budgets (%s) may stop model calls before max_cost does; set them under budget, as 'cainctl mission init --preset batch' does", strings.Join(small, ", "))
	}
}
