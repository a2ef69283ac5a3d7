package governcmd

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/yamlfile"
	"github.com/cain42/cain/internal/enforce/remedy"
)

// Approvals returns "cainctl approvals".
func Approvals(a *app.App) *cobra.Command {
	var mission string
	cmd := listRequestsCommand(a, &mission)
	cmd.Use, cmd.Aliases = "approvals", []string{"approval"}
	cmd.Short = "List, inspect, approve and reject actions that wait for a person"
	cmd.Long = `An action that a mission's required_approvals match waits until each of its
approvers, or enough of a group, have signed. An approval covers that one action,
by that agent, once.
Without a subcommand, this lists pending requests. Any unique prefix of an ID works.`
	cmd.Example = `  cainctl approvals
  cainctl approvals watch
  cainctl approvals show 3fa85f64
  cainctl approvals approve 3fa85f64
  cainctl approvals reject 3fa85f64 --reason "not on a Friday"`
	cmd.PersistentFlags().StringVarP(&mission, "mission", "m", "", "look only in the mission `ID`")
	cmd.AddCommand(listRequestsCommand(a, &mission), showRequestCommand(a, &mission), approveCommand(a, &mission), rejectCommand(a, &mission),
		watchCommand(a, &mission), serveCommand(a))
	return cmd
}

func listRequestsCommand(a *app.App, mission *string) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the pending requests, oldest first",
		Example: `  cainctl approvals list --mission fix-build
  cainctl approvals list --all --json`,
		Args: app.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error { return listRequests(cmd.Context(), a, *mission, all) },
	}
	cmd.Flags().BoolVar(&all, "all", false, "also list rejections, and approvals that are not yet used")
	return cmd
}

func listRequests(ctx context.Context, a *app.App, mission string, all bool) error {
	s, err := missionReader(ctx, a, mission)
	if err != nil {
		return err
	}
	status := api.RequestPending
	if all {
		status = ""
	}
	requests, err := client.Collect(s.Requests(ctx, mission, status))
	if err != nil {
		return err
	}
	err = printList(a, requests, "No request is waiting for approval.", []string{"ID", "MISSION", "AGENT", "STATUS", "EXPIRES", "RISK", "ACTION"},
		func(r api.RequestView) []any {
			who := r.Actor
			if r.Executor != "" {
				who += " (executor " + r.Executor + ")"
			}
			return []any{shortID(r.RequestID), r.MissionID, who, styledStatus(&r), yamlfile.FormatTime(r.ExpiresAt), cmp.Or(string(r.Risk), "-"),
				briefAction(&r)}
		})
	if len(requests) > 0 && !a.JSON {
		printRules(a, requests)
	}
	return err
}

// printRules writes to standard error, so that the table stays one row a request for scripts.
func printRules(a *app.App, requests []api.RequestView) {
	a.Notef("\n")
	for _, r := range requests {
		if len(r.Rules) > 0 {
			a.Notef("%s  %s; %s\n", shortID(r.RequestID), remedy.Why(&r), remedy.Always(&r))
		}
	}
	a.Notef("'cainctl approvals watch' answers each with one key.\n")
}

func showRequestCommand(a *app.App, mission *string) *cobra.Command {
	return &cobra.Command{
		Use:   "show ID",
		Short: "Show what a request would allow, and who must sign",
		Long: `Show a request. The input, effects and hazards come from the leader's assessment
of the real input, not the agent's description. The stakes, the stated cost and
the notes come from the agent's side.`,
		Example: `  cainctl approvals show 3fa85f64`,
		Args:    app.Args("ID"),
		RunE: func(cmd *cobra.Command, args []string) error {
			s, r, err := findRequest(cmd.Context(), a, *mission, args[0])
			if err != nil {
				return err
			}
			if err := checkRequest(r, s.Cluster()); err != nil {
				a.Warnf("%v", err)
			}
			return a.Result(r, func() { printRequest(a.Printf, r) })
		},
	}
}

// An approvalResult is the result of approve and reject.
type approvalResult struct {
	api.RequestArgs
	Status     api.RequestStatus `json:"status"`
	WaitingFor []string          `json:"waiting_for,omitempty"`
	recordInfo
}

func approveCommand(a *app.App, mission *string) *cobra.Command {
	var yes bool
	var reason string
	cmd := &cobra.Command{
		Use:   "approve ID",
		Short: "Let one action run, once",
		Long: `Show a request, check that its id is the digest of the action shown, ask, and
sign. Signs as the approver whose key is available; if several are, pass --as.
With --yes nobody reads the request, so give its whole id.`,
		Example: `  cainctl approvals approve 3fa85f64
  cainctl approvals approve "$id" --as bob --yes --reason "ticket ops-7"`,
		Args: app.Args("ID"),
		RunE: func(cmd *cobra.Command, args []string) error {
			s, r, err := findRequest(cmd.Context(), a, *mission, args[0])
			if err != nil {
				return err
			}
			return approve(cmd.Context(), a, s, r, reason, yes)
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "approve without asking")
	cmd.Flags().StringVar(&reason, "reason", "", "the `TEXT` to keep in the journal")
	return cmd
}

// approverOf checks a request before anyone signs for it, and returns the session of the person who would.
func approverOf(ctx context.Context, a *app.App, s *session, r *api.RequestView) (*session, error) {
	if err := checkRequest(r, s.Cluster()); err != nil {
		return nil, err
	}
	if r.Status == api.RequestRejected {
		return nil, app.Refusedf(api.CodeApprovalRejected, "%s rejected this request, and a rejection is final", r.RejectedBy)
	}
	signers := r.WaitingFor()
	if len(signers) == 0 {
		signers = r.Approvers // approving again changes nothing
	}
	return s.as(ctx, a, "an approver who has not signed yet", signers)
}

func approve(ctx context.Context, a *app.App, reader *session, r *api.RequestView, reason string, yes bool) error {
	s, err := approverOf(ctx, a, reader, r)
	if err != nil {
		return err
	}
	printRequest(a.Notef, r)
	if !yes {
		if err := a.Confirm("Approve this action as " + s.caller.Name + "?"); err != nil {
			return err
		}
	}
	args := api.RequestArgs{MissionID: r.MissionID, RequestID: r.RequestID, Reason: reason, OpenedSeq: r.OpenedSeq}
	certificate, err := s.ApproveAction(ctx, args)
	if err != nil {
		return err
	}
	result := approvalResult{RequestArgs: args, Status: api.RequestApproved, recordInfo: recordOf(certificate)}
	after := withApproval(r, result.By)
	result.WaitingFor = after.WaitingFor()
	if len(result.WaitingFor) > 0 {
		result.Status = api.RequestPending
	}
	return a.Result(result, func() {
		if result.Status == api.RequestPending {
			a.Printf("Approved %s as %s. It still needs %s.\n", shortID(r.RequestID), result.By, after.Needs())
			return
		}
		a.Printf("Approved %s as %s. %s may run it once.\n", shortID(r.RequestID), result.By, r.Actor)
		a.Notef("%s\n", reader.describeApproval(ctx, answer{r, certificate.Receipt.Index, time.Now()}))
	})
}

func rejectCommand(a *app.App, mission *string) *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use:   "reject ID",
		Short: "Refuse one action",
		Long: `Reject a request, or withdraw an approval that is not yet used. One approver's
rejection is enough. Signs as the approver whose key is available; if several
are, pass --as.`,
		Example: `  cainctl approvals reject 3fa85f64 --reason "push to a branch instead"`,
		Args:    app.Args("ID"),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			s, r, err := findRequest(ctx, a, *mission, args[0])
			if err != nil {
				return err
			}
			if s, err = s.as(ctx, a, "an approver", r.Approvers); err != nil {
				return err
			}
			rejection := api.RequestArgs{MissionID: r.MissionID, RequestID: r.RequestID, Reason: reason}
			certificate, err := s.RejectAction(ctx, rejection)
			if err != nil {
				return err
			}
			result := approvalResult{RequestArgs: rejection, Status: api.RequestRejected, recordInfo: recordOf(certificate)}
			return a.Result(result, func() { a.Printf("Rejected %s as %s.\n", shortID(r.RequestID), result.By) })
		},
	}
	cmd.Flags().StringVar(&reason, "reason", "", "the `TEXT` to keep in the journal, which the agent can read")
	return cmd
}
