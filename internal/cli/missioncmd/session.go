package missioncmd

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/yamlfile"
)

// A session is one command's connection to the cluster, as one identity.
type session struct {
	ctx    context.Context
	app    *app.App
	client *client.Client
	tenant api.TenantView
	known  []api.IdentityView // read on first use
}

func connect(cmd *cobra.Command, a *app.App) (*session, error) {
	s, err := a.Reader(cmd.Context(), "authority", "operator", "planner")
	if err != nil {
		return nil, err
	}
	return &session{ctx: cmd.Context(), app: a, client: s.Client, tenant: s.View}, nil
}

// as returns a session of the identity that --as names, or else of the first
// of names whose key is available.
func (s *session) as(names ...string) (*session, error) {
	name := s.app.As(names...)
	if name == s.tenant.Caller.Name {
		return s, nil
	}
	other, err := s.app.Open(s.ctx, name)
	if err != nil {
		return nil, err
	}
	return &session{ctx: s.ctx, app: s.app, client: other.Client, tenant: other.View}, nil
}

// current returns the installed mission, or nil if there is none.
func (s *session) current(id string) (*api.MissionView, error) {
	if err := app.CheckName("mission", id); err != nil {
		return nil, err
	}
	m, err := s.client.Mission(s.ctx, id)
	if client.CodeOf(err) == api.CodeMissionNotFound {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if m.Status == api.MissionExpired { // perhaps only since the session read the cluster's time
		s.tenant.Now = max(s.tenant.Now, m.ExpiresAt)
	}
	return &m, nil
}

func (s *session) missionIDs() (ids []string) {
	missions, _ := client.Collect(s.client.Missions(s.ctx, "")) // only ever for suggestions
	for _, m := range missions {
		ids = append(ids, m.MissionID)
	}
	return ids
}

func (s *session) notFound(id string) error {
	if p, err := s.client.Proposal(s.ctx, id); err == nil {
		return app.Refusedf(api.CodeMissionNotFound, "the mission %s is only proposed", id).WithHint("%s must run 'cainctl mission approve %s'", p.Principal, id)
	}
	return app.Refusedf(api.CodeMissionNotFound, "there is no mission %s%s", id, suggest(id, s.missionIDs())).WithHint("'cainctl mission list' shows them")
}

func completeMissions(a *app.App) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) (ids []string, _ cobra.ShellCompDirective) {
		if s, err := connect(cmd, a); err == nil && len(args) == 0 {
			ids = s.missionIDs()
		}
		return ids, cobra.ShellCompDirectiveNoFileComp
	}
}

func suggest(name string, known []string) string {
	if yamlfile.Nearest(name, known) == "" {
		return ""
	}
	return yamlfile.Suggest(name, known)
}

func (s *session) identities() (_ []api.IdentityView, err error) {
	if s.known == nil {
		s.known, err = client.Collect(s.client.Identities(s.ctx))
	}
	return s.known, err
}

func hasRole(identity api.IdentityView, role api.Role) bool {
	return !identity.Revoked && slices.Contains(identity.Roles, role)
}

func (s *session) namesWithRole(role api.Role) (names []string, err error) {
	identities, err := s.identities()
	for _, identity := range identities {
		if hasRole(identity, role) {
			names = append(names, identity.Name)
		}
	}
	return names, err
}

// signerWithRole loads the key called name. With no name it takes an available
// key that has the role, preferring the caller's.
func (s *session) signerWithRole(name string, role api.Role) (string, contract.Signer, error) {
	if name == "" {
		names, err := s.namesWithRole(role)
		if err != nil {
			return "", nil, err
		}
		if hasRole(s.tenant.Caller, role) {
			names = []string{s.tenant.Caller.Name}
		}
		i := slices.IndexFunc(names, s.app.HasKey)
		if i < 0 {
			return "", nil, app.Usagef("no key with the %s role is beside the profile", role).WithHint("'cainctl identity list' shows who has it")
		}
		name = names[i]
	}
	signer, err := s.app.Signer(name)
	return name, signer, err
}
