package identitycmd

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
)

func passkeyCommand(a *app.App) *cobra.Command {
	return app.Group("passkey", "Manage the passkeys with which people approve from a phone",
		"  cainctl identity passkey invite maria --url https://approvals.example.com\n  cainctl identity passkey list",
		passkeyInviteCommand(a), passkeyListCommand(a), passkeyConfirmCommand(a), passkeyRemoveCommand(a))
}

// A listedPasskey is a passkey with the code that names it in commands.
type listedPasskey struct {
	Code string `json:"code"`
	api.PasskeyView
}

func passkeyListCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:     "list [NAME]",
		Short:   "List passkeys and open invitations",
		Long:    `List everyone's passkeys and open invitations, or one person's. Signs with any key but an agent's.`,
		Example: `  cainctl identity passkey list maria`,
		Args:    app.Args("[NAME]"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return listPasskeys(cmd.Context(), a, strings.Join(args, ""))
		},
	}
}

func listPasskeys(ctx context.Context, a *app.App, name string) error {
	reader, passkeys, err := readPasskeys(ctx, a, name)
	if err != nil {
		return err
	}
	invitations, err := client.Collect(reader.Invitations(ctx))
	if err != nil {
		return err
	}
	invitations = slices.DeleteFunc(invitations, func(i api.Invitation) bool { return name != "" && i.Name != name })
	return a.Result(map[string]any{"passkeys": passkeys, "invitations": invitations}, func() {
		var rows [][]any
		for _, p := range passkeys {
			status := app.Green.Of("active")
			switch p.Awaits {
			case api.AwaitsPerson:
				status = app.Yellow.Of("waits for " + p.Name + " to confirm")
			case api.AwaitsOperator:
				status = app.Yellow.Of("waits for an operator to confirm")
			}
			rows = append(rows, []any{p.Name, p.Code, p.Origin, app.LocalTime(p.AddedAt), status})
		}
		for _, i := range invitations {
			rows = append(rows, []any{i.Name, "-", i.Origin, "-", "invited until " + app.LocalTime(i.ExpiresAt)})
		}
		if len(rows) == 0 {
			a.Printf("No passkeys. 'cainctl identity passkey invite' makes a link that adds one.\n")
			return
		}
		a.Table([]string{"NAME", "CODE", "ORIGIN", "ADDED", "STATUS"}, rows)
	})
}

// readPasskeys returns one person's passkeys, or everyone's if name is empty.
func readPasskeys(ctx context.Context, a *app.App, name string) (*app.Session, []listedPasskey, error) {
	reader, err := a.Reader(ctx, "operator", "auditor")
	if err != nil {
		return nil, nil, err
	}
	if name != "" && !slices.Contains(reader.View.Caller.Roles, api.RoleApprovalPage) {
		if _, err := Find(ctx, reader.Client, name); err != nil {
			return nil, nil, err
		}
	}
	passkeys := []listedPasskey{}
	for p, err := range reader.Passkeys(ctx) {
		if err != nil {
			return nil, nil, err
		}
		if name == "" || p.Name == name {
			passkeys = append(passkeys, listedPasskey{api.PasskeyID(p.Key), p})
		}
	}
	return reader, passkeys, nil
}

// findPasskey takes only a whole code: a part of one could be matched by another key that was made for the purpose.
func findPasskey(ctx context.Context, a *app.App, name, code string) (found listedPasskey, others []listedPasskey, err error) {
	if err := app.CheckName("identity", name); err != nil {
		return found, nil, err
	}
	_, passkeys, err := readPasskeys(ctx, a, name)
	if err != nil {
		return found, nil, err
	}
	typed := strings.NewReplacer(" ", "", "-", "").Replace(strings.ToLower(strings.TrimSpace(code)))
	i := slices.IndexFunc(passkeys, func(p listedPasskey) bool { return p.Code == typed })
	if i < 0 {
		return found, nil, app.Refusedf(api.CodePasskeyNotFound, "%s has no passkey with the code %.80q", name, code).
			WithHint("'cainctl identity passkey list %s' shows the codes", name)
	}
	found = passkeys[i]
	return found, slices.Delete(passkeys, i, i+1), nil
}

func passkeyConfirmCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:   "confirm NAME CODE",
		Short: "Let a pending passkey sign",
		Long: `Let a pending passkey sign. Take CODE from the device that made the passkey, and not from
the list, which would show just the same a passkey that someone else added with the link.

Signs as NAME by default, or as "operator" for a first passkey that was invited with --confirm.`,
		Example: `  cainctl identity passkey confirm alice 5d41402abc4b2a76b971`,
		Args:    app.Args("NAME", "CODE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return confirmPasskey(cmd.Context(), a, args[0], args[1])
		},
	}
}

func confirmPasskey(ctx context.Context, a *app.App, name, code string) error {
	p, _, err := findPasskey(ctx, a, name, code)
	if err != nil {
		return err
	}
	if p.Awaits != "" {
		signer := name
		if p.Awaits == api.AwaitsOperator {
			signer = "operator"
		}
		c, err := a.Client(signer)
		if err != nil && signer == name {
			return app.Usagef("only %s can confirm this passkey: %v", name, err).
				WithHint("without a key file, %s confirms it on the approval page, with an earlier passkey", name)
		} else if err != nil {
			return err
		}
		if _, err := c.ConfirmPasskey(ctx, api.PasskeyArgs{Name: name, Key: p.Key}); err != nil {
			return err
		}
		p.Awaits = ""
	}
	return a.Result(p, func() { a.Printf("Passkey %s approves and rejects as %s, at %s.\n", p.Code, name, p.Origin) })
}

func passkeyRemoveCommand(a *app.App) *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "remove NAME CODE",
		Short: "Retire a lost passkey",
		Long: `Retire a passkey permanently. The approvals that NAME has given and that are not used yet
are discarded, and the agents must ask again. Other requests go on waiting.

Someone who is left with no passkey and no key file cannot be invited again, or an operator
could become them. Revoke them, invite them under a new name, and put that name in a new
version of their missions. Signs as "operator" or else as NAME by default.`,
		Example: `  cainctl identity passkey remove maria 5d41402abc4b2a76b971`,
		Args:    app.Args("NAME", "CODE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return removePasskey(cmd.Context(), a, args[0], args[1], yes)
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "remove without asking")
	return cmd
}

func removePasskey(ctx context.Context, a *app.App, name, code string, confirmed bool) error {
	p, others, err := findPasskey(ctx, a, name, code)
	if err != nil {
		return err
	}
	c, err := a.Client("operator", name)
	if err != nil {
		return err
	}
	person, err := Find(ctx, c, name)
	if err != nil {
		return err
	}
	last := person.Key == "" && p.Awaits == "" && !slices.ContainsFunc(others, func(p listedPasskey) bool { return p.Awaits == "" })
	if !confirmed {
		question := "Remove passkey " + p.Code + " of " + name + " permanently?"
		if last {
			question = "This is the last passkey of " + name + ", who can never be given another. Remove it?"
		}
		if err := a.Confirm(question); err != nil {
			return err
		}
	}
	certificate, err := c.RemovePasskey(ctx, api.PasskeyArgs{Name: name, Key: p.Key})
	if err != nil {
		return err
	}
	voided, closed := app.EventIDs(certificate, api.EventAdmissionVoid), app.EventIDs(certificate, api.EventRequestClosed)
	return a.Result(map[string]any{"name": name, "code": p.Code, "voided": voided, "requests_closed": closed}, func() {
		a.Printf("Removed passkey %s of %s.\n", p.Code, name)
		a.PrintVoided(voided)
		a.PrintCounted("Requests for approval closed", closed)
		if last {
			a.Printf("%s can no longer sign. Run 'cainctl identity revoke %s', invite them under a new name, and put that name in their missions.\n", name, name)
		}
	})
}
