package clustercmd

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/quorum"
)

const maxProofBytes = 8 << 20

func reportForkCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:   "report FILE",
		Short: "Have the cluster compare saved checkpoints with its journal",
		Long: `FILE is a fork-*.json that a client saved beside its profile, the output of
'cainctl cluster fork --json', or a receipt. If it has a checkpoint of another
history, the cluster stops admissions, unless an admin has cleared that fork.

Exits with 1 if no node finds a conflict, and with 3 if that may be because a
checkpoint lacks a majority of the current roster. Signs as the first of
"admin", "operator" and "agent" whose key is available.`,
		Example: "  cainctl cluster fork report fork-3f9a1c07be52.json",
		Args:    app.Args("FILE"),
		RunE:    func(cmd *cobra.Command, args []string) error { return reportFork(cmd.Context(), a, args[0]) },
	}
}

func reportFork(ctx context.Context, a *app.App, path string) error {
	notes, err := readCheckpoints(path)
	if err != nil {
		return err
	}
	c, err := a.Client(anyReader...)
	if err != nil {
		return err
	}
	var failure error = app.Failf("no node finds a conflict between %s and its journal", path).
		WithHint("nodes of the previous release cannot check; 'cainctl status' shows their versions")
	for _, note := range notes {
		switch proof, err := c.ReportCheckpoint(ctx, note); {
		case client.CodeOf(err) == api.CodeForkInvalid: // the other one may still show the fork
			failure = err
		case err != nil:
			return err
		case proof != nil:
			state, err := queryFork(ctx, a, c)
			if err != nil {
				return err
			}
			return a.Result(state, func() {
				if !state.Forked {
					a.Printf("That is a checkpoint of another history, and an admin has cleared that fork.\n")
				}
				state.print(a)
			})
		}
	}
	return failure
}

// readCheckpoints returns the signed notes in a saved proof or a receipt.
func readCheckpoints(path string) ([]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, app.Usagef("%w", err)
	}
	defer file.Close()
	// These names have other types in the other formats.
	var saved struct {
		Other, Own, Proof any
		Fork              quorum.Fork
	}
	if err := json.NewDecoder(io.LimitReader(file, maxProofBytes)).Decode(&saved); err != nil {
		return nil, app.Usagef("%s is not a saved proof or a receipt: %w", path, err)
	}
	text := func(value any) string { s, _ := value.(string); return s }
	_, ofReceipt, _ := strings.Cut(text(saved.Proof), "\n\n")
	notes := slices.DeleteFunc([]string{text(saved.Other), text(saved.Own), saved.Fork.Other, saved.Fork.Own, ofReceipt},
		func(note string) bool { return note == "" })
	if len(notes) == 0 {
		return nil, app.Usagef("%s has no signed checkpoint", path).WithHint("see 'cainctl cluster fork report --help'")
	}
	return notes, nil
}
