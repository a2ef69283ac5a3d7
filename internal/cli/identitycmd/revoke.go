package identitycmd

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
)

func identityRevokeCommand(a *app.App) *cobra.Command {
	var reason string
	var yes bool
	cmd := &cobra.Command{
		Use:   "revoke NAME",
		Short: "Retire an identity permanently",
		Long: `Retire an identity. This cannot be undone, and its name and keys are never reused.

Active missions whose principal it is are suspended. Admissions and requests that
it made or had to approve are voided, and an agent's delegations end. Facts that
it asserted stay until they are retracted or expire. Signs as "operator" by default.`,
		Example: `  cainctl identity revoke bob --reason 'laptop stolen'
  cainctl identity revoke builder --yes`,
		Args: app.Args("NAME"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return revokeIdentity(cmd.Context(), a, api.IdentityRevokeArgs{Name: args[0], Reason: reason}, yes)
		},
	}
	cmd.Flags().StringVar(&reason, "reason", "", "the `TEXT` to keep in the journal")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "revoke without asking")
	return cmd
}

func revokeIdentity(ctx context.Context, a *app.App, args api.IdentityRevokeArgs, confirmed bool) error {
	if err := app.CheckName("identity", args.Name); err != nil {
		return err
	}
	operator, err := a.Client("operator")
	if err != nil {
		return err
	}
	if !confirmed {
		identity, err := Find(ctx, operator, args.Name)
		if err != nil {
			return err
		}
		if err := a.Confirm(fmt.Sprintf("Revoke %s (%s) permanently?", args.Name, strings.Join(RoleNames(identity.Roles), ", "))); err != nil {
			return err
		}
	}
	certificate, err := operator.RevokeIdentity(ctx, args)
	if err != nil {
		return err
	}
	suspended, voided := app.EventIDs(certificate, api.EventMissionStatus), app.EventIDs(certificate, api.EventAdmissionVoid)
	closed, ended := app.EventIDs(certificate, api.EventRequestClosed), app.EventIDs(certificate, api.EventDelegationEnded)
	result := map[string]any{"name": args.Name, "suspended": suspended, "voided": voided, "requests_closed": closed, "delegations_ended": ended}
	return a.Result(result, func() {
		a.Printf("Revoked %s. Any facts that it asserted remain in effect.\n", args.Name)
		a.PrintCounted("Missions suspended", suspended)
		if len(suspended) > 0 {
			a.Printf("Nobody can resume them. An operator ends each with 'cainctl mission cancel'.\n")
		}
		a.PrintVoided(voided)
		a.PrintCounted("Requests for approval closed", closed)
		a.PrintCounted("Delegations ended", ended)
	})
}

// Find returns an identity that is not revoked.
func Find(ctx context.Context, reader *client.Client, name string) (api.IdentityView, error) {
	for identity, err := range reader.Identities(ctx) {
		switch {
		case err != nil:
			return api.IdentityView{}, err
		case identity.Name != name:
		case identity.Revoked:
			return api.IdentityView{}, app.Refusedf(api.CodeIdentityNotFound, "%s has been revoked", name)
		default:
			return identity, nil
		}
	}
	return api.IdentityView{}, app.Refusedf(api.CodeIdentityNotFound, "there is no identity %.80q", name).
		WithHint("'cainctl identity list' shows them")
}
