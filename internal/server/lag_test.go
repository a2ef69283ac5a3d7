package server_test

import (
	"context"
	"net"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cain42/cain/internal/server"
)

const (
	// smallWrite is more than a heartbeat or a status call takes, and less than an append with a command.
	smallWrite = 400
	// tlsData begins each write after the handshake, and none within it.
	tlsData = 23
)

// A narrowConn hands its larger writes of data to a fault, for as long as there is one.
type narrowConn struct {
	net.Conn
	fault *atomic.Pointer[writeFault]
}

type writeFault func(conn net.Conn, p []byte) (int, error)

func (c narrowConn) Write(p []byte) (int, error) {
	if fault := c.fault.Load(); fault != nil && len(p) > smallWrite && p[0] == tlsData {
		return (*fault)(c.Conn, p)
	}
	return c.Conn.Write(p)
}

func TestAFollowerWhoseAppendsFailShowsItsLagAndCatchesUp(t *testing.T) {
	for name, fault := range map[string]writeFault{
		"reset half-way": func(conn net.Conn, p []byte) (int, error) {
			n, _ := conn.Write(p[:len(p)/2])
			conn.Close()
			return n, syscall.ECONNRESET
		},
		"stored but not answered": func(conn net.Conn, p []byte) (int, error) {
			defer conn.Close()
			return conn.Write(p)
		},
		"swallowed": func(_ net.Conn, p []byte) (int, error) { return len(p), nil },
	} {
		t.Run(name, func(t *testing.T) {
			const leader, lagging, behind = 0, 2, 20
			var active atomic.Pointer[writeFault]
			s := newScenario(t, func(i int, config *server.Config) {
				if i != leader {
					return
				}
				// No stall of the machine ends the term, and the log keeps all that is missed.
				config.HeartbeatTimeout, config.TrailingEntries = 10*time.Second, 100_000
				dial, narrow := config.Dial, config.Members[lagging].Peer
				config.Dial = func(ctx context.Context, address string) (net.Conn, error) {
					conn, err := dial(ctx, address)
					if err != nil || address != narrow {
						return conn, err
					}
					return narrowConn{conn, &active}, nil
				}
			})
			s.makeLeader(leader)
			term, load := s.Node(leader).View().Term, s.startLoad()
			load.awaitMore(5)

			active.Store(&fault)
			load.awaitMore(behind)
			stalled := time.Now()
			s.awaitLagShown(lagging, behind)
			s.Await("the follower to hear from the leader anyway", func() bool { return s.Node(lagging).Raft().LastContact().After(stalled) })
			statuses := s.Client("agent").Status(t.Context())
			check(t, statuses[leader].Err)
			check(t, statuses[lagging].Err)
			if ahead, view := statuses[leader].Status, statuses[lagging].Status; view.Leader != ahead.ID || ahead.JournalSize-view.JournalSize < behind {
				t.Errorf("status shows the leader as %+v, and the follower as %+v", ahead, view)
			}

			active.Store(nil)
			s.awaitCatchUp(lagging, load)
			wantJournaled(t, s.Cluster, load.finish()...)
			s.Await("the lag to be gone from the metrics", func() bool { return s.followerGauge(leader, "cain_follower_lag_records", lagging) == 0 })
			if now := s.Node(leader).View(); now.Role != "leader" || now.Term != term {
				t.Errorf("the leader of term %d is now %s in term %d", term, now.Role, now.Term)
			}
			s.wantNoFault()
		})
	}
}
