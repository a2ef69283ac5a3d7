package gateway

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/cain42/cain/internal/util/inflight"
)

const (
	// A client is disconnected if it takes longer than stallTimeout to accept writeBytes.
	stallTimeout = 30 * time.Second
	writeBytes   = 64 << 10
)

// A Listener is a gateway's open port.
type Listener struct {
	net.Listener
	options     Options
	certificate *certificate // nil without TLS
	log         func(line string)
	// connections is nil if there may be any number.
	connections *inflight.Connections
}

// Adopt returns a Listener for an open loopback port whose clients may be hostile. Its calls are cut as soon as the gateway stops.
func Adopt(port net.Listener, maxConnections int) *Listener {
	return &Listener{Listener: stallListener{port, stallTimeout}, log: func(string) {}, connections: connectionLimit(maxConnections)}
}

func connectionLimit(count int) *inflight.Connections {
	return inflight.New(inflight.Config{Connections: count, Exceeded: func(string) {}}).Connections
}

// Open checks the options, and listens. log, which may be nil, receives messages from many goroutines.
func (o *Options) Open(log func(line string)) (*Listener, error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	if log == nil {
		log = func(string) {}
	}
	l := &Listener{options: *o, log: log}
	if o.MaxConnections > 0 {
		l.connections = connectionLimit(o.MaxConnections)
	}
	if o.TLSCert != "" {
		l.certificate = &certificate{certPath: o.TLSCert, keyPath: o.TLSKey, log: log}
		if _, err := l.certificate.load(); err != nil {
			return nil, err
		}
	}
	port, err := net.Listen("tcp", cmp.Or(o.Listen, "127.0.0.1:0"))
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	l.Listener = stallListener{port, stallTimeout}
	if l.certificate != nil {
		// HTTP/1.1 only: in HTTP/2 a client can stall one stream while its connection stays lively.
		l.Listener = tls.NewListener(l.Listener, &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"},
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return l.certificate.current(), nil }})
	}
	return l, nil
}

// URL returns the scheme and the address, such as "https://127.0.0.1:7420".
func (l *Listener) URL() string {
	if l.certificate != nil {
		return "https://" + l.Addr().String()
	}
	return "http://" + l.Addr().String()
}

// A stallListener limits each write, where http.Server.WriteTimeout would limit a whole stream.
type stallListener struct {
	net.Listener
	timeout time.Duration
}

func (l stallListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &stallConn{Conn: conn, timeout: l.timeout}, nil
}

type stallConn struct {
	net.Conn
	timeout time.Duration

	mu sync.Mutex
	// deadline is one that a handler has set. It holds in place of the timeout.
	deadline time.Time
}

func (c *stallConn) Write(data []byte) (written int, err error) {
	for piece := range slices.Chunk(data, writeBytes) {
		c.mu.Lock()
		if c.deadline.IsZero() {
			_ = c.Conn.SetWriteDeadline(time.Now().Add(c.timeout)) // on a closed connection, so does the write fail
		}
		c.mu.Unlock()
		n, err := c.Conn.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

func (c *stallConn) SetWriteDeadline(deadline time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deadline = deadline
	return c.Conn.SetWriteDeadline(deadline)
}

// CloseWrite lets net/http deliver a refusal to a client that is still sending.
func (c *stallConn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}
