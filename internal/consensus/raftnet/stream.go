package raftnet

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"time"

	"github.com/hashicorp/raft"

	"github.com/cain42/cain/transport"
)

// idleLimit ends an inbound stream that has gone silent. Raft sets no deadline
// there, so a sender that stalled in a snapshot would hold the main loop for ever.
const idleLimit = 30 * time.Second

// stream is a raft.StreamLayer on the peer port.
type stream struct {
	net.Listener
	network    *transport.PeerNetwork
	advertised address
}

func (s stream) Addr() net.Addr { return s.advertised }

func (s stream) Accept() (net.Conn, error) {
	conn, err := s.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return inbound{conn}, nil
}

func (s stream) Dial(target raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return s.network.DialRaft(ctx, string(target))
}

// An address is how the other nodes name this one, which need not be how it listens.
type address string

func (a address) Network() string { return "tcp" }
func (a address) String() string  { return string(a) }

type locator func(id string) string

func (l locator) ServerAddr(id raft.ServerID) (raft.ServerAddress, error) {
	if found := l(string(id)); found != "" {
		return raft.ServerAddress(found), nil
	}
	return "", errors.New("it is not among the configured peers")
}

type inbound struct{ net.Conn }

func (c inbound) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(idleLimit))
	n, err := c.Conn.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, net.ErrClosed) {
		err = io.EOF // the one ending that Raft does not log as a fault
	}
	return n, err
}
