package auditcmd

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
)

// A checkpoint is a journal checkpoint as it appears in a command's result.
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
	var span rangeFlags
	cmd := &cobra.Command{
		Use:   "export --out FILE",
		Short: "Save the tenant's journal, or a range of it, with its proofs",
		Long: `Journal an audit mark, and save every record of the tenant up to it, each with its
proof, for 'cainctl verify'. It needs an auditor's key. FILE appears only
once it is complete, and only you can read it.

Whoever will verify the export can choose a challenge, to know that it is fresh.

A range gives a part, which 'cainctl verify' checks by itself or with the other
parts. So does a journal whose old records were archived: the part starts where
the archive ends. A TIME is as for 'cainctl journal list'.`,
		Example: `  cainctl journal export --out journal.jsonl
  cainctl journal export --out journal.jsonl --challenge audit-7f3a
  cainctl journal export --out march.jsonl --since 2030-03-01 --until 2030-04-01
  cainctl journal export --out next.jsonl --after journal.jsonl
  cainctl journal export --out - | gzip > journal.jsonl.gz`,
		Args: app.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := refuseEmpty(cmd, "challenge", "since", "until", "after"); err != nil {
				return err
			}
			if err := (&api.MarkArgs{Challenge: challenge}).Validate(); err != nil {
				return app.Usagef("%w", err)
			}
			if path == stdio && a.OnTerminal() {
				return app.Usagef("an export contains what agents wrote, unescaped, so it is not written to a terminal").WithHint("redirect it, or pass --out FILE")
			}
			return export(cmd.Context(), a, path, challenge, span)
		},
	}
	outFlag(cmd, &path)
	span.register(cmd)
	cmd.Flags().StringVar(&challenge, "challenge", "", "put `TEXT` in the export's last record")
	return cmd
}

func export(ctx context.Context, a *app.App, path, challenge string, span rangeFlags) error {
	s, err := a.WithRole(ctx, api.RoleAuditor)
	if err != nil {
		return err
	}
	options := client.ExportOptions{Challenge: challenge}
	if options.Range, err = span.parse(a, s, path, challenge); err != nil {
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
		options.Progress = update
		// That refusal comes before anything is written, unless an archive is made during the export.
		counted := &countingWriter{Writer: w}
		if exported, err = s.Export(ctx, counted, options); client.CodeOf(err) == api.CodeRecordArchived && options.Range == nil && counted.bytes == 0 {
			options.Range = &client.ExportRange{}
			exported, err = s.Export(ctx, w, options)
		}
		return err
	})
	if err == nil && exported.Archived > 0 && span.after == "" {
		a.Warnf("the records below index %d are archived, so this export lacks them; verify it together with the archive's files", exported.Archived)
	}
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
