package clustercmd

import (
	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/cli/identitycmd"
)

func backupKeyCommand(a *app.App) *cobra.Command {
	return app.Group("backup-key", "Manage the keys that can only take backups",
		"  cainctl cluster backup-key add nightly --key nightly.pub\n  cainctl cluster backup-key list",
		backupKeyAddCommand(a), backupKeyListCommand(a), backupKeyRemoveCommand(a))
}

func backupKeyAddCommand(a *app.App) *cobra.Command {
	var given string
	cmd := &cobra.Command{
		Use:   "add NAME",
		Short: "Register a key that can take backups, and do nothing else",
		Long: `Register a key for 'cainctl cluster backup', so that a scheduled job needs no admin's
key. It can change nothing, but a backup holds every tenant's records.

Without --key, it is the key of that name in keys/ beside the profile, which is
created if there is none. Signs as "admin".`,
		Example: "  cainctl cluster backup-key add nightly --key nightly.pub",
		Args:    app.Args("NAME"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := app.CheckName("backup key", args[0]); err != nil {
				return err
			}
			c, err := a.Client("admin")
			if err != nil {
				return err
			}
			key, err := identitycmd.KeyToRegister(a, args[0], given)
			if err != nil {
				return err
			}
			added := api.NamedKey{Name: args[0], Key: key.Key}
			if _, err := c.AddBackupKey(cmd.Context(), added); err != nil {
				return err
			}
			return a.Result(added, func() { a.Printf("Added the backup key %s%s.\n", added.Name, key.Origin(added.Name)) })
		},
	}
	cmd.Flags().StringVar(&given, "key", "", "the public `KEY`, or a file that holds it")
	return cmd
}

func backupKeyListCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the backup keys",
		Example: "  cainctl cluster backup-key list",
		Args:    app.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.Client("admin")
			if err != nil {
				return err
			}
			all, err := c.BackupKeys(cmd.Context())
			if err != nil {
				return err
			}
			return a.Result(append([]api.NamedKey{}, all...), func() {
				if len(all) == 0 {
					a.Notef("There are no backup keys.\n")
					return
				}
				var rows [][]any
				for _, k := range all {
					rows = append(rows, []any{k.Name, k.Key})
				}
				a.Table([]string{"NAME", "KEY"}, rows)
			})
		},
	}
}

func backupKeyRemoveCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:     "remove NAME",
		Short:   "Remove a backup key",
		Example: "  cainctl cluster backup-key remove nightly",
		Args:    app.Args("NAME"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := app.CheckName("backup key", args[0]); err != nil {
				return err
			}
			c, err := a.Client("admin")
			if err != nil {
				return err
			}
			if _, err := c.RemoveBackupKey(cmd.Context(), args[0]); client.CodeOf(err) == api.CodeIdentityNotFound {
				return app.Refusedf(api.CodeIdentityNotFound, "there is no backup key %s", args[0]).WithHint("'cainctl cluster backup-key list' shows them")
			} else if err != nil {
				return err
			}
			return a.Result(api.NameArgs{Name: args[0]}, func() { a.Printf("Removed the backup key %s.\n", args[0]) })
		},
	}
}
