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
	d.noteRule(rule)
}

// askUnder makes the action wait for the people of an approval rule.
func (d *decision) askUnder(rule contract.RequiredApproval) {
	if rule.AnyOf == "" {
		d.ask(rule.Approver, rule.When)
		return
	}
	if !slices.ContainsFunc(d.groups, func(g contract.RequiredApproval) bool { return g.AnyOf == rule.AnyOf && g.Needed() == rule.Needed() }) {
		d.groups = append(d.groups, rule)
	}
	d.noteRule(rule.When)
}

func (d *decision) noteRule(rule string) {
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
			d.askUnder(rule)
		}
	}
	return nil
}

// findRiskApprovers applies the approval rules that need the forecast. They hold in every mode of the policy.
func (d *decision) findRiskApprovers(f *forecast.Forecast) {
	if d.exempted != nil {
		d.exempted.RestBP = min(f.HighestExpectedBP(), d.restExpectedBP())
	}
	if !slices.ContainsFunc(d.mission.terms.approvals.list, func(s contract.Selector) bool { return s.Kind == contract.SelectRisk }) {
		return
	}
	risk := f.Risk()
	if d.exempted != nil {
		risk = contract.RiskOf(d.exempted.RestBP)
	}
	for i, selector := range d.mission.terms.approvals.list {
		if selector.Kind == contract.SelectRisk && risk.FromBP() >= contract.Risk(selector.Name).FromBP() {
			d.askUnder(d.mission.Contract.RequiredApprovals[i])
		}
	}
}

func (d *decision) isRevoked(name string) bool { return !d.mission.tenant.Registry.IsHuman(name) }

// requireApprovers refuses an action that could never be approved, because too many people are revoked.
func (d *decision) requireApprovers() *refusal {
	missing := slices.Clone(d.approvers)
	for _, g := range d.groups {
		if int64(len(slices.DeleteFunc(g.People(), d.isRevoked))) < g.Needed() {
			missing = append(missing, g.People()...)
		}
	}
	if at := slices.IndexFunc(missing, d.isRevoked); at >= 0 {
		return refuse(api.CodeIdentityNotFound, api.Details{Field: "required_approvals", Value: missing[at]})
	}
	return nil
}

// setApprovers gives a request the people that the action needs now. It may fall under another step than last time.
// Someone who is dropped could no longer withdraw their approval, so it is discarded.
func (d *decision) setApprovers(r *request) {
	r.Approvers, r.Groups, r.Rules = d.approvers, nil, d.askedBy
	if len(d.groups) > 0 {
		var everyone []string
		for _, name := range d.approvers {
			r.Groups = append(r.Groups, api.ApproverGroup{AnyOf: []string{name}, Count: 1})
		}
		for _, g := range d.groups {
			r.Groups = append(r.Groups, api.ApproverGroup{AnyOf: slices.DeleteFunc(g.People(), d.isRevoked), Count: g.Needed()})
		}
		for _, g := range r.Groups {
			everyone = append(everyone, g.AnyOf...)
		}
		slices.Sort(everyone)
		r.Approvers = slices.Compact(everyone)
	}
	r.ApprovedBy = slices.DeleteFunc(slices.Clone(r.ApprovedBy), func(name string) bool { return !inSet(r.Approvers, name) })
}

func (d *decision) refuseUnapproved(r *request) *refusal {
	details := api.Details{Names: r.WaitingFor(), Rules: d.askedBy}
	if len(r.Groups) > 0 {
		details.Cause, details.Value = "GROUP", r.Needs()
	}
	return refuse(api.CodeApprovalRequired, details)
}
