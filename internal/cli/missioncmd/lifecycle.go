package missioncmd

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/cli/app"
)

// lifecycleCommand completes a command that changes a mission's status. Unless
// --as says otherwise, it signs as the first of signers whose key is available.
func lifecycleCommand(a *app.App, cmd *cobra.Command, signers func(*api.MissionView) []string, run func(*session, *api.MissionView, api.MissionArgs) error) *cobra.Command {
	var reason string
	cmd.Flags().StringVar(&reason, "reason", "", "the `TEXT` to keep in the journal")
	return onMission(a, cmd, func(s *session, m *api.MissionView) error {
		s, err := s.as(s.withoutRevoked(signers(m))...)
		if err != nil {
			return err
		}
		return run(s, m, api.MissionArgs{MissionID: m.MissionID, Reason: reason})
	})
}

// withoutRevoked drops the names whose key may still be here, but no longer works, unless that leaves none.
func (s *session) withoutRevoked(names []string) []string {
	identities, _ := s.identities() // an agent cannot list them, and the cluster decides in any case
	left := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return slices.ContainsFunc(identities, func(id api.IdentityView) bool { return id.Name == name && id.Revoked })
	})
	if len(left) == 0 {
		return names
	}
	return left
}

func principalOf(m *api.MissionView) []string { return []string{m.Principal} }

func cancelCommand(a *app.App) *cobra.Command {
	signers := func(m *api.MissionView) []string {
		names := principalOf(m)
		for _, approval := range m.Mission.RequiredApprovals {
			if approval.AnyOf == "" {
				names = append(names, approval.Approver)
			}
		}
		return append(names, string(api.RoleOperator))
	}
	var yes bool
	cmd := lifecycleCommand(a, &cobra.Command{
		Use:   "cancel [MISSION]",
		Short: "End a mission permanently",
		Long: `Sign a cancellation as the principal, or as an approver whom the contract names.
If the principal has been revoked, an operator can sign it too.

Nothing is dispatched afterwards. Actions that were dispatched before are listed
as in flight: their executors are told to stop, but may not have yet.`,
		Example: `  cainctl mission cancel fix-build --reason "wrong branch"`,
	}, signers, func(s *session, _ *api.MissionView, args api.MissionArgs) error {
		// Stopping is the safe direction, so a script is never asked to confirm.
		if !yes && a.Interactive() {
			if err := a.Confirm("Cancel " + args.MissionID + " permanently?"); err != nil {
				return err
			}
		}
		done, err := s.client.Cancel(s.ctx, s.tenant.Caller.Name, args.MissionID, args.Reason)
		if err != nil {
			return err
		}
		return s.reportStop("Cancelled", args.MissionID, done.Result)
	})
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "cancel without asking, even on a terminal")
	return cmd
}

func suspendCommand(a *app.App) *cobra.Command {
	signers := func(m *api.MissionView) []string { return []string{m.Principal, string(api.RoleOperator)} }
	return lifecycleCommand(a, &cobra.Command{
		Use:     "suspend [MISSION]",
		Short:   "Stop a mission until its principal resumes it",
		Example: `  cainctl mission suspend fix-build --reason "looking into it"`,
	}, signers, func(s *session, _ *api.MissionView, args api.MissionArgs) error {
		done, err := s.client.SuspendMission(s.ctx, args)
		if err != nil {
			return err
		}
		return s.reportStop("Suspended", args.MissionID, done.Result)
	})
}

func completeCommand(a *app.App) *cobra.Command {
	return lifecycleCommand(a, &cobra.Command{
		Use:     "complete [MISSION]",
		Short:   "End a mission whose success criteria and evidence are met, as its principal",
		Example: "  cainctl mission complete fix-build",
	}, principalOf, func(s *session, _ *api.MissionView, args api.MissionArgs) error {
		done, err := s.client.CompleteMission(s.ctx, args)
		if err != nil {
			return err
		}
		return s.reportStop("Completed", args.MissionID, done.Result)
	})
}

func (s *session) reportStop(verb, id string, stop api.StopResult) error {
	a := s.app
	result := struct {
		MissionID string `json:"mission_id"`
		api.StopResult
	}{id, stop}
	return a.Result(result, func() {
		a.Printf("%s the mission %s.\n", verb, id)
		a.PrintStop(s.ctx, s.client, id, stop)
	})
}
