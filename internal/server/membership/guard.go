package membership

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/server/cosign"
	"github.com/cain42/cain/internal/server/peers"
	"github.com/cain42/cain/internal/server/refusal"
	"github.com/cain42/cain/quorum"
)

const changeInProgress = "the last change of members is still under way"

// A Guard runs on the leader, and refuses unsafe changes of members before the log.
type Guard struct{ Config }

// Check returns a refusal, or nil. Screening has shown that an admin signed any
// command that it acts on.
func (g Guard) Check(ctx context.Context, command *fsm.Command) *api.Reply {
	switch args := command.ClusterArgs().(type) {
	case *api.NodeAnnounceArgs:
		g.AwaitDirectory(ctx)
		return g.checkAddresses(args)
	case *api.RosterChangeArgs:
		return g.checkRoster(ctx, args)
	case *api.NodeArgs:
		if command.Op() == api.OpNodeLead && args.ID != g.Directory.self.ID {
			return g.checkTransfer(ctx, args.ID)
		}
	}
	return nil
}

func unsafeChange(format string, args ...any) *api.Reply {
	return new(api.Refusalf(api.CodeMembershipUnsafe, format, args...))
}

func (g Guard) checkAddresses(args *api.NodeAnnounceArgs) *api.Reply {
	for _, m := range g.Directory.Members() {
		for _, address := range []string{args.API, args.Peer} {
			if m.ID != args.ID && (address == m.API || address == m.Peer) {
				return unsafeChange("%s already uses %s; choose another address, or remove that node first", m.ID, address)
			}
		}
	}
	return nil
}

// checkRoster also refuses a roster that does not follow the current one. In the
// log, it could follow one that is not committed yet, and so avoid these checks.
func (g Guard) checkRoster(ctx context.Context, args *api.RosterChangeArgs) *api.Reply {
	var current, next quorum.Roster
	refused := new(refusal.Unavailable(refusal.Stopped))
	_ = g.Replica.View(func(state *fsm.State) {
		current = state.Trust().Current()
		next, refused = state.NextRoster(args)
	})
	if refused != nil || len(next.Nodes) == len(current.Nodes) {
		return refused
	}
	if !g.raftMatches(current) {
		return new(refusal.Unavailable(changeInProgress))
	}
	var healthy, problems []string
	for i, problem := range g.checkHealth(ctx, next.Nodes) {
		id := next.Nodes[i].ID
		if problem == "" {
			healthy = append(healthy, id)
			continue
		}
		if _, votes := current.Node(id); !votes {
			return unsafeChange("%s cannot have a vote yet: it %s", id, problem)
		}
		problems = append(problems, id+" "+problem)
	}
	if len(healthy) < next.Majority() {
		return unsafeChange("the change needs %d of the %d voters that it leaves to be up and hold every record, but %s",
			next.Majority(), len(next.Nodes), strings.Join(problems, ", and "))
	}
	if _, stays := next.Node(g.Directory.self.ID); !stays {
		return g.transferTo(ctx, healthy[0])
	}
	return nil
}

// raftMatches reports whether Raft's voters are the roster's.
func (g Guard) raftMatches(roster quorum.Roster) bool {
	voters := 0
	for _, s := range g.Directory.Raft.Servers() {
		if !s.Voter {
			continue
		}
		if _, listed := roster.Node(s.ID); !listed {
			return false
		}
		voters++
	}
	return voters == len(roster.Nodes)
}

func (g Guard) checkTransfer(ctx context.Context, id string) *api.Reply {
	roster := g.Replica.Progress().Get().Trust.Current()
	node, votes := roster.Node(id)
	switch {
	case !votes:
		return new(api.Refusal(api.CodeNodeNotVoter, &api.Details{Value: id}))
	case !g.raftMatches(roster):
		return new(refusal.Unavailable(changeInProgress))
	}
	if problem := g.checkHealth(ctx, []quorum.Node{node})[0]; problem != "" {
		return unsafeChange("%s cannot become the leader: it %s", id, problem)
	}
	return g.transferTo(ctx, id)
}

// transferTo transfers leadership, and leaves the command to the new leader: the
// client sends it again, as it does after any change of leader.
func (g Guard) transferTo(ctx context.Context, id string) *api.Reply {
	server, _ := g.Directory.server(id)
	if err := g.Directory.Raft.TransferLeadershipTo(ctx, server.ID, server.Address); err != nil {
		g.Log.Warn("could not transfer leadership", "to", id, "error", err)
	}
	return new(refusal.Unavailable("leadership is moving to " + id))
}

// checkHealth returns, for each node, why the cluster cannot rely on it, or "".
func (g Guard) checkHealth(ctx context.Context, nodes []quorum.Node) []string {
	ctx, cancel := context.WithTimeout(ctx, g.RequestTimeout/3)
	defer cancel()
	own, problems := g.Replica.Progress().Get().Head(), make([]string, len(nodes))
	var checks sync.WaitGroup
	for i, node := range nodes {
		checks.Go(func() { problems[i] = g.problemOf(ctx, node, own.Checkpoint) })
	}
	checks.Wait()
	return problems
}

// problemOf asks a node to sign this one's checkpoint. The signature proves that
// it has caught up, derived the same journal, and has its key.
func (g Guard) problemOf(ctx context.Context, node quorum.Node, own quorum.Checkpoint) string {
	if status, err := g.Peers.Status(ctx, node.ID); err != nil {
		return "does not answer"
	} else if status.JournalMissing > 0 {
		return fmt.Sprintf("has %d older records yet to fetch", status.JournalMissing)
	}
	if node.ID == g.Directory.self.ID {
		return ""
	}
	response, err := peers.Cosign.Call(ctx, g.Peers, node.ID, cosign.Request{Size: own.Size})
	switch {
	case err != nil:
		return "has not caught up"
	case !own.SignedBy(node.Key, response.Signature):
		return "has another journal or another key"
	}
	// It may have caught up just now, through a snapshot that left a gap in its journal.
	if status, err := g.Peers.Status(ctx, node.ID); err != nil || status.JournalMissing > 0 {
		return "has older records yet to fetch"
	}
	return ""
}
