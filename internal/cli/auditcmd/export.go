package auditcmd

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
)

// A checkpoint is how a result shows one.
type checkpoint struct {
	Cluster string `json:"cluster"`
	Size    int64  `json:"size"`
	Root    string `json:"root"`
	Roster  int64  `json:"roster"`
}

func checkpointOf(c client.Checkpoint) checkpoint {
	return checkpoint{c.Cluster, c.Size, base64.StdEncoding.EncodeToString(c.Root[:]), c.Roster}
}

func (c checkpoint) String() string { return fmt.Sprintf("size %d, root %s", c.Size, c.Root) }

// A savedFile is the result of a command that writes a file.
type savedFile struct {
	File       string     `json:"file"`
	Records    int64      `json:"records,omitzero"`
	Checkpoint checkpoint `json:"checkpoint"`
}

func outFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVarP(path, "out", "o", "", "write to `FILE`, or to standard output if it is -")
}

func exportCommand(a *app.App) *cobra.Command {
	var path, challenge string
	cmd := &cobra.Command{
		Use:   "export --out FILE",
		Short: "Save the tenant's whole journal, with its proofs",
		Long: `Journal an audit mark, and save every record of the tenant up to it, each with its
proof, for 'cainctl verify'. It takes the key of an auditor. FILE appears only
once it is complete, and only you can read it.

Whoever will verify the export can choose a challenge, to know that it is fresh.`,
		Example: `  cainctl journal export --out journal.jsonl
  cainctl journal export --out journal.jsonl --challenge audit-7f3a
  cainctl journal export --out - | gzip > journal.jsonl.gz`,
		Args: app.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := refuseEmpty(cmd, "challenge"); err != nil {
				return err
			}
			if err := (&api.MarkArgs{Challenge: challenge}).Validate(); err != nil {
				return app.Usagef("%w", err)
			}
			if path == stdio && a.OnTerminal() {
				return app.Usagef("an export holds what agents wrote, unescaped, so it is not written to a terminal").WithHint("redirect it, or pass --out FILE")
			}
			return export(cmd.Context(), a, path, challenge)
		},
	}
	outFlag(cmd, &path)
	cmd.Flags().StringVar(&challenge, "challenge", "", "put `TEXT` in the export's last record")
	return cmd
}

func export(ctx context.Context, a *app.App, path, challenge string) error {
	s, err := a.WithRole(ctx, api.RoleAuditor)
	if err != nil {
		return err
	}
	if path != stdio {
		// A signal must not leave the temporary file behind.
		var stop func()
		ctx, stop = signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
	}
	var exported client.Exported
	err = save(a, path, func(w io.Writer) (err error) {
		update, erase := a.Progress("exporting")
		defer erase()
		exported, err = s.Export(ctx, w, client.ExportOptions{Challenge: challenge, Progress: update})
		return err
	})
	switch {
	case err != nil && ctx.Err() != nil:
		return app.Failf("interrupted, so %s was not written", path)
	case err != nil || path == stdio:
		return err
	}
	return a.Result(savedFile{path, exported.Records, checkpointOf(exported.Checkpoint)}, func() {
		a.Printf("Exported %s to %s. 'cainctl verify' checks it offline.\n", plural(exported.Records, "record"), path)
	})
}

func checkpointCommand(a *app.App) *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:   "checkpoint --out FILE",
		Short: "Save the journal's signed size and root, to check against later",
		Long: `Save the journal's size and Merkle root, as a majority of the nodes signed them.
The file holds no record. Keep it out of reach of the cluster's operators:
'cainctl journal check' can then tell if history was ever rewritten or cut.`,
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
		return app.Failf("%w", err).WithHint("keep %s: it is the nodes' signed word on what the journal held", path)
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
