package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/config/clusterdir"
)

// replace adds a new node with the same release, and removes old.
func (c *cluster) replace(ctx context.Context, old *member) (*member, error) {
	admin, err := c.client("admin")
	if err != nil {
		return nil, err
	}
	defer admin.Close()
	m, err := c.add(ctx, admin, old.old.Load())
	if err != nil {
		return nil, err
	}
	old.allowExit(true)
	if err := changeState(ctx, admin, old.ID, api.MemberRemoved, admin.RemoveNode); err != nil {
		return nil, err
	}
	c.mu.Lock()
	c.slots[slices.Index(c.slots, old)] = m
	c.mu.Unlock()
	// Until Raft has dropped it too, the majority is one larger.
	err = await(ctx, old.ID+" to leave", func() bool {
		s := m.status(ctx)
		return s.Ready && !slices.ContainsFunc(s.Members, func(listed api.Member) bool { return listed.ID == old.ID })
	})
	kill(old)
	return m, err
}

func (c *cluster) add(ctx context.Context, admin *client.Client, old bool) (*member, error) {
	node, err := c.reserve(len(c.all) + 1)
	if err != nil {
		return nil, err
	}
	var peers []api.Member
	var rules int64
	for _, m := range c.members() {
		rules = max(rules, m.status(ctx).Rules)
		peers = append(peers, api.Member{ID: m.ID, API: m.API, Peer: m.Peer})
	}
	announcement, err := clusterdir.PrepareJoin(c.dir, node, peers, rules)
	if err != nil {
		return nil, err
	}
	m, err := c.newMember(node, old)
	if err != nil {
		return nil, err
	}
	announce := func(ctx context.Context, _ string) (client.Certificate, error) {
		return admin.AnnounceNode(ctx, announcement)
	}
	if err := changeState(ctx, admin, m.ID, api.MemberJoining, announce); err != nil {
		return nil, err
	}
	if err := m.start(false); err != nil {
		return nil, err
	}
	return m, changeState(ctx, admin, m.ID, api.MemberVoter, admin.PromoteNode)
}

// changeState retries a membership change until the node is in that state.
func changeState(ctx context.Context, admin *client.Client, id string, state api.MemberState, change func(context.Context, string) (client.Certificate, error)) error {
	return retry(ctx, fmt.Sprintf("%s to be %s", id, state), func() error {
		_, err := change(ctx, id)
		if err == nil {
			return nil
		}
		members, _ := admin.Members(ctx)
		if slices.ContainsFunc(members, func(m api.Member) bool { return m.ID == id && m.State == state }) {
			return nil
		}
		return err
	})
}
