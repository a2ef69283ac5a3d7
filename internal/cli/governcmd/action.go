package governcmd

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/yamlfile"
)

// Action returns "cainctl action".
func Action(a *app.App) *cobra.Command {
	var mission, status string
	list := &cobra.Command{
		Use:   "list",
		Short: "List the actions that have not ended",
		Long: `List the actions that are ADMITTED (allowed, but not started), DISPATCHED
(running) or UNKNOWN (their lease expired without an outcome). Those that have
ended are only in the journal.`,
		Example: `  cainctl action list --mission fix-build
  cainctl action list --status unknown --json`,
		Args: app.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			parsed, err := parseStatus(status, api.ActionAdmitted, api.ActionDispatched, api.ActionUnknown)
			if err != nil {
				return err
			}
			return listActions(cmd.Context(), a, mission, parsed)
		},
	}
	list.Flags().StringVarP(&mission, "mission", "m", "", "only those of the mission `ID`")
	list.Flags().StringVar(&status, "status", "", "only those with this `STATUS`: admitted, dispatched or unknown")
	cmd := &cobra.Command{Use: "action", Aliases: []string{"actions"}, Short: "See what agents are doing now",
		Example: "  cainctl action list --mission fix-build"}
	cmd.AddCommand(list)
	return cmd
}

func listActions(ctx context.Context, a *app.App, mission string, status api.ActionStatus) error {
	s, err := missionReader(ctx, a, mission)
	if err != nil {
		return err
	}
	actions, err := client.Collect(s.Actions(ctx, mission, status))
	if err != nil {
		return err
	}
	return printList(a, actions, "No action is "+cmp.Or(string(status), "open")+".",
		[]string{"ID", "MISSION", "AGENT", "STATUS", "ADMITTED", "DEADLINE", "ACTION"}, actionRow)
}

func actionRow(v api.ActionView) []any {
	status := app.Plain.Of(string(v.Status))
	switch {
	case v.Status == api.ActionUnknown:
		status.Style = app.Yellow
	case v.Stop != "":
		status = app.Red.Of(status.Text + " (must stop: " + string(v.Stop) + ")")
	}
	return []any{v.AuthorizationID, v.MissionID, v.Actor, status, yamlfile.FormatTime(v.AdmittedAt), yamlfile.FormatTime(v.Deadline),
		v.Class + " " + app.Brief(cmp.Or(v.Summary, v.Resource), summaryWidth)}
}
