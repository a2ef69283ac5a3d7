package identitycmd

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/yamlfile"
	"github.com/cain42/cain/internal/signing/keys"
)

// A standing is what the cluster knows a key as.
type standing struct {
	// As is the key's name for --as.
	As  string       `json:"as"`
	Key contract.Key `json:"key,omitzero"`
	// Name and Roles are those of its identity or delegation in the tenant.
	Name  string     `json:"name,omitzero"`
	Roles []api.Role `json:"roles,omitempty"`
	// Until is the end of the overlap, if the key has been replaced.
	Until     int64  `json:"until,omitzero"`
	Admin     bool   `json:"admin"`
	BackupKey string `json:"backup_key,omitzero"`
	// Problem says why the key can do nothing.
	Problem string `json:"problem,omitzero"`
}

// Whoami returns "cainctl whoami".
func Whoami(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:   "whoami",
		Short: "Show who the cluster takes this profile's keys for",
		Long: `Ask the cluster about the key that --as names, or the credential in CAIN_CREDENTIAL,
or else each key beside the profile. Exits with 3 if none of them works.

A profile with only one key signs every command with it.`,
		Example: "  cainctl whoami\n  cainctl whoami --as alice --json",
		Args:    app.Args(),
		RunE:    func(cmd *cobra.Command, _ []string) error { return whoami(cmd.Context(), a) },
	}
}

func whoami(ctx context.Context, a *app.App) error {
	profile, err := a.Profile()
	if err != nil {
		return err
	}
	names := a.KeyNames()
	if a.As() != "" || a.CredentialFor("agent") != nil {
		names = []string{a.As("agent")}
	}
	if len(names) == 0 {
		return app.Usagef("there is no key beside %s", profile.Path()).WithHint("'cainctl key new NAME' makes one, for an operator to register")
	}
	all, rows := make([]standing, len(names)), [][]any{}
	for i, name := range names {
		s := &all[i]
		s.As = name
		if signer, err := a.Signer(name); err != nil && len(names) == 1 {
			return err
		} else if err != nil {
			s.Key, _ = keys.ParsePublic(profile.KeyPath(name)) // the problem covers a file that has none
			s.Problem = err.Error()
		} else if err := s.ask(ctx, a, signer.Key()); err != nil {
			return err
		}
		rows = append(rows, []any{s.As, s.Key, s.describe()})
	}
	err = a.Result(map[string]any{"profile": profile.Path(), "cluster": profile.Cluster, "tenant": profile.Tenant, "keys": all}, func() {
		a.Printf("Tenant %s of cluster %s, from %s.\n", profile.Tenant, profile.Cluster, profile.Path())
		a.Table([]string{"AS", "KEY", "IS"}, rows)
	})
	if err == nil && !slices.ContainsFunc(all, func(s standing) bool { return s.Problem == "" }) {
		return app.ExitStatus(app.ExitRefused)
	}
	return err
}

func (s *standing) ask(ctx context.Context, a *app.App, key contract.Key) error {
	s.Key = key
	c, err := a.ClientFor(s.As)
	if err != nil {
		return err
	}
	tenant, inTenant := c.Tenant(ctx)
	if inTenant != nil && !app.RefusesKey(inTenant) {
		return inTenant
	}
	if s.Name, s.Roles = tenant.Caller.Name, tenant.Caller.Roles; tenant.Caller.PreviousKey == key {
		s.Until = tenant.Caller.PreviousUntil
	}
	backups, inCluster := c.BackupKeys(ctx)
	if inCluster != nil && !app.RefusesKey(inCluster) {
		return inCluster
	}
	if i := slices.IndexFunc(backups, func(k api.NamedKey) bool { return k.Key == key }); i >= 0 {
		s.BackupKey = backups[i].Name
	}
	s.Admin = inCluster == nil && s.BackupKey == ""
	if inTenant != nil && inCluster != nil {
		s.Problem = cmp.Or(keyProblems[client.CodeOf(inTenant)], inTenant.Error())
	}
	return nil
}

var keyProblems = map[api.Code]string{api.CodeUnknownKey: "not registered", api.CodeKeyRetired: "revoked or replaced"}

func (s *standing) describe() string {
	var parts []string
	if s.Name != "" {
		parts = append(parts, s.Name+" ("+strings.Join(RoleNames(s.Roles), ", ")+")")
	}
	if s.Until != 0 {
		parts = append(parts, "a replaced key that works until "+yamlfile.FormatTime(s.Until))
	}
	if s.Admin {
		parts = append(parts, "a cluster admin")
	}
	if s.BackupKey != "" {
		parts = append(parts, "the backup key "+s.BackupKey)
	}
	return cmp.Or(s.Problem, strings.Join(parts, "; "))
}
