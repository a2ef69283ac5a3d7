package e2e

import (
	"slices"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

type cluster struct{ *testcluster.Cluster }

func startCluster(t *testing.T) cluster {
	t.Helper()
	return cluster{testcluster.Start(t, testcluster.Options{})}
}

// changeLeader crashes the leader, and brings it back once another has taken over.
func (c cluster) changeLeader() {
	old := c.Leader()
	c.Stop(old)
	c.Leader()
	c.Restart(old)
	c.AwaitReady()
}

// restartAll has all the nodes down at once, so that they must recover from disk.
func (c cluster) restartAll(fromSnapshot bool) {
	c.Converge()
	for i := range c.Size() {
		if fromSnapshot {
			c.Snapshot(i)
		}
	}
	for i := range c.Size() {
		c.Stop(i)
	}
	for i := range c.Size() {
		c.Restart(i)
	}
	c.AwaitReady()
}

// records returns a tenant's journal, once the nodes agree on it.
func (c cluster) records(tenant string) []api.Record {
	c.Converge()
	return slices.DeleteFunc(c.Records(0), func(r api.Record) bool { return r.Tenant != tenant })
}
