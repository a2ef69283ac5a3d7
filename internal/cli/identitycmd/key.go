package identitycmd

import (
	"bytes"
	"errors"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/signing/keys"
)

// Key returns "cainctl key".
func Key(a *app.App) *cobra.Command {
	return app.Group("key", "Create and show signing keys",
		"  cainctl key new bob\n  cainctl key show bob",
		keyNewCommand(a), keyShowCommand(a))
}

// A KeyFile is a public key and where its file is, if it has one.
type KeyFile struct {
	Key  contract.Key `json:"key"`
	Path string       `json:"file,omitzero"`
	// created says that this run wrote the file.
	created bool
}

func keyNewCommand(a *app.App) *cobra.Command {
	var encrypt bool
	cmd := &cobra.Command{
		Use:   "new NAME|PATH",
		Short: "Generate an Ed25519 key, and print its public key",
		Long: `Write a private key in OpenSSH's format, and its public key as a .pub file.
A NAME goes in keys/ beside the profile, where --as finds it. A PATH has a slash,
and needs no profile. A key from 'ssh-keygen -t ed25519' works just as well.`,
		Example: `  cainctl key new bob --passphrase
  cainctl key new ./ci-agent`,
		Args: app.Args("NAME"),
		RunE: func(_ *cobra.Command, args []string) error {
			path, err := keyPath(a, args[0])
			if err != nil {
				return err
			}
			key, err := newKey(path, encrypt)
			if err != nil {
				return err
			}
			return a.Result(key, func() {
				a.Notef("Wrote %s and its .pub file.\n", path)
				a.Printf("%s\n", key.Key)
			})
		},
	}
	cmd.Flags().BoolVar(&encrypt, "passphrase", false, "ask for a passphrase to encrypt the key with")
	return cmd
}

func newKey(path string, encrypt bool) (KeyFile, error) {
	var passphrase []byte
	if encrypt {
		var err error
		if passphrase, err = newPassphrase(); err != nil {
			return KeyFile{}, err
		}
	}
	signer, err := keys.GenerateEncrypted(path, passphrase)
	if errors.Is(err, fs.ErrExist) {
		return KeyFile{}, app.Failf("there is already a key at %s", path).WithHint("keys are never overwritten; choose another name")
	}
	if err != nil {
		return KeyFile{}, err
	}
	return KeyFile{Key: signer.Key(), Path: path, created: true}, nil
}

func newPassphrase() ([]byte, error) {
	first, err := app.Passphrase("New passphrase")
	if err != nil {
		return nil, err
	}
	if len(first) == 0 {
		return nil, app.Usagef("the passphrase is empty").WithHint("leave out --passphrase for a key without one")
	}
	second, err := app.Passphrase("Repeat the passphrase")
	if err == nil && !bytes.Equal(first, second) {
		return nil, app.Usagef("the passphrases differ")
	}
	return first, err
}

func keyShowCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:   "show NAME|PATH",
		Short: "Print a public key, in the format that the cluster uses",
		Example: `  cainctl key show agent
  cainctl key show ~/.ssh/id_ed25519.pub`,
		Args: app.Args("NAME"),
		RunE: func(_ *cobra.Command, args []string) error {
			path, err := keyPath(a, args[0])
			if err != nil {
				return err
			}
			key, err := keys.ParsePublic(path)
			if errors.Is(err, fs.ErrNotExist) {
				return app.Usagef("there is no key at %s", path).WithHint("a path needs a slash, as in ./bob.pub")
			}
			if err != nil {
				return app.Usagef("%w", err)
			}
			return a.Result(KeyFile{Key: key, Path: path}, func() { a.Printf("%s\n", key) })
		},
	}
}

func keyPath(a *app.App, nameOrPath string) (string, error) {
	if strings.Contains(nameOrPath, "/") {
		return nameOrPath, nil
	}
	if err := app.CheckName("key", nameOrPath); err != nil {
		return "", err
	}
	profile, err := a.Profile()
	if err != nil {
		return "", err
	}
	return profile.KeyPath(nameOrPath), nil
}

// KeyToRegister returns the key that --key gave. Without one it is the key of
// that name beside the profile, which is created if there is none.
func KeyToRegister(a *app.App, name, given string) (KeyFile, error) {
	var path string
	if given == "" {
		var err error
		if path, err = keyPath(a, name); err != nil {
			return KeyFile{}, err
		}
		if !a.HasKey(name) {
			return newKey(path, false)
		}
		given = path
	}
	key, err := keys.ParsePublic(given)
	if err != nil {
		return KeyFile{}, app.Usagef("%w", err)
	}
	return KeyFile{Key: key, Path: path}, nil
}

// Origin completes a sentence about the identity that was given the key.
func (k KeyFile) Origin(name string) string {
	switch {
	case k.created:
		return ", with a new key in keys/" + name
	case k.Path != "":
		return ", with the key already in keys/" + name
	}
	return ""
}
