package clusterdir

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
)

func ownerPath(profile *client.Profile) string {
	return filepath.Join(filepath.Dir(profile.Path()), "owner")
}

// Owner returns the identity of the person whose development cluster this is, or "".
func Owner(profile *client.Profile) string {
	text, _ := os.ReadFile(ownerPath(profile)) // most clusters have none
	if name := strings.TrimSpace(string(text)); contract.ValidName(name) {
		return name
	}
	return ""
}

// SetOwner gives a development cluster that has no owner the first of names that is free,
// or that is a person's whose key is here. If none is, the cluster stays without one.
func SetOwner(ctx context.Context, profile *client.Profile, names []string) error {
	if Owner(profile) != "" {
		return nil
	}
	signer, err := profile.Signer(operatorName, nil)
	if err != nil {
		return err
	}
	operator, err := client.New(profile.Config(signer))
	if err != nil {
		return err
	}
	defer operator.Close()
	existing, err := client.Collect(operator.Identities(ctx))
	if err != nil {
		return err
	}
	for _, name := range names {
		i := slices.IndexFunc(existing, func(v api.IdentityView) bool { return v.Name == name })
		_, noKey := os.Lstat(profile.KeyPath(name))
		switch {
		case i < 0 && noKey != nil: // a key without an identity is the admin's, or a delegate's
			key, err := ensureKey(profile, name)
			if err != nil {
				return err
			}
			if _, err := operator.AddIdentity(ctx, api.IdentityAddArgs{Name: name, Key: key.Key(), Roles: []api.Role{api.RoleHuman}}); err != nil {
				return err
			}
		case i < 0 || noKey != nil || existing[i].Revoked || !slices.Contains(existing[i].Roles, api.RoleHuman):
			continue
		}
		return os.WriteFile(ownerPath(profile), []byte(name+"\n"), 0o600)
	}
	return nil
}
