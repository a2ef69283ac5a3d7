package missioncmd

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/missionfile"
	"github.com/cain42/cain/internal/config/yamlfile"
)

// onMission completes a command whose one argument is an installed mission: by default, the folder's.
func onMission(a *app.App, cmd *cobra.Command, run func(*session, *api.MissionView) error) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = app.Args("[MISSION]"), completeMissions(a)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			folder, err := a.Folder(cmd.Context())
			if err != nil {
				return app.Usagef("missing MISSION: %w", err)
			} else if folder.Mission == "" {
				return app.Usagef("missing MISSION").WithHint("name one, or run this in a folder that has one; 'cainctl mission list' shows them")
			}
			args = []string{folder.Mission}
		}
		s, err := connect(cmd, a)
		if err != nil {
			return err
		}
		m, err := s.current(args[0])
		if err != nil {
			return err
		} else if m == nil {
			return s.notFound(args[0])
		}
		return run(s, m)
	}
	return cmd
}

func showCommand(a *app.App) *cobra.Command {
	var contractOnly bool
	cmd := onMission(a, &cobra.Command{
		Use:     "show [MISSION]",
		Short:   "Show a mission's contract, budgets, spend on models and plan",
		Example: "  cainctl mission show fix-build\n  cainctl mission show fix-build --contract > installed.json",
	}, func(s *session, m *api.MissionView) error {
		if contractOnly {
			a.JSON = true
			return a.Result(m.Mission, nil)
		}
		differ, err := s.effectsDiffer(m)
		if err != nil {
			return err
		}
		if app.EndsSoon(s.ctx, s.client, &m.MissionSummary, s.tenant.Now) {
			defer a.Warnf("%s", app.ExpiryWarning(&m.MissionSummary, s.tenant.Now)) // last, where it is seen
		}
		shown := shownMission{m, differ, missionfile.WhyBlocked(&m.MissionSummary)}
		return a.Result(shown, func() { printMission(a, shown, s.tenant.Now) })
	})
	cmd.Flags().BoolVar(&contractOnly, "contract", false, "print only the contract, as JSON that diff and apply read")
	return cmd
}

type shownMission struct {
	*api.MissionView
	// EffectsDiffer says that the policy's effect declarations are not the mission's.
	EffectsDiffer bool `json:"effects_differ,omitzero"`
	// Blocked says why an active mission admits nothing.
	Blocked string `json:"blocked,omitzero"`
}

type listedMission struct {
	api.MissionSummary
	Blocked string `json:"blocked,omitzero"`
}

// overdrawn reports whether an overdraft stops a mission that could otherwise go on.
func overdrawn(m *api.MissionSummary) bool {
	return len(m.Overdrawn) > 0 && m.Status != api.MissionCancelled && m.Status != api.MissionCompleted
}

func styledStatus(m *api.MissionSummary) app.Styled {
	if overdrawn(m) || slices.ContainsFunc(m.Limits, func(l api.LimitView) bool { return l.Overdrawn }) {
		return app.Red.Of(string(m.Status) + ", overdrawn")
	}
	if missionfile.WhyBlocked(m) != "" {
		return app.Red.Of(string(m.Status) + ", blocked")
	}
	if m.Status == api.MissionActive {
		return app.Green.Of(string(m.Status))
	}
	return app.Yellow.Of(string(m.Status))
}

func printMission(a *app.App, shown shownMission, now int64) {
	m := shown.MissionView
	a.Printf("Mission %s is %s", app.Bold.Of(m.MissionID), styledStatus(&m.MissionSummary))
	if m.Cause != "" && m.Cause != string(m.Status) {
		a.Printf(" (%s)", m.Cause)
	}
	a.Printf(", at version %d.\n", m.Seq)
	if overdrawn(&m.MissionSummary) {
		a.Printf("Reported costs have overdrawn %s. It admits nothing until a new version raises that.\n", app.BudgetNames(m.Overdrawn))
	} else if shown.Blocked != "" {
		a.Printf("It admits nothing: %s. A new version can raise that.\n", shown.Blocked)
	}
	if shown.EffectsDiffer {
		a.Printf("The policy's effect declarations differ from the mission's, and can only add effects until\n%s runs 'cainctl mission accept-effects %s'.\n", m.Principal, m.MissionID)
	}
	if m.PendingRequests > 0 {
		a.Printf("Actions that wait for approval: %d\n", m.PendingRequests)
	}
	if m.UnknownActions > 0 {
		a.Printf("Actions whose outcome is unknown: %d\n", m.UnknownActions)
	}
	a.Printf("\n")
	rows := append([][]any{{"digest", m.Digest}, {"authority", m.Authority}}, contractRows(&m.Mission, now)...)
	if len(m.Limits) == 0 { // a finished mission has no use to show
		rows = append(rows, limitRows(&m.Mission)...)
	}
	a.Table(nil, rows)
	var budgets, steps [][]any
	for d := range contract.Dimensions {
		usage := m.Budget[d.String()]
		budgets = append(budgets, []any{missionfile.BudgetName(d), missionfile.FormatAmount(d, usage.Used),
			missionfile.FormatAmount(d, usage.Held), missionfile.FormatAmount(d, usage.Limit)})
	}
	a.Printf("\n")
	a.Table([]string{"BUDGET", "USED", "HELD", "LIMIT"}, budgets)
	if len(m.Limits) > 0 {
		a.Printf("\n")
		a.PrintLimits(m.Limits, now)
	}
	printSpend(a, m.Spend)
	for _, step := range m.Plan.Steps {
		steps = append(steps, []any{step.ID, m.Steps[step.ID].Used, describeStep(step)})
	}
	a.Printf("\n")
	a.Table([]string{"STEP", "USED", "ALLOWS"}, steps)
}

func listCommand(a *app.App) *cobra.Command {
	var status string
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the tenant's missions",
		Example: "  cainctl mission list --status active",
		Args:    app.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			filter, err := yamlfile.OneOf(api.MissionActive, api.MissionSuspended, api.MissionRevoked,
				api.MissionExpired, api.MissionCompleted, api.MissionCancelled)(status)
			if err != nil && status != "" {
				return app.Usagef("--status %q %w", status, err)
			}
			s, err := connect(cmd, a)
			if err != nil {
				return err
			}
			missions, err := client.Collect(s.client.Missions(s.ctx, filter))
			if err != nil {
				return err
			}
			listed := make([]listedMission, len(missions))
			for i := range missions {
				listed[i] = listedMission{missions[i], missionfile.WhyBlocked(&missions[i])}
			}
			return a.Result(listed, func() { printMissions(a, missions, s.tenant.Now) })
		},
	}
	cmd.Flags().StringVar(&status, "status", "", "list only missions in this `STATUS`, such as active")
	return cmd
}

// describeActions gives the use of the budget or limit that has the fewest actions left.
func describeActions(m *api.MissionSummary) string {
	tightest, window := m.Budget[contract.MaxActions.String()], ""
	for _, l := range m.Limits {
		if l.Dimension == contract.MaxActions.String() && l.Amount-l.Used < tightest.Limit-tightest.Used {
			tightest, window = api.Usage{Limit: l.Amount, Used: l.Used}, " this "+string(l.Window())
		}
	}
	return yamlfile.FormatCount(tightest.Used) + "/" + yamlfile.FormatCount(tightest.Limit) + strings.Replace(window, "this day", "today", 1)
}

func printMissions(a *app.App, missions []api.MissionSummary, now int64) {
	if len(missions) == 0 {
		a.Notef("No missions. 'cainctl mission init' writes one.\n")
		return
	}
	var rows [][]any
	for _, m := range missions {
		objective := app.Brief(strings.Join(strings.Fields(m.Objective), " "), 40)
		rows = append(rows, []any{m.MissionID, styledStatus(&m), m.Seq, m.Principal,
			describeActions(&m), describeExpiry(m.ExpiresAt, now), objective})
	}
	a.Table([]string{"MISSION", "STATUS", "VERSION", "PRINCIPAL", "ACTIONS", "EXPIRES", "OBJECTIVE"}, rows)
	for _, m := range missions {
		if why := missionfile.WhyBlocked(&m); why != "" {
			a.Notef("%s is blocked: %s.\n", m.MissionID, why)
		}
	}
	if slices.ContainsFunc(missions, func(m api.MissionSummary) bool { return overdrawn(&m) }) {
		a.Notef("An overdrawn mission admits nothing until a new version raises its budget.\n")
	}
}

func versionsCommand(a *app.App) *cobra.Command {
	return onMission(a, &cobra.Command{
		Use:     "versions [MISSION]",
		Short:   "List the versions that a mission has had",
		Example: "  cainctl mission versions fix-build",
	}, func(s *session, m *api.MissionView) error {
		versions, err := client.Collect(s.client.Versions(s.ctx, m.MissionID))
		if err != nil {
			return err
		}
		return a.Result(versions, func() {
			var rows [][]any
			for _, v := range versions {
				rows = append(rows, []any{v.Seq, v.Classification, yamlfile.FormatTime(v.At), v.Index, shortDigest(v.Digest)})
			}
			a.Table([]string{"VERSION", "CHANGE", "INSTALLED", "RECORD", "DIGEST"}, rows)
		})
	})
}

func shortDigest(digest string) string { return digest[:min(len(digest), len("sha256:")+12)] }
