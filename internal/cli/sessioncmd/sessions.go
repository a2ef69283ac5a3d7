// Package sessioncmd is 'cainctl sessions'.
package sessioncmd

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/cli/sessions"
	"github.com/cain42/cain/internal/enforce/restore"
)

const timeHelp = `A TIME is a duration before now (90m, 12h, 7d), today, yesterday, or a date such
as "2030-01-31 17:00". Times are local unless they name a zone.`

type options struct {
	query        sessions.Query
	since, until string
	here         bool
}

// Command returns 'cainctl sessions'.
func Command(a *app.App) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "sessions",
		Short: "See what agents did: each session's calls, stops and changes",
		Long: `List the latest sessions of agents, with their calls, how many of those asked or
were denied, the files that they changed, and their cost if anything reported one.
Calls that name no session, such as those of 'cainctl exec', are grouped by
mission and caller, until a pause of 30 minutes.

` + timeHelp,
		Example: `  cainctl sessions --since 12h
  cainctl sessions --search "git push"
  cainctl sessions show 5f1c --diff`,
		Args: app.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if o.query.Limit < 1 {
				return app.Usagef("--limit must be at least 1")
			}
			reader, err := o.open(cmd.Context(), a)
			if err != nil {
				return err
			}
			list, err := reader.List(cmd.Context(), o.query)
			if err != nil {
				return err
			}
			return a.Result(list, func() { printList(a, list, o.query) })
		},
	}
	flags := cmd.PersistentFlags()
	flags.StringVarP(&o.query.Mission, "mission", "m", "", "only the calls of the mission `ID`")
	flags.BoolVar(&o.here, "here", false, "only the calls of this folder's mission")
	flags.StringVarP(&o.query.Search, "search", "s", "", "only where a call's command, files, rule or outcome have all these `WORDS`")
	flags.StringVar(&o.since, "since", "", "only sessions that went on after this `TIME`; read back at least that far")
	flags.StringVar(&o.until, "until", "", "only what happened before this `TIME`")
	cmd.Flags().IntVarP(&o.query.Limit, "limit", "n", sessions.DefaultLimit, "list at most `N` sessions")
	cmd.AddCommand(showCommand(a, &o))
	return cmd
}

func showCommand(a *app.App, o *options) *cobra.Command {
	var diffs bool
	var only string
	cmd := &cobra.Command{
		Use:   "show SESSION",
		Short: "Show a session's calls, and what they changed",
		Long: `Show each call of the session whose id starts with SESSION: its time, verdict,
rule, outcome and changed files, and the command that undoes it.

Diffs come from the restore points on this machine. They leave out files that the
mission prohibits or that may hold secrets, and mask credentials in the others.

` + timeHelp,
		Example: `  cainctl sessions show 5f1c
  cainctl sessions show 5f1c --only stops
  cainctl sessions show 5f1c --diff --search parser.go`,
		Args: app.Args("SESSION"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if o.query.Only = sessions.Kind(strings.ToLower(only)); !slices.Contains([]sessions.Kind{"", sessions.Stops, sessions.Changes}, o.query.Only) {
				return app.Usagef("--only must be stops or changes")
			}
			if strings.TrimSpace(args[0]) == "" {
				return app.Usagef("the session is empty")
			}
			reader, err := o.open(cmd.Context(), a)
			if err != nil {
				return err
			}
			detail, err := reader.Show(cmd.Context(), args[0], o.query)
			if client.CodeOf(err) == api.CodeNotFound {
				return app.Failf("%w", err).WithHint("'cainctl sessions' lists them; --until and --mission reach older ones")
			} else if err != nil {
				return err
			}
			if diffs {
				reader.AddDiffs(cmd.Context(), detail)
			}
			return a.Result(detail, func() { printDetail(a, detail, diffs) })
		},
	}
	cmd.Flags().BoolVar(&diffs, "diff", false, "show how each file changed")
	cmd.Flags().StringVar(&only, "only", "", "only the calls of this `KIND`: stops or changes")
	return cmd
}

// open connects, and completes the query, with times relative to the cluster's clock.
func (o *options) open(ctx context.Context, a *app.App) (*sessions.Reader, error) {
	s, err := a.Reader(ctx, "auditor", "operator")
	if err != nil {
		return nil, err
	}
	q := &o.query
	if o.here {
		if err := a.DefaultMission(ctx, &q.Mission); err != nil {
			return nil, err
		}
	}
	var sinceErr, untilErr error
	q.Mission = strings.ToLower(strings.TrimSpace(q.Mission))
	q.Since, sinceErr = app.ParseTime("--since", o.since, s.View.Now, time.Local)
	q.Until, untilErr = app.ParseTime("--until", o.until, s.View.Now, time.Local)
	if err := cmp.Or(sinceErr, untilErr, api.JournalFilter{Mission: q.Mission, Since: q.Since, Until: q.Until}.Validate()); err != nil {
		return nil, app.Usagef("%w", err)
	}
	if slices.Contains(s.View.Caller.Roles, api.RoleAgent) {
		a.Warnf("%s is an agent, so this shows only its own work", s.View.Caller.Name)
	}
	store, _ := restore.DefaultStore() // without a home folder there are no restore points
	return sessions.NewReader(s.Client, store), nil
}
