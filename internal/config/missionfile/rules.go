package missionfile

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/yamlfile"
)

var (
	severities        = []contract.Severity{contract.SeverityLow, contract.SeverityMedium, contract.SeverityHigh, contract.SeverityCritical}
	selectorKinds     = []string{"class", "effect", "program", "command", "hazard", "risk", "resource", "write", "change", "cost"}
	prohibitionFields = []string{"id", "severity"}
	approvalFields    = []string{"when", "approver", "any_of", "count"}
)

// ruleFields reads a rule that is a mapping, or just its first field's value.
func ruleFields(item *yamlfile.Node, known []string) map[string]*yamlfile.Node {
	if !item.IsMapping() {
		return map[string]*yamlfile.Node{known[0]: item}
	}
	return item.Fields(known...)
}

func (r *reader) readProhibitions() {
	seen := map[string]contract.Severity{}
	for _, item := range r.fields["prohibited_outcomes"].Items() {
		fields := ruleFields(item, prohibitionFields)
		p := contract.Prohibition{
			ID:       required(item, fields, "id", r.parseOutcome),
			Severity: yamlfile.Value(fields["severity"], yamlfile.OneOf(severities...), contract.SeverityHigh),
		}
		if earlier, repeated := seen[p.ID]; repeated && earlier != p.Severity {
			item.Errorf("%.100q is listed as both %s and %s; keep one", p.ID, earlier, p.Severity)
		} else if p.ID != "" {
			seen[p.ID] = p.Severity
			r.mission.ProhibitedOutcomes = append(r.mission.ProhibitedOutcomes, p)
		}
	}
}

func (r *reader) readApprovals() {
	for _, item := range r.fields["required_approvals"].Items() {
		fields := ruleFields(item, approvalFields)
		a := contract.RequiredApproval{
			When:     required(item, fields, "when", r.parseSelector),
			Approver: yamlfile.Value(fields["approver"], parseName, r.mission.Principal),
		}
		if readGroup(fields, &a) && a.When != "" {
			r.mission.RequiredApprovals = append(r.mission.RequiredApprovals, a)
		}
	}
}

// readGroup reads a rule's any_of and count, and reports whether they are valid.
func readGroup(fields map[string]*yamlfile.Node, a *contract.RequiredApproval) bool {
	group, count := fields["any_of"], fields["count"]
	if group == nil {
		if count != nil {
			count.Errorf("needs any_of, the people to choose from")
		}
		return count == nil
	}
	var names []string
	for _, item := range group.Items() {
		name := yamlfile.Value(item, parseName, "")
		if name == "" {
			return false
		}
		names = append(names, name)
	}
	a.Approver, a.AnyOf = "", contract.GroupOf(names...)
	size := int64(len(a.AnyOf.Names()))
	switch {
	case fields["approver"] != nil:
		group.Errorf("cannot stand beside approver; write two rules to need both")
		return false
	case size == 0:
		group.Errorf("names nobody; write it as [ann, bob]")
		return false
	}
	a.Count = yamlfile.Value(count, func(text string) (int64, error) {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil || n < 1 || n > size {
			return 0, fmt.Errorf("is not a number from 1 to %d, the number of people in any_of", size)
		}
		return n, nil
	}, 0)
	return true
}

func (r *reader) parseOutcome(text string) (string, error) {
	if contract.ValidName(text) {
		return text, nil
	}
	return r.parseSelector(text)
}

func (r *reader) parseSelector(text string) (string, error) {
	if err := checkVisible(text); err != nil {
		return "", err
	}
	kind, rest, hasRest := strings.Cut(text, ":")
	var err error
	switch contract.SelectorKind(kind) {
	case contract.SelectResource, contract.SelectWrite, contract.SelectChange:
		rest, err = r.resolveResource(rest)
	case contract.SelectCost:
		rest, err = parseThreshold(rest)
	case contract.SelectEffect:
		rest, err = parseMember("effect", rest, contract.Effects())
	case contract.SelectHazard:
		rest, err = parseMember("hazard", rest, contract.Hazards())
	case contract.SelectCommand:
		rest = strings.Join(strings.Fields(rest), " ")
	case contract.SelectRisk:
		rest = strings.ToLower(rest)
	case contract.SelectProgram:
		if words := strings.Fields(rest); len(words) > 2 || len(words) == 2 && words[1][0] == '-' {
			err = fmt.Errorf("has a space; did you mean %.100q?", "command:"+strings.Join(words, " "))
		} else if len(words) == 2 {
			err = fmt.Errorf("has a space; did you mean %.100q?", "program:"+words[0]+"."+words[1])
		}
	case contract.SelectClass, contract.SelectAll, contract.SelectNever:
	default:
		if near := yamlfile.Nearest(kind, selectorKinds); near != "" && hasRest {
			err = fmt.Errorf("is not a selector; did you mean %.100q?", near+":"+rest)
		}
	}
	if err != nil {
		return "", err
	}
	if hasRest {
		text = kind + ":" + rest
	}
	_, err = contract.ParseSelector(text)
	return text, err
}

func parseMember(what, text string, known []string) (string, error) {
	member, err := yamlfile.OneOf(known...)(text)
	if err != nil {
		return "", errors.New("names an unknown " + what + yamlfile.Suggest(text, known))
	}
	return member, nil
}

// parseThreshold turns "cost>=$50" into "cost_micros>=50000000". Amounts are whole numbers, so "cost>$50" is "cost_micros>=50000001".
func parseThreshold(text string) (string, error) {
	name, amount, ok := strings.Cut(text, ">")
	if !ok {
		return "", errors.New("has no > or >=; write it as cost:tokens>=100k")
	}
	amount, inclusive := strings.CutPrefix(amount, "=")
	name = strings.TrimSpace(name)
	for d := range contract.Dimensions {
		if key := strings.TrimPrefix(name, "max_"); d.IsCost() && (key == d.CostName() || key == costName(d)) {
			n, err := amountParser(d, key == d.CostName())(strings.TrimSpace(amount))
			if err != nil {
				return "", fmt.Errorf("has an amount that %w", err)
			}
			if !inclusive {
				n++
			}
			// The contract accepts both of a dimension's names; the one written is kept.
			return fmt.Sprintf("%s%s>=%d", strings.TrimSuffix(name, key), d.CostName(), n), nil
		}
	}
	return "", errors.New("names an unknown cost" + yamlfile.Suggest(name, costFields()))
}

// FormatSelector writes a selector as a file has it, with a threshold in its human-readable unit.
func FormatSelector(text string) string {
	if s, err := contract.ParseSelector(text); err == nil && s.Kind == contract.SelectCost {
		name := strings.TrimPrefix(BudgetName(s.Dimension), "max_")
		if s.AtLeast > 100 && s.AtLeast%100 == 1 {
			return "cost:" + name + ">" + FormatAmount(s.Dimension, s.AtLeast-1)
		}
		return "cost:" + name + ">=" + FormatAmount(s.Dimension, s.AtLeast)
	}
	return text
}
