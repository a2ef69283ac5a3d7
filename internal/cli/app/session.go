package app

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/clusterdir"
)

// A Session is a connection as an identity that the tenant knows.
type Session struct {
	*client.Client
	// View is the tenant, with its time and the caller, when the session opened.
	View api.TenantView
}

// Open connects as one identity, whatever --as says.
func (a *App) Open(ctx context.Context, name string) (*Session, error) {
	c, err := a.ClientFor(name)
	if err != nil {
		return nil, err
	}
	view, err := c.Tenant(ctx)
	if err != nil {
		c.Close()
		return nil, err
	}
	if owner := view.Caller.Name; owner != name && a.signers[name] != nil && !a.HasKey(owner) && name == a.onlyKey() {
		a.onlyKeyOf, a.signers[owner] = owner, a.signers[name]
	}
	return &Session{Client: c, View: view}, nil
}

// Reader connects as --as says, or else with the first available key that the
// tenant knows, so that someone who holds only their own key needs no flag. The
// preferred names come first. An agent's key comes last, since it sees only its
// own work.
func (a *App) Reader(ctx context.Context, preferred ...string) (*Session, error) {
	if a.as != "" {
		return a.Open(ctx, a.as)
	}
	dir, err := a.KeysDir()
	if err != nil {
		return nil, err
	}
	var agent *Session
	var unusable error
	names := slices.DeleteFunc(keyNames(dir, preferred), isAdminName)
	if a.CredentialFor(credentialStandsFor) != nil && !slices.Contains(names, credentialStandsFor) {
		names = append(names, credentialStandsFor)
	}
	for _, name := range names {
		s, err := a.Open(ctx, name)
		switch {
		case RefusesKey(err):
			unusable = err
		case err != nil || !slices.Contains(s.View.Caller.Roles, api.RoleAgent):
			return s, err
		case agent == nil || strings.Contains(agent.View.Caller.Name, "/"): // a delegate sees least
			agent = s
		}
	}
	if agent != nil {
		return agent, nil
	}
	return nil, cmp.Or[error](unusable, Usagef("there is no key in %s", dir).WithHint("put your identity's key there; 'cainctl key new' makes one"))
}

// keyRefusals are the refusals after which another key may still work.
var keyRefusals = []api.Code{api.CodeUnknownKey, api.CodeKeyRetired, api.CodeDelegationEnded, api.CodeForbidden}

// RefusesKey reports whether an error is about the key that asked, and not about the cluster.
func RefusesKey(err error) bool { return slices.Contains(keyRefusals, client.CodeOf(err)) }

// OnlyAvailable returns the only one of names whose key is available; who describes them
// in errors. Among several it picks only the cluster's owner, because the journal would
// otherwise attribute one person's decision to another.
func (a *App) OnlyAvailable(who string, names []string) (string, error) {
	available := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !a.HasKey(name) })
	switch len(available) {
	case 0:
		return "", Usagef("this needs the key of %s (%s), and none is beside the profile", who, cmp.Or(strings.Join(names, ", "), "none")).
			WithHint("if yours has another file name, pass it with --as")
	case 1:
		return available[0], nil
	}
	if owner := a.Owner(); slices.Contains(available, owner) {
		return owner, nil
	}
	return "", Usagef("the keys of %s could each sign this", strings.Join(available, ", ")).WithHint("say who you are with --as NAME")
}

// Owner returns the user's own identity, if quickstart made one in the profile's cluster.
func (a *App) Owner() string {
	if profile, err := a.Profile(); err == nil {
		return clusterdir.Owner(profile)
	}
	return ""
}

// WithRole connects as --as says, or else as the only holder of the first of
// roles for which a key is available.
func (a *App) WithRole(ctx context.Context, roles ...api.Role) (*Session, error) {
	s, err := a.Reader(ctx, "auditor", "operator")
	if err != nil || a.as != "" {
		return s, err
	}
	identities, err := client.Collect(s.Identities(ctx))
	if err != nil {
		return nil, err
	}
	var names []string
	for _, role := range roles {
		for _, identity := range identities {
			if !identity.Revoked && slices.Contains(identity.Roles, role) && !slices.Contains(names, identity.Name) {
				names = append(names, identity.Name)
			}
		}
		if slices.ContainsFunc(names, a.HasKey) {
			break
		}
	}
	name, err := a.OnlyAvailable("an identity with the role "+string(roles[0]), names)
	if err != nil {
		return nil, err
	}
	if name == s.View.Caller.Name {
		return s, nil
	}
	return a.Open(ctx, name)
}

// KeysDir returns the folder of keys beside the profile.
func (a *App) KeysDir() (string, error) {
	profile, err := a.Profile()
	if err != nil {
		return "", err
	}
	return filepath.Dir(profile.KeyPath("any")), nil
}

// KeyNames lists the signing keys beside the profile.
func (a *App) KeyNames() []string {
	dir, err := a.KeysDir()
	if err != nil {
		return nil
	}
	return keyNames(dir, nil)
}

// onlyKey returns the name of the profile's only key, or "". Beside one private key, .pub files are taken
// for other people's. The first admin's key signs only the commands that are an admin's.
func (a *App) onlyKey() string {
	names := a.KeyNames()
	private := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, err := os.Stat(a.loaded.KeyPath(name))
		return err != nil
	})
	if len(private) > 0 {
		names = private
	}
	if len(names) != 1 || isAdminName(names[0]) {
		return ""
	}
	return names[0]
}

func isAdminName(name string) bool { return name == clusterdir.AdminName }

// keyNames lists the signing keys in dir, the preferred ones first.
func keyNames(dir string, preferred []string) (names []string) {
	entries, _ := os.ReadDir(dir) // without the folder there are no keys
	for _, entry := range entries {
		if name := strings.TrimSuffix(entry.Name(), ".pub"); !entry.IsDir() && contract.ValidName(name) && name != clusterdir.CAKeyName {
			names = append(names, name)
		}
	}
	rank := func(name string) int {
		if i := slices.Index(preferred, name); i >= 0 {
			return i
		}
		return len(preferred)
	}
	slices.SortFunc(names, func(x, y string) int { return cmp.Or(rank(x)-rank(y), strings.Compare(x, y)) })
	return slices.Compact(names)
}
