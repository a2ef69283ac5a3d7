package permit

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
)

// Bounds are the limits on an agent or a delegate in one mission. They come
// from reads, which carry no certificate, so use them only to forbid.
type Bounds struct {
	Mission api.MissionView
	// Scopes has the mission's scope, and those of the grant and the delegation
	// if they exist. An action must be inside each.
	Scopes [][]string
	// Paths are those that InWorktree was given.
	Paths forecast.Paths
	// delegated says that the last scope is a delegation's.
	delegated bool
}

// ReadBounds reads the bounds of the client's signer.
func ReadBounds(ctx context.Context, agent *client.Client, missionID string) (Bounds, error) {
	// One read after the other, so that both use one connection.
	mission, err := agent.Mission(ctx, missionID)
	if err != nil {
		return Bounds{}, err
	}
	tenant, err := agent.Tenant(ctx)
	if err != nil {
		return Bounds{}, err
	}
	b := Bounds{Mission: mission, Scopes: [][]string{mission.Mission.ResourceScope}}
	if grant := tenant.Caller.Grant; grant != nil && grant.Scope != nil {
		b.Scopes = append(b.Scopes, grant.Scope)
	}
	_, delegate, isDelegate := strings.Cut(tenant.Caller.Name, "/")
	if !isDelegate {
		return b, nil
	}
	for d, err := range agent.Delegations(ctx, missionID) {
		if err != nil {
			return Bounds{}, err
		}
		if d.Name == delegate {
			b.Scopes, b.delegated = append(b.Scopes, d.Scope), true
			return b, nil
		}
	}
	return Bounds{}, fmt.Errorf("mission %s has no delegation %s", missionID, delegate)
}

// InWorktree returns b with the mission's and the delegation's scopes extended to the worktree among a runner's paths, as the cluster extends them.
func (b Bounds) InWorktree(paths forecast.Paths) Bounds {
	b.Paths = paths
	extended := inWorktree(b.Mission.Mission.ResourceScope, paths)
	b.Mission.Mission.ResourceScope, b.Scopes = extended, append([][]string{extended}, b.Scopes[min(1, len(b.Scopes)):]...)
	if last := len(b.Scopes) - 1; b.delegated {
		b.Scopes[last] = inWorktree(b.Scopes[last], paths)
	}
	return b
}

func inWorktree(scope []string, paths forecast.Paths) []string {
	parsed, _ := contract.ParseScope(scope) // the cluster has validated it
	worktrees, err := contract.ParseResource(contract.WorktreesOf(paths.Main))
	if paths.Worktree == "" || err != nil || !parsed.Allows(worktrees, false) {
		return scope
	}
	extended := slices.Clone(scope)
	for _, pattern := range scope {
		access, path, _ := strings.Cut(pattern, "file:")
		if access != "" && access != "read:" {
			continue
		}
		if tree, isTree := strings.CutSuffix(path, "/**"); isTree && strings.HasPrefix(paths.Main, tree+"/") {
			path = paths.Main + "/**"
		}
		if strings.HasPrefix(path+"/", paths.Main+"/") {
			extended = append(extended, access+"file:"+paths.Worktree+path[len(paths.Main):])
		}
	}
	return extended
}
