package auditcmd

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/util/watch"
)

const erasurePoll = 250 * time.Millisecond

type eraseFlags struct {
	since, before, mission string
	record                 int64
	status, yes            bool
	wait                   time.Duration
}

func eraseCommand(a *app.App) *cobra.Command {
	var f eraseFlags
	cmd := &cobra.Command{
		Use:   "erase",
		Short: "Erase what decisions quote from their inputs",
		Long: `Erase the details of the decisions that match all of the flags: their summaries,
programs and targets. The records stay, and still verify. Only decisions that were
made while the policy had a retention have details that can be erased.

It asks first, journals the erasure, and waits until every node has removed the
text from its files. Signs as an operator.

` + filterHelp,
		Example: `  cainctl journal erase --record 1042
  cainctl journal erase --mission refunds --before 30d
  cainctl journal erase --status`,
		Args: app.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context(), a) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.before, "before", "", "only decisions before this `TIME`")
	flags.StringVar(&f.since, "since", "", "only decisions from this `TIME` on")
	flags.StringVarP(&f.mission, "mission", "m", "", "only decisions in the mission `ID`")
	flags.Int64Var(&f.record, "record", 0, "only the decision at this `INDEX`")
	flags.BoolVarP(&f.yes, "yes", "y", false, "do not ask for confirmation")
	flags.BoolVar(&f.status, "status", false, "erase nothing, and wait for the latest erasure")
	flags.DurationVar(&f.wait, "wait", time.Minute, "wait for the nodes for at most this `DURATION`")
	return cmd
}

func (f *eraseFlags) run(ctx context.Context, a *app.App) error {
	if selects := f.since+f.before+f.mission != "" || f.record != 0; selects == f.status {
		return app.Usagef("give --before, --since, --mission or --record; or else --status").WithHint("to erase all details so far, give --before now")
	}
	s, err := a.WithRole(ctx, api.RoleOperator)
	if err == nil && !f.status {
		err = f.erase(ctx, a, s)
	}
	if err != nil {
		return err
	}
	view, err := s.Erasure(ctx, 0)
	for end := time.Now().Add(f.wait); err == nil && len(view.Waiting) > 0 && time.Now().Before(end) && watch.Sleep(ctx, erasurePoll); {
		// Later erasures must not keep it waiting for ever.
		view, err = s.Erasure(ctx, view.Index)
	}
	if err != nil {
		return err
	}
	if len(view.Waiting) > 0 && f.wait > 0 {
		return app.Failf("no read shows what record %d erased, but it may still be in the files of %s", view.Index, strings.Join(view.Waiting, ", ")).
			WithHint("a node that is down removes it when it is back; check with 'cainctl journal erase --status'")
	}
	return a.Result(view, func() {
		switch {
		case view.Index == 0:
			a.Printf("Nothing has been erased in this tenant.\n")
		case len(view.Waiting) > 0:
			a.Printf("What record %d erased may still be in the files of %s.\n", view.Index, strings.Join(view.Waiting, ", "))
		default:
			a.Printf("What record %d erased is in no file of any node. Earlier backups, exports and archives still have it.\n", view.Index)
		}
	})
}

func (f *eraseFlags) erase(ctx context.Context, a *app.App, s *app.Session) error {
	since, sinceErr := app.ParseTime("--since", f.since, s.View.Now, time.UTC)
	before, beforeErr := app.ParseTime("--before", f.before, s.View.Now, time.UTC)
	args := api.EraseArgs{Since: since, Before: before, MissionID: fold(f.mission), Index: f.record}
	if err := cmp.Or(sinceErr, beforeErr, args.Validate()); err != nil {
		return app.Usagef("%w", err)
	}
	if args.Index != 0 {
		found, err := s.Record(ctx, args.Index)
		switch r := &found.Record; {
		case client.CodeOf(err) == api.CodeRecordArchived: // its details outlast it on the nodes
			a.Warnf("record %d is archived, so it cannot be checked, and the archive's files keep any details that they have", args.Index)
		case client.CodeOf(err) == api.CodeUnavailable: // lost details make it unreadable until they are erased
			a.Warnf("cannot check that record %d is a decision with details: %v", args.Index, err)
		case err != nil:
			return err
		case r.Kind != api.KindDecision:
			return app.Failf("record %d is of the kind %s, and only a DECISION has details", args.Index, r.Kind).WithHint("'cainctl explain %d' names its decision", args.Index)
		case r.DetailsDigest == "":
			return app.Failf("record %d was made while the policy had no retention, so its details are part of it and cannot be erased", args.Index)
		case !args.Selects(args.Index, r.At, r.MissionID):
			return app.Usagef("record %d does not match the other flags", args.Index)
		}
	}
	if !f.yes {
		if err := a.Confirm("Erase the details of " + app.DescribeErased(args) + "? This cannot be undone."); err != nil {
			return err
		}
	}
	done, err := s.EraseDetails(ctx, args)
	if err == nil {
		a.Notef("Erased in record %d. Decisions that were made while the policy had no retention keep their details.\n", done.Receipt.Index)
	}
	return err
}
