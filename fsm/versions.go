package fsm

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/fsm/internal/schema"
	"github.com/cain42/cain/internal/signing/cj1"
)

// This file applies the table in internal/schema/versions.txt in two ways. The leader
// keeps whatever is newer than the state's rules version out of the log. And Apply treats
// it as unknown, as the release that wrote an older log did.

// A requirement is something in a command, and the rules version that it needs.
type requirement struct {
	name  string
	since int64
}

// requireRules refuses a command that uses anything newer than the rules version in force.
// A member that still runs the previous release would stop at such an entry, or decide it differently.
func (c *Command) requireRules(rules int64) *api.Reply {
	if upgrade, ok := c.args.(*api.UpgradeArgs); ok {
		rules = max(rules, upgrade.Rules) // the leader checks that every member supports it
	}
	if rules >= Rules {
		return nil
	}
	for _, r := range c.requirements(rules) {
		if r.since > rules {
			return new(api.Refusal(api.CodeUpgradeRequired, &api.Details{Value: r.name, Seq: r.since}))
		}
	}
	return nil
}

func (c *Command) requirements(rules int64) []requirement {
	op := string(c.body.Op)
	list := []requirement{{op, schema.Of(schema.Ops).Since[op]}}
	add := func(subject string, text []byte) {
		name, since := schema.Of(subject).Newer(text, rules)
		list = append(list, requirement{name, since})
	}
	addSigned := func(subject string, document *contract.Signed) {
		if document != nil {
			add(subject, document.Body)
		}
	}
	add(schema.Args(op), c.body.Args)
	switch args := c.args.(type) {
	case *api.InstallArgs:
		addSigned(schema.Contract, &args.Mission)
		addSigned(schema.Succession, &args.Succession)
		addSigned(schema.Plan, &args.Plan)
		addSigned(schema.Approval, args.Approval)
		for _, kind := range selectorKinds(args.Mission.Body) {
			list = append(list, requirement{kind + ":", schema.Of(schema.Selectors).Since[kind]})
		}
	case *api.PlanAmendArgs:
		addSigned(schema.Plan, &args.Plan)
		addSigned(schema.PlanApproval, args.Approval)
	case *api.DelegationRevokeArgs:
		if _, ok := api.CutCredentialName(args.Name); ok {
			list = append(list, requirement{"credential", schema.Of(schema.Args(string(api.OpDelegationCreate))).Since["credential"]})
		}
	case *api.IdentityAddArgs:
		if slices.Contains(args.Roles, api.RoleApprovalPage) {
			list = append(list, requirement{"the role approval-page", schema.Of(schema.Ops).Since[string(api.OpPasskeyInvite)]})
		}
	case *api.CancelArgs:
		addSigned(schema.Cancellation, &args.Cancellation)
	case *api.RosterChangeArgs:
		addSigned(schema.Roster, &args.Roster)
	}
	return list
}

// selectorKinds lists those of a contract, which need not be valid.
func selectorKinds(body []byte) (kinds []string) {
	var m contract.Mission
	_ = cj1.UnmarshalLoose(body, &m) // the install rules refuse a contract that does not decode
	add := func(selector string) {
		if kind, _, ok := strings.Cut(selector, ":"); ok {
			kinds = append(kinds, kind)
		}
	}
	for _, p := range m.ProhibitedOutcomes {
		add(p.ID)
	}
	for _, a := range m.RequiredApprovals {
		add(a.When)
	}
	return kinds
}

// trimAssessment drops the fields that are newer than the rules version that the item was made for.
func (item *Item) trimAssessment(text []byte) []byte {
	if item.Rules == 0 {
		return text
	}
	text, trimmed := schema.Of(schema.Assessment).Trim(text, item.Rules)
	if trimmed {
		item.Assessment = new(forecast.Assessment)
		if err := cj1.Unmarshal(text, item.Assessment); err != nil {
			panic("fsm: an assessment no longer decodes without its newer fields: " + err.Error())
		}
	}
	return text
}

// known reports whether every field of a signed document exists under the rules in force.
// One that does not must be refused as it would be by a program that has never had the field.
func (s *State) known(subject string, document contract.Signed) bool {
	return len(schema.Of(subject).Unknown(document.Body, s.rules)) == 0
}

// parseContract is contract.ParseMission as it was under the rules in force.
func (s *State) parseContract(body []byte) (*contract.Mission, error) {
	unknown := schema.Of(schema.Contract).Unknown(body, s.rules)
	var fields map[string]json.RawMessage
	if len(unknown) == 0 || cj1.Unmarshal(body, &fields) != nil {
		return contract.ParseMission(body)
	}
	for _, name := range sortedKeys(fields) {
		if !schema.Of(schema.Contract).Knows(name, s.rules) || strings.Contains(name, ".") {
			return nil, contract.Problem{Field: name, Fault: "UNKNOWN_FIELD"}
		}
	}
	// An unknown field further down makes its top-level field malformed, as null does.
	for _, path := range unknown {
		name, _, _ := strings.Cut(path, ".")
		fields[name] = json.RawMessage("null")
	}
	return contract.ParseMission(cj1.MustMarshal(fields))
}

func (s *State) knowsSelector(kind contract.SelectorKind) bool {
	return schema.Of(schema.Selectors).Knows(string(kind), s.rules)
}
