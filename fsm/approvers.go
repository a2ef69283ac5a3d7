package fsm

import (
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
)

// maxAskingRules bounds the rules that a request names.
const maxAskingRules = 8

// ask makes the action wait for a person, because of a rule.
func (d *decision) ask(approver, rule string) {
	if at, found := slices.BinarySearch(d.approvers, approver); !found {
		d.approvers = slices.Insert(d.approvers, at, approver)
	}
	if !d.old.omitsAskingRules && len(d.askedBy) < maxAskingRules && !slices.Contains(d.askedBy, rule) {
		d.askedBy = append(d.askedBy, rule)
	}
}

// askToLeaveScope asks the principal about a place outside the mission's scope, if the approval scope has it.
func (d *decision) askToLeaveScope(p place) bool {
	m := d.mission
	if len(m.Contract.ApprovalScope) == 0 || !p.inside(m.terms.onApproval) {
		return false
	}
	d.ask(m.Contract.Principal, "approval_scope:"+p.text)
	return true
}

// askAboutProhibition asks the principal about a prohibition that only might match, if the approval scope has every file and host.
func (d *decision) askAboutProhibition(id string) bool {
	m := d.mission
	outside := func(p place) bool { return !p.inside(m.terms.onApproval) }
	if len(m.Contract.ApprovalScope) == 0 || slices.ContainsFunc(d.everywhere(), outside) {
		return false
	}
	d.ask(m.Contract.Principal, "prohibited_outcomes:"+id)
	return true
}

func (d *decision) findApprovers() *refusal {
	for _, name := range d.step.Approvers {
		d.ask(name, d.step.holder())
	}
	if d.exempted != nil && d.exempted.Whole {
		return nil
	}
	rules := &d.mission.terms.approvals
	var inRest []*api.Details
	if d.rest != nil {
		inRest = d.rest.matchAll(rules)
	}
	for i, details := range d.matchAll(rules) {
		// A rule must match the whole action too, so that an exemption never makes one ask.
		if rule := d.mission.Contract.RequiredApprovals[i]; details != nil && (d.rest == nil || inRest[i] != nil) {
			d.ask(rule.Approver, rule.When)
		}
	}
	return nil
}

// findRiskApprovers applies the approval rules that need the forecast. They hold in every mode of the policy.
func (d *decision) findRiskApprovers(f *forecast.Forecast) {
	risk := f.Risk()
	if d.exempted != nil {
		d.exempted.RestBP = min(f.HighestExpectedBP(), d.restExpectedBP())
		risk = contract.RiskOf(d.exempted.RestBP)
	}
	for i, selector := range d.mission.terms.approvals.list {
		if selector.Kind == contract.SelectRisk && risk.FromBP() >= contract.Risk(selector.Name).FromBP() {
			rule := d.mission.Contract.RequiredApprovals[i]
			d.ask(rule.Approver, rule.When)
		}
	}
}

func (d *decision) refuseUnapproved(waiting []string) *refusal {
	return refuse(api.CodeApprovalRequired, api.Details{Names: waiting, Rules: d.askedBy})
}
