package auditcmd

import (
	"context"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/cli/archive"
)

func archiveCommand(a *app.App) *cobra.Command {
	var dir, before string
	var options archive.Options
	cmd := &cobra.Command{
		Use:   "archive --out DIR --before TIME",
		Short: "Move old records from the nodes to verified files",
		Long: `Write the records of all tenants from before TIME to a new folder in DIR, read
them back and verify them, and only then let the nodes drop them. From then on
the files are the only copy: keep them as you keep backups. With --keep the
nodes drop nothing, so that you can copy the files first and run it again.

It goes on from where the last run ended, and may be interrupted at any point.
The nodes keep what they still need, such as the versions of missions, and the
records of the last few minutes. A TIME is a duration before now, such as 90d,
or a date, in UTC unless it names a zone. Signs as "admin".`,
		Example: `  cainctl journal archive --out /srv/archive --before 90d
  cainctl journal export --out recent.jsonl
  cainctl verify /srv/archive/*/default.jsonl.gz recent.jsonl`,
		Args: app.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if dir == "" || dir == stdio || fold(before) == "" {
				return app.Usagef("an archive needs a folder and a time").WithHint("pass --out DIR and, for example, --before 90d")
			}
			options.Until = func(now int64) (int64, error) { return app.ParseTime("--before", before, now, time.UTC) }
			if _, err := options.Until(time.Now().UnixMilli()); err != nil {
				return app.Usagef("%w", err)
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			return runArchive(ctx, a, dir, options)
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&dir, "out", "o", "", "keep the archive in the folder `DIR`")
	flags.StringVar(&before, "before", "", "archive the records from before this `TIME`")
	flags.BoolVar(&options.Keep, "keep", false, "write and verify the files, but leave the records on the nodes")
	return cmd
}

func runArchive(ctx context.Context, a *app.App, dir string, options archive.Options) error {
	admin, err := a.Client("admin")
	if err != nil {
		return err
	}
	update, erase := a.Progress("archiving")
	options.Progress = update
	result, err := archive.Run(ctx, admin, dir, options)
	if erase(); err != nil && ctx.Err() != nil {
		return app.Failf("interrupted; nothing is lost").WithHint("run it again to go on")
	} else if err != nil {
		return err
	}
	if result.Elsewhere > 0 {
		a.Warnf("%s lacks archived records below index %d; verifying a tenant's whole journal needs the earlier files too", dir, result.Elsewhere)
	}
	return a.Result(result, func() {
		if result.Records == 0 {
			a.Printf("There are no further records from before that time.\n")
		} else {
			a.Printf("Archived and verified %s in %s.\n", plural(result.Records, "record"), result.Folder)
		}
		if result.Before > 0 {
			a.Printf("The nodes drop the records below index %d, except those that they still need.\n", result.Before)
		}
		if waiting := result.Saved - result.Before; waiting > 0 {
			reason := "their commands are only minutes old and may be sent again"
			if options.Keep {
				reason = "of --keep"
			}
			a.Printf("%s in the files stay on the nodes until a later run, because %s.\n", plural(waiting, "record"), reason)
		}
	})
}
