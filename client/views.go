package client

import (
	"context"
	"iter"
	"time"

	"github.com/cain42/cain/api"
)

// Tenant reads the tenant, and who the signer is in it.
func (c *Client) Tenant(ctx context.Context) (api.TenantView, error) {
	return read[api.TenantView](ctx, c, api.Query{Route: api.RouteTenant})
}

// Identities lists the tenant's identities.
func (c *Client) Identities(ctx context.Context) iter.Seq2[api.IdentityView, error] {
	return list[api.IdentityView](ctx, c, api.Query{Route: api.RouteIdentities})
}

// Facts lists asserted facts. An empty missionID filters nothing.
func (c *Client) Facts(ctx context.Context, missionID string) iter.Seq2[api.FactView, error] {
	return list[api.FactView](ctx, c, api.Query{Route: api.RouteFacts, Mission: missionID})
}

// Proposals lists the versions that await their principals, without their records.
func (c *Client) Proposals(ctx context.Context) iter.Seq2[api.ProposalView, error] {
	return list[api.ProposalView](ctx, c, api.Query{Route: api.RouteProposals})
}

// Proposal reads the version of a mission that awaits its principal.
func (c *Client) Proposal(ctx context.Context, missionID string) (api.ProposalView, error) {
	return read[api.ProposalView](ctx, c, api.Query{Route: api.RouteProposal, Mission: missionID})
}

// Missions lists missions. An empty status filters nothing.
func (c *Client) Missions(ctx context.Context, status api.MissionStatus) iter.Seq2[api.MissionSummary, error] {
	return list[api.MissionSummary](ctx, c, api.Query{Route: api.RouteMissions, Status: string(status)})
}

// Mission reads a mission with its current contract, plan and budgets.
func (c *Client) Mission(ctx context.Context, missionID string) (api.MissionView, error) {
	return read[api.MissionView](ctx, c, api.Query{Route: api.RouteMission, Mission: missionID})
}

// Versions lists a mission's installed versions.
func (c *Client) Versions(ctx context.Context, missionID string) iter.Seq2[api.VersionView, error] {
	return list[api.VersionView](ctx, c, api.Query{Route: api.RouteVersions, Mission: missionID})
}

// Delegations lists a mission's delegations.
func (c *Client) Delegations(ctx context.Context, missionID string) iter.Seq2[api.DelegationView, error] {
	return list[api.DelegationView](ctx, c, api.Query{Route: api.RouteDelegations, Mission: missionID})
}

// Actions lists open actions. An empty missionID or status filters nothing.
func (c *Client) Actions(ctx context.Context, missionID string, status api.ActionStatus) iter.Seq2[api.ActionView, error] {
	return list[api.ActionView](ctx, c, api.Query{Route: api.RouteActions, Mission: missionID, Status: string(status)})
}

// Action reads an action. It waits up to wait, 30 seconds at most, for the
// moment at which the action must stop.
func (c *Client) Action(ctx context.Context, missionID, authorizationID string, wait time.Duration) (api.ActionView, error) {
	return read[api.ActionView](ctx, c, api.Query{Route: api.RouteAction, Mission: missionID, ID: authorizationID, WaitMS: waitMS(wait)})
}

// Requests lists requests for approval. An empty missionID or status filters nothing.
func (c *Client) Requests(ctx context.Context, missionID string, status api.RequestStatus) iter.Seq2[api.RequestView, error] {
	return list[api.RequestView](ctx, c, api.Query{Route: api.RouteRequests, Mission: missionID, Status: string(status)})
}

// Request reads a request for approval. It waits up to wait, 30 seconds at
// most, for the request to be answered.
func (c *Client) Request(ctx context.Context, missionID, requestID string, wait time.Duration) (api.RequestView, error) {
	return read[api.RequestView](ctx, c, api.Query{Route: api.RouteRequest, Mission: missionID, ID: requestID, WaitMS: waitMS(wait)})
}

func waitMS(wait time.Duration) int64 { return min(max(wait.Milliseconds(), 0), api.MaxWaitMS) }
