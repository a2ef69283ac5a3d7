// Package undocmd is 'cainctl undo'.
package undocmd

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/enforce/restore"
)

type options struct {
	choice            restore.Selection
	list, dryRun, yes bool
}

// Command returns 'cainctl undo'.
func Command(a *app.App) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "undo [ACTION]",
		Short: "Revert what an agent's action did to your files",
		Long: `Revert the latest action that changed this workspace's files or git refs, or the
one whose id starts with ACTION, or all those of a session. It uses the restore
points that 'cainctl exec' and the hooks save, and needs no cluster.

What has changed again since is skipped, and named. An undo is an action too, so
a second 'cainctl undo' reverts the first. To go further back, name an action.`,
		Example: `  cainctl undo --list
  cainctl undo --dry-run
  cainctl undo --yes
  cainctl undo --session 5f1c9e52`,
		Args: app.Args("[ACTION]"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				o.choice.Action = args[0]
			}
			switch session := cmd.Flags().Changed("session"); {
			case len(args) > 0 && session:
				return app.Usagef("name an action or a session, not both")
			case (len(args) > 0 || session) && o.choice == restore.Selection{}:
				return app.Usagef("the action or session is empty")
			}
			store, err := restore.DefaultStore()
			if err != nil {
				return err
			}
			if o.list {
				return list(cmd.Context(), a, store, o.choice)
			}
			return undo(cmd.Context(), a, store, o)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.choice.Session, "session", "", "revert every action of the session with this `ID`")
	flags.BoolVar(&o.list, "list", false, "list the actions that can be undone, newest first")
	flags.BoolVar(&o.dryRun, "dry-run", false, "show what would be done, and change nothing")
	flags.BoolVarP(&o.yes, "yes", "y", false, "do not ask for confirmation")
	return cmd
}

// workingDirectory takes the shell's word for a folder that is gone, since the action may have deleted it.
func workingDirectory() string {
	dir, _ := os.Getwd()
	return cmp.Or(dir, os.Getenv("PWD"), ".")
}

func list(ctx context.Context, a *app.App, store string, choice restore.Selection) error {
	actions, err := restore.History(ctx, store, workingDirectory(), choice)
	if err != nil {
		return err
	}
	return a.Result(append([]restore.Action{}, actions...), func() {
		if len(actions) == 0 {
			a.Notef("No recorded action has changed files or refs here.\n")
			return
		}
		rows := make([][]any, len(actions))
		for i, action := range actions {
			rows[i] = []any{action.ID, action.Began.Local().Format(time.DateTime), action.Session, action.Changes, status(action), app.Brief(action.Summary, 60)}
		}
		a.Table([]string{"ACTION", "BEGAN", "SESSION", "CHANGES", "STATUS", "SUMMARY"}, rows)
	})
}

func status(action restore.Action) string {
	switch {
	case action.Undone:
		return "undone"
	case !action.Finished:
		return "unfinished"
	}
	return "done"
}

func undo(ctx context.Context, a *app.App, store string, o options) error {
	undos, err := restore.Prepare(ctx, store, workingDirectory(), o.choice)
	if errors.Is(err, restore.ErrNothingToUndo) {
		return app.Failf("found no such action that changed files or refs").WithHint("'cainctl undo --list' shows those of this workspace")
	} else if err != nil {
		return err
	}
	if o.dryRun {
		return a.Result(undos, func() {
			for _, u := range undos {
				show(a, u, len(u.Steps))
			}
		})
	}
	if !o.yes && slices.ContainsFunc(undos, func(u *restore.Undo) bool { return len(u.Steps) > 0 }) {
		for _, u := range undos {
			show(a.Aside(), u, shownSteps)
		}
		if err := a.Confirm("Undo this?"); err != nil {
			return err
		}
	}
	failed := false
	for _, u := range undos {
		if err := u.Apply(ctx); err != nil {
			return app.Failf("undo stopped in %s: %w", u.Workspace, err).WithHint("run the same command again to do the rest")
		}
		failed = failed || slices.ContainsFunc(u.Skipped, func(s restore.Skip) bool { return s.Failed })
	}
	err = a.Result(undos, func() {
		for _, u := range undos {
			if o.yes || len(u.Steps) == 0 {
				show(a, u, shownSteps)
			} else {
				showSkipped(a, u)
			}
			if u.ID == "" {
				a.Printf("Nothing was changed.\n")
			} else {
				a.Printf("Undone: %d changed, %d skipped. 'cainctl undo %s' reverts this.\n", len(u.Steps), len(u.Skipped), u.ID)
			}
		}
	})
	if err == nil && failed {
		a.Warnf("some paths failed; once the cause is gone, run the same command again")
		return app.ExitStatus(app.ExitFailed)
	}
	return err
}

// shownSteps is how many steps are listed, except by --dry-run. Every skip is listed.
const shownSteps = 20

func show(a *app.App, u *restore.Undo, steps int) {
	a.Printf("In %s:\n", u.Workspace)
	for _, action := range u.Actions {
		a.Printf("%s  %s\n", app.Bold.Of(action.ID), app.Brief(action.Summary, 100))
		if !action.Finished && len(action.Undoes) == 0 {
			a.Printf("  Its end was never reported, so later changes of your own may be counted as its.\n")
		}
	}
	for _, step := range u.Steps[:min(steps, len(u.Steps))] {
		a.Printf("  %-7s  %s\n", step.Operation, step.Path)
	}
	if more := len(u.Steps) - steps; more > 0 {
		a.Printf("  and %d more\n", more)
	}
	showSkipped(a, u)
}

func showSkipped(a *app.App, u *restore.Undo) {
	for _, skip := range u.Skipped {
		a.Printf("  skip     %s: %s\n", skip.Path, skip.Reason)
	}
}
