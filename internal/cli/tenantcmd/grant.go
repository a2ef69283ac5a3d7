package tenantcmd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/cli/identitycmd"
	"github.com/cain42/cain/internal/config/missionfile"
)

// Grant returns "cainctl grant".
func Grant(a *app.App) *cobra.Command {
	return app.Group("grant", "Cap an agent across all its missions",
		"  cainctl grant set builder --limit actions=500/day\n  cainctl grant show builder",
		grantShowCommand(a), grantSetCommand(a), grantRemoveCommand(a))
}

func grantShowCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:   "show AGENT",
		Short: "Show an agent's grant, and how much of it is used",
		Long:  `Show an agent's grant. An agent may see its own. Signs as "operator" by default.`,
		Example: `  cainctl grant show builder
  cainctl grant show builder --as builder --json`,
		Args: app.Args("AGENT"),
		RunE: func(cmd *cobra.Command, args []string) error {
			reader, err := a.Client("operator", "auditor", args[0])
			if err != nil {
				return err
			}
			agent, err := readGrant(cmd.Context(), reader, args[0])
			if err != nil {
				return err
			}
			return a.Result(agent, func() { agent.print(a) })
		},
	}
}

// grantFlags edit a grant.
type grantFlags struct {
	classes, scope     []string
	anyClass, anyScope bool
	limits             limitFlags
}

func grantSetCommand(a *app.App) *cobra.Command {
	var flags grantFlags
	cmd := &cobra.Command{
		Use:   "set AGENT",
		Short: "Change an agent's classes, scope or limits",
		Long: `Set an upper bound on all of an agent's missions. A grant allows nothing by itself:
an action must fit both the grant and a mission.

--class and --scope each replace that whole list; a part that you leave out stays
as it is. Every change is printed, and voids the agent's admissions that are not
yet dispatched. Signs as "operator" by default.

` + limitHelp,
		Example: `  cainctl grant set builder --class exec,file.read --scope './src/**' --scope 'net:example.com/**'
  cainctl grant set builder --limit 'cost=$5/day'
  cainctl grant set builder --any-scope`,
		Args: app.Args("AGENT"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("class") && len(flags.classes) == 0 {
				return app.Usagef("--class is empty").WithHint("name a class, or pass --any-class")
			}
			if err := flags.parse(); err != nil {
				return err
			}
			return changeGrant(cmd.Context(), a, args[0], flags.applyTo)
		},
	}
	cmd.Flags().StringSliceVar(&flags.classes, "class", nil, "an action `CLASS` that the agent may use; repeatable")
	cmd.Flags().StringArrayVar(&flags.scope, "scope", nil, "a `PATTERN` that it may touch, as in a mission file; repeatable")
	cmd.Flags().BoolVar(&flags.anyClass, "any-class", false, "do not restrict classes beyond what its missions do")
	cmd.Flags().BoolVar(&flags.anyScope, "any-scope", false, "do not restrict the scope beyond what its missions do")
	flags.limits.register(cmd)
	return cmd
}

func (f *grantFlags) parse() error {
	if err := f.limits.parse(); err != nil {
		return err
	}
	switch {
	case f.anyClass && f.classes != nil:
		return app.Usagef("--class and --any-class contradict each other")
	case f.anyScope && f.scope != nil:
		return app.Usagef("--scope and --any-scope contradict each other")
	case !f.anyClass && !f.anyScope && f.classes == nil && f.scope == nil && !f.limits.given():
		return app.Usagef("nothing to set").WithHint("pass --class, --scope or --limit")
	}
	for i, class := range f.classes {
		f.classes[i] = strings.ToLower(strings.TrimSpace(class))
		if err := app.CheckName("class", f.classes[i]); err != nil {
			return err
		}
	}
	var scope []string
	for _, text := range f.scope {
		patterns, err := missionfile.ExpandPattern(strings.TrimSpace(text))
		if err != nil {
			return app.Usagef("--scope %.200q %w", text, err)
		}
		scope = append(scope, patterns...)
	}
	f.scope = scope
	return nil
}

func (f *grantFlags) applyTo(grant api.Grant) *api.Grant {
	if f.anyClass || f.classes != nil {
		grant.Classes = slices.Compact(slices.Sorted(slices.Values(f.classes)))
	}
	if f.anyScope || f.scope != nil {
		grant.Scope = slices.Compact(slices.Sorted(slices.Values(f.scope)))
	}
	grant.Limits = f.limits.applyTo(grant.Limits)
	return &grant
}

func grantRemoveCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:   "remove AGENT",
		Short: "Remove an agent's grant",
		Long: `Remove an agent's whole grant, and print what it contained. This lets the agent do
more: only its missions and the tenant's limits then bound it. To stop an agent,
use 'cainctl identity revoke'. Signs as "operator" by default.`,
		Example: `  cainctl grant remove builder`,
		Args:    app.Args("AGENT"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return changeGrant(cmd.Context(), a, args[0], func(api.Grant) *api.Grant { return nil })
		},
	}
}

func changeGrant(ctx context.Context, a *app.App, name string, edit func(api.Grant) *api.Grant) error {
	operator, err := a.Client("operator")
	if err != nil {
		return err
	}
	agent, err := readGrant(ctx, operator, name)
	if err != nil {
		return err
	}
	old := grantOrNone(agent.Grant)
	next := edit(old)
	report := newChangeReport(grantChanges(old, grantOrNone(next)))
	if next == nil && agent.Grant != nil {
		report.Changes = append(report.Changes, "Removed the grant.")
	}
	if len(report.Changes) > 0 {
		certificate, err := operator.SetGrant(ctx, api.GrantSetArgs{Name: name, Grant: next})
		if err != nil {
			return err
		}
		report.Voided = app.EventIDs(certificate, api.EventAdmissionVoid)
		if agent, err = readGrant(ctx, operator, name); err != nil {
			return fmt.Errorf("the grant was changed, but cannot be read back: %w", err)
		}
	}
	agent.changeReport = report
	return a.Result(agent, func() {
		report.print(a)
		agent.print(a)
	})
}

func grantOrNone(grant *api.Grant) api.Grant {
	if grant == nil {
		return api.Grant{}
	}
	return *grant
}

func grantChanges(old, next api.Grant) []string {
	var changes []string
	compare := func(part string, was, now []string) {
		if (was == nil) != (now == nil) || !slices.Equal(was, now) {
			changes = append(changes, fmt.Sprintf("Changed the %s from %s to %s.", part, formatAllowed(was), formatAllowed(now)))
		}
	}
	compare("classes", old.Classes, next.Classes)
	compare("scope", old.Scope, next.Scope)
	return append(changes, limitChanges(old.Limits, next.Limits)...)
}

func formatAllowed(list []string) string {
	switch {
	case list == nil:
		return "whatever its missions allow"
	case len(list) == 0:
		return "nothing"
	}
	return strings.Join(list, ", ")
}

// An agentGrant is an agent's grant, with its current usage.
type agentGrant struct {
	Agent  string          `json:"agent"`
	Grant  *api.Grant      `json:"grant"`
	Limits []api.LimitView `json:"limits,omitempty"`
	changeReport
	now int64
}

func readGrant(ctx context.Context, reader *client.Client, name string) (agentGrant, error) {
	tenant, err := reader.Tenant(ctx)
	if err != nil {
		return agentGrant{}, err
	}
	identity := tenant.Caller
	if identity.Name != name {
		if identity, err = identitycmd.Find(ctx, reader, name); err != nil {
			return agentGrant{}, err
		}
	}
	if !slices.Contains(identity.Roles, api.RoleAgent) {
		return agentGrant{}, app.Refusedf(api.CodeRolesInvalid, "%s is not an agent, and only agents have grants", name)
	}
	return agentGrant{Agent: name, Grant: identity.Grant, Limits: identity.Limits, now: tenant.Now}, nil
}

func (g agentGrant) print(a *app.App) {
	if g.Grant == nil {
		a.Printf("%s has no grant: only its missions and the tenant's limits bound it.\n", g.Agent)
		return
	}
	a.Table(nil, [][]any{{"Agent:", g.Agent}, {"Classes:", formatAllowed(g.Grant.Classes)}, {"Scope:", formatAllowed(g.Grant.Scope)}})
	a.PrintLimits(g.Limits, g.now)
}
