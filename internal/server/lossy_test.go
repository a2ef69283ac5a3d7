package server_test

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

// A lossyConn now and then breaks just as an answer arrives, so the peer has
// acted on a request that will be sent again.
type lossyConn struct {
	net.Conn
	reads *atomic.Int64
}

func (c lossyConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.reads.Add(1)%17 == 0 {
		c.Close()
		return 0, syscall.ECONNRESET
	}
	return n, err
}

// An append that is sent again may start at an entry that the follower has
// meanwhile replaced by a snapshot.
func TestLostAnswersAroundSnapshotsLoseNothing(t *testing.T) {
	var reads atomic.Int64
	c := testcluster.Start(t, testcluster.Options{
		Tuning:        clusterdir.Tuning{SnapshotInterval: 5 * time.Millisecond, SnapshotEntries: 1},
		ClientTimeout: 45 * time.Second,
		Configure: func(_ int, config *server.Config) {
			dial := config.Dial
			config.Dial = func(ctx context.Context, address string) (net.Conn, error) {
				conn, err := dial(ctx, address)
				if err != nil {
					return nil, err
				}
				return lossyConn{conn, &reads}, nil
			}
		},
	})
	alice := c.Client("alice")
	var acknowledged []client.Certificate
	for i := range 250 {
		acknowledged = append(acknowledged, assertFact(t, alice, fmt.Sprint("f", i)))
	}
	wantJournaled(t, c, acknowledged...)
}
