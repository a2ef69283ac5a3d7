// Package tenantcmd is "cainctl tenant" and "cainctl grant": creating and
// halting tenants, and setting the limits of a tenant or of one agent.
package tenantcmd

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/cli/identitycmd"
)

// Tenant returns "cainctl tenant".
func Tenant(a *app.App) *cobra.Command {
	return app.Group("tenant", "Create, limit and halt tenants",
		"  cainctl tenant create acme\n  cainctl tenant show",
		tenantCreateCommand(a), tenantShowCommand(a), tenantLimitsCommand(a), tenantHaltCommand(a), tenantResumeCommand(a))
}

func tenantCreateCommand(a *app.App) *cobra.Command {
	var operator, key string
	cmd := &cobra.Command{
		Use:   "create [NAME]",
		Short: "Create a tenant and its first operator",
		Long: `Create a tenant: a space with its own identities, missions and budgets. NAME is
the profile's tenant by default. Its operator then adds the other identities.

Without --key, the operator gets the key of that name in keys/ beside the profile,
which is created if there is none. Signs as "admin" by default.`,
		Example: `  cainctl tenant create acme
  cainctl tenant create acme --operator bob --key bob.pub`,
		Args: app.Args("[NAME]"),
		RunE: func(cmd *cobra.Command, args []string) error {
			profile, err := a.Profile()
			if err != nil {
				return err
			}
			if len(args) > 0 {
				if flag := a.TenantFlag(); flag != "" && flag != args[0] {
					return app.Usagef("the tenant is named both %q and, by --tenant, %q", args[0], flag)
				}
				profile.Tenant = args[0]
			}
			return createTenant(cmd.Context(), a, profile.Tenant, operator, key)
		},
	}
	cmd.Flags().StringVar(&operator, "operator", "operator", "the first operator's `NAME`")
	cmd.Flags().StringVar(&key, "key", "", "the operator's public `KEY`, or a file that holds it")
	return cmd
}

func createTenant(ctx context.Context, a *app.App, tenant, operator, given string) error {
	if err := cmp.Or(app.CheckName("tenant", tenant), app.CheckName("operator", operator)); err != nil {
		return err
	}
	admin, err := a.Client("admin")
	if err != nil {
		return err
	}
	key, err := identitycmd.KeyToRegister(a, operator, given)
	if err != nil {
		return err
	}
	args := api.TenantCreateArgs{Operator: api.NamedKey{Name: operator, Key: key.Key}}
	if _, err := admin.CreateTenant(ctx, args); err != nil {
		return err
	}
	return a.Result(map[string]any{"tenant": tenant, "operator": args.Operator}, func() {
		a.Printf("Created tenant %s. Its operator is %q%s.\n", tenant, operator, key.Origin(operator))
	})
}

func tenantShowCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:     "show",
		Short:   "Show whether the tenant is halted, and its limits",
		Long:    `Show the tenant's state, its limits, and who you are in it. Any identity may ask.`,
		Example: `  cainctl tenant show --as agent`,
		Args:    app.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			reader, err := a.Client("operator", "auditor", "agent")
			if err != nil {
				return err
			}
			tenant, err := reader.Tenant(cmd.Context())
			if err != nil {
				return err
			}
			return a.Result(tenant, func() {
				state := app.Green.Of("running")
				if tenant.Halted {
					state = app.Red.Of("halted")
				}
				a.Printf("Tenant %s is %s.\n", tenant.Name, state)
				a.Printf("You are %s (%s).\n", tenant.Caller.Name, strings.Join(identitycmd.RoleNames(tenant.Caller.Roles), ", "))
				a.PrintLimits(tenant.Limits, tenant.Now)
			})
		},
	}
}

func tenantLimitsCommand(a *app.App) *cobra.Command {
	var flags limitFlags
	cmd := &cobra.Command{
		Use:   "limits [--limit NAME=AMOUNT/WINDOW]...",
		Short: "Show or change what all agents together may use",
		Long: `Show the limits that all the tenant's agents share, or change them. A change voids
the admissions that are not yet dispatched. Signs as "operator" by default.

` + limitHelp,
		Example: `  cainctl tenant limits
  cainctl tenant limits --limit 'cost=$50/day' --limit actions=1000/hour
  cainctl tenant limits --limit tokens=2M/day --day-starts 06:00 --utc-offset -05:00
  cainctl tenant limits --limit actions=unlimited/hour
  cainctl tenant limits --clear-limits`,
		Args: app.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error { return tenantLimits(cmd.Context(), a, &flags) },
	}
	flags.register(cmd)
	return cmd
}

func tenantLimits(ctx context.Context, a *app.App, flags *limitFlags) error {
	if err := flags.parse(); err != nil {
		return err
	}
	operator, err := a.Client("operator", "auditor")
	if err != nil {
		return err
	}
	tenant, err := operator.Tenant(ctx)
	if err != nil {
		return err
	}
	old := limitsOf(tenant.Limits)
	next := flags.applyTo(old)
	report := newChangeReport(limitChanges(old, next))
	if len(report.Changes) > 0 {
		certificate, err := operator.SetTenantLimits(ctx, api.LimitsArgs{Limits: next})
		if err != nil {
			return err
		}
		report.Voided = app.EventIDs(certificate, api.EventAdmissionVoid)
		if tenant, err = operator.Tenant(ctx); err != nil {
			return fmt.Errorf("the limits were changed, but cannot be read back: %w", err)
		}
	}
	result := struct {
		Limits []api.LimitView `json:"limits"`
		changeReport
	}{tenant.Limits, report}
	return a.Result(result, func() {
		if flags.given() {
			report.print(a)
		}
		a.PrintLimits(tenant.Limits, tenant.Now)
	})
}
