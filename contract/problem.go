package contract

import "fmt"

// A Fault is a stable code for what is wrong with a value. The journal stores
// the code; Error gives the message.
type Fault string

const (
	faultMissing       Fault = "MISSING"
	faultUnknownField  Fault = "UNKNOWN_FIELD"
	faultForm          Fault = "WRONG_FORM"
	faultName          Fault = "BAD_NAME"
	faultDigest        Fault = "BAD_DIGEST"
	faultRange         Fault = "OUT_OF_RANGE"
	faultTooLong       Fault = "TOO_LONG"
	faultOrder         Fault = "NOT_SORTED"
	faultRepeated      Fault = "REPEATED"
	faultScheme        Fault = "BAD_SCHEME"
	faultRelative      Fault = "RELATIVE_PATH"
	faultSegment       Fault = "BAD_SEGMENT"
	faultCharacter     Fault = "BAD_CHARACTER"
	faultHost          Fault = "BAD_HOST"
	faultQuery         Fault = "HAS_QUERY"
	faultWildcard      Fault = "BAD_WILDCARD"
	faultSelector      Fault = "BAD_SELECTOR"
	faultEffect        Fault = "UNKNOWN_EFFECT"
	faultHazard        Fault = "UNKNOWN_HAZARD"
	faultCommand       Fault = "BAD_COMMAND"
	faultExemption     Fault = "BAD_EXEMPTION"
	faultWords         Fault = "BAD_WORDS"
	faultRisk          Fault = "UNKNOWN_RISK"
	faultProhibitsRisk Fault = "RISK_PROHIBITED"
	faultDimension     Fault = "UNKNOWN_DIMENSION"
	faultNoWindow      Fault = "HAS_NO_WINDOW"
	faultWindow        Fault = "UNKNOWN_WINDOW"
	faultOffset        Fault = "BAD_OFFSET"
	faultTimeout       Fault = "BAD_TIMEOUT"
	faultSeverity      Fault = "UNKNOWN_SEVERITY"
	faultFailurePolicy Fault = "UNKNOWN_FAILURE_POLICY"
	faultProhibited    Fault = "CRITERION_PROHIBITED"
	faultSelf          Fault = "DEPENDS_ON_ITSELF"
	faultStepOrder     Fault = "BAD_STEP_ORDER"
	faultNotHuman      Fault = "NOT_A_HUMAN"

	faultApproverAndGroup Fault = "APPROVER_AND_GROUP"
	faultGroupSize        Fault = "GROUPS_TOO_LARGE"
	faultCount            Fault = "BAD_COUNT"
)

var faultText = map[Fault]string{
	faultApproverAndGroup: "is the approver of a rule that also has any_of; write two rules to need both",
	faultGroupSize:        "has more than 256 names, counted over all rules",
	faultCount:            "is not between 1 and the number of people in any_of",

	faultMissing:       "is missing",
	faultUnknownField:  "is not a known field",
	faultForm:          "has the wrong type, or a missing, null or unknown part",
	faultName:          "is not a name: use up to 64 of a-z, 0-9, '.', '_' and '-', starting with a letter or digit",
	faultDigest:        `is not a digest: use "sha256:" and 64 lower-case hex digits`,
	faultRange:         "is negative or too large",
	faultTooLong:       "is too long",
	faultOrder:         "is out of order: lists are sorted by bytes",
	faultRepeated:      "appears twice",
	faultScheme:        "does not start with a scheme, such as file: or net:",
	faultRelative:      "is not an absolute path",
	faultSegment:       `has an empty, "." or ".." segment`,
	faultCharacter:     "contains a control character or invalid UTF-8",
	faultHost:          "does not name a plain lower-case host",
	faultQuery:         "has a query, a fragment or a bad percent escape",
	faultWildcard:      `has a misplaced wildcard: a segment has one "*" at most, and "**" stands alone (and last, in a scope)`,
	faultSelector:      "is not a selector: use *, never, class:, effect:, program:, command:, hazard:, risk:, resource:, write: or cost:<dimension>>=<n>",
	faultEffect:        "names an unknown effect",
	faultHazard:        "names an unknown hazard",
	faultCommand:       "is not a program's name, without a folder, and words with one space between them, in up to 256 bytes",
	faultExemption:     "is not an exemption: use command:, line: or resource:",
	faultWords:         "is not a program and its arguments, with one space between them and single quotes only where they are needed",
	faultRisk:          "is not risk:medium, risk:high or risk:critical",
	faultProhibitsRisk: "belongs in required_approvals: a level of risk can ask a person, and only the forecast policy denies by it",
	faultDimension:     "names an unknown cost dimension",
	faultNoWindow:      "counts what exists at one time, so it has no window: put it in the budget",
	faultWindow:        "is not for an hour, day, week or month",
	faultOffset:        "has an offset that is not whole minutes within its hour or day or, for a week or month, above -24h and below 48h",
	faultTimeout:       "is not between a second and 30 days, in milliseconds",
	faultSeverity:      "is not LOW, MEDIUM, HIGH or CRITICAL",
	faultFailurePolicy: "is not ABORT, PAUSE or CONTINUE",
	faultProhibited:    "is both a success criterion and a prohibited outcome",
	faultSelf:          "is the mission itself",
	faultStepOrder:     "is not a step of the plan, or waits for itself",
	faultNotHuman:      "is not a registered identity with the human role",
}

// Error returns the message for the code.
func (f Fault) Error() string {
	if text, ok := faultText[f]; ok {
		return text
	}
	return string(f)
}

// A Problem is one thing that is wrong with a mission or a plan.
type Problem struct {
	Field string // as in the JSON, such as "resource_scope" or "budget.max_tokens"
	Value string // the offending member or value, if there is one
	Fault Fault
}

// Error names the field, any value, and what is wrong with it.
func (p Problem) Error() string {
	if p.Value == "" {
		return fmt.Sprintf("%s %s", p.Field, p.Fault.Error())
	}
	return fmt.Sprintf("%s: %.200q %s", p.Field, p.Value, p.Fault.Error())
}

// problems collects the results of checks, each of which gives "" for "fine".
type problems []Problem

func (ps *problems) add(field, value string, fault Fault) {
	if fault != "" {
		*ps = append(*ps, Problem{field, value, fault})
	}
}

func unless(ok bool, fault Fault) Fault {
	if ok {
		return ""
	}
	return fault
}

// asError keeps an empty Fault from becoming a non-nil error.
func (f Fault) asError() error {
	if f == "" {
		return nil
	}
	return f
}
