package app

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/term"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/quorum"
)

// Profile loads the profile once, with the tenant that --tenant or the credential names.
func (a *App) Profile() (*client.Profile, error) {
	if a.loaded != nil {
		return a.loaded, nil
	}
	credential, err := a.Credential()
	if err != nil {
		return nil, err
	}
	path := a.profile
	if path == "" {
		dir, err := clusterdir.DefaultDevDir()
		if err != nil {
			return nil, Usagef("no cluster is set up: %w", err).WithHint("name one with --profile or CAIN_PROFILE")
		}
		path = clusterdir.ProfilePath(dir)
	}
	profile, err := client.LoadProfile(path)
	if errors.Is(err, fs.ErrNotExist) && a.profile == "" {
		return nil, Usagef("no cluster is set up: %w", err).
			WithHint("start one with 'cainnode dev', or name yours with --profile or CAIN_PROFILE")
	}
	if err != nil {
		return nil, Usagef("cannot load the profile: %w", err).WithHint("--profile or CAIN_PROFILE must name a cluster's profile.json")
	}
	if credential != nil {
		profile.Tenant = credential.Tenant
	}
	if profile.Tenant = cmp.Or(a.tenant, profile.Tenant); profile.Tenant != "" {
		if err := CheckName("tenant", profile.Tenant); err != nil {
			return nil, err
		}
	}
	a.loaded = profile
	return profile, nil
}

// TenantFlag returns the value of --tenant, for commands that need no profile.
func (a *App) TenantFlag() string { return a.tenant }

// CheckName refuses a name that the cluster would refuse. kind says what it names.
func CheckName(kind, name string) error {
	if contract.ValidName(name) {
		return nil
	}
	return Usagef("%.80q is not a valid %s name", name, kind).
		WithHint("use up to 64 of a-z, 0-9, '.', '_' and '-', starting with a letter or digit")
}

// As returns the identity to act as: that of --as, or else the first of the
// defaults whose key is available, or else the profile's only key, or else the first default.
func (a *App) As(defaults ...string) string {
	if a.as != "" || len(defaults) == 0 {
		return a.as
	}
	for _, name := range defaults {
		if a.HasKey(name) {
			return name
		}
	}
	return cmp.Or(a.onlyKey(), defaults[0])
}

// HasKey reports whether a private or public key of that name is beside the profile, or a credential replaces it.
func (a *App) HasKey(name string) bool {
	profile, err := a.Profile()
	if err != nil || !contract.ValidName(name) {
		return false
	}
	_, private := os.Stat(profile.KeyPath(name))
	_, public := os.Stat(profile.KeyPath(name) + ".pub")
	return private == nil || public == nil || name == a.onlyKeyOf || a.CredentialFor(name) != nil
}

// Signer loads an identity's key, whatever --as says. It asks for a passphrase
// at most once, and signs through ssh-agent if only the public key is there.
func (a *App) Signer(name string) (contract.Signer, error) {
	if signer, ok := a.signers[name]; ok {
		return signer, nil
	}
	profile, err := a.Profile()
	if err = cmp.Or(err, CheckName("identity", name)); err != nil {
		return nil, err
	}
	if credential := a.CredentialFor(name); credential != nil {
		return credential.Signer(), nil
	}
	if !a.HasKey(name) {
		return nil, Usagef("there is no key for %s in %s", name, filepath.Dir(profile.KeyPath(name))).
			WithHint("put that identity's key there, or choose another with --as; 'cainctl key new' makes one")
	}
	signer, err := profile.Signer(name, func() ([]byte, error) { return Passphrase("Passphrase for " + name) })
	if err != nil {
		return nil, Usagef("%w", err)
	}
	if a.signers == nil {
		a.signers = map[string]contract.Signer{}
	}
	a.signers[name] = signer
	return signer, nil
}

// Client returns a client for the identity that As picks.
func (a *App) Client(defaults ...string) (*client.Client, error) {
	return a.ClientFor(a.As(defaults...))
}

// ClientFor returns a client for one identity, whatever --as says.
func (a *App) ClientFor(name string) (*client.Client, error) {
	signer, err := a.Signer(name)
	if err != nil {
		return nil, err
	}
	config := a.loaded.Config(signer)
	config.Credential = a.CredentialFor(name)
	config.OnFork = func(_ quorum.Fork, message string) { a.Warnf("%s", message) }
	c, err := client.New(config)
	if err != nil {
		return nil, Usagef("cannot use the profile: %w", err)
	}
	a.clients = append(a.clients, c)
	return c, nil
}

// Passphrase asks on the terminal itself, since standard input may belong to
// the command that is being governed.
func Passphrase(prompt string) ([]byte, error) {
	tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return nil, Usagef("there is no terminal to ask for a passphrase on").
			WithHint("load the key with ssh-add, and leave only its .pub file in keys/")
	}
	defer tty.Close()
	fmt.Fprintf(tty, "%s: ", Sanitize(prompt))
	defer fmt.Fprintln(tty)
	return term.ReadPassword(int(tty.Fd()))
}
