// Package auditcmd holds the commands of the audit trail: searching and
// exporting the journal, explaining a decision, and verifying either offline.
package auditcmd

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/internal/cli/app"
)

// Journal returns "cainctl journal".
func Journal(a *app.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "journal",
		Short: "Search, follow and export the record of every decision",
		Long: `The journal holds every command that the cluster decided, allowed or refused, in
a Merkle log that a majority of the nodes signs. Each record has an index. The
journal is shared by all tenants, so the indexes that you see may have gaps.

An agent reads only the records of its own work, and only an auditor exports.`,
		Example: `  cainctl journal list --verdict deny --since 2h
  cainctl explain 42
  cainctl journal export --out journal.jsonl
  cainctl verify journal.jsonl`,
	}
	cmd.AddCommand(listCommand(a), showCommand(a), followCommand(a), exportCommand(a), archiveCommand(a), checkpointCommand(a), checkCommand(a), eraseCommand(a))
	return cmd
}

func reader(ctx context.Context, a *app.App) (*app.Session, error) {
	return a.Reader(ctx, "auditor", "operator")
}
