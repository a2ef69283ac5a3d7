package consensus

import (
	"context"

	"github.com/hashicorp/raft"
)

// A Server is a member in Raft's configuration.
type Server struct {
	ID, Address string
	Voter       bool
}

// Servers returns Raft's latest configuration, which may not be committed yet.
func (n *Node) Servers() (servers []Server) {
	if !n.started.Load() {
		return nil
	}
	for _, s := range n.raft.GetConfiguration().Configuration().Servers {
		servers = append(servers, Server{string(s.ID), string(s.Address), s.Suffrage == raft.Voter})
	}
	return servers
}

// AddServer adds a member, or gives an existing one the vote. A voter counts
// toward the quorum at once, so add a node without the vote until it has caught up.
func (n *Node) AddServer(ctx context.Context, s Server) error {
	add := n.raft.AddNonvoter
	if s.Voter {
		add = n.raft.AddVoter
	}
	return n.await(ctx, func() raft.Future {
		return add(raft.ServerID(s.ID), raft.ServerAddress(s.Address), 0, n.config.RequestTimeout)
	})
}

// RemoveServer removes a member. Raft does not tell it so.
func (n *Node) RemoveServer(ctx context.Context, id string) error {
	return n.await(ctx, func() raft.Future { return n.raft.RemoveServer(raft.ServerID(id), 0, n.config.RequestTimeout) })
}

func configuration(servers []Server) (c raft.Configuration) {
	for _, s := range servers {
		suffrage := raft.Nonvoter
		if s.Voter {
			suffrage = raft.Voter
		}
		c.Servers = append(c.Servers, raft.Server{ID: raft.ServerID(s.ID), Address: raft.ServerAddress(s.Address), Suffrage: suffrage})
	}
	return c
}
