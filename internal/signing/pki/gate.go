package pki

import (
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

const handshakeTimeout = 5 * time.Second

// GateConfig has the callbacks that a Gate needs from its node. Their results may change at any time.
type GateConfig struct {
	Credentials func() *Credentials
	Dial        func(ctx context.Context, address string) (net.Conn, error)
	IsMember    func(id string) bool
	// PeerAt returns the id of the node that should answer at address, or "" if unknown.
	PeerAt func(address string) string
	Log    hclog.Logger
}

// A Gate puts mutual TLS 1.3 on a node's peer connections, both ways. It is a net.Listener.
// Raft does not authenticate its peers, so only this check keeps other callers out.
type Gate struct {
	net.Listener
	config GateConfig
	opened chan struct{}
	open   func()

	mu    sync.Mutex
	conns map[*gateConn]func() error // each with the check that it must keep passing
}

// NewGate takes over listener. Accept waits until Open or Close.
func NewGate(listener net.Listener, config GateConfig) *Gate {
	g := &Gate{Listener: listener, config: config, opened: make(chan struct{}), conns: map[*gateConn]func() error{}}
	g.open = sync.OnceFunc(func() { close(g.opened) })
	return g
}

// Open says that the node now knows who its members are.
func (g *Gate) Open() { g.open() }

// Close closes the listener.
func (g *Gate) Close() error {
	defer g.open()
	return g.Listener.Close()
}

// Accept leaves the handshake to the first Read, so a client that sends nothing does not block others.
func (g *Gate) Accept() (net.Conn, error) {
	<-g.opened
	raw, err := g.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return g.secure(raw, tls.Server, g.requireMember), nil
}

// Dial connects to the node at address.
func (g *Gate) Dial(ctx context.Context, address string) (net.Conn, error) {
	raw, err := g.config.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	conn := g.secure(raw, tls.Client, func(id string) error {
		switch want := g.config.PeerAt(address); want {
		case "":
			return g.requireMember(id)
		case id:
			return nil
		default:
			return fmt.Errorf("the node at %s is %.80q, not %s", address, id, want)
		}
	})
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	if err := conn.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, fmt.Errorf("TLS with %s: %w", address, err)
	}
	return conn, nil
}

// Sweep closes the connections of nodes that would no longer be accepted.
func (g *Gate) Sweep() {
	g.mu.Lock()
	conns := maps.Clone(g.conns)
	g.mu.Unlock()
	for conn, check := range conns {
		if err := check(); err != nil {
			g.config.Log.Warn("dropped a peer", "address", conn.RemoteAddr().String(), "cause", err)
			conn.Close()
		}
	}
}

func (g *Gate) requireMember(id string) error {
	if !g.config.IsMember(id) {
		return fmt.Errorf("the node %.80q is not a member", id)
	}
	return nil
}

func (g *Gate) secure(raw net.Conn, side func(net.Conn, *tls.Config) *tls.Conn, admit func(id string) error) *gateConn {
	credentials, conn := g.config.Credentials(), &gateConn{gate: g}
	conn.Conn = side(raw, &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{*credentials.Peer},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		InsecureSkipVerify:     true, //nolint:gosec // VerifyConnection checks the chain, and a node id in place of a host name
		VerifyConnection: func(state tls.ConnectionState) error {
			id, err := credentials.Identify(state.PeerCertificates)
			if err == nil {
				err = admit(id)
			}
			if err != nil {
				g.config.Log.Warn("refused a peer's certificate", "address", raw.RemoteAddr().String(), "cause", err)
				return err
			}
			g.mu.Lock()
			defer g.mu.Unlock()
			if !conn.closed {
				g.conns[conn] = func() error { return admit(id) }
			}
			return nil
		},
	})
	return conn
}

type gateConn struct {
	*tls.Conn
	gate   *Gate
	closed bool // under gate.mu
}

// Close skips TLS's closing alert, which can wait five seconds on a peer that does not read.
func (c *gateConn) Close() error {
	c.gate.mu.Lock()
	c.closed = true
	delete(c.gate.conns, c)
	c.gate.mu.Unlock()
	return c.NetConn().Close()
}
