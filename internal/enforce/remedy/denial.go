package remedy

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/missionfile"
)

// Message returns the cluster's message for a refusal of an action on resource, with the change to the mission file that would lift it, if one would.
func Message(message string, code api.Code, d *api.Details, resource string) string {
	if d == nil {
		return message
	}
	for _, rule := range append([]string{d.Rule}, d.Rules...) {
		message = strings.Replace(message, rule, missionfile.FormatSelector(rule), 1)
	}
	if code == api.CodeProhibitedOutcome && copiesTemplate(d) {
		// Lifting the prohibition for this one step would leave the file open once it holds secrets.
		start, _, _ := strings.Cut(message, "; do without it")
		return start + "; this file is for the user's secrets, so ask them to make the copy in their own terminal"
	}
	change := changeFor(code, d, resource)
	if change == "" || d.Cut {
		return message
	}
	const ask = "ask the mission's principal to "
	for _, general := range []string{"approve a wider version", "lift the prohibition"} {
		if start, found := strings.CutSuffix(message, ask+general); found {
			return start + ask + change
		}
	}
	return message + "; or " + ask + change
}

// copiesTemplate reports whether the refused command makes a prohibited file from its template, as "cp .env.example .env" does.
func copiesTemplate(d *api.Details) bool {
	words := strings.Fields(d.Part)
	if len(words) < 3 || !strings.HasPrefix(d.Rule, "resource:") || words[0] != "cp" && words[len(words)-2] != ">" {
		return false
	}
	name := path.Base(words[len(words)-1])
	return name == path.Base(d.Value) && slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains([]string{".example", ".sample", ".template", ".dist"}, path.Ext(word)) && strings.HasPrefix(name, strings.TrimSuffix(path.Base(word), path.Ext(word)))
	})
}

func changeFor(code api.Code, d *api.Details, resource string) string {
	add := func(field string) string { return fmt.Sprintf("add %s: [%.300q]", field, d.Value) }
	remove := func(value string) string { return fmt.Sprintf("remove %s: [%.300q]", d.Field, value) }
	if code == api.CodeProhibitedOutcome {
		return remove(missionfile.FormatSelector(d.Rule))
	}
	if step, isStep := strings.CutPrefix(d.Holder, "step:"); isStep && code == api.CodeStepExhausted {
		return "raise max_uses of the plan's step " + step
	}
	if d.Holder != "" && d.Holder != "mission" { // a grant, a delegation or the tenant, which no mission file changes
		return ""
	}
	switch code {
	case api.CodeOutOfScope:
		line, err := scopeLine(d.Value, d.Value == resource, d.Cause == "READ")
		if d.Cause == "OPAQUE" || err != nil || line.Check() != nil {
			return ""
		}
		return "add " + line.String()
	case api.CodeClassNotAllowed:
		return add("allowed_action_classes")
	case api.CodeAgentNotParticipating:
		if !strings.Contains(d.Value, "/") { // a delegate belongs to the mission that made it
			return add("participating_agents")
		}
	case api.CodeDataNotAllowed, api.CodePolicyNotAllowed:
		return add(d.Field)
	case api.CodeDependencyIncomplete, api.CodeCancellationCondition:
		return remove(d.Value)
	case api.CodeBudgetExhausted:
		return raise(d)
	}
	return ""
}

// raise gives the least amount with which the action would fit.
func raise(d *api.Details) string {
	dimension, known := contract.ParseDimension(d.Field)
	if !known || d.Usage == nil {
		return ""
	}
	field, amount := "budget", missionfile.FormatAmount(dimension, d.Usage.Used+d.Usage.Held+d.Requested)
	if d.Limit != nil {
		field, amount = "limits", amount+"/"+string(d.Limit.Window())
	}
	return fmt.Sprintf("set %s: {%s: %s} or more", field, missionfile.BudgetName(dimension), amount)
}
