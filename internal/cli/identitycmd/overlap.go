package identitycmd

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/yamlfile"
)

func (r *rotation) parseOverlap(text string) (err error) {
	switch r.overlapMS, err = yamlfile.ParseDuration(text); {
	case err != nil:
		return app.Usagef("--overlap %.80q: %w", text, err)
	case r.overlapMS <= 0 || r.overlapMS > api.MaxOverlapMS:
		return app.Usagef("--overlap must be more than 0, and at most %s", yamlfile.FormatDuration(api.MaxOverlapMS))
	case r.endDelegations:
		return app.Usagef("during an overlap the old key can make new delegations").WithHint("if it may have leaked, leave out --overlap")
	}
	return nil
}

// checkOverlap refuses an overlap before a new key is written for it.
func (r *rotation) checkOverlap(tenant api.TenantView) error {
	id := tenant.Caller
	switch {
	case r.overlapMS == 0:
		return nil
	case tenant.Rules < 2:
		return app.Refusedf(api.CodeUpgradeRequired, "an overlap needs rules version 2").WithHint("an admin raises it with 'cainctl cluster upgrade'")
	case !slices.Equal(id.Roles, []api.Role{api.RoleAgent}) && !slices.Equal(id.Roles, []api.Role{api.RoleExecutor}):
		return app.Refusedf(api.CodeForbidden, "only an identity whose one role is agent or executor can have an overlap").WithHint("leave out --overlap")
	case id.PreviousKey != "":
		return app.Refusedf("", "an earlier key of %s works until %s, and this rotation would end that", r.name, yamlfile.FormatTime(id.PreviousUntil)).
			WithHint("once nothing uses it, run 'cainctl identity end-overlap %s'", r.name)
	}
	return nil
}

func endOverlapCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:   "end-overlap NAME",
		Short: "Retire a rotated key before its overlap is over",
		Long: `Retire the key that 'cainctl identity rotate --overlap' left working. It is not an
error if there is none. Signs with the identity's current key, or as "operator".`,
		Example: "  cainctl identity end-overlap builder",
		Args:    app.Args("NAME"),
		RunE: func(cmd *cobra.Command, args []string) error {
			name := args[0]
			if err := app.CheckName("identity", name); err != nil {
				return err
			}
			c, err := a.Client("operator", name)
			if err != nil {
				return err
			}
			if _, err := c.EndOverlap(cmd.Context(), name); err != nil {
				return err
			}
			return a.Result(api.NameArgs{Name: name}, func() { a.Printf("Only the current key of %s works now.\n", name) })
		},
	}
}
