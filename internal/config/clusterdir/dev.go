package clusterdir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/keys"
)

// DevTenant is the tenant of a development cluster.
const DevTenant = "dev"

const operatorName = "operator"

// devIdentities are the identities other than the operator, who is created with the tenant.
var devIdentities = []struct {
	name string
	role api.Role
}{
	{"authority", api.RoleAuthority}, {"planner", api.RolePlanner}, {"alice", api.RoleHuman},
	{"executor", api.RoleExecutor}, {"auditor", api.RoleAuditor}, {"agent", api.RoleAgent},
}

// DefaultDevDir returns the development cluster's folder, which also holds the
// default profile. It is outside any project, away from where agents work.
func DefaultDevDir() (string, error) {
	base, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("find the default folder: %w", err)
	}
	return filepath.Join(base, "cain", "dev"), nil
}

// SetUpDev gives the profile's tenant the seven development identities, with
// their keys beside the profile. It creates only what is missing, the tenant
// included, so it can run at every start and finishes an interrupted run.
func SetUpDev(ctx context.Context, profile *client.Profile) error {
	signer, err := ensureKey(profile, operatorName)
	if err != nil {
		return err
	}
	operator, err := client.New(profile.Config(signer))
	if err != nil {
		return err
	}
	defer operator.Close()
	existing, err := client.Collect(operator.Identities(ctx))
	switch client.CodeOf(err) {
	case api.CodeKeyRetired: // someone manages this tenant by hand now
		return nil
	case api.CodeUnknownKey:
		err = createTenant(ctx, profile, signer.Key())
	}
	if err != nil {
		return fmt.Errorf("set up the tenant %s: %w", profile.Tenant, err)
	}
	for _, identity := range devIdentities {
		if slices.ContainsFunc(existing, func(v api.IdentityView) bool { return v.Name == identity.name }) {
			continue
		}
		signer, err := ensureKey(profile, identity.name)
		if err != nil {
			return err
		}
		args := api.IdentityAddArgs{Name: identity.name, Key: signer.Key(), Roles: []api.Role{identity.role}}
		if _, err := operator.AddIdentity(ctx, args); err != nil {
			return fmt.Errorf("add the identity %s: %w", identity.name, err)
		}
	}
	return nil
}

func createTenant(ctx context.Context, profile *client.Profile, operator contract.Key) error {
	signer, err := profile.Signer(AdminName, nil)
	if err != nil {
		return err
	}
	admin, err := client.New(profile.Config(signer))
	if err != nil {
		return err
	}
	defer admin.Close()
	_, err = admin.CreateTenant(ctx, api.TenantCreateArgs{Operator: api.NamedKey{Name: operatorName, Key: operator}})
	return err
}

func ensureKey(profile *client.Profile, name string) (contract.Signer, error) {
	signer, err := profile.Signer(name, nil)
	if errors.Is(err, fs.ErrNotExist) {
		return keys.Generate(profile.KeyPath(name))
	}
	return signer, err
}
