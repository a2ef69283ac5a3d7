package server

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/raft"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/util/durable"
	"github.com/cain42/cain/internal/util/watch"
)

// ErrRemoved reports a node that is no longer a member.
var ErrRemoved = errors.New("this node was removed from the cluster, and its id cannot be used again; delete its folder")

// membership is what the node keeps about the cluster's other nodes.
type membership struct {
	known     watch.Value[memberList]
	raft      atomic.Pointer[raft.Raft] // nil at first: peers may knock before Raft has started
	dismissed atomic.Bool               // the leader has said that this node was removed
}

// A memberList is the latest membership that the node has applied. It is saved
// in members.json, since after a restart the state is old until a leader replays.
type memberList struct {
	// Seq is the state's ClusterSeq, or 0 for what node.yaml says.
	Seq     int64        `json:"seq"`
	Members []api.Member `json:"members"`
	// Left says that this node has been removed.
	Left bool `json:"left,omitzero"`
}

func (l memberList) find(id string) api.Member {
	if i := slices.IndexFunc(l.Members, func(m api.Member) bool { return m.ID == id }); i >= 0 {
		return l.Members[i]
	}
	return api.Member{}
}

func (c *Config) membersPath() string { return filepath.Join(c.DataDir, "members.json") }

// openMembers loads the members that the node last knew.
func (n *Node) openMembers() error {
	c := &n.config
	var list memberList
	text, err := os.ReadFile(c.membersPath())
	switch {
	case errors.Is(err, os.ErrNotExist):
		for _, m := range c.Members {
			state := api.MemberVoter
			if m.ID == c.ID && !c.founder() {
				state = api.MemberJoining
			}
			list.Members = append(list.Members, api.Member{ID: m.ID, State: state})
		}
	case err != nil:
		return err
	default:
		if err := json.Unmarshal(text, &list); err != nil {
			return fmt.Errorf("%s is damaged; delete it, and the node will write it anew: %w", c.membersPath(), err)
		}
	}
	if list.Left {
		return ErrRemoved
	}
	n.members.known.Set(list)
	return c.validateMembers()
}

// saveMembers makes list durable, and then puts it in force.
func (n *Node) saveMembers(list memberList) error {
	text, err := json.Marshal(list)
	if err != nil {
		return err
	}
	if err := durable.Replace(n.config.membersPath(), text); err != nil {
		return err
	}
	n.members.known.Set(list)
	return nil
}

// currentMembers returns the voters, the joining nodes and any removed one that
// Raft has yet to drop, with their addresses.
func (n *Node) currentMembers() (members []api.Member) {
	for _, m := range n.members.known.Get().Members {
		if _, inRaft := n.members.server(m.ID); m.State == api.MemberRemoved && !inRaft {
			continue
		}
		for _, listed := range n.config.Members {
			if listed.ID == m.ID {
				m.API = listed.API
			}
		}
		m.Peer = n.peerAddress(m.ID)
		members = append(members, m)
	}
	return members
}

func (n *Node) memberIDs(keep func(api.Member) bool) (ids []string) {
	for _, m := range n.members.known.Get().Members {
		if keep(m) {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

// voters returns the ids of the nodes that make up majorities, this one too if it is one.
func (n *Node) voters() []string {
	return n.memberIDs(func(m api.Member) bool { return m.State == api.MemberVoter })
}

// peers returns the ids of the other members.
func (n *Node) peers() []string {
	return n.memberIDs(func(m api.Member) bool { return m.State != api.MemberRemoved && m.ID != n.config.ID })
}

// servers returns Raft's latest configuration.
func (m *membership) servers() []raft.Server {
	if r := m.raft.Load(); r != nil {
		return r.GetConfiguration().Configuration().Servers
	}
	return nil
}

// server returns a node's place in Raft's latest configuration.
func (m *membership) server(id string) (raft.Server, bool) {
	for _, s := range m.servers() {
		if string(s.ID) == id {
			return s, true
		}
	}
	return raft.Server{}, false
}

// leader returns the leader as it names itself. A node that lags may know it from nowhere else.
func (m *membership) leader() (id, address string) {
	if r := m.raft.Load(); r != nil {
		address, id := r.LeaderWithID()
		return string(id), string(address)
	}
	return "", ""
}

// peerAddress returns the address of a node's peer port, or "". node.yaml comes
// first, so that an operator can move a node.
func (n *Node) peerAddress(id string) string {
	server, _ := n.members.server(id)
	address := cmp.Or(n.config.peerAddress(id), n.members.known.Get().find(id).Peer, string(server.Address))
	if leader, at := n.members.leader(); address == "" && leader == id {
		return at
	}
	return address
}

// peerAt returns the id of the node whose peer port has that address, or "". A
// new node may take a removed one's address, so the freshest sources come first.
func (n *Node) peerAt(address string) string {
	leader, _ := n.members.leader()
	ids := []string{leader}
	for _, s := range n.members.servers() {
		ids = append(ids, string(s.ID))
	}
	ids = append(ids, n.peers()...)
	for _, m := range n.config.Members {
		ids = append(ids, m.ID)
	}
	ids = append(ids, n.memberIDs(func(m api.Member) bool { return m.State == api.MemberRemoved })...) // to dismiss them
	for _, id := range ids {
		if id != "" && n.peerAddress(id) == address {
			return id
		}
	}
	return ""
}

// isMember reports whether the node with this id may use the peer port. A
// removed node may until Raft has dropped it, since its vote may be needed for
// that. A node without a leader may have missed any number of additions, so it
// hears out an id that it has never seen.
func (n *Node) isMember(id string) bool {
	if _, inRaft := n.members.server(id); inRaft {
		return true
	}
	if state := n.members.known.Get().find(id).State; state != "" {
		return state != api.MemberRemoved
	}
	leader, _ := n.members.leader()
	return id != "" && (leader == "" || leader == id)
}

// founder reports whether the node is in the first roster.
func (c *Config) founder() bool {
	_, ok := c.Trust.Current().Node(c.ID)
	return ok
}

// validateMembers checks node.yaml against the first roster. Only a founder's
// first start needs every address; later the log has them.
func (c *Config) validateMembers() error {
	roster := c.Trust.Current()
	own, founder := roster.Node(c.ID)
	if founder && own.Key != c.Signer.Key() {
		return fmt.Errorf("the node's key is not the one that trust.json lists for %s", c.ID)
	}
	for _, node := range roster.Nodes {
		if !founder && node.Key == c.Signer.Key() {
			return fmt.Errorf("trust.json does not list the node %s, and has its key for %s", c.ID, node.ID)
		}
	}
	if c.peerAddress(c.ID) == "" {
		return fmt.Errorf("peers lacks %s, this node", c.ID)
	}
	if _, err := os.Stat(c.BootstrapMarker); !founder || errors.Is(err, os.ErrNotExist) {
		return nil
	}
	for _, node := range roster.Nodes {
		if c.peerAddress(node.ID) == "" {
			return fmt.Errorf("peers lacks %s, which trust.json lists", node.ID)
		}
	}
	return nil
}

// peerAddress returns the address that node.yaml gives for a peer port, or "".
func (c *Config) peerAddress(id string) string {
	for _, m := range c.Members {
		if m.ID == id {
			return m.Peer
		}
	}
	return ""
}
