package clustercmd

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/signing/keys"
)

func adminCommand(a *app.App) *cobra.Command {
	return app.Group("admin", "List, add and remove the cluster's admins",
		"  cainctl cluster admin add dana.pub\n  cainctl cluster admin list",
		adminListCommand(a), adminAddCommand(a), adminRemoveCommand(a))
}

// An adminKey has the name of its file in keys/, if there is one. Rosters have no names.
type adminKey struct {
	Key  contract.Key `json:"key"`
	Name string       `json:"name,omitzero"`
}

func adminListCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the admins' keys",
		Long: `List the admins of the current roster. A key has a name if its file is in keys/
beside the profile. Any identity may ask, and its profile then remembers the roster.`,
		Example: "  cainctl cluster admin list",
		Args:    app.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.Client(anyReader...)
			if err != nil {
				return err
			}
			return reportAdmins(cmd.Context(), a, c, "")
		},
	}
}

func reportAdmins(ctx context.Context, a *app.App, c *client.Client, heading string) error {
	trust, err := c.Rosters(ctx)
	if err != nil {
		return err
	}
	names := map[contract.Key]string{}
	for _, name := range a.KeyNames() {
		if key, err := publicKey(a, name); err == nil {
			names[key] = name
		}
	}
	var admins []adminKey
	var rows [][]any
	for _, key := range trust.Current().Admins {
		admins, rows = append(admins, adminKey{key, names[key]}), append(rows, []any{key, cmp.Or(names[key], "-")})
	}
	return a.Result(map[string]any{"roster": trust.Current().Seq, "admins": admins}, func() {
		a.Printf("%s", heading)
		a.Table([]string{"ADMIN", "NAME HERE"}, rows)
	})
}

// publicKey reads a key that is given as itself, as a file, or by its name in keys/.
func publicKey(a *app.App, given string) (contract.Key, error) {
	if dir, err := a.KeysDir(); err == nil && !strings.HasSuffix(given, ".pub") && a.HasKey(given) {
		given = filepath.Join(dir, given)
	}
	key, err := keys.ParsePublic(given)
	if err != nil {
		return "", app.Usagef("%w", err)
	}
	return key, nil
}

func adminAddCommand(a *app.App) *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "add KEY",
		Short: "Make a key an admin's",
		Long: `Sign a roster with one more admin. KEY is a public key, a file that holds one, or
a name in keys/. An admin can read every tenant through a backup, replace the nodes,
and remove the other admins. Signs as "admin".`,
		Example: "  cainctl cluster admin add dana.pub",
		Args:    app.Args("KEY"),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, key, err := confirmAdminChange(a, args[0], yes, "Give full control of the cluster to ")
			if err != nil {
				return err
			}
			if _, err := c.AddAdmin(cmd.Context(), key); err != nil {
				return err
			}
			return reportAdmins(cmd.Context(), a, c, "Added the admin. They can try their key with 'cainctl whoami'.\n")
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "add without asking, even on a terminal")
	return cmd
}

func confirmAdminChange(a *app.App, given string, yes bool, question string) (*client.Client, contract.Key, error) {
	key, err := publicKey(a, given)
	if err != nil {
		return nil, "", err
	}
	c, err := a.Client("admin")
	if err == nil && !yes && a.Interactive() {
		err = a.Confirm(question + string(key) + "?")
	}
	return c, key, err
}

func adminRemoveCommand(a *app.App) *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "remove KEY",
		Short: "Remove another admin",
		Long: `Sign a roster without that admin. KEY is a public key, a file that holds one, or a
name in keys/. Nobody can remove their own key, so a key that works always remains.

Then give clients and auditors the rosters.json from beside the profile. Without it,
one that has not yet seen this roster would accept another that the removed key
signed in its place. Signs as "admin".`,
		Example: "  cainctl cluster admin remove old-admin.pub",
		Args:    app.Args("KEY"),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, key, err := confirmAdminChange(a, args[0], yes, "Remove the admin ")
			if err != nil {
				return err
			}
			if _, err := c.RemoveAdmin(cmd.Context(), key); err != nil {
				return err
			}
			if backups, _ := c.BackupKeys(cmd.Context()); len(backups) > 0 { // this is only a reminder
				a.Warnf("backup keys stay; see 'cainctl cluster backup-key list' for any that the removed admin could use")
			}
			return reportAdmins(cmd.Context(), a, c, "Removed the admin. Give clients and auditors the "+client.RostersFile+" from beside the profile.\n")
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "remove without asking, even on a terminal")
	return cmd
}
