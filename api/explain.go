package api

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/cain42/cain/contract"
)

// explain returns the message for a code, in the form "what happened; what to do next".
// Whatever a caller wrote is quoted, so a message is safe to print.
func explain(code Code, d *Details) string {
	if d == nil {
		d = &Details{}
	}
	text, ok := messages[code]
	if !ok {
		return fmt.Sprintf("refused with the code %q", string(code))
	}
	if special, ok := messagesByCause[causeOf{code, causeFor(code, d)}]; ok {
		text = special
	}
	if !strings.Contains(text, "{") {
		return text
	}
	return strings.NewReplacer(
		"{field}", d.Field, "{budget}", budgetName(d), "{rule}", quote(d.Rule), "{value}", quote(d.Value), "{cause}", lowerWords(d.Cause),
		"{holder}", holder(d.Holder), "{names}", quoteAll(d.Names), "{seq}", fmt.Sprint(d.Seq),
		"{rules}", askedBy(d.Rules), "{part}", part(d.Part), "{usage}", usage(d), "{bp}", basisPoints(d), "{remedy}", remedy(d),
		"{problem}", contract.Problem{Field: strings.Trim(quote(d.Field), `"`), Value: d.Value, Fault: contract.Fault(d.Cause)}.Error(),
	).Replace(text)
}

// causeFor returns the cause that selects the message. Any use of a resource that is not a
// plain read has the cause CHANGE, which describes only files and notes.
func causeFor(code Code, d *Details) string {
	if code != CodeOutOfScope || d.Cause != "CHANGE" {
		return d.Cause
	}
	switch scheme, _, _ := strings.Cut(d.Value, ":"); scheme {
	case "file", "memory":
		return d.Cause
	case "net":
		return "CONNECT"
	}
	return "USE"
}

func quote(s string) string { return fmt.Sprintf("%.300q", s) }

func quoteAll(list []string) string {
	const shown = 8
	var quoted []string
	for _, s := range list[:min(len(list), shown)] {
		quoted = append(quoted, quote(s))
	}
	if len(list) > shown {
		quoted = append(quoted, fmt.Sprintf("%d more", len(list)-shown))
	}
	return strings.Join(quoted, ", ")
}

func askedBy(rules []string) string {
	if len(rules) == 0 {
		return ""
	}
	return ", because of " + quoteAll(rules)
}

func lowerWords(code string) string { return strings.ToLower(strings.ReplaceAll(code, "_", " ")) }

func part(text string) string {
	if text == "" {
		return "the action"
	}
	return quote(text)
}

func holder(h string) string {
	kind, name, named := strings.Cut(cmp.Or(h, "mission"), ":")
	switch {
	case !named:
		return "the " + kind
	case kind == "grant":
		return "the grant of " + quote(name)
	}
	return kind + " " + quote(name)
}

func usage(d *Details) string {
	if d.Usage == nil {
		return ""
	}
	u := d.Usage
	return fmt.Sprintf("%s used, %s held and %s requested, of %s%s", amount(d, u.Used), amount(d, u.Held), amount(d, d.Requested), amount(d, u.Limit), window(d.Limit))
}

// budgetName drops the unit from the name of money, whose amounts are given in dollars.
func budgetName(d *Details) string { return strings.TrimSuffix(d.Field, "_micros") }

func amount(d *Details, n int64) string {
	if d.Field != contract.MaxCostMicros.String() {
		return fmt.Sprint(n)
	}
	// Cents are always shown, and smaller digits if there are any.
	return fmt.Sprintf("$%d.%02d", n/1e6, n%1e6/1e4) + strings.TrimRight(fmt.Sprintf("%04d", n%1e4), "0")
}

func window(l *Limit) string {
	switch {
	case l == nil:
		return ""
	case l.Window() == "":
		return "/" + (time.Duration(l.WindowMS) * time.Millisecond).String()
	}
	return "/" + string(l.Window())
}

func basisPoints(d *Details) string {
	if d.Usage == nil {
		return ""
	}
	return fmt.Sprintf("%d bp (limit %d)", d.Requested, d.Usage.Limit)
}

// remedy names whoever can loosen the rule that refused.
func remedy(d *Details) string {
	kind, _, _ := strings.Cut(d.Holder, ":")
	switch {
	case d.RetryAt != 0 && d.Limit != nil:
		return "try again at " + time.UnixMilli(d.RetryAt).UTC().Format(time.RFC3339) + ", when the limit's " + string(cmp.Or(d.Limit.Window(), "window")) + " ends"
	case d.RetryAt != 0:
		return "try again at " + time.UnixMilli(d.RetryAt).UTC().Format(time.RFC3339)
	case d.Field == contract.MaxConcurrency.String() && d.Usage != nil && d.Usage.Limit > 0:
		return "wait for a running action to end"
	case kind == "grant" || kind == "tenant" || kind == "agent":
		return "ask an operator to change it"
	case kind == "delegation":
		return "ask the delegating agent for a wider delegation"
	case kind == "step":
		return "ask for the plan to be amended"
	}
	return "ask the mission's principal to approve a wider version"
}

// explainRetraction returns what to add to the message of a success, if a retracted fact still holds.
func explainRetraction(result []byte) string {
	var r RetractResult
	if json.Unmarshal(result, &r) != nil || len(r.StillHolds) == 0 {
		return ""
	}
	if f := r.StillHolds[0]; f.MissionID == "" {
		return fmt.Sprintf(", but %s still holds in the mission, because %s asserted it for the whole tenant", quote(f.Name), quote(f.AssertedBy))
	}
	var missions []string
	for _, f := range r.StillHolds {
		missions = append(missions, f.MissionID)
	}
	return fmt.Sprintf(", but %s still holds in the missions where it was asserted separately: %s", quote(r.StillHolds[0].Name), quoteAll(missions))
}
