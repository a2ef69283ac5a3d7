package permit

import (
	"context"
	"fmt"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
)

// Bounds are the limits on an agent or a delegate in one mission. They come
// from reads, which carry no certificate, so use them only to forbid.
type Bounds struct {
	Mission api.MissionView
	// Scopes has the mission's scope, and those of the grant and the delegation
	// if they exist. An action must be inside each.
	Scopes [][]string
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
			b.Scopes = append(b.Scopes, d.Scope)
			return b, nil
		}
	}
	return Bounds{}, fmt.Errorf("mission %s has no delegation %s", missionID, delegate)
}
