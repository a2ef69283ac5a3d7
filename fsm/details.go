package fsm

import (
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/signing/cj1"
)

// Under a policy with a retention, whatever a decision quotes from its input goes beside its record, and
// not into it. erasure.go removes it again.

// Details are an encoded api.Quoted, and the record that they belong to.
type Details struct {
	DetailsRef
	Text []byte
}

// A DetailsRef is what decides whether an erasure covers a record.
type DetailsRef struct {
	Tenant, Mission string
	Index, At       int64
}

// A source is the decision that some text in the state was copied from. It is zero if that cannot be erased.
type source struct {
	Index int64 `json:"index"`
	At    int64 `json:"at"`
}

// NeedsSalt reports whether a command's item must have a Salt.
func (s *State) NeedsSalt(c *Command) bool {
	t := s.tenants[c.body.Tenant]
	return t != nil && t.Policy.RetentionMS > 0 && c.admitArgs() != nil
}

// SetsRetention reports whether the command asks for a policy that has a retention.
func (c *Command) SetsRetention() bool {
	args, ok := c.args.(*api.PolicyArgs)
	return ok && args.Policy.RetentionMS > 0
}

func (tx *txn) separatesDetails() bool { return tx.tenant.Policy.RetentionMS > 0 }

// source returns the open record as a source.
func (tx *txn) source() source {
	if !tx.separatesDetails() {
		return source{}
	}
	return source{tx.size, tx.now}
}

// separateRadius takes the targets out of the record's forecast, before that gets its digest.
func (tx *txn) separateRadius(resource string) {
	f := *tx.record.Forecast
	whole := f.BlastRadius
	tx.radius = &whole
	if len(whole.Known) > 1 || len(whole.Likely) > 0 {
		f.BlastRadius.Unknown = append(slices.Clone(whole.Unknown), "erased_targets")
		slices.Sort(f.BlastRadius.Unknown)
	}
	f.BlastRadius.Known, f.BlastRadius.Likely = []string{resource}, nil
	tx.record.Forecast, tx.forecastText = &f, cj1.MustMarshal(&f)
}

// separateDetails moves the quotations out of the open DECISION.
func (tx *txn) separateDetails() {
	r := tx.record
	text := cj1.MustMarshal(api.Quoted{Salt: tx.item.Salt, Assessment: r.Assessment, Details: r.Details, BlastRadius: tx.radius})
	r.DetailsDigest, r.Assessment = contract.Digest(text), withoutQuotes(*r.Assessment)
	if r.Details != nil {
		r.Details = detailsWithoutQuotes(*r.Details, r.Code, tx.item.Command.Action().Resource)
	}
	tx.out.Details = append(tx.out.Details, Details{DetailsRef{r.Tenant, r.MissionID, tx.size, r.At}, text})
}

func withoutQuotes(a forecast.Assessment) *forecast.Assessment {
	a.Summary, a.Parts, a.Programs, a.Targets, a.Hazards = "", nil, nil, nil, hazardsWithoutParts(a.Hazards)
	if a.Commands != nil && a.Commands.Rest != nil {
		commands, rest := *a.Commands, *a.Commands.Rest
		rest.Programs, rest.Hazards = nil, hazardsWithoutParts(rest.Hazards)
		a.Commands, commands.Rest = &commands, &rest
	}
	return &a
}

// detailsWithoutQuotes returns a refusal's details without what they quote of the input of an action on resource.
func detailsWithoutQuotes(d api.Details, code api.Code, resource string) *api.Details {
	if (code == api.CodeOutOfScope || code == api.CodeProhibitedOutcome) && d.Value != "" && d.Value != resource {
		d.Value = api.Erased
	}
	d.Part, d.Rules = "", rulesWithoutQuotes(d.Rules)
	return &d
}

// rulesWithoutQuotes returns the Rules of a request without the places that they name.
func rulesWithoutQuotes(rules []string) []string {
	const prefix = "approval_scope:"
	rules = slices.Clone(rules)
	for i, rule := range rules {
		if strings.HasPrefix(rule, prefix) {
			rules[i] = prefix + api.Erased
		}
	}
	return slices.Compact(rules)
}

func hazardsWithoutParts(hazards []forecast.Hazard) []forecast.Hazard {
	hazards = slices.Clone(hazards)
	for i := range hazards {
		hazards[i].Part = ""
	}
	return hazards
}

// renewQuotes gives a request the text of the decision that asks for it again. That has the same input,
// but some classes may leave it out, which must not take it from the approvers.
func (tx *txn) renewQuotes(r *request, d *decision) {
	hides := d.assessment.Summary == "" && r.Summary != "" && r.Summary != api.Erased
	if tx.tenant.Retention != nil && !hides {
		r.Source, r.Summary, r.Hazards = tx.source(), d.assessment.Summary, d.assessment.Hazards
		r.Rules, r.SummaryCut, r.SummaryMasked = d.askedBy, d.assessment.SummaryCut, d.assessment.SummaryMasked
	}
}
