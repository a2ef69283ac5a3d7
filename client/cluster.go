package client

import (
	"context"
	"slices"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/quorum"
)

// Members lists every node that the cluster has had. The signer must be an
// admin, as for every membership change.
func (c *Client) Members(ctx context.Context) ([]api.Member, error) {
	view, err := read[api.MembersView](ctx, c, api.Query{Route: api.RouteMembers})
	return view.Members, err
}

// AnnounceNode lets a new node fetch the log and the journal, without a vote.
func (c *Client) AnnounceNode(ctx context.Context, args api.NodeAnnounceArgs) (Certificate, error) {
	return c.Do(ctx, api.OpNodeAnnounce, args)
}

// PromoteNode puts a joining node in the roster. Until the node has every
// record, the answer is api.CodeMembershipUnsafe.
func (c *Client) PromoteNode(ctx context.Context, id string) (Certificate, error) {
	m, err := c.member(ctx, id)
	if err != nil {
		return Certificate{}, err
	}
	if m.State != api.MemberJoining {
		return Certificate{}, refusalOf(api.Refusal(api.CodeNodeNotJoining, &api.Details{Value: id}))
	}
	return c.changeVoters(ctx, func(nodes []quorum.Node) []quorum.Node { return append(nodes, quorum.Node{ID: id, Key: m.Key}) })
}

// RemoveNode removes a voter or a joining node permanently.
func (c *Client) RemoveNode(ctx context.Context, id string) (Certificate, error) {
	m, err := c.member(ctx, id)
	switch {
	case err != nil:
		return Certificate{}, err
	case m.State == api.MemberJoining:
		return c.Do(ctx, api.OpNodeAbandon, api.NodeArgs{ID: id})
	case m.State != api.MemberVoter:
		return Certificate{}, refusalOf(api.Refusal(api.CodeNodeNotVoter, &api.Details{Value: id}))
	}
	return c.changeVoters(ctx, func(nodes []quorum.Node) []quorum.Node {
		return slices.DeleteFunc(nodes, func(node quorum.Node) bool { return node.ID == id })
	})
}

// TransferLeader makes a voter the leader.
func (c *Client) TransferLeader(ctx context.Context, id string) (Certificate, error) {
	return c.Do(ctx, api.OpNodeLead, api.NodeArgs{ID: id})
}

// member returns the zero Member for an id that was never used.
func (c *Client) member(ctx context.Context, id string) (api.Member, error) {
	members, err := c.Members(ctx)
	if i := slices.IndexFunc(members, func(m api.Member) bool { return m.ID == id }); i >= 0 {
		return members[i], nil
	}
	return api.Member{}, err
}

func (c *Client) changeVoters(ctx context.Context, change func([]quorum.Node) []quorum.Node) (Certificate, error) {
	return c.changeRoster(ctx, func(r *quorum.Roster) error {
		if r.Nodes = change(r.Nodes); len(r.Nodes) == 0 {
			return errorf(api.CodeMembershipUnsafe, "the last voter cannot be removed")
		}
		return nil
	})
}

// changeRoster signs and installs the next roster.
func (c *Client) changeRoster(ctx context.Context, change func(*quorum.Roster) error) (Certificate, error) {
	trust, err := c.Rosters(ctx)
	if err != nil {
		return Certificate{}, err
	}
	roster := trust.Current()
	if roster.PrevDigest, err = trust.Records()[roster.Seq-1].Digest(); err != nil {
		return Certificate{}, err
	}
	roster.Seq++
	if err := change(&roster); err != nil {
		return Certificate{}, err
	}
	signed, err := contract.Sign(c.config.Signer, contract.DomainRoster, roster)
	if err != nil {
		return Certificate{}, err
	}
	return c.ChangeRoster(ctx, api.RosterChangeArgs{Roster: signed})
}

// Rules returns the rules version in force. Whatever a later version introduced is refused
// with api.CodeUpgradeRequired, or as unknown by a node that does not have that version.
func (c *Client) Rules(ctx context.Context) (int64, error) {
	view, err := c.Tenant(ctx)
	if err == nil {
		c.rememberRules(max(view.Rules, 1))
	}
	return max(view.Rules, 1), err
}

// rulesMemory is how long a client may go on without the features of a version that has just been raised.
const rulesMemory = time.Minute

type seenRules struct{ version, at int64 }

// RecentRules returns what Rules returned within the last minute, in this process or one with
// the same state file, or else 0. It makes no request.
func (c *Client) RecentRules() int64 {
	seen := c.rules.Load()
	if age := time.Since(time.UnixMilli(seen.at)); age < 0 || age > rulesMemory {
		return 0
	}
	return seen.version
}

func (c *Client) rememberRules(version int64) {
	seen := &seenRules{version, time.Now().UnixMilli()}
	c.rules.Store(seen)
	_ = c.checkpoints.state.update(func(state *savedState) bool { // if this fails, the next process asks again
		state.Rules, state.RulesAt = seen.version, seen.at
		return true
	})
}

// UpgradeCluster raises the rules version, which cannot be undone. The signer must be an
// admin, and every member must be running a release that has the version.
func (c *Client) UpgradeCluster(ctx context.Context, rules int64) (Certified[api.UpgradeResult], error) {
	result, err := do[api.UpgradeResult](ctx, c, api.OpClusterUpgrade, api.UpgradeArgs{Rules: rules}, nil)
	if err == nil {
		c.rememberRules(result.Result.Rules)
	}
	return result, err
}

// Fork returns the fork that stops admissions, or nil if none does.
func (c *Client) Fork(ctx context.Context) (*api.ReportedFork, error) {
	view, err := read[api.ForkView](ctx, c, api.Query{Route: api.RouteFork})
	return view.Open, err
}

// ClearFork lets admissions resume after the open fork. The signer must be an admin.
func (c *Client) ClearFork(ctx context.Context, args api.ForkClearArgs) (Certificate, error) {
	return c.Do(ctx, api.OpForkClear, args)
}
