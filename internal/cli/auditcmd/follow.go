package auditcmd

import (
	"cmp"
	"context"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
)

type followOptions struct {
	filterFlags
	cursor string
}

func followCommand(a *app.App) *cobra.Command {
	var o followOptions
	cmd := &cobra.Command{
		Use:   "follow",
		Short: "Print records as they are journaled",
		Long: `Print each new record that meets every filter, until Ctrl-C or --until. With
--since, earlier ones come first. If a node fails it continues on another, and
neither misses nor repeats a record. Under --json each record is one line.

With --cursor, it keeps its place in a file, and the next run continues there,
whatever --since says. Each record is then written at least once, in order. After
a kill or a crash the last ones may come again: drop repeats by their index.

` + filterHelp,
		Example: `  cainctl journal follow --mission fix-build
  cainctl journal follow --verdict deny --since 10m --json
  cainctl journal follow --json --cursor siem.cursor >> cain.jsonl`,
		Args: app.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := refuseEmpty(cmd, "cursor"); err != nil {
				return err
			}
			return o.run(cmd.Context(), a)
		},
	}
	o.register(cmd)
	cmd.Flags().StringVar(&o.cursor, "cursor", "", "continue from the place in `FILE`, and keep it up to date")
	return cmd
}

func (o *followOptions) run(ctx context.Context, a *app.App) (err error) {
	s, filter, err := o.open(ctx, a)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	if err := misspelling(ctx, s, filter); err != nil {
		a.Warnf("%v", err)
	}
	deliver, reached := func(e api.JournalEntry) error { return printEntry(a, e) }, func(int64) {}
	if o.cursor != "" {
		c, openErr := openCursor(ctx, a, s, o.cursor, filter)
		if openErr != nil {
			return openErr
		}
		filter.After, filter.Since, deliver, reached = c.place.After, c.place.Since, c.deliver, c.written.Store
		finish := c.keepSaved(stop)
		defer func() { err = cmp.Or(err, finish()) }()
	}
	if !a.JSON {
		printHeader(a)
	}
	switch err := each(s.FollowWithPosition(ctx, filter, reached), deliver); {
	case ctx.Err() != nil:
		return nil
	case client.CodeOf(err) == api.CodeRecordArchived:
		return app.Refusedf(api.CodeRecordArchived, "records after the cursor have been archived, so continuing would leave a gap").
			WithHint("take them from the archive's files, and start again with a new cursor and --since")
	default:
		return err
	}
}
