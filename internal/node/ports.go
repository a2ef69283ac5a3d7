package node

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"

	"github.com/cain42/cain/transport"
)

// ports is what the node keeps about its listeners.
type ports struct{}

// openPorts sets n.apiPort and n.network.
func (n *Node) openPorts() (err error) {
	c := &n.config
	if n.apiPort, err = listen(c.API); err != nil {
		return err
	}
	peerPort, err := listen(c.Peer)
	if err != nil {
		return err
	}
	n.network = transport.NewPeerNetwork(c.Trust.Cluster(), peerPort, c.dial)
	return nil
}

// watchPorts looks after the listeners while the node runs.
func (n *Node) watchPorts(context.Context) {}

func listen(address string) (net.Listener, error) {
	if err := requireLoopback(address); err != nil {
		return nil, err
	}
	return net.Listen("tcp", address)
}

func (c *Config) dial(ctx context.Context, address string) (net.Conn, error) {
	if err := requireLoopback(address); err != nil {
		return nil, err
	}
	if c.Dial != nil {
		return c.Dial(ctx, address)
	}
	return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
}

// requireLoopback keeps a node on one machine: whoever reaches an
// unauthenticated peer port can replace the state.
func requireLoopback(address string) error {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return err
	}
	if ip, _ := netip.ParseAddr(host); !ip.IsLoopback() && !strings.EqualFold(host, "localhost") {
		return fmt.Errorf("%q is not a loopback address; nodes have no TLS, so they listen and connect only on loopback, such as 127.0.0.1", address)
	}
	return nil
}
