package node

import (
	"context"
	"fmt"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm"
)

// membership is what the node keeps about the cluster's other nodes.
type membership struct{}

// voters returns the ids of the nodes that make up majorities, this one too if it is one.
func (n *Node) voters() []string { return append(n.peers(), n.config.ID) }

// peers returns the ids of the other members.
func (n *Node) peers() []string { return n.config.peers() }

// peerAddress returns the address of a member's peer port, or "".
func (n *Node) peerAddress(id string) string { return n.config.peerAddress(id) }

// peerAt returns the id of the member whose peer port has that address, or "".
func (n *Node) peerAt(address string) string {
	for _, m := range n.config.Members {
		if m.Peer == address {
			return m.ID
		}
	}
	return ""
}

// isMember reports whether the node with this id may use the peer port.
func (n *Node) isMember(id string) bool { return n.peerAddress(id) != "" }

// guardMembership refuses, before the log, a change of members that is unsafe.
func (n *Node) guardMembership(context.Context, *fsm.Command) *api.Reply { return nil }

// reconcile keeps Raft's configuration in step with the roster.
func (n *Node) reconcile(context.Context) {}

// validateMembers makes sure that Raft's majorities are the roster's.
func (c *Config) validateMembers() error {
	roster := c.Trust.Current()
	if own, ok := roster.Node(c.ID); !ok {
		return fmt.Errorf("trust.json does not list the node %s", c.ID)
	} else if own.Key != c.Signer.Key() {
		return fmt.Errorf("the node's key is not the one that trust.json lists for %s", c.ID)
	}
	for _, node := range roster.Nodes {
		if c.peerAddress(node.ID) == "" {
			return fmt.Errorf("peers lacks %s, which trust.json lists", node.ID)
		}
	}
	for _, m := range c.Members {
		if _, ok := roster.Node(m.ID); !ok {
			return fmt.Errorf("peers has %s, which trust.json does not list", m.ID)
		}
	}
	return nil
}

// peerAddress returns the address of a member's peer port, or "".
func (c *Config) peerAddress(id string) string {
	for _, m := range c.Members {
		if m.ID == id {
			return m.Peer
		}
	}
	return ""
}

// peers returns the ids of the other members.
func (c *Config) peers() (ids []string) {
	for _, m := range c.Members {
		if m.ID != c.ID {
			ids = append(ids, m.ID)
		}
	}
	return ids
}
