package auditcmd

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/yamlfile"
	"github.com/cain42/cain/internal/report"
)

const reportHelp = `

An action belongs to the time of its decision, and counts with what it is charged
now. A MONTH is 2030-03, "March 2030", March, this or last. A TIME is a duration
before now (2h, 7d), today, yesterday, or a date. Both are in --zone.

The report comes from one node, unverified. With --from it comes from exports and
archives, which are verified first, and needs no cluster.`

// Report returns "cainctl report".
func Report(a *app.App) *cobra.Command {
	return app.Group("report", "Report what agents did and spent, and who approved it",
		`  cainctl report spend --by agent,day
  cainctl report actions --class refund --over '$100' --month March`,
		reportCommand(a, &reportOptions{spend: true}, &cobra.Command{
			Use:   "spend",
			Short: "Sum what actions were charged",
			Long:  "Sum what the actions that meet every filter were charged, in groups." + reportHelp,
			Example: `  cainctl report spend --by agent,day
  cainctl report spend --by mission --month last --zone Europe/Berlin --csv
  cainctl report spend --by month --from archive/*/default.jsonl.gz journal.jsonl`,
		}),
		reportCommand(a, &reportOptions{}, &cobra.Command{
			Use:   "actions",
			Short: "List actions, with their cost and who approved them",
			Long:  "List the allowed actions that meet every filter, or with --by count them.\n--status denied gives the denials instead." + reportHelp,
			Example: `  cainctl report actions --class refund --over '$100' --month March
  cainctl report actions --approver alice --since 7d --csv
  cainctl report actions --status denied --by agent,class`,
		}))
}

type reportOptions struct {
	spend, csv bool
	// text has the filters that are names, as they were typed.
	text                            api.ReportQuery
	since, until, month, over, upTo string
	from                            []string
	trust                           string
}

func reportCommand(a *app.App, o *reportOptions, cmd *cobra.Command) *cobra.Command {
	flags := cmd.Flags()
	var by []string
	if o.spend {
		by = []string{"agent"}
	}
	flags.StringSliceVar(&o.text.By, "by", by, "group by `KEYS`: "+strings.Join(report.Keys(), ", "))
	flags.StringVar(&o.month, "month", "", "only this `MONTH`")
	flags.StringVar(&o.since, "since", "", "only from this `TIME` on")
	flags.StringVar(&o.until, "until", "", "only before this `TIME`")
	flags.StringVar(&o.text.Zone, "zone", "UTC", "the time `ZONE`, such as Europe/Berlin or +01:00")
	flags.StringVarP(&o.text.Mission, "mission", "m", "", "only the mission `ID`")
	flags.StringVar(&o.text.Agent, "agent", "", "only the agent `NAME`, with its delegates and credentials")
	flags.StringVar(&o.text.Credential, "credential", "", "only the credential or delegation `NAME`")
	flags.StringVar(&o.text.Class, "class", "", "only this `CLASS` of action")
	flags.StringVar(&o.text.Approver, "approver", "", "only what the person `NAME` approved")
	flags.StringVar(&o.text.Status, "status", "", "only this `STATUS`, such as succeeded, failed, unknown or denied")
	flags.StringVar(&o.over, "over", "", "only actions that cost more than `AMOUNT`, such as '$100'")
	flags.StringVar(&o.upTo, "up-to", "", "only actions that cost at most `AMOUNT`")
	flags.BoolVar(&o.csv, "csv", false, "print CSV")
	flags.StringArrayVar(&o.from, "from", nil, "read this export or archive `FILE`, and any that follow, in place of the cluster")
	flags.StringVar(&o.trust, "trust", "", "with --from, the cluster's trust.json `FILE` (default: the profile's)")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(o.from) > 0 { // a shell's pattern gives further files as arguments
			return nil
		}
		return app.Args()(cmd, args)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		o.from = append(o.from, args...)
		// An unset shell variable must not quietly widen a report, and an unquoted $1 is one.
		if err := refuseEmpty(cmd, "month", "since", "until", "zone", "mission", "agent", "credential", "class", "approver", "status", "over", "up-to", "trust"); err != nil {
			return err
		}
		switch {
		case o.csv && a.JSON:
			return app.Usagef("pass only one of --csv and --json")
		case o.month != "" && o.since+o.until != "":
			return app.Usagef("pass --month, or --since and --until, but not both")
		case o.trust != "" && len(o.from) == 0:
			return app.Usagef("--trust is for the files that --from names")
		}
		return o.run(cmd.Context(), a)
	}
	return cmd
}

// query parses the flags, with times relative to now.
func (o *reportOptions) query(now int64) (q api.ReportQuery, zone *time.Location, err error) {
	q = api.ReportQuery{Totals: o.spend, Zone: strings.TrimSpace(o.text.Zone), Mission: fold(o.text.Mission), Agent: fold(o.text.Agent),
		Credential: fold(o.text.Credential), Class: fold(o.text.Class), Approver: fold(o.text.Approver)}
	if zone, err = report.Zone(q.Zone); err != nil {
		return q, nil, app.Usagef("%w", err)
	}
	var errs [6]error
	for _, text := range o.text.By {
		key, err := choose("--by", text, report.Keys()...)
		q.By, errs[0] = append(q.By, key), cmp.Or(errs[0], err)
	}
	if status := fold(o.text.Status); status == "denied" || status == "deny" {
		q.Status = report.Denied
	} else {
		q.Status, errs[1] = choose("--status", status, report.Statuses()...)
	}
	q.Since, errs[2] = app.ParseTime("--since", o.since, now, zone)
	q.Until, errs[3] = app.ParseTime("--until", o.until, now, zone)
	if o.month != "" {
		q.Since, q.Until, errs[2] = report.Month(o.month, time.UnixMilli(now).In(zone))
	}
	q.MinCostMicros, errs[4] = justAbove("--over", o.over)
	q.CostBelowMicros, errs[5] = justAbove("--up-to", o.upTo)
	if err := cmp.Or(cmp.Or(errs[:]...), report.Validate(q)); err != nil {
		return q, nil, app.Usagef("%w", err)
	}
	return q, zone, nil
}

// justAbove returns a micro-dollar more than an amount, or zero if there is none.
func justAbove(flag, text string) (int64, error) {
	if text = strings.TrimSpace(text); text == "" {
		return 0, nil
	}
	if strings.Trim(text, "0123456789.,") == "" {
		if len(text) > 1 && text[0] == '0' && text[1] != '.' { // what a shell leaves of $100
			return 0, app.Usagef("%s %.80q looks like an amount whose $ the shell took: write '$100' in single quotes, or 100", flag, text)
		}
		text = "$" + text
	}
	micros, err := yamlfile.ParseMoney(text)
	if err != nil {
		return 0, app.Usagef("%s %.80q %w", flag, text, err)
	}
	return micros + 1, nil
}

func (o *reportOptions) run(ctx context.Context, a *app.App) error {
	now := time.Now().UnixMilli()
	var s *app.Session
	if len(o.from) == 0 {
		var err error
		if s, err = reader(ctx, a); err != nil {
			return err
		}
		now = s.View.Now
	}
	q, zone, err := o.query(now)
	if err != nil {
		return err
	}
	var whole api.Report
	if s == nil {
		whole, err = o.fromFiles(a, q, zone)
	} else if whole, err = collect(s.Report(ctx, q)); err == nil && len(whole.Actions)+len(whole.Groups) == 0 {
		err = cmp.Or(misspelling(ctx, s, api.JournalFilter{Mission: q.Mission, Agent: q.Agent}), misspeltApprover(ctx, s, q.Approver))
	}
	if err != nil {
		return err
	}
	return (&reportOutput{a: a, spend: o.spend, csv: o.csv, query: q, zone: zone, Report: whole}).print()
}

// collect joins a report's pages, so that none of it is printed unless all of it came.
func collect(pages iter.Seq2[api.Report, error]) (whole api.Report, _ error) {
	for page, err := range pages {
		if err != nil {
			return api.Report{}, err
		}
		whole.Actions, whole.Groups = append(whole.Actions, page.Actions...), page.Groups
		whole.Size, whole.CompleteFrom = page.Size, max(whole.CompleteFrom, page.CompleteFrom)
	}
	return whole, nil
}

func misspeltApprover(ctx context.Context, s *app.Session, name string) error {
	if name == "" {
		return nil
	}
	var people []string
	all, _ := client.Collect(s.Identities(ctx)) // only for a suggestion
	for _, identity := range all {
		if slices.Contains(identity.Roles, api.RoleHuman) {
			people = append(people, identity.Name)
		}
	}
	return suggestSimilar("person", name, people)
}
