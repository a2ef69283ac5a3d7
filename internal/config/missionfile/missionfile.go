// Package missionfile turns the mission files that people write into contracts.
// A file is YAML with human-readable units, relative paths and defaults, or the
// contract's own JSON, which is taken as it is and so keeps its digest.
package missionfile

import (
	"cmp"
	"errors"
	"path/filepath"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/yamlfile"
)

// DefaultTenant is the tenant of a file that names none, when read without a profile.
const DefaultTenant = "dev"

// A File is a valid mission file.
type File struct {
	// Steps is the plan, or nil if the file has none.
	Steps    []contract.Step
	Warnings yamlfile.Problems
	// LifetimeMS is the relative expiry, or 0 if the file gives a date.
	LifetimeMS int64

	mission contract.Mission
}

// Load reads the file at path. tenant is used if the file names none. For an
// invalid file the error is a yamlfile.Problems with everything that is wrong.
func Load(path, tenant string, checks ...ProgramCheck) (*File, error) {
	text, err := yamlfile.ReadText(path)
	if err != nil {
		return nil, err
	}
	return parse(path, text, tenant, checks)
}

func parse(path, text, tenant string, checks []ProgramCheck) (*File, error) {
	if m, err := contract.ParseMission([]byte(text)); err == nil {
		if m.Normalize(); len(m.Validate(nil)) == 0 {
			return &File{mission: *m, Warnings: jsonWarnings(path, m, checks)}, nil
		}
	}
	doc, err := yamlfile.Parse(path, text)
	if err != nil {
		return nil, err
	}
	// filepath.Abs would remove "link/.." without following the link.
	dir, _ := filepath.Split(path)
	r := reader{doc: doc, dir: dir, checks: checks}
	r.read(cmp.Or(tenant, DefaultTenant))
	if err := doc.Err(); err != nil {
		return nil, err
	}
	r.warnTruncatedObjective(text)
	r.Warnings = doc.Warnings()
	return &r.File, nil
}

// A reader fills a File, and leaves out each value that it reports.
type reader struct {
	File
	doc    *yamlfile.Document
	dir    string
	checks []ProgramCheck
	fields map[string]*yamlfile.Node
	// Where the file gives each dimension a budget, and its first limit.
	budgets, limits [contract.Dimensions]*yamlfile.Node
	scope           contract.Scope // parsed on first use
}

// A nameList is a field that lists names.
type nameList struct {
	field   string
	members *[]string
}

func nameLists(m *contract.Mission) []nameList {
	return []nameList{
		{"participating_agents", &m.ParticipatingAgents},
		{"allowed_action_classes", &m.AllowedActionClasses},
		{"data_classifications", &m.DataClassifications},
		{"success_criteria", &m.SuccessCriteria},
		{"required_evidence", &m.RequiredEvidence},
		{"environmental_assumptions", &m.EnvironmentalAssumptions},
		{"dependencies", &m.Dependencies},
		{"cancellation_conditions", &m.CancellationConditions},
	}
}

func missionFields() []string {
	fields := []string{"mission_id", "tenant", "principal", "objective", "resource_scope", "approval_scope", "prohibited_outcomes",
		"required_approvals", "exemptions", "budget", "limits", "approval_timeout", "failure_policy", "policy_versions", "expires", "expires_at", "plan"}
	for _, list := range nameLists(new(contract.Mission)) {
		fields = append(fields, list.field)
	}
	return fields
}

var failurePolicies = []contract.FailurePolicy{contract.FailureContinue, contract.FailurePause, contract.FailureAbort}

func (r *reader) read(tenant string) {
	if r.fields = r.doc.Root.Fields(missionFields()...); !r.doc.Root.IsMapping() {
		r.doc.Errorf(0, "this is not a mission; `cainctl mission init` writes one")
		return
	}
	m, fields := &r.mission, r.fields
	m.MissionID = required(r.doc.Root, fields, "mission_id", parseName)
	m.Principal = required(r.doc.Root, fields, "principal", parseName)
	m.Tenant = yamlfile.Value(fields["tenant"], parseName, tenant)
	objective, _ := fields["objective"].Text()
	m.Objective = plainText(objective)
	for _, list := range nameLists(m) {
		*list.members = each(fields[list.field], parseName)
	}
	m.ResourceScope = r.readScope(fields["resource_scope"])
	m.ApprovalScope = r.readScope(fields["approval_scope"])
	m.PolicyVersions = []string{"*"}
	if n := fields["policy_versions"]; n != nil {
		m.PolicyVersions = each(n, parsePolicyVersion)
	}
	m.FailurePolicy = yamlfile.Value(fields["failure_policy"], yamlfile.OneOf(failurePolicies...), contract.FailureContinue)
	r.readProhibitions()
	r.readApprovals()
	m.ApprovalTimeoutMS = yamlfile.Value(fields["approval_timeout"], parseApprovalTimeout, 0)
	m.Exemptions = each(fields["exemptions"], r.parseExemption)
	r.readBudget()
	r.readLimits()
	r.readExpiry()
	m.Normalize()
	r.readPlan()
	r.validate()
	r.warn()
}

// validate reports what only the contract as a whole shows.
func (r *reader) validate() {
	for _, p := range r.mission.Validate(nil) {
		if p.Value == "" && errors.Is(p.Fault, errName) {
			continue // the name was left out above, and reported there
		}
		n := cmp.Or(r.fields[p.Field], r.doc.Root)
		if p.Value != "" {
			n = find(n, p.Value)
		}
		r.doc.Errorf(n.Line, "%v", p)
	}
}

// find returns the member of a list that has the given text, or else the list.
func find(list *yamlfile.Node, text string) *yamlfile.Node {
	for _, item := range list.Items() {
		if item.Is(text) {
			return item
		}
	}
	return list
}

func required(parent *yamlfile.Node, fields map[string]*yamlfile.Node, name string, parse func(string) (string, error)) string {
	if fields[name] == nil {
		parent.Errorf("the field %s is missing", name)
	}
	return yamlfile.Value(fields[name], parse, "")
}

// either returns a field that has two names, and reports it if both are used.
func either(fields map[string]*yamlfile.Node, name, other string) *yamlfile.Node {
	if name != other && fields[name] != nil && fields[other] != nil {
		fields[other].Errorf("means the same as %s on line %d; keep one", name, fields[name].Line)
	}
	return cmp.Or(fields[name], fields[other])
}

func each(list *yamlfile.Node, parse func(string) (string, error)) (members []string) {
	for _, item := range list.Items() {
		if member := yamlfile.Value(item, parse, ""); member != "" {
			members = append(members, member)
		}
	}
	return members
}

const errName contract.Fault = "BAD_NAME"

func parseName(text string) (string, error) {
	if !contract.ValidName(text) {
		return "", errName
	}
	return text, nil
}

func parsePolicyVersion(text string) (string, error) {
	if text == "*" {
		return text, nil
	}
	return parseName(text)
}
