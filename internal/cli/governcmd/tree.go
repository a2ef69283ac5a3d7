package governcmd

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

func listDelegationsCommand(a *app.App, mission *string) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "list [NAME]",
		Short: "Show a mission's delegations as a tree, with their budgets",
		Long: `Show who delegated to whom. A budget is shown, as spent or held out of its limit,
if it is in use or is tighter than its parent's. --json has every budget.
NAME shows only that delegation, or the credentials of that name. A credential
that has ended is listed only while it has open or unknown actions.`,
		Example: `  cainctl delegation list --mission fix-build --all`,
		Args:    app.Args("[NAME]"),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			if err := a.DefaultMission(cmd.Context(), mission); err != nil {
				return err
			}
			s, err := reader(ctx, a)
			if err != nil {
				return err
			}
			m, err := s.Mission(ctx, *mission)
			if err != nil {
				return err
			}
			delegations, err := client.Collect(s.Delegations(ctx, *mission))
			if err != nil {
				return err
			}
			delegations = slices.DeleteFunc(delegations, func(d api.DelegationView) bool {
				return d.Ended != "" && !all || len(args) > 0 && !isNamed(d, args[0])
			})
			return a.Result(append([]api.DelegationView{}, delegations...), func() { printTree(a, m.Budget, delegations) })
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "also show those that have ended")
	return cmd
}

// A holder is a root agent, or, if name is set, one of its delegations.
type holder struct{ agent, name string }

type tree map[holder][]api.DelegationView

func printTree(a *app.App, budget map[string]api.Usage, delegations []api.DelegationView) {
	if len(delegations) == 0 {
		a.Notef("There are no delegations to show.\n")
	}
	children := tree{}
	var agents []string
	listed := map[string]bool{}
	for _, d := range delegations {
		listed[d.Name] = true
	}
	for _, d := range delegations {
		parent := holder{agent: d.Agent}
		if listed[d.Parent] { // a credential leaves the list before the delegations that it made
			parent.name = d.Parent
		}
		children[parent] = append(children[parent], d)
		agents = append(agents, d.Agent)
	}
	slices.Sort(agents)
	for _, agent := range slices.Compact(agents) {
		a.Printf("%s\n", app.Bold.Of(agent))
		children.print(a, holder{agent: agent}, budget, "")
	}
}

func (t tree) print(a *app.App, parent holder, above map[string]api.Usage, indent string) {
	children := t[parent]
	delete(t, parent) // so that no reply can make this loop
	for i, d := range children {
		branch, below := "├─ ", indent+"│  "
		if i == len(children)-1 {
			branch, below = "└─ ", indent+"   "
		}
		if d.Ended != "" {
			a.Printf("%s%s  %s\n", indent+branch, app.Bold.Of(d.Name), app.Red.Of("ended: "+d.Ended))
		} else {
			a.Printf("%s%s  until %s\n", indent+branch, app.Bold.Of(d.Name), yamlfile.FormatTime(d.ExpiresAt))
			a.Printf("%s  classes  %s\n%s  scope    %s\n", below, join(d.Classes), below, join(d.Scope))
			if d.Executor != "" {
				a.Printf("%s  executor %s\n", below, d.Executor)
			}
			if len(d.Overdrawn) > 0 {
				a.Printf("%s  %s\n", below, app.Red.Of("overdrawn in "+app.BudgetNames(d.Overdrawn)+", so it and its delegates are admitted nothing"))
			}
		}
		a.Printf("%s  budget   %s\n", below, formatBudget(d.Budget, above))
		t.print(a, holder{d.Agent, d.Name}, d.Budget, below)
	}
}

func formatBudget(budget, above map[string]api.Usage) string {
	var parts []string
	for d := range contract.Dimensions {
		usage := budget[d.String()]
		if spent := usage.Used + usage.Held; d == contract.MaxActions || spent > 0 || usage.Limit < above[d.String()].Limit {
			parts = append(parts, app.DimensionName(d)+" "+missionfile.FormatAmount(d, spent)+" of "+missionfile.FormatAmount(d, usage.Limit))
		}
	}
	return strings.Join(parts, ", ")
}
