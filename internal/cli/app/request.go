package app

import (
	"maps"
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/cj1"
)

// RequestMismatch says why an approval of r's id would not cover what r shows, or returns "".
// A read is reported by one node and not verified, while the id is what the approver signs.
func RequestMismatch(r *api.RequestView, cluster string) string {
	switch {
	case r.Cluster != cluster:
		return "it is for another cluster"
	case !hasDigest(r.RequestBinding, r.RequestID):
		return "its id is not the digest of its action, agent, cluster and mission"
	case !slices.ContainsFunc(equivalentEncodings(r.Action), func(action map[string]any) bool { return hasDigest(action, r.ActionDigest) }):
		return "the action that it shows does not match the digest that you would sign"
	}
	return ""
}

func hasDigest(value any, digest string) bool {
	text, err := cj1.Marshal(value)
	return err == nil && contract.Digest(text) == digest
}

// equivalentEncodings lists the JSON objects that mean action. Its digest covers the one
// that the agent signed, where an optional field may be absent, empty or null.
func equivalentEncodings(action api.Action) []map[string]any {
	objects := []map[string]any{{"class": action.Class, "resource": action.Resource}}
	for _, field := range []struct {
		name         string
		size         int
		value, empty any
	}{
		{"input_digest", len(action.InputDigest), action.InputDigest, ""},
		{"cost", len(action.Cost), action.Cost, contract.Cost{}},
		{"data", len(action.Data), action.Data, []string{}},
	} {
		for _, object := range objects {
			if field.size > 0 {
				object[field.name] = field.value
				continue
			}
			empty, null := maps.Clone(object), maps.Clone(object)
			empty[field.name], null[field.name] = field.empty, nil
			objects = append(objects, empty, null)
		}
	}
	return objects
}

// InputNotes says how much of the real input the summary shows.
func InputNotes(r *api.RequestView) (notes []Styled) {
	if r.Summary == api.Erased && contract.Digest([]byte(r.Summary)) != r.Action.InputDigest {
		return []Styled{Yellow.Of("The input was erased, and is shown again if the agent asks again. Its digest is " + r.Action.InputDigest + ".")}
	}
	if r.SummaryCut {
		notes = append(notes, Yellow.Of("The input was truncated: an approval also covers the part that is not shown."))
	}
	if r.SummaryMasked {
		notes = append(notes, Yellow.Of("Parts that look like credentials were masked: an approval covers the real text."))
	}
	switch {
	case len(notes) > 0:
		return notes
	case r.Action.InputDigest == "":
		return []Styled{Plain.Of("The action has no input digest.")}
	case contract.Digest([]byte(r.Summary)) == r.Action.InputDigest:
		return []Styled{Plain.Of("This is the whole input: it matches the action's digest.")}
	case r.Summary == "":
		return []Styled{Yellow.Of("The input cannot be shown. Its digest is " + r.Action.InputDigest + ".")}
	}
	return []Styled{Yellow.Of("This is the leader's summary, not the exact input, whose digest is " + r.Action.InputDigest + ".")}
}
