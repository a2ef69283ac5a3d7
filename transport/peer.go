package transport

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/cain42/cain/internal/util/inflight"
)

// A peer connection opens with a greeting:
//
//	"CAINPEER", a format byte, SHA-256 of the cluster's id, a channel byte
//
// Raft has no notion of a cluster, so without the id a mistyped address would
// let one cluster overwrite another's log.
const (
	peerMagic = "CAINPEER\x01"

	peerChannelRaft  = 'r'
	peerChannelCalls = 'c'

	peerGreetingTimeout = 5 * time.Second
	peerAcceptPause     = 50 * time.Millisecond
)

// A PeerNetwork is one node's end of the peer port, which carries both the
// Raft stream and the calls that nodes make of each other.
type PeerNetwork struct {
	listener net.Listener
	dial     func(ctx context.Context, address string) (net.Conn, error)
	greeting []byte // without the channel
	channels map[byte]*peerListener
	server   *http.Server
	caller   *http.Transport
	budgets  map[string]*inflight.Bodies // by method

	mu    sync.Mutex
	conns map[*peerConn]struct{} // nil once closed
}

// NewPeerNetwork takes over listener for a node of cluster, and reaches other
// nodes through dial. Their calls wait until Serve. listener and dial must
// authenticate nodes; a handshake at the first Read shares the greeting's deadline.
func NewPeerNetwork(cluster string, listener net.Listener, dial func(ctx context.Context, address string) (net.Conn, error)) *PeerNetwork {
	id := sha256.Sum256([]byte(cluster))
	p := &PeerNetwork{
		listener: listener,
		dial:     dial,
		greeting: slices.Concat([]byte(peerMagic), id[:]),
		channels: map[byte]*peerListener{
			peerChannelRaft:  newPeerListener(listener.Addr()),
			peerChannelCalls: newPeerListener(listener.Addr()),
		},
		server:  &http.Server{ReadTimeout: peerCallReadTimeout},
		budgets: map[string]*inflight.Bodies{},
		conns:   map[*peerConn]struct{}{},
	}
	p.caller = p.newCaller()
	go p.accept()
	return p
}

// RaftListener returns the listener for other nodes' DialRaft.
func (p *PeerNetwork) RaftListener() net.Listener { return p.channels[peerChannelRaft] }

// DialRaft opens a Raft stream to the node at address.
func (p *PeerNetwork) DialRaft(ctx context.Context, address string) (net.Conn, error) {
	return p.open(ctx, address, peerChannelRaft)
}

// Close closes the port and every connection made to or from it.
func (p *PeerNetwork) Close() error {
	p.mu.Lock()
	conns := p.conns
	p.conns = nil
	p.mu.Unlock()
	if conns == nil {
		return nil
	}
	err := p.listener.Close()
	for _, channel := range p.channels {
		channel.Close()
	}
	for conn := range conns {
		conn.Close()
	}
	return errors.Join(err, p.server.Close())
}

func (p *PeerNetwork) accept() {
	for {
		raw, err := p.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(peerAcceptPause) // out of file descriptors, most likely
			continue
		}
		if conn, err := p.track(raw); err == nil {
			go p.route(conn)
		}
	}
}

// route hands conn to the channel that its greeting names.
func (p *PeerNetwork) route(conn net.Conn) {
	got := make([]byte, len(p.greeting)+1)
	_ = conn.SetDeadline(time.Now().Add(peerGreetingTimeout))
	_, err := io.ReadFull(conn, got)
	_ = conn.SetDeadline(time.Time{})
	channel := p.channels[got[len(p.greeting)]]
	if err != nil || channel == nil || !bytes.HasPrefix(got, p.greeting) {
		conn.Close()
		return
	}
	select {
	case channel.conns <- conn:
	case <-channel.closed:
		conn.Close()
	}
}

func (p *PeerNetwork) open(ctx context.Context, address string, channel byte) (net.Conn, error) {
	raw, err := p.dial(ctx, address)
	if err != nil {
		return nil, err
	}
	conn, err := p.track(raw)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Write(slices.Concat(p.greeting, []byte{channel})); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// track remembers a connection for Close, since Raft leaves its own open.
func (p *PeerNetwork) track(raw net.Conn) (net.Conn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.conns == nil {
		raw.Close()
		return nil, net.ErrClosed
	}
	conn := &peerConn{raw, p}
	p.conns[conn] = struct{}{}
	return conn, nil
}

type peerConn struct {
	net.Conn
	network *PeerNetwork
}

func (c *peerConn) Close() error {
	c.network.mu.Lock()
	delete(c.network.conns, c)
	c.network.mu.Unlock()
	return c.Conn.Close()
}

// A peerListener accepts the connections of one channel.
type peerListener struct {
	address net.Addr
	conns   chan net.Conn
	closed  chan struct{}
	once    sync.Once
}

func newPeerListener(address net.Addr) *peerListener {
	return &peerListener{address: address, conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (l *peerListener) Addr() net.Addr { return l.address }

func (l *peerListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *peerListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}
