package clustercmd

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/yamlfile"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/quorum"
)

// anyReader lists the identities that may ask about the cluster, in order of preference.
var anyReader = []string{"admin", "operator", "agent"}

func forkCommand(a *app.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fork",
		Short: "Show the fork that stops admissions, and its proof",
		Long: `A fork is two histories that the cluster has both certified, after a node lost
data. Until a cluster admin clears it, no action is admitted.

This checks the two checkpoints that prove it, and names the nodes that signed
both. --json includes the whole proof. Signs as the first of "admin",
"operator" and "agent" whose key is available.`,
		Example: `  cainctl cluster fork
  cainctl cluster fork --json > proof.json`,
		Args: app.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.Client(anyReader...)
			if err != nil {
				return err
			}
			state, err := queryFork(cmd.Context(), a, c)
			if err != nil {
				return err
			}
			return a.Result(state, func() { state.print(a) })
		},
	}
	cmd.AddCommand(clearForkCommand(a), reportForkCommand(a))
	return cmd
}

// A forkState is the result of "cainctl cluster fork". ReportedFork is nil unless the journal has a record of an open fork.
type forkState struct {
	Forked bool `json:"forked"`
	*api.ReportedFork
	Other *forkSide `json:"other,omitzero"`
	Own   *forkSide `json:"own,omitzero"`
	// SignedBoth are nodes that lost data.
	SignedBoth []string `json:"signed_both,omitzero"`

	rules int64
}

type forkSide struct {
	Size    int64    `json:"size"`
	Root    string   `json:"root"`
	Signers []string `json:"signers"`
}

func queryFork(ctx context.Context, a *app.App, c *client.Client) (state forkState, err error) {
	status, err := queryStatus(ctx, a, a.As(anyReader...))
	if err != nil {
		return state, err
	}
	state.Forked, state.rules = status.Forked, status.Rules
	if state.rules == 1 { // its journal has no forks, and the previous release not even the route
		return state, nil
	}
	if state.ReportedFork, err = c.Fork(ctx); err != nil || state.ReportedFork == nil {
		return state, err
	}
	trust, err := c.Rosters(ctx)
	if err != nil {
		return state, err
	}
	state.Forked = true
	return state, state.check(trust)
}

// check tries the earlier rosters too, since nodes may have been replaced after the report.
func (s *forkState) check(trust *quorum.Trust) (err error) {
	for _, record := range slices.Backward(trust.Records()) {
		var roster quorum.Roster
		var other, own quorum.Checkpoint
		if err = cj1.Unmarshal(record.Body, &roster); err != nil {
			break
		}
		if other, own, err = s.Fork.Verify(roster, s.Index); err == nil {
			s.Other, s.Own = sideOf(other, s.Fork.Other, trust), sideOf(own, s.Fork.Own, trust)
			s.SignedBoth = slices.DeleteFunc(slices.Clone(s.Other.Signers), func(id string) bool { return !slices.Contains(s.Own.Signers, id) })
			return nil
		}
	}
	return fmt.Errorf("a node's proof of the fork is wrong: %w", err)
}

// sideOf lists the nodes, of any roster, whose signature on a note is valid.
func sideOf(checkpoint quorum.Checkpoint, note string, trust *quorum.Trust) *forkSide {
	side := &forkSide{Size: checkpoint.Size, Root: base64.StdEncoding.EncodeToString(checkpoint.Root[:])}
	for _, record := range trust.Records() {
		var roster quorum.Roster
		_ = cj1.Unmarshal(record.Body, &roster) // the chain was verified
		for _, node := range roster.Nodes {
			if slices.Contains(side.Signers, node.ID) {
				continue
			}
			if _, err := quorum.OpenCheckpoint(note, quorum.Roster{Cluster: roster.Cluster, Nodes: []quorum.Node{node}}); err == nil {
				side.Signers = append(side.Signers, node.ID)
			}
		}
	}
	return side
}

func (s *forkSide) String() string {
	return fmt.Sprintf("%d records, root %s, signed by %s", s.Size, s.Root, strings.Join(s.Signers, ", "))
}

// unrecorded says why the nodes know of a fork that the journal has no record of.
func (s *forkState) unrecorded() string {
	if s.rules == 1 {
		return "under rules version 1 the journal cannot record a fork; run 'cainctl cluster upgrade', and then clear it"
	}
	return "the leader has yet to record it; try again"
}

func (s *forkState) print(a *app.App) {
	if !s.Forked {
		a.Printf("No fork is open.\n")
		return
	}
	a.Printf("%s it has certified two histories, and admits no action.\n", app.Red.Of("The cluster has forked:"))
	if s.ReportedFork == nil {
		a.Printf("The proof is not in the journal: %s.\n", s.unrecorded())
		return
	}
	s.printProof(a)
	a.Printf(`
What only the other history decided is missing, cancellations and spending included. Next:
  1. Save the proof: cainctl cluster fork --json > proof.json
  2. Copy the folder of a node that has the other history.
  3. Repeat its cancellations and revocations, and lower the budgets that it spent.
  4. Remove the nodes of the other history, and replace those that lost data.
  5. cainctl cluster fork clear
`)
}

func (s *forkState) printProof(a *app.App) {
	a.Field("Fork", s.ID)
	a.Field("Reported", fmt.Sprintf("%s, in record %d", yamlfile.FormatTime(s.At), s.Index))
	a.Field("This history", s.Own.String())
	a.Field("The other", s.Other.String())
	a.Field("Signed both", strings.Join(s.SignedBoth, ", ")+", which lost data")
}

func clearForkCommand(a *app.App) *cobra.Command {
	var yes bool
	var reason string
	cmd := &cobra.Command{
		Use:   "clear",
		Short: "Let admissions resume after a fork",
		Long: `Accept the cluster's present history, and admit actions again. Whatever only the
other history decided stays lost, so first repeat its cancellations and
revocations; 'cainctl cluster fork' lists the steps.

Asks first, if there is a terminal. Signs as "admin".`,
		Example: `  cainctl cluster fork clear --reason "n2 replaced, cancellations repeated"`,
		Args:    app.Args(),
		RunE:    func(cmd *cobra.Command, _ []string) error { return clearFork(cmd.Context(), a, reason, yes) },
	}
	cmd.Flags().StringVar(&reason, "reason", "", "`TEXT` for the journal")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "clear it without asking, even on a terminal")
	return cmd
}

func clearFork(ctx context.Context, a *app.App, reason string, yes bool) error {
	c, err := a.Client("admin")
	if err != nil {
		return err
	}
	state, err := queryFork(ctx, a, c)
	switch {
	case err != nil:
		return err
	case !state.Forked:
		return app.Refusedf(api.CodeForkNotFound, "no fork is open")
	case state.ReportedFork == nil:
		return app.Refusedf(api.CodeForkNotFound, "the fork cannot be cleared yet").WithHint("%s", state.unrecorded())
	}
	state.printProof(a.Aside())
	if !yes && a.Interactive() {
		if err := a.Confirm("Admit actions again, without what only the other history decided?"); err != nil {
			return err
		}
	}
	done, err := c.ClearFork(ctx, api.ForkClearArgs{ID: state.ID, Reason: reason})
	if err != nil {
		return err
	}
	return a.Result(map[string]any{"id": state.ID, "receipt": done.Receipt}, func() {
		a.Printf("Cleared the fork in record %d. Actions are admitted again.\n", done.Receipt.Index)
	})
}
