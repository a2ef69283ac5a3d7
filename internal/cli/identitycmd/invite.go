package identitycmd

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/yamlfile"
)

func passkeyInviteCommand(a *app.App) *cobra.Command {
	var invitation api.Invitation
	var expires string
	cmd := &cobra.Command{
		Use:   "invite NAME --url URL",
		Short: "Make a one-time link that adds a passkey",
		Long: `Print a link with which NAME adds one passkey, on the page of 'cainctl approvals serve'.
Whoever has the link can use it, so send it privately. A new link replaces NAME's last one.

If NAME is new, this adds a human who has no key file. Missions can name them as an approver
at once, but not as their principal. If NAME already has a key file or a passkey, the new
passkey waits until NAME confirms it with that. Signs as "operator" by default.`,
		Example: `  cainctl identity passkey invite maria --url https://approvals.example.com
  cainctl identity passkey invite omar --url https://approvals.example.com --expires 1h --confirm`,
		Args: app.Args("NAME"),
		RunE: func(cmd *cobra.Command, args []string) error {
			invitation.Name = args[0]
			return invite(cmd.Context(), a, invitation, expires)
		},
	}
	cmd.Flags().StringVar(&invitation.Origin, "url", "", "the `URL` at which people open the approval page")
	cmd.Flags().StringVar(&expires, "expires", "24h", "the `DURATION` for which the link works; at most 7d")
	cmd.Flags().BoolVar(&invitation.Confirm, "confirm", false, "make a first passkey wait until an operator confirms its code")
	return cmd
}

func invite(ctx context.Context, a *app.App, invitation api.Invitation, expires string) (err error) {
	if err := app.CheckName("identity", invitation.Name); err != nil {
		return err
	}
	if invitation.Origin == "" {
		return app.Usagef("no --url is given").WithHint("pass the address of 'cainctl approvals serve', such as https://approvals.example.com")
	}
	if invitation.Origin, err = api.PasskeyOrigin(invitation.Origin); err != nil {
		return app.Usagef("--url: %v", err)
	}
	lifetime, err := yamlfile.ParseDuration(expires)
	if err != nil || lifetime < 1000 || lifetime > api.MaxInvitationLifeMS {
		return app.Usagef("--expires %.80q is not a duration of up to 7d, such as 30m or 24h", expires)
	}
	operator, err := a.Client("operator")
	if err != nil {
		return err
	}
	tenant, err := operator.Tenant(ctx)
	if err != nil {
		return err
	}
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	invitation.Key, invitation.ExpiresAt = contract.KeyOf(public), tenant.Now+lifetime
	if _, err := operator.InvitePasskey(ctx, invitation); err != nil {
		return err
	}
	// A browser sends no part of the fragment to the page's server.
	link := fmt.Sprintf("%s/#/%s/enrol/%s/%s", invitation.Origin, tenant.Name, invitation.Name, base64.RawURLEncoding.EncodeToString(private.Seed()))
	return a.Result(map[string]any{"name": invitation.Name, "link": link, "expires_at": invitation.ExpiresAt}, func() {
		a.Notef("Send this link privately to %s. It adds one passkey, until %s.\n", invitation.Name, app.LocalTime(invitation.ExpiresAt))
		a.Printf("%s\n", link)
	})
}
