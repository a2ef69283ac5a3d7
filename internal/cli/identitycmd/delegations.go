package identitycmd

import (
	"context"
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/yamlfile"
)

// A delegation is one that was live when its agent's key was rotated.
type delegation struct {
	MissionID string `json:"mission_id"`
	Name      string `json:"name"`
	Parent    string `json:"parent,omitzero"`
	ExpiresAt int64  `json:"expires_at"`
	Ended     bool   `json:"ended"`
}

// settleDelegations lists an agent's live delegations, and ends them if it was asked to. It
// signs with the new key, and so runs only once the old one can make no more.
func (r *rotation) settleDelegations(ctx context.Context, key contract.Signer) ([]delegation, error) {
	c, err := client.New(r.profile.Config(key))
	if err != nil {
		return nil, err
	}
	defer c.Close()
	tenant, err := c.Tenant(ctx)
	if r.previousUntil = tenant.Caller.PreviousUntil; err != nil || !slices.Contains(tenant.Caller.Roles, api.RoleAgent) {
		return nil, err
	}
	live, err := liveDelegations(ctx, c, r.name)
	if err != nil || !r.endDelegations {
		return live, err
	}
	for i, d := range live {
		if d.Parent == "" { // the others end with these
			_, err := c.RevokeDelegation(ctx, api.DelegationRevokeArgs{MissionID: d.MissionID, Name: d.Name})
			if err != nil && !slices.Contains(endedAlready, client.CodeOf(err)) {
				return nil, err
			}
		}
		live[i].Ended = true
	}
	return live, nil
}

var endedAlready = []api.Code{api.CodeDelegationNotFound, api.CodeMissionCancelled, api.CodeMissionCompleted}

func liveDelegations(ctx context.Context, c *client.Client, agent string) (live []delegation, _ error) {
	// One pass over every status, so that a mission whose status changes meanwhile is not missed.
	for m, err := range c.Missions(ctx, "") {
		if err != nil {
			return nil, err
		}
		if m.Status == api.MissionCancelled || m.Status == api.MissionCompleted {
			continue
		}
		for d, err := range c.Delegations(ctx, m.MissionID) {
			if err != nil {
				return nil, err
			}
			if d.Agent == agent && d.Ended == "" {
				live = append(live, delegation{MissionID: m.MissionID, Name: d.Name, Parent: d.Parent, ExpiresAt: d.ExpiresAt})
			}
		}
	}
	return live, nil
}

func printDelegations(a *app.App, delegations []delegation) {
	if len(delegations) == 0 {
		return
	}
	if delegations[0].Ended {
		a.Printf("Ended its delegations:\n")
	} else {
		a.Printf("%s\n", app.Yellow.Of("Its delegations have keys of their own, and outlive the old key:"))
	}
	var rows [][]any
	for _, d := range delegations {
		rows = append(rows, []any{d.MissionID, d.Name, yamlfile.FormatTime(d.ExpiresAt)})
	}
	a.Table([]string{"MISSION", "DELEGATION", "UNTIL"}, rows)
	if !delegations[0].Ended {
		a.Printf("End one with 'cainctl delegation revoke', or all by rotating again with --end-delegations.\n")
	}
}
