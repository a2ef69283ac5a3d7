package missionfile

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/yamlfile"
)

var stepFields = []string{"id", "class", "max_uses", "resource", "agent", "input_digest", "after",
	"preconditions", "postconditions", "approvers", "min_cost", "max_uncertainty_bp"}

// readPlan keeps the steps in the file's order: an action takes the first that covers it.
func (r *reader) readPlan() {
	list := r.fields["plan"]
	if list == nil {
		return
	}
	r.Steps = []contract.Step{}
	if len(list.Items()) == 0 {
		list.Errorf("has no steps, so nothing could run; add one, or remove the plan")
	}
	var ids []string
	stepsFields := map[string]map[string]*yamlfile.Node{}
	for _, item := range list.Items() {
		if !item.IsMapping() {
			item.Errorf("a step needs fields, as in {id: build, class: exec}")
			continue
		}
		fields := item.Fields(stepFields...)
		step := r.readStep(item, fields)
		if earlier := stepsFields[step.ID]; earlier != nil {
			fields["id"].Errorf("%q is already the step on line %d", step.ID, earlier["id"].Line)
		} else if step.ID != "" {
			r.Steps, ids, stepsFields[step.ID] = append(r.Steps, step), append(ids, step.ID), fields
			r.checkInsideContract(step, fields)
		}
	}
	r.checkOrder(ids, stepsFields)
}

func (r *reader) readStep(item *yamlfile.Node, fields map[string]*yamlfile.Node) contract.Step {
	names := func(field string) []string {
		return slices.Compact(slices.Sorted(slices.Values(each(fields[field], parseName))))
	}
	return contract.Step{
		ID:               required(item, fields, "id", parseName),
		Class:            required(item, fields, "class", parseName),
		MaxUses:          yamlfile.Value(fields["max_uses"], yamlfile.ParseCount, 1),
		Resource:         yamlfile.Value(fields["resource"], r.parsePattern, ""),
		Agent:            yamlfile.Value(fields["agent"], parseName, ""),
		InputDigest:      yamlfile.Value(fields["input_digest"], parseDigest, ""),
		After:            names("after"),
		Preconditions:    names("preconditions"),
		Postconditions:   names("postconditions"),
		Approvers:        names("approvers"),
		MinCost:          readCost(fields["min_cost"]),
		MaxUncertaintyBP: yamlfile.Value(fields["max_uncertainty_bp"], parseBasisPoints, nil),
	}
}

// checkInsideContract only warns, because a step that has started must stay in
// the plan even when the contract no longer covers it.
func (r *reader) checkInsideContract(step contract.Step, fields map[string]*yamlfile.Node) {
	const consequence = ", so the plan is refused unless this step has started"
	if step.Class != "" && !slices.Contains(r.mission.AllowedActionClasses, step.Class) {
		fields["class"].Warnf("%q is not in allowed_action_classes%s", step.Class, consequence)
	}
	if pattern, err := contract.ParsePattern(step.Resource); err == nil {
		if r.scope == nil {
			r.scope, _ = contract.ParseScope(r.mission.ResourceScope)
		}
		if !r.scope.Covers(pattern) {
			fields["resource"].Warnf("%.100q is not inside resource_scope%s", step.Resource, consequence)
		}
	}
}

func (r *reader) checkOrder(ids []string, stepsFields map[string]map[string]*yamlfile.Node) {
	plan := contract.Plan{Steps: r.Steps}
	stuck := map[string]bool{}
	for _, p := range plan.Validate(nil) {
		switch p.Field {
		case "steps.after":
			stuck[p.Value] = true
		case "steps":
			r.fields["plan"].Errorf("%v", p)
			return
		}
	}
	for _, step := range r.Steps {
		for _, id := range step.After {
			switch n := stepsFields[step.ID]["after"]; {
			case stepsFields[id] == nil:
				find(n, id).Errorf("%q is not a step of the plan%s", id, yamlfile.Suggest(id, ids))
			case stuck[id]:
				find(n, id).Errorf("%q can never run: it waits for itself or for a missing step", id)
			}
		}
	}
}

func parseDigest(text string) (string, error) {
	if text = strings.ToLower(text); !contract.ValidDigest(text) {
		return "", errors.New(`is not "sha256:" and 64 hex digits`)
	}
	return text, nil
}

func parseBasisPoints(text string) (*int64, error) {
	bp, err := yamlfile.ParseCount(text)
	if err != nil || bp > 10_000 {
		return nil, cmp.Or(err, errors.New("is more than 10000 basis points"))
	}
	return &bp, nil
}
