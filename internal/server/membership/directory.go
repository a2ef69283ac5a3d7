// Package membership keeps track of the cluster's nodes, and changes them safely.
//
// The state machine says who the members are. A Directory is this node's saved
// copy of that list, with addresses. A Guard refuses, before the log, a change
// that could cost the quorum. A Reconciler then makes Raft's configuration match.
package membership

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/consensus"
	"github.com/cain42/cain/internal/util/durable"
	"github.com/cain42/cain/internal/util/watch"
)

// ErrRemoved reports a node that is no longer a member.
var ErrRemoved = errors.New("this node was removed from the cluster, and its id cannot be used again; delete its folder")

// A Directory knows the members' ids, states and addresses.
type Directory struct {
	// Raft must be set before peers can connect.
	Raft *consensus.Node

	self       clusterdir.NodeIdentity
	configured []clusterdir.Node // node.yaml's peers
	path       string
	known      watch.Value[memberList]
}

// A memberList is the latest membership that the node has applied. It is saved
// in members.json, since after a restart the state is old until a leader replays the log.
type memberList struct {
	// Seq is the state's ClusterSeq, or 0 for what node.yaml says.
	Seq     int64        `json:"seq"`
	Members []api.Member `json:"members"`
	// Left says that this node has been removed.
	Left bool `json:"left,omitzero"`
	// Sum is the CRC-32 of the file as it would be without it. Earlier releases wrote none.
	Sum uint32 `json:"sum,omitzero"`
}

func (l memberList) sum() uint32 {
	l.Sum = 0
	text, _ := json.Marshal(l) // it fails only for invalid UTF-8, which save and Open report
	return crc32.ChecksumIEEE(text)
}

func (l memberList) find(id string) api.Member {
	if i := slices.IndexFunc(l.Members, func(m api.Member) bool { return m.ID == id }); i >= 0 {
		return l.Members[i]
	}
	return api.Member{}
}

// Open loads the members that the node last knew, or else those of node.yaml.
// firstStart says that the node has never run.
func Open(self clusterdir.NodeIdentity, configured []clusterdir.Node, dataDir string, firstStart bool) (*Directory, error) {
	d := &Directory{self: self, configured: configured, path: filepath.Join(dataDir, "members.json")}
	var list memberList
	text, err := os.ReadFile(d.path)
	switch {
	case errors.Is(err, os.ErrNotExist):
		for _, m := range configured {
			state := api.MemberVoter
			if m.ID == self.ID && !self.IsFounder() {
				state = api.MemberJoining
			}
			list.Members = append(list.Members, api.Member{ID: m.ID, State: state})
		}
	case err != nil:
		return nil, err
	default:
		if err = json.Unmarshal(text, &list); err == nil && list.Sum != 0 && list.Sum != list.sum() {
			err = errors.New("its checksum does not match")
		}
		if err != nil {
			return nil, fmt.Errorf("%s is damaged; delete it, and the node will write it again: %w", d.path, err)
		}
	}
	if list.Left {
		return nil, ErrRemoved
	}
	d.known.Set(list)
	return d, d.validate(firstStart)
}

// validate checks node.yaml against the first roster. Only a founder's first
// start needs every address; later the log has them.
func (d *Directory) validate(firstStart bool) error {
	id, key, roster := d.self.ID, d.self.Signer.Key(), d.self.Trust.Current()
	own, founder := roster.Node(id)
	if founder && own.Key != key {
		return fmt.Errorf("the node's key is not the one that trust.json lists for %s", id)
	}
	for _, node := range roster.Nodes {
		if !founder && node.Key == key {
			return fmt.Errorf("trust.json does not list the node %s, and has its key for %s", id, node.ID)
		}
	}
	if d.configuredNode(id).Peer == "" {
		return fmt.Errorf("peers lacks %s, this node", id)
	}
	if !founder || !firstStart {
		return nil
	}
	for _, node := range roster.Nodes {
		if d.configuredNode(node.ID).Peer == "" {
			return fmt.Errorf("peers lacks %s, which trust.json lists", node.ID)
		}
	}
	return nil
}

// save writes list to disk, and then starts to use it.
func (d *Directory) save(list memberList) error {
	list.Sum = list.sum()
	text, err := json.Marshal(list)
	if err != nil {
		return err
	}
	if err := durable.Replace(d.path, text); err != nil {
		return err
	}
	d.known.Set(list)
	return nil
}

// Changed returns a channel that is closed when the list of members is next replaced.
func (d *Directory) Changed() <-chan struct{} {
	_, changed := d.known.Watch()
	return changed
}

// FromLog reports whether the node has ever applied a list of members.
func (d *Directory) FromLog() bool { return d.known.Get().Seq > 0 }

// Members returns the voters, the joining nodes and any removed one that is
// still in Raft's configuration, with their addresses.
func (d *Directory) Members() (members []api.Member) {
	for _, m := range d.known.Get().Members {
		if _, inRaft := d.server(m.ID); m.State == api.MemberRemoved && !inRaft {
			continue
		}
		if listed := d.configuredNode(m.ID); listed.ID != "" {
			m.API = listed.API
		}
		m.Peer = d.Address(m.ID)
		members = append(members, m)
	}
	return members
}

func (d *Directory) ids(keep func(api.Member) bool) (ids []string) {
	for _, m := range d.known.Get().Members {
		if keep(m) {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

// Voters returns the ids of the nodes that make up majorities, this one included if it votes.
func (d *Directory) Voters() []string {
	return d.ids(func(m api.Member) bool { return m.State == api.MemberVoter })
}

// Others returns the ids of the other members.
func (d *Directory) Others() []string {
	return d.ids(func(m api.Member) bool { return m.State != api.MemberRemoved && m.ID != d.self.ID })
}

// Peers returns Others, and any other node that Raft may talk to.
func (d *Directory) Peers() []string {
	ids := d.Others()
	for _, s := range d.Raft.Servers() {
		if s.ID != d.self.ID && !slices.Contains(ids, s.ID) {
			ids = append(ids, s.ID)
		}
	}
	return ids
}

// server finds a node in Raft's latest configuration.
func (d *Directory) server(id string) (consensus.Server, bool) {
	for _, s := range d.Raft.Servers() {
		if s.ID == id {
			return s, true
		}
	}
	return consensus.Server{}, false
}

// configuredNode finds a node in node.yaml, or returns the zero Node.
func (d *Directory) configuredNode(id string) clusterdir.Node {
	for _, m := range d.configured {
		if m.ID == id {
			return m
		}
	}
	return clusterdir.Node{}
}

// Address returns the address of a node's peer port, or "". node.yaml comes
// first, so that an operator can move a node.
func (d *Directory) Address(id string) string {
	server, _ := d.server(id)
	address := cmp.Or(d.configuredNode(id).Peer, d.known.Get().find(id).Peer, server.Address)
	if leader, at := d.Raft.LeaderAddress(); address == "" && leader == id {
		return at
	}
	return address
}

// NodeAt returns the id of the node whose peer port has that address, or "". A
// new node may reuse a removed one's address, so the newest sources come first.
func (d *Directory) NodeAt(address string) string {
	leader, _ := d.Raft.LeaderAddress()
	ids := []string{leader}
	for _, s := range d.Raft.Servers() {
		ids = append(ids, s.ID)
	}
	ids = append(ids, d.Others()...)
	for _, m := range d.configured {
		ids = append(ids, m.ID)
	}
	ids = append(ids, d.ids(func(m api.Member) bool { return m.State == api.MemberRemoved })...) // to notify them
	for _, id := range ids {
		if id != "" && d.Address(id) == address {
			return id
		}
	}
	return ""
}

// IsMember reports whether the node with this id may use the peer port. A
// removed node may while it is in Raft's configuration, since its vote may be
// needed to take it out. A node without a leader may have missed any number of
// additions, so it accepts an id that it has never seen.
func (d *Directory) IsMember(id string) bool {
	if _, inRaft := d.server(id); inRaft {
		return true
	}
	if state := d.known.Get().find(id).State; state != "" {
		return state != api.MemberRemoved
	}
	leader, _ := d.Raft.LeaderAddress()
	return id != "" && (leader == "" || leader == id)
}
