package forecastcmd

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/yamlfile"
)

// Memory returns "cainctl memory".
func Memory(a *app.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "memory",
		Short: "Review the notes that are held in quarantine",
		Long: `A note that an agent writes is quarantined if it seems to carry instructions aimed
at a model. No agent may read it until a human has looked at it and released it.`,
		Example: `  cainctl memory list
  cainctl memory release memory:team/notes --reason "it only quotes an attack"`,
	}
	cmd.AddCommand(listCommand(a), releaseCommand(a))
	return cmd
}

func listCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the quarantined notes",
		Long: `List each quarantined note with the latest suspect write to it. The cluster keeps
only a masked excerpt: read the whole note where it is stored before releasing it.`,
		Example: `  cainctl memory list`,
		Args:    app.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := reader(cmd.Context(), a)
			if err != nil {
				return err
			}
			notes, err := client.Collect(c.Quarantine(cmd.Context()))
			if err != nil {
				return err
			}
			return a.Result(append([]api.QuarantineView{}, notes...), func() { printNotes(a, notes) })
		},
	}
}

func printNotes(a *app.App, notes []api.QuarantineView) {
	if len(notes) == 0 {
		a.Notef("No note is quarantined.\n")
	}
	for _, n := range notes {
		a.Printf("%s\n", app.Bold.Of(n.Resource))
		a.Field("  written", "by "+n.Actor+" in "+n.MissionID+", at "+yamlfile.FormatTime(n.At))
		a.Field("  write", n.AuthorizationID)
		a.Field("  excerpt", cmp.Or(n.Summary, "(none was kept)"))
	}
}

type releaseResult struct {
	api.MemoryReleaseArgs
	By        string `json:"by"`
	TenantSeq int64  `json:"tenant_seq"`
}

func releaseCommand(a *app.App) *cobra.Command {
	var args api.MemoryReleaseArgs
	cmd := &cobra.Command{
		Use:   "release RESOURCE",
		Short: "Make a quarantined note readable",
		Long: `Release a note, so that agents may read it. Pass --write with the id that 'memory
list' showed, and the release is refused if a suspect write has followed that one.
Signs as the human whose key is available.`,
		Example: `  cainctl memory release memory:team/notes --reason "it only quotes an attack"
  cainctl memory release memory:team/notes --write "$id" --as alice`,
		Args: app.Args("RESOURCE"),
		RunE: func(cmd *cobra.Command, argv []string) error {
			args.Resource = argv[0]
			if err := args.Validate(); err != nil {
				return app.Usagef("%w", err).WithHint("name the note as 'cainctl memory list' does")
			}
			c, err := a.WithRole(cmd.Context(), api.RoleHuman)
			if err != nil {
				return err
			}
			certificate, err := c.ReleaseMemory(cmd.Context(), args)
			if err != nil {
				return err
			}
			result := releaseResult{args, certificate.Record.Actor, certificate.Record.TenantSeq}
			return a.Result(result, func() { a.Printf("Released %s as %s.\n", args.Resource, result.By) })
		},
	}
	cmd.Flags().StringVar(&args.AuthorizationID, "write", "", "the `ID` of the write that you looked at (default: whichever is the latest)")
	cmd.Flags().StringVar(&args.Reason, "reason", "", "the `TEXT` to keep in the journal")
	return cmd
}
