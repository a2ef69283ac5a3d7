// Package identitycmd is "cainctl identity" and "cainctl key": registering,
// rotating and revoking identities, and managing their key files.
package identitycmd

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/yamlfile"
)

// Identity returns "cainctl identity".
func Identity(a *app.App) *cobra.Command {
	return app.Group("identity", "Manage the tenant's people and agents",
		"  cainctl identity add builder --role agent\n  cainctl identity list",
		identityAddCommand(a), identityListCommand(a), identityRotateCommand(a), endOverlapCommand(a), identityRevokeCommand(a), passkeyCommand(a))
}

func identityAddCommand(a *app.App) *cobra.Command {
	var roles []string
	var key string
	cmd := &cobra.Command{
		Use:   "add NAME --role ROLE",
		Short: "Register a name, its key and its roles",
		Long: `Register an identity. Roles never change, and names and keys are never reused.

  operator    manages identities and limits
  authority   signs versions of missions
  planner     signs their plans
  human       is a mission's principal, or approves actions
  executor    reports what actions really did
  auditor     exports the journal
  agent       asks for actions, and holds no other role
  approval-page
              reads requests and passkeys for 'approvals serve', and holds no other role

Without --key, the identity gets the key of that name in keys/ beside the profile,
which is created if there is none. Signs as "operator" by default.`,
		Example: `  cainctl identity add builder --role agent
  cainctl identity add bob --role human,auditor --key bob.pub`,
		Args: app.Args("NAME"),
		RunE: func(cmd *cobra.Command, args []string) error {
			parsed, err := parseRoles(roles)
			if err != nil {
				return err
			}
			return addIdentity(cmd.Context(), a, args[0], parsed, key)
		},
	}
	cmd.Flags().StringSliceVar(&roles, "role", nil, "a `ROLE`; repeatable")
	cmd.Flags().StringVar(&key, "key", "", "the public `KEY`, or a file that holds it")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("role", cobra.FixedCompletions(RoleNames(api.Roles()), cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}

// RoleNames returns roles as strings.
func RoleNames(roles []api.Role) []string {
	names := make([]string, len(roles))
	for i, role := range roles {
		names[i] = string(role)
	}
	return names
}

func parseRoles(names []string) ([]api.Role, error) {
	known := strings.Join(RoleNames(api.Roles()), ", ")
	if len(names) == 0 {
		return nil, app.Usagef("no role is given").WithHint("pass --role with one of %s", known)
	}
	var roles []api.Role
	for _, name := range names {
		role := api.Role(strings.ToLower(strings.TrimSpace(name)))
		if !slices.Contains(api.Roles(), role) {
			return nil, app.Usagef("there is no role %q", name).WithHint("the roles are %s", known)
		}
		if !slices.Contains(roles, role) {
			roles = append(roles, role)
		}
	}
	return roles, nil
}

func addIdentity(ctx context.Context, a *app.App, name string, roles []api.Role, given string) error {
	if err := app.CheckName("identity", name); err != nil {
		return err
	}
	operator, err := a.Client("operator")
	if err != nil {
		return err
	}
	key, err := KeyToRegister(a, name, given)
	if err != nil {
		return err
	}
	args := api.IdentityAddArgs{Name: name, Key: key.Key, Roles: roles}
	if _, err := operator.AddIdentity(ctx, args); err != nil {
		return err
	}
	return a.Result(args, func() {
		a.Printf("Added %s (%s)%s.\n", name, strings.Join(RoleNames(roles), ", "), key.Origin(name))
	})
}

func identityListCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the tenant's identities",
		Long:    `List the tenant's identities. Signs as "operator" by default.`,
		Example: `  cainctl identity list --json`,
		Args:    app.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			reader, err := a.Client("operator", "auditor")
			if err != nil {
				return err
			}
			identities, err := client.Collect(reader.Identities(cmd.Context()))
			if err != nil {
				return err
			}
			return a.Result(identities, func() { printIdentities(a, identities) })
		},
	}
}

func printIdentities(a *app.App, identities []api.IdentityView) {
	var rows [][]any
	for _, identity := range identities {
		status := app.Green.Of("active")
		if identity.Revoked {
			status = app.Red.Of("revoked")
		} else if identity.PreviousKey != "" {
			status = app.Yellow.Of("active, and its old key until " + yamlfile.FormatTime(identity.PreviousUntil))
		}
		rows = append(rows, []any{identity.Name, strings.Join(RoleNames(identity.Roles), ","), status, cmp.Or(identity.Key, "(passkeys only)")})
	}
	a.Table([]string{"NAME", "ROLES", "STATUS", "KEY"}, rows)
}
