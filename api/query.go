package api

// A Route is the path of a linearizable read. A read takes the parameters
// that Query describes, and its reply's result has the type named here.
type Route string

// The routes.
const (
	RouteRosters     Route = "/fabric/rosters"                          // RostersView
	RouteMembers     Route = "/fabric/members"                          // MembersView; for admins
	RouteFork        Route = "/fabric/fork"                             // ForkView
	RouteTenant      Route = "/fabric/tenant"                           // TenantView
	RouteIdentities  Route = "/fabric/identities"                       // Page[IdentityView]
	RoutePasskeys    Route = "/fabric/passkeys"                         // Page[PasskeyView]
	RouteInvitations Route = "/fabric/invitations"                      // Page[Invitation]
	RouteFacts       Route = "/fabric/facts"                            // Page[FactView]
	RoutePolicy      Route = "/fabric/policy"                           // PolicyView
	RouteCalibration Route = "/fabric/calibration"                      // CalibrationView
	RouteQuarantine  Route = "/fabric/quarantine"                       // Page[QuarantineView]
	RouteErasure     Route = "/fabric/erasure"                          // ErasureView; After may name an erasure other than the latest
	RouteProposals   Route = "/fabric/proposals"                        // Page[ProposalView], without the records
	RouteProposal    Route = "/fabric/proposals/{mission}"              // ProposalView
	RouteMissions    Route = "/fabric/missions"                         // Page[MissionSummary]
	RouteMission     Route = "/fabric/missions/{mission}"               // MissionView
	RouteVersions    Route = "/fabric/missions/{mission}/versions"      // Page[VersionView]
	RouteDelegations Route = "/fabric/missions/{mission}/delegations"   // Page[DelegationView]
	RouteActions     Route = "/fabric/actions"                          // Page[ActionView]
	RouteAction      Route = "/fabric/missions/{mission}/actions/{id}"  // ActionView; waits until it may not run
	RouteRequests    Route = "/fabric/requests"                         // Page[RequestView]
	RouteRequest     Route = "/fabric/missions/{mission}/requests/{id}" // RequestView; waits until it is not pending
)

// Routes lists every Route.
func Routes() []Route {
	return []Route{RouteRosters, RouteMembers, RouteFork, RouteTenant, RouteIdentities, RouteFacts, RoutePolicy, RouteCalibration, RouteQuarantine,
		RouteErasure, RouteProposals, RouteProposal, RoutePasskeys, RouteInvitations,
		RouteMissions, RouteMission, RouteVersions, RouteDelegations, RouteActions, RouteAction, RouteRequests, RouteRequest}
}

// Limits on reads.
const (
	DefaultPageSize = 100
	MaxPageSize     = 1000
	MaxWaitMS       = 30 * 1000
)

// A Query is one read. Mission and ID fill the route's {mission} and {id};
// everything else is sent as the URL parameter named beside it.
type Query struct {
	Route   Route
	Mission string // "mission", as a filter, where the path has none
	ID      string
	Status  string // "status": keep only the items that have it
	After   string // "after": the previous page's Next
	Limit   int    // "limit": the page's size
	WaitMS  int64  // "wait_ms": how long a long-polling route may wait before it replies
}

// A Page is part of a list. Next is empty on the last.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitzero"`
}
