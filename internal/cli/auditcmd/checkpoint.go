package auditcmd

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
)

func checkpointCommand(a *app.App) *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:   "checkpoint --out FILE",
		Short: "Save the journal's signed size and root, to check against later",
		Long: `Save the journal's size and Merkle root, as a majority of the nodes signed them.
The file holds no record. Keep it out of reach of the cluster's operators:
'cainctl journal check' can then detect if history was ever rewritten or truncated.`,
		Example: `  cainctl journal checkpoint --out monday.checkpoint`,
		Args:    app.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := reader(cmd.Context(), a)
			if err != nil {
				return err
			}
			now, err := s.Checkpoint(cmd.Context())
			if err != nil {
				return err
			}
			err = save(a, path, func(w io.Writer) error {
				_, err := io.WriteString(w, now.Note)
				return err
			})
			if err != nil || path == stdio {
				return err
			}
			return a.Result(savedFile{File: path, Checkpoint: checkpointOf(now)}, func() {
				a.Printf("Saved the checkpoint of %s to %s.\n", plural(now.Size, "record"), path)
			})
		},
	}
	outFlag(cmd, &path)
	return cmd
}

func checkCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:   "check FILE",
		Short: "Check that today's journal extends a saved checkpoint",
		Long: `Check that the journal still begins with exactly the records that it had when
'cainctl journal checkpoint' saved FILE.

Exits with 0 if it does, 1 if it does not, and 2 if FILE is not a checkpoint that a
majority of this cluster signed.`,
		Example: `  cainctl journal check monday.checkpoint`,
		Args:    app.Args("FILE"),
		RunE:    func(cmd *cobra.Command, args []string) error { return check(cmd.Context(), a, args[0]) },
	}
}

func check(ctx context.Context, a *app.App, path string) error {
	note, err := readSmall(path)
	if err != nil {
		return err
	}
	s, err := reader(ctx, a)
	if err != nil {
		return err
	}
	saved, current, err := s.CheckExtends(ctx, string(note))
	switch {
	case errors.Is(err, client.ErrBadCheckpoint):
		return app.Usagef("%s: %w", path, err).WithHint("it must be a file that 'cainctl journal checkpoint' wrote for this cluster")
	case errors.Is(err, client.ErrNotExtended):
		return app.Failf("%w", err).WithHint("keep %s: it is the nodes' signed statement of what the journal contained", path)
	case err != nil:
		return err
	}
	before, now := checkpointOf(saved), checkpointOf(current)
	return a.Result(map[string]any{"ok": true, "saved": before, "current": now}, func() {
		a.Printf("%s today's journal extends the checkpoint, by %s\n", app.Green.Of("CONSISTENT"), plural(now.Size-before.Size, "record"))
		a.Field("Saved", before.String())
		a.Field("Today", now.String())
	})
}
