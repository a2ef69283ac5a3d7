package auditcmd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/cli/records"
	"github.com/cain42/cain/internal/config/yamlfile"
)

func argsOf[T any](r *api.Record) T { return records.Decode[T](records.Command(r).Args) }

// commonArgs are the arguments, of any op, that are worth showing in a list.
type commonArgs struct {
	Name, Reason, Status, Resource, Challenge string
	Roles                                     []string
	Cancellation                              contract.Signed
}

// The columns are fixed, so that a followed journal lines up without being read ahead.
const lineFormat = "%-6s %-20s %-12s %-12s %-10s %s"

func printHeader(a *app.App) {
	a.Printf("%s\n", app.Bold.Of(fmt.Sprintf(lineFormat, "INDEX", "TIME", "KIND", "MISSION", "BY", "WHAT")))
}

func printLine(a *app.App, e api.JournalEntry) {
	r := &e.Record
	style := app.Plain
	if r.Code != api.CodeOK {
		style = app.Red
	}
	a.Printf(lineFormat+"\n", fmt.Sprint(e.Index), time.UnixMilli(r.At).UTC().Format(time.RFC3339), r.Kind,
		cmp.Or(r.MissionID, "-"), actorOf(r), style.Of(app.Brief(summary(r), app.PageWidth)))
}

func actorOf(r *api.Record) string {
	if r.Command == nil && r.CommandDigest == nil {
		return "-"
	}
	return cmp.Or(r.Actor, "(admin)")
}

// summary says in one line what a record is about. What CAIN determined comes before
// what a caller wrote, so that a long input cannot push it out of sight.
func summary(r *api.Record) string {
	if text := app.DescribeRecord(r); text != "" {
		return joinWords(text, eventsSummary(r))
	}
	op, args := string(records.Command(r).Op), argsOf[commonArgs](r)
	switch r.Kind {
	case api.KindDecision:
		why := r.AuthorizationID
		if r.Verdict != api.Allow {
			why = string(r.Code)
		}
		return joinWords(string(r.Verdict), why, actionSummary(r))
	case api.KindIntent:
		return "dispatch " + r.AuthorizationID
	case api.KindCharge:
		return joinWords(op, r.AuthorizationID, raisedCharge(r))
	case api.KindRefusal:
		return joinWords(op, "refused:", string(r.Code), r.AuthorizationID, app.DescribeDigest(r))
	case api.KindVersion, api.KindProposal:
		version := records.Decode[api.InstallResult](r.Result)
		return joinWords(op, fmt.Sprintf("version %d", version.Seq), string(version.Classification), eventsSummary(r))
	case api.KindCancellation:
		args.Reason = records.Decode[commonArgs](args.Cancellation.Body).Reason
	case api.KindApproval:
		args.Name = shortDigest(r.RequestID)
	case api.KindIdentity:
		if overlap := argsOf[api.RotateArgs](r).OverlapMS; overlap > 0 {
			args.Name += ", whose old key works for " + yamlfile.FormatDuration(overlap)
		}
	}
	return joinWords(op, r.AuthorizationID, args.Status, args.Name, strings.Join(args.Roles, ","), eventsSummary(r),
		args.Resource, quoted(args.Reason), quoted(args.Challenge))
}

func actionSummary(r *api.Record) string {
	action := argsOf[api.AdmitArgs](r).Action
	if r.Assessment != nil && r.Assessment.Summary != "" && action.Class == contract.ClassExec {
		return action.Class + " " + r.Assessment.Summary
	}
	return cmp.Or(app.DescribeDigest(r), action.Class+" "+action.Resource)
}

func eventsSummary(r *api.Record) string {
	switch len(r.Events) {
	case 0:
		return ""
	case 1:
		return "[" + eventSummary(r.Events[0]) + "]"
	}
	return fmt.Sprintf("[%s, and %d more]", eventSummary(r.Events[0]), len(r.Events)-1)
}

func eventSummary(e api.Event) string {
	return joinWords(string(e.Type), cmp.Or(shortDigest(e.ID), e.MissionID), string(e.Status), e.Cause)
}

// shortDigest gives a digest as 'cainctl approvals' does, and other text as it is.
func shortDigest(text string) string {
	if contract.ValidDigest(text) {
		return strings.TrimPrefix(text, "sha256:")[:12]
	}
	return text
}

func joinWords(parts ...string) string { return strings.Join(nonEmpty(parts), " ") }

func join(parts []string) string { return strings.Join(nonEmpty(parts), ", ") }

func nonEmpty(parts []string) []string {
	return slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" })
}

func quoted(text string) string {
	if text == "" {
		return ""
	}
	return fmt.Sprintf("%q", text)
}

func plural(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
