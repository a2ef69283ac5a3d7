package identitycmd

import (
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/signing/keys"
)

// Profile returns "cainctl profile".
func Profile(a *app.App) *cobra.Command {
	return app.Group("profile", "Give each person and program a profile of their own", "  cainctl profile new ci ci", profileNewCommand(a))
}

func profileNewCommand(a *app.App) *cobra.Command {
	var encrypt bool
	cmd := &cobra.Command{
		Use:   "new FOLDER [NAME]",
		Short: "Copy the profile without its keys",
		Long: `Write the profile's public files to a new FOLDER: where the cluster is, and how to
verify it. No key is copied. With NAME, the folder gets one new key, keys/NAME, and
signs every command with it. Register it from keys/NAME.pub.

Give a person a folder with no key, and let them run 'cainctl key new' on their
own machine. A job that uses CAIN_CREDENTIAL needs no key either.`,
		Example: `  cainctl profile new ci ci && cainctl identity add ci --role agent --key ci/keys/ci.pub
  cainctl profile new for-alice`,
		Args: app.Args("FOLDER", "[NAME]"),
		RunE: func(_ *cobra.Command, args []string) error {
			switch {
			case args[0] == "":
				return app.Usagef("FOLDER is empty")
			case len(args) > 1:
				if err := app.CheckName("key", args[1]); err != nil {
					return err
				}
				return newProfile(a, args[0], args[1], encrypt)
			case encrypt:
				return app.Usagef("--passphrase needs the NAME of a key")
			}
			return newProfile(a, args[0], "", false)
		},
	}
	cmd.Flags().BoolVar(&encrypt, "passphrase", false, "ask for a passphrase to encrypt the key with")
	return cmd
}

func newProfile(a *app.App, dir, name string, encrypt bool) error {
	profile, err := a.Profile()
	if err != nil {
		return err
	}
	var passphrase []byte
	if encrypt {
		if passphrase, err = newPassphrase(); err != nil {
			return err
		}
	}
	copied, err := clusterdir.CopyProfile(profile, dir)
	if err != nil {
		return err
	}
	result := struct {
		Profile string `json:"profile"`
		*KeyFile
	}{Profile: copied.Path()}
	if name != "" {
		signer, err := keys.GenerateEncrypted(copied.KeyPath(name), passphrase)
		if err != nil {
			return err
		}
		result.KeyFile = &KeyFile{Key: signer.Key(), Path: copied.KeyPath(name)}
	}
	return a.Result(result, func() {
		if name == "" {
			a.Printf("Wrote a profile with no key to %s.\n", dir)
			return
		}
		a.Printf("Wrote a profile to %s, with one new key. Register it from %s.pub.\n", dir, filepath.Join(dir, "keys", name))
	})
}
