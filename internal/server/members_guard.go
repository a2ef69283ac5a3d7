package server

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/server/cosign"
	"github.com/cain42/cain/quorum"
)

// guardMembership refuses, before the log, a change of members that is unsafe.
// Screening has shown that an admin signed it.
func (n *Node) guardMembership(ctx context.Context, command *fsm.Command) *api.Reply {
	switch args := command.ClusterArgs().(type) {
	case *api.NodeAnnounceArgs:
		n.awaitMembers(ctx)
		return n.guardAddresses(args)
	case *api.RosterChangeArgs:
		return n.guardRoster(ctx, args)
	case *api.NodeArgs:
		if command.Op() == api.OpNodeLead && args.ID != n.config.ID {
			return n.guardLead(ctx, args.ID)
		}
	}
	return nil
}

func unsafeChange(format string, args ...any) *api.Reply {
	return new(api.Refusalf(api.CodeMembershipUnsafe, format, args...))
}

func (n *Node) guardAddresses(args *api.NodeAnnounceArgs) *api.Reply {
	for _, m := range n.currentMembers() {
		for _, address := range []string{args.API, args.Peer} {
			if m.ID != args.ID && (address == m.API || address == m.Peer) {
				return unsafeChange("%s already uses %s; choose another address, or remove that node first", m.ID, address)
			}
		}
	}
	return nil
}

// guardRoster also refuses a roster that does not follow the current one. Left
// to the log, it could follow one that is still on its way, and pass unexamined.
func (n *Node) guardRoster(ctx context.Context, args *api.RosterChangeArgs) *api.Reply {
	var current, next quorum.Roster
	refusal := new(unavailable("this node has stopped"))
	_ = n.replica.view(func(state *fsm.State) {
		current = state.Trust().Current()
		next, refusal = state.NextRoster(args)
	})
	if refusal != nil || len(next.Nodes) == len(current.Nodes) {
		return refusal
	}
	if !n.raftFollows(current) {
		return new(unavailable("the last change of members is still under way"))
	}
	var fit, faults []string
	for i, fault := range n.examine(ctx, next.Nodes) {
		id := next.Nodes[i].ID
		if fault == "" {
			fit = append(fit, id)
			continue
		}
		if _, votes := current.Node(id); !votes {
			return unsafeChange("%s cannot have a vote yet: it %s", id, fault)
		}
		faults = append(faults, id+" "+fault)
	}
	if len(fit) < next.Majority() {
		return unsafeChange("the change needs %d of the %d voters that it leaves to be up and hold every record, but %s",
			next.Majority(), len(next.Nodes), strings.Join(faults, ", and "))
	}
	if _, stays := next.Node(n.config.ID); !stays {
		return n.handOver(ctx, fit[0])
	}
	return nil
}

// raftFollows reports whether Raft's voters are the roster's.
func (n *Node) raftFollows(roster quorum.Roster) bool {
	voters := 0
	for _, s := range n.members.servers() {
		if s.Suffrage != raft.Voter {
			continue
		}
		if _, listed := roster.Node(string(s.ID)); !listed {
			return false
		}
		voters++
	}
	return voters == len(roster.Nodes)
}

func (n *Node) guardLead(ctx context.Context, id string) *api.Reply {
	roster := n.replica.progress.Get().trust.Current()
	node, votes := roster.Node(id)
	switch {
	case !votes:
		return new(api.Refusal(api.CodeNodeNotVoter, &api.Details{Value: id}))
	case !n.raftFollows(roster):
		return new(unavailable("the last change of members is still under way"))
	}
	if fault := n.examine(ctx, []quorum.Node{node})[0]; fault != "" {
		return unsafeChange("%s cannot take the lead: it %s", id, fault)
	}
	return n.handOver(ctx, id)
}

// handOver passes the lead on, and leaves the command to the successor: the
// client sends it again, as it does after any change of leader.
func (n *Node) handOver(ctx context.Context, id string) *api.Reply {
	server, _ := n.members.server(id)
	if err := n.await(ctx, func() raft.Future { return n.raft.LeadershipTransferToServer(server.ID, server.Address) }); err != nil {
		n.log.Warn("could not hand over the lead", "to", id, "error", err)
	}
	return new(unavailable("the lead is passing to " + id))
}

// examine says of each node what keeps the cluster from relying on it, or "".
func (n *Node) examine(ctx context.Context, nodes []quorum.Node) []string {
	ctx, cancel := context.WithTimeout(ctx, n.config.RequestTimeout/3)
	defer cancel()
	own, faults := n.replica.progress.Get().head(), make([]string, len(nodes))
	var exams sync.WaitGroup
	for i, node := range nodes {
		exams.Go(func() { faults[i] = n.faultOf(ctx, node, own.Checkpoint) })
	}
	exams.Wait()
	return faults
}

// faultOf has a node sign this one's checkpoint, which shows at once that it has
// caught up, derived the same journal, and holds its key.
func (n *Node) faultOf(ctx context.Context, node quorum.Node, own quorum.Checkpoint) string {
	if g := <-n.greet(ctx, []string{node.ID}); g.err != nil {
		return "does not answer"
	} else if g.hello.JournalMissing > 0 {
		return fmt.Sprintf("has %d older records yet to fetch", g.hello.JournalMissing)
	}
	if node.ID == n.config.ID {
		return ""
	}
	response, err := call[cosign.Response](ctx, n, node.ID, methodCosign, cosign.Request{Size: own.Size})
	switch {
	case err != nil:
		return "has not caught up"
	case !own.SignedBy(node.Key, response.Signature):
		return "has another journal or another key"
	}
	// It may have caught up just now, by a snapshot that left a hole.
	if g := <-n.greet(ctx, []string{node.ID}); g.err != nil || g.hello.JournalMissing > 0 {
		return "has older records yet to fetch"
	}
	return ""
}
