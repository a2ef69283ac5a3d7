package auditcmd

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/cli/forecastcmd"
	"github.com/cain42/cain/internal/cli/records"
	"github.com/cain42/cain/internal/config/missionfile"
	"github.com/cain42/cain/internal/config/policyfile"
	"github.com/cain42/cain/internal/config/yamlfile"
	"github.com/cain42/cain/internal/enforce/remedy"
)

// An explanation is one decision, with the related records before and after it.
type explanation struct {
	Decision api.JournalEntry `json:"decision"`
	// Message explains a denial: the rule, and the next step.
	Message string `json:"message,omitzero"`
	// Related are the other records about its authorization or its request for
	// approval, in order. Of consecutive lease extensions, only the last is kept.
	Related []api.JournalEntry `json:"related"`
	// State is the action's current state: DENIED, ADMITTED, DISPATCHED, an outcome's
	// status, or the type of the last event that affected it.
	State     string        `json:"state"`
	Certified certification `json:"certified"`
}

// The states that are neither an outcome's status nor an event's type.
const (
	stateDenied     = "DENIED"
	stateAdmitted   = "ADMITTED"
	stateDispatched = "DISPATCHED"
)

var eventDescriptions = map[api.EventType]string{
	api.EventAdmissionVoid:    "voided before dispatch, and its hold released",
	api.EventAdmissionExpired: "not dispatched in time, and its hold released",
	api.EventLeaseLapsed:      "its lease expired with no report, so whether it ran is unknown",
	api.EventWrittenOff:       "written off with no report, and still charged",
	api.EventQuarantined:      "the note was quarantined",
	api.EventRequestClosed:    "the request for approval was closed",
}

var stateDescriptions = map[string]string{
	stateDenied:                  "nothing was charged, and it was not authorized to run",
	stateAdmitted:                "not dispatched so far",
	stateDispatched:              "no outcome so far: it may be running",
	string(api.EventLeaseLapsed): "unknown, and still charged; a human settles it with 'cainctl reconcile'",
}

// events lists those of r that are about the decision's action or request.
func (s *explanation) events(r *api.Record) []api.Event {
	d := &s.Decision.Record
	return slices.DeleteFunc(slices.Clone(r.Events), func(e api.Event) bool {
		id := d.AuthorizationID
		if e.Type == api.EventRequestClosed {
			id = d.RequestID
		}
		return eventDescriptions[e.Type] == "" || e.MissionID != d.MissionID || e.ID != id
	})
}

func (s *explanation) state() string {
	if s.Decision.Record.Verdict != api.Allow {
		return stateDenied
	}
	state := stateAdmitted
	for _, e := range s.Related {
		switch r := &e.Record; r.Kind {
		case api.KindIntent:
			state = stateDispatched
		case api.KindOutcome:
			if r.AuthorizationID == s.Decision.Record.AuthorizationID {
				state = argsOf[commonArgs](r).Status
			}
		}
		for _, event := range s.events(&e.Record) {
			if event.Type != api.EventQuarantined && event.Type != api.EventRequestClosed {
				state = string(event.Type)
			}
		}
	}
	return state
}

func (s *explanation) print(a *app.App) {
	r := &s.Decision.Record
	verdict := app.Green.Of("ALLOW " + r.AuthorizationID)
	if r.Verdict != api.Allow {
		verdict = app.Red.Of("DENY " + string(r.Code))
	}
	a.Printf("%s, record %d, %s\n", verdict, s.Decision.Index, yamlfile.FormatTime(r.At))
	a.Field("Why", s.Message)
	if d := r.Details; d != nil && d.Field != "" {
		a.Field("Rule", join([]string{joinWords(d.Field, d.Rule), prefixed("set by ", d.Holder)}))
	}
	if d := r.Details; d != nil && r.Code == api.CodeApprovalRequired && r.Assessment != nil {
		a.Field("Rule", remedy.Rules(d.Rules))
		if !r.DetailsErased {
			a.Field("Always", remedy.Always(remedy.RequestOf(argsOf[api.AdmitArgs](r), r.Assessment, d.Rules)))
		}
	}
	printRequest(a, r)
	printAssessment(a, r.Assessment)
	a.Field("Stakes", r.DescribeStakes())
	printBudgets(a, r)
	a.Printf("\n")
	if r.Forecast == nil || r.Gate == nil {
		a.Field("Forecast", "none: it was refused before one was made")
	} else {
		forecastcmd.PrintForecast(a, r.Forecast)
		a.Field("Risk", string(r.Forecast.Risk()))
		a.Field("Exempt", r.Exempted.Describe())
		a.Field("Gate", describeGate(r.Gate))
		a.Field("Policy", r.Forecast.StateVersion.ForecastPolicyVersion+", "+shortDigest(r.PolicyDigest))
	}
	a.Printf("\n")
	a.Field("Request", shortDigest(r.RequestID))
	for _, e := range s.Related {
		s.printRelated(a, e)
	}
	a.Field("State", joinWords(s.State, prefixed("- ", stateDescriptions[s.State])))
	a.Field("Certified by", s.Certified.String())
}

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

func printRequest(a *app.App, r *api.Record) {
	args := argsOf[api.AdmitArgs](r)
	a.Field("Asked by", r.Actor)
	a.Field("Action", cmp.Or(app.DescribeDigest(r), args.Action.Class+" on "+args.Action.Resource))
	mission := []string{cmp.Or(args.MissionID, r.MissionID)}
	if r.ContractSeq > 0 {
		mission = append(mission, fmt.Sprintf("version %d (%s)", r.ContractSeq, shortDigest(r.MissionDigest)), prefixed("step ", r.Step))
	}
	a.Field("Mission", join(mission))
	a.Field("Data", join(args.Action.Data))
	a.Field("Executor", args.Executor)
	var context []string
	for _, key := range slices.Sorted(maps.Keys(args.Context)) {
		context = append(context, key+"="+quoted(args.Context[key]))
	}
	a.Field("Context", join(context))
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func printAssessment(a *app.App, s *forecast.Assessment) {
	if s == nil {
		return
	}
	a.Field("Input", s.Summary)
	a.Field("  shown", join([]string{when(s.SummaryCut, "only in part"), when(s.SummaryMasked, "with credentials masked")}))
	a.Field("Effects", joinWords(join(s.Effects), when(s.Irreversible, "(irreversible)"), when(s.Opaque, "(opaque)"), s.Reason))
	a.Field("Hazards", forecast.DescribeHazards(s.Hazards))
	a.Field("Programs", join(s.Programs))
	var targets []string
	for _, t := range s.Targets {
		targets = append(targets, joinWords(strings.ToLower(string(t.Access)), t.Pattern, when(t.Unresolved, "(known only at run time)")))
	}
	a.Field("Targets", join(targets))
	if s.ScoreBP != nil {
		a.Field("Note's score", joinWords(policyfile.Percent(*s.ScoreBP), when(s.Quarantine, "(quarantine)")))
	}
}

// amount formats n in the unit of the budget dimension called name.
func amount(name string, n int64) string {
	if d, ok := contract.ParseDimension(name); ok {
		return missionfile.FormatAmount(d, n)
	}
	return policyfile.Points(n)
}

func budgetName(name string) string {
	if d, ok := contract.ParseDimension(name); ok {
		return strings.TrimPrefix(missionfile.BudgetName(d), "max_")
	}
	return name
}

func printBudgets(a *app.App, r *api.Record) {
	var rows [][]any
	for _, name := range slices.Sorted(maps.Keys(r.BudgetBefore)) {
		before, charge := r.BudgetBefore[name], r.Charge[name]
		if name == "autonomy" && r.Gate != nil {
			charge = r.Gate.SpendBP
		}
		rows = append(rows, []any{budgetName(name), amount(name, before.Used), amount(name, before.Held), amount(name, before.Limit), amount(name, charge)})
	}
	last := "CHARGED"
	if r.Verdict != api.Allow {
		last = "ASKED, NOT CHARGED"
	}
	if len(rows) > 0 {
		a.Printf("\n")
		a.Table([]string{"BUDGET BEFORE", "USED", "HELD", "LIMIT", last}, rows)
	}
}

func describeGate(g *forecast.Verdict) string {
	if g.Finding == forecast.Allowed {
		return "passed"
	}
	text := g.Finding
	if g.Dimension != "" {
		text += fmt.Sprintf(": %s at %s, against a limit of %s", g.Dimension, policyfile.Percent(g.ValueBP), policyfile.Percent(g.LimitBP))
	}
	return joinWords(text, when(g.Code != g.Finding, "(only observed: the policy did not enforce it)"))
}

func (s *explanation) printRelated(a *app.App, e api.JournalEntry) {
	r, d := &e.Record, &s.Decision.Record
	step := func(label string, parts ...string) {
		a.Field(label, fmt.Sprintf("%s, record %d: %s", yamlfile.FormatTime(r.At), e.Index, joinWords(parts...)))
	}
	op, args := records.Command(r).Op, argsOf[commonArgs](r)
	switch {
	case !about(d, r):
	case r.Kind == api.KindRefusal:
		step("Refused", string(op), "by", r.Actor+",", string(r.Code))
	case r.Kind == api.KindDecision:
		step("Asked", string(r.Verdict), r.AuthorizationID, when(r.Code != api.CodeOK, string(r.Code)))
	case op == api.OpActionApprove:
		step("Approved", "by", r.Actor, quoted(args.Reason))
	case op == api.OpActionReject:
		step("Rejected", "by", r.Actor, quoted(args.Reason))
	case r.Kind == api.KindIntent:
		step("Dispatched", "by", r.Actor)
	case r.Kind == api.KindLease:
		step("Extended", "by", r.Actor)
	case r.Kind == api.KindCharge:
		step("Charged", raisedCharge(r)+",", "by", r.Actor)
	case r.Kind == api.KindOutcome:
		step("Outcome", args.Status+",", when(op == api.OpReconcile, "reconciled"), when(op != api.OpReconcile, "reported"), "by", r.Actor, quoted(args.Reason))
		printOutcome(a, r)
	}
	for _, event := range s.events(r) {
		step("Then", eventDescriptions[event.Type], when(event.Cause != "", "("+event.Cause+")"))
	}
}

func raisedCharge(r *api.Record) string {
	name := contract.MaxBytesEgress.String()
	return budgetName(name) + " " + amount(name, r.Charge[name]) + " in all"
}

func printOutcome(a *app.App, r *api.Record) {
	if o := argsOf[api.OutcomeArgs](r).Observation; o != nil {
		a.Field("  observed", join([]string{join(o.Effects), plural(int64(len(o.Changed)), "changed resource"), when(o.Truncated, "incomplete")}))
	}
	if c := argsOf[api.OutcomeArgs](r).Confinement; c != nil {
		a.Field("  confinement", c.Mechanism+when(len(c.Enforced) > 0, ": "+join(c.Enforced)))
	}
	result := records.Decode[api.OutcomeResult](r.Result)
	e := result.PredictionError
	score := []string{string(e.Class), "divergence " + string(e.Divergence)}
	if e.BrierBP != nil {
		score = append(score, fmt.Sprintf("Brier score %.4f", float64(*e.BrierBP)/forecast.Whole))
	}
	a.Field("  prediction", join(score))
	a.Field("  violations", join(result.Violations))
	var charges []string
	for _, name := range slices.Sorted(maps.Keys(r.Charge)) {
		charges = append(charges, budgetName(name)+" "+amount(name, r.Charge[name]))
	}
	a.Field("  final charge", join(charges))
	if result.MissionStatus != api.MissionActive {
		a.Field("  mission", string(result.MissionStatus))
	}
}

// about reports whether r itself concerns the authorization or the request of the decision d.
func about(d, r *api.Record) bool {
	return r.MissionID == d.MissionID && (d.AuthorizationID != "" && r.AuthorizationID == d.AuthorizationID ||
		d.RequestID != "" && r.RequestID == d.RequestID)
}
