package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/cli/app"
)

func tenantCommand(a *app.App) *cobra.Command {
	var operator, key string
	cmd := &cobra.Command{
		Use:   "create [NAME]",
		Short: "Create a tenant and its first operator",
		Long: `Create a tenant: a space with its own identities, missions and budgets. NAME is
the profile's tenant by default. Its operator then adds the other identities.

Without --key, the operator gets the key of that name in keys/ beside the profile,
which is made if there is none. Signs as "admin" by default.`,
		Example: `  cainctl tenant create acme
  cainctl tenant create acme --operator olga --key olga.pub`,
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
	return group("tenant", "Manage tenants", cmd)
}

func createTenant(ctx context.Context, a *app.App, tenant, operator, given string) error {
	if err := cmp.Or(app.CheckName("tenant", tenant), app.CheckName("operator", operator)); err != nil {
		return err
	}
	admin, err := a.Client("admin")
	if err != nil {
		return err
	}
	key, err := keyToRegister(a, operator, given)
	if err != nil {
		return err
	}
	args := api.TenantCreateArgs{Operator: api.NamedKey{Name: operator, Key: key.Key}}
	if _, err := admin.CreateTenant(ctx, args); err != nil {
		return err
	}
	return a.Result(map[string]any{"tenant": tenant, "operator": args.Operator}, func() {
		a.Printf("Created tenant %s. Its operator is %q%s.\n", tenant, operator, key.origin(operator))
	})
}
