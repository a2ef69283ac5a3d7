package server_test

import (
	"context"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func TestForwardingToAFrozenLeaderEndsWithTheElection(t *testing.T) {
	t.Parallel()
	// No timeout of a node or of the client is short enough to end the wait.
	c := testcluster.Start(t, testcluster.Options{Tuning: clusterdir.Tuning{RequestTimeout: time.Hour}})
	leader := c.Leader()
	follower := (leader + 1) % 3
	config := c.Profile.Config(c.Signer("operator"))
	config.Endpoints, config.Timeout, config.AttemptTimeout = config.Endpoints[follower:follower+1], time.Hour, time.Hour
	operator := must(client.New(config))(t)
	defer operator.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	must(operator.Do(ctx, api.OpTenantHalt, api.ReasonArgs{}))(t) // leaves an open connection to the leader

	for _, other := range []int{follower, (leader + 2) % 3} {
		c.Hold(leader, other)
		c.Hold(other, leader)
	}
	defer c.Heal()
	read := make(chan error, 1)
	go func() { _, err := operator.Rosters(ctx); read <- err }()
	must(operator.Do(ctx, api.OpTenantResume, api.ReasonArgs{}))(t)
	check(t, <-read)
}
