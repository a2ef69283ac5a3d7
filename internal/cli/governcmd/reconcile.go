package governcmd

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/cli/app"
)

// Reconcile returns "cainctl reconcile".
func Reconcile(a *app.App) *cobra.Command {
	var report api.ReconcileArgs
	var status string
	var cost []string
	cmd := &cobra.Command{
		Use:   "reconcile [ID --status STATUS]",
		Short: "Record the outcome of an action that never reported one",
		Long: `An action whose lease expires without an outcome is UNKNOWN: it may have run, so
it stays charged. Find out what happened, and record it. Without an ID, this
lists the UNKNOWN actions. Signs as the human whose key is available.

  succeeded     it finished; steps that come after it may start
  failed        it counts as a failure, and the mission's failure policy applies
  interrupted   it started, and was stopped
  not-run       it never started; its charge is refunded, except the action count`,
		Example: `  cainctl reconcile
  cainctl reconcile a42 --status succeeded --cost runtime=90s --cost 'cost=$0.12'
  cainctl reconcile a43 --status not-run --reason "the runner was down"`,
		Args: app.Args("[ID]"),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			switch {
			case len(args) == 0 && status == "" && cost == nil && report.Reason == "":
				return listActions(cmd.Context(), a, report.MissionID, api.ActionUnknown)
			case len(args) == 0:
				return app.Usagef("missing ID").WithHint("'cainctl reconcile' lists the UNKNOWN actions")
			case status == "":
				return app.Usagef("no status is given").WithHint("pass --status succeeded, failed, interrupted or not-run")
			}
			report.AuthorizationID = strings.ToLower(strings.TrimSpace(args[0]))
			if report.Status, err = parseStatus(status, api.Succeeded, api.Failed, api.Interrupted, api.NotRun); err != nil {
				return err
			}
			if report.Cost, err = app.Cost(cost); err != nil {
				return err
			}
			return reconcile(cmd.Context(), a, report)
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&report.MissionID, "mission", "m", "", "look only in the mission `ID`")
	flags.StringVar(&status, "status", "", "what happened: a `STATUS` from above")
	flags.StringArrayVar(&cost, "cost", nil, "a real cost, as `NAME=AMOUNT`; repeatable (default: as charged)")
	flags.StringVar(&report.Reason, "reason", "", "the `TEXT` to keep in the journal")
	return cmd
}

func reconcile(ctx context.Context, a *app.App, report api.ReconcileArgs) error {
	if err := checkMission(report.MissionID); err != nil {
		return err
	}
	s, err := withRole(ctx, a, api.RoleHuman)
	if err != nil {
		return err
	}
	if report.MissionID == "" {
		if report.MissionID, err = s.missionOf(ctx, report.AuthorizationID); err != nil {
			return err
		}
	}
	settled, err := s.Reconcile(ctx, report)
	if err != nil {
		return err
	}
	result := struct {
		api.ReconcileArgs
		api.OutcomeResult
		recordInfo
	}{report, settled.Result, recordOf(settled.Certificate)}
	return a.Result(result, func() {
		a.Printf("Settled %s as %s. The mission %s is %s.\n", report.AuthorizationID, string(report.Status), report.MissionID, string(result.MissionStatus))
		if len(result.Violations) > 0 {
			a.Printf("It caused prohibited outcomes: %s.\n", app.Red.Of(join(result.Violations)))
		}
	})
}

// missionOf finds an open action's mission. Ids are unique in a cluster.
func (s *session) missionOf(ctx context.Context, id string) (string, error) {
	for action, err := range s.Actions(ctx, "", "") {
		if err != nil || action.AuthorizationID == id {
			return action.MissionID, err
		}
	}
	return "", app.Refusedf(api.CodeAdmissionNotFound, "no open action has the id %.80q; it may be settled already", id).
		WithHint("'cainctl reconcile' lists the UNKNOWN actions")
}
