package clustercmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/clusterdir"
)

const (
	promoteRetryInterval = 500 * time.Millisecond
	removalPollInterval  = 50 * time.Millisecond
	removalTimeout       = 30 * time.Second
)

func membershipCommands(a *app.App) []*cobra.Command {
	return []*cobra.Command{Status(a), addNodeCommand(a), removeNodeCommand(a), transferLeaderCommand(a)}
}

// An admin changes the members of the profile's cluster.
type admin struct {
	*client.Client
	app     *app.App
	profile *client.Profile
	signer  contract.Signer
	// all lists every node that has ever been a member; status has the current ones.
	all    []api.Member
	status clusterStatus
}

func openAdmin(ctx context.Context, a *app.App) (*admin, error) {
	c, err := a.Client("admin")
	if err != nil {
		return nil, err
	}
	s := &admin{Client: c, app: a}
	if s.profile, err = a.Profile(); err != nil {
		return nil, err
	}
	if s.signer, err = a.Signer(a.As("admin")); err != nil {
		return nil, err
	}
	if s.all, err = c.Members(ctx); err != nil {
		return nil, err
	}
	s.status, err = queryStatus(ctx, a, a.As("admin"))
	return s, err
}

func (s *admin) member(id string) api.Member {
	if i := slices.IndexFunc(s.all, func(m api.Member) bool { return m.ID == id }); i >= 0 {
		return s.all[i]
	}
	return api.Member{}
}

func (s *admin) changeEndpoints(add, drop []string) error {
	if err := clusterdir.ChangeEndpoints(s.profile.Path(), add, drop); err != nil {
		return fmt.Errorf("the cluster has changed, but its profile could not be updated: %w", err)
	}
	return nil
}

func addNodeCommand(a *app.App) *cobra.Command {
	var wait time.Duration
	cmd := &cobra.Command{
		Use:   "add ID=HOST:PORT",
		Short: "Add a node, and give it a vote once it has every record",
		Long: `Write the node's folder beside the profile, announce the node, and wait for you
to start it. Once it has caught up it gets a vote, and a place in the profile.

If this is interrupted, run it again. 'cainctl cluster remove' abandons the join.
An id is never used twice. Signs as "admin".`,
		Example: "  cainctl cluster add n4=127.0.0.1:7406",
		Args:    app.Args("ID=HOST:PORT"),
		RunE: func(cmd *cobra.Command, args []string) error {
			node, err := clusterdir.ParseNode(args[0])
			if err != nil {
				return app.Usagef("%w", err)
			}
			s, err := openAdmin(cmd.Context(), a)
			if err != nil {
				return err
			}
			return s.add(cmd.Context(), node, wait)
		},
	}
	cmd.Flags().DurationVar(&wait, "wait", time.Hour, "how long to wait for the node, such as `10m`; with 0, announce it and return")
	return cmd
}

func (s *admin) add(ctx context.Context, node clusterdir.Node, wait time.Duration) error {
	a, dir, m := s.app, filepath.Dir(s.profile.Path()), s.member(node.ID)
	switch {
	case m.State == api.MemberRemoved:
		return app.Refusedf(api.CodeNameTaken, "%s was removed, and an id is never used twice", node.ID).WithHint("choose a new id")
	case m.State != "" && m.API != node.API:
		return app.Refusedf(api.CodeNameTaken, "%s is a member already", node.ID).WithHint("'cainctl cluster status' shows the members")
	case m.State == "":
		announcement, err := clusterdir.PrepareJoin(dir, node, s.status.members, s.status.Rules)
		if err != nil {
			return err
		}
		if err := passOnWebhooks(a, s.status, dir, node.ID); err != nil {
			return err
		}
		if _, err := s.AnnounceNode(ctx, announcement); err != nil {
			return err
		}
	}
	config := clusterdir.NodeConfigPath(dir, node.ID)
	result := map[string]any{"id": node.ID, "member": api.MemberJoining, "config": config}
	if m.State != api.MemberVoter {
		a.Notef("%s is announced. Move its folder to its machine, and start it:\n  cainnode run --config %s\n", node.ID, config)
		if wait <= 0 {
			return a.Result(result, func() { a.Printf("%s is joining. Run this again without --wait to give it a vote.\n", node.ID) })
		}
		if err := s.promote(ctx, node.ID, time.Now().Add(wait)); err != nil {
			return err
		}
	}
	if err := s.changeEndpoints([]string{clusterdir.Endpoint(s.profile, node.API)}, nil); err != nil {
		return err
	}
	result["member"] = api.MemberVoter
	return a.Result(result, func() { a.Printf("%s is a voter. Give clients the updated %s.\n", node.ID, s.profile.Path()) })
}

// promote retries until the leader accepts the node as a voter.
func (s *admin) promote(ctx context.Context, id string, deadline time.Time) error {
	for lastMessage := ""; ; {
		_, err := s.PromoteNode(ctx, id)
		switch client.CodeOf(err) {
		case api.CodeNodeNotJoining: // an earlier attempt whose reply was lost may have succeeded
			var readErr error
			if s.all, readErr = s.Members(ctx); readErr == nil && s.member(id).State == api.MemberVoter {
				return nil
			}
			return err
		case api.CodeMembershipUnsafe, api.CodeUnavailable, api.CodeOutcomeUnknown, api.CodeRosterInvalid:
		default:
			return err
		}
		if time.Now().After(deadline) || ctx.Err() != nil {
			return &app.Error{Err: err, Hint: "run the same command again to resume"}
		}
		if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Message != lastMessage {
			lastMessage = refusal.Message
			s.app.Notef("Waiting: %s\n", lastMessage)
		}
		select {
		case <-time.After(promoteRetryInterval):
		case <-ctx.Done():
		}
	}
}

func removeNodeCommand(a *app.App) *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "remove ID",
		Short: "Remove a node permanently",
		Long: `Remove a voter from the roster, or abandon a node's join. The node stops, and its
id cannot be used again. This is refused unless a majority of the remaining voters
are up and hold every record. A leader transfers leadership first.

Asks first on a terminal. Signs as "admin".`,
		Example: "  cainctl cluster remove n1",
		Args:    app.Args("ID"),
		RunE: func(cmd *cobra.Command, args []string) error {
			s, err := openAdmin(cmd.Context(), a)
			if err != nil {
				return err
			}
			return s.remove(cmd.Context(), args[0], yes)
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "remove without asking, even on a terminal")
	return cmd
}

func (s *admin) remove(ctx context.Context, id string, yes bool) error {
	m := s.member(id)
	if m.State == "" {
		return app.Refusedf(api.CodeNodeNotVoter, "the cluster has no node %.80q", id).WithHint("'cainctl cluster status' shows the members")
	}
	if m.State != api.MemberRemoved {
		if !yes && s.app.Attended() {
			if err := s.app.Confirm(fmt.Sprintf("Remove the node %s permanently?", id)); err != nil {
				return err
			}
		}
		if _, err := s.RemoveNode(ctx, id); err != nil {
			return err
		}
	}
	if err := s.changeEndpoints(s.endpointsAfter(id)); err != nil {
		return err
	}
	if err := s.awaitRemoval(ctx, id); err != nil {
		return err
	}
	if m.State == api.MemberVoter && s.status.Voters <= 3 {
		s.app.Warnf("a cluster of fewer than three nodes stops when any one does")
	}
	return s.app.Result(map[string]any{"id": id, "member": api.MemberRemoved}, func() {
		s.app.Printf("%s is removed. Delete its folder, and give clients the updated %s.\n", id, s.profile.Path())
	})
}

// awaitRemoval waits until the node is also out of Raft's configuration. Until then
// an election may need its vote.
func (s *admin) awaitRemoval(ctx context.Context, id string) error {
	gone := func(answer client.EndpointStatus) bool {
		return answer.Err == nil && answer.Status.Role == "leader" &&
			!slices.ContainsFunc(answer.Status.Members, func(m api.Member) bool { return m.ID == id })
	}
	config := s.profile.Config(s.signer)
	config.Endpoints, _ = s.endpointsAfter(id)
	for deadline := time.Now().Add(removalTimeout); time.Now().Before(deadline) && ctx.Err() == nil; time.Sleep(removalPollInterval) {
		if answers, err := queryNodes(ctx, config); err == nil && slices.ContainsFunc(answers, gone) {
			return nil
		}
	}
	return &app.Error{Exit: app.ExitUnavailable, Hint: "leave it running, and run the same command again",
		Err: fmt.Errorf("%s is out of the roster, but no leader has confirmed that it has left", id)}
}

// endpointsAfter returns the endpoints of the voters that answered, and those
// that were the removed node's and are no other member's.
func (s *admin) endpointsAfter(removed string) (keep, drop []string) {
	if address := s.member(removed).API; address != "" {
		drop = append(drop, clusterdir.Endpoint(s.profile, address))
	}
	for _, node := range s.status.Nodes {
		if node.ID == removed {
			drop = append(drop, node.Endpoint)
			continue
		}
		drop = slices.DeleteFunc(drop, func(endpoint string) bool { return endpoint == node.Endpoint })
		if node.Up && node.Member == api.MemberVoter {
			keep = append(keep, node.Endpoint)
		}
	}
	return keep, drop
}

func transferLeaderCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:   "transfer-leader [ID]",
		Short: "Transfer leadership to another voter",
		Long: `Transfer leadership to the voter ID, or else to the most up-to-date one. It must
have caught up. Commands are delayed briefly during the transfer. Signs as "admin".`,
		Example: "  cainctl cluster transfer-leader n2",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			s, err := openAdmin(cmd.Context(), a)
			if err != nil {
				return err
			}
			id := s.status.successor()
			if len(args) > 0 {
				id = args[0]
			} else if id == "" {
				return app.Refusedf(api.CodeMembershipUnsafe, "no other voter is ready to become leader").WithHint("see 'cainctl cluster status'")
			}
			if err := app.CheckName("node", id); err != nil {
				return err
			}
			if _, err := s.TransferLeader(cmd.Context(), id); err != nil {
				return err
			}
			return a.Result(map[string]any{"leader": id}, func() { a.Printf("%s is the leader.\n", id) })
		},
	}
}

// successor returns the ready follower with the least lag, or "".
func (s clusterStatus) successor() string {
	candidates := slices.DeleteFunc(slices.Clone(s.Nodes), func(n nodeStatus) bool {
		return !n.Up || !n.Ready || n.Member != api.MemberVoter || n.Role == "leader" || n.JournalMissing > 0
	})
	if len(candidates) == 0 {
		return ""
	}
	return slices.MinFunc(candidates, func(a, b nodeStatus) int { return cmp.Compare(a.Lag, b.Lag) }).ID
}
