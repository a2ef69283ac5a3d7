package testcluster

import (
	"strconv"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/testkit/ports"
)

// ID returns the id of node i.
func (c *Cluster) ID(i int) string { return c.members[i].ID }

// Reserve finds the next node an id and ports, and returns its number with its
// ID=HOST:PORT. The cluster does not know of it yet.
func (c *Cluster) Reserve() (i int, spec string) {
	c.t.Helper()
	i, port := len(c.members), ReservePorts(c.t, 2)
	member := clusterdir.Node{ID: "n" + strconv.Itoa(i+1), API: ports.Address(port), Peer: ports.Address(port + 1)}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.members, c.nodes = append(c.members, member), append(c.nodes, nil)
	c.Profile.Endpoints = append(c.Profile.Endpoints, clusterdir.Endpoint(c.Profile, member.API))
	return i, member.ID + "=" + member.API
}

// Announce makes a new node known to the cluster, and returns its number. Restart starts it.
func (c *Cluster) Announce() int {
	c.t.Helper()
	c.AwaitReady()
	var status api.NodeStatus
	c.Await("the leader's status", func() bool {
		status = c.ClientAt(c.Leader(), "admin").Status(c.t.Context())[0].Status
		return status.Members != nil
	})
	i, _ := c.Reserve()
	announcement, err := clusterdir.PrepareJoin(c.Dir, c.members[i], status.Members, status.Rules)
	c.must(err)
	_, err = c.Client("admin").AnnounceNode(c.t.Context(), announcement)
	c.must(err)
	return i
}

// Promote waits until the cluster has added node i to the roster.
func (c *Cluster) Promote(i int) {
	c.t.Helper()
	admin := c.Client("admin")
	c.Await(c.ID(i)+" to be a voter", func() bool {
		_, err := admin.PromoteNode(c.t.Context(), c.ID(i))
		return err == nil || c.MemberState(i) == api.MemberVoter
	})
}

// Add announces, starts and promotes a new node, and returns its number.
func (c *Cluster) Add() int {
	c.t.Helper()
	i := c.Announce()
	c.Restart(i)
	c.Promote(i)
	return i
}

// Remove waits until the cluster has removed node i.
func (c *Cluster) Remove(i int) {
	c.t.Helper()
	admin := c.Client("admin")
	c.Await(c.ID(i)+" to be removed", func() bool {
		_, err := admin.RemoveNode(c.t.Context(), c.ID(i))
		return err == nil || c.MemberState(i) == api.MemberRemoved
	})
}

// MemberState returns node i's membership state, or "" if the cluster does not report one.
func (c *Cluster) MemberState(i int) api.MemberState {
	c.t.Helper()
	admin := c.Client("admin")
	defer admin.Close()
	members, _ := admin.Members(c.t.Context())
	for _, m := range members {
		if m.ID == c.ID(i) {
			return m.State
		}
	}
	return ""
}
