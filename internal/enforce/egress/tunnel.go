package egress

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"regexp"
	"sync"
)

func wholeHost(_ *rules, host place) (place, error) { return host, nil }

// serveConnect answers a CONNECT request whose head has been read.
func (c *connection) serveConnect() error {
	closeServer, err := c.open(wholeHost)
	if err != nil {
		return err
	}
	defer closeServer()
	c.answered.Store(true)
	if _, err := io.WriteString(c.client, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return err
	}
	// The download does not wait for the check, since in some protocols the server speaks first.
	return c.relay(func() error {
		if err := c.checkOpening(); err != nil {
			return err
		}
		return c.send()
	}, c.download)
}

// send is upload, but a server that has stopped reading may still have an answer on its way.
func (c *connection) send() error { return c.unlessServerClosed(c.upload()) }

// unlessServerClosed drops an error in writing to the server: the download meets it too, after the server's last bytes.
func (c *connection) unlessServerClosed(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "write" && c.ctx.Err() == nil {
		return nil
	}
	return err
}

var requestStart = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\r\n]*[A-Z]+ \S+ HTTP/1`) })

// checkOpening refuses a tunnel that starts by naming another host: one address may serve many. It consumes nothing.
func (c *connection) checkOpening() error {
	first, err := c.in.Peek(1)
	if errors.Is(err, io.EOF) {
		return nil // the client only listens
	} else if err != nil {
		return err
	}
	const firstRecordType, lastRecordType = 20, 24
	if firstRecordType <= first[0] && first[0] <= lastRecordType {
		name, ok := serverName(c.in)
		// A client sends no name for an address.
		if ok && (name == "" && c.target.addr.IsValid() || c.isHost(name)) {
			return nil
		}
		const accessDenied = "\x15\x03\x03\x00\x02\x02\x31" // a fatal TLS alert
		_, _ = io.WriteString(c.client, accessDenied)
		return refuseMismatch("the TLS server name", c.target)
	}
	// Node's fetch sends plain HTTP through a tunnel too.
	if start, _ := c.in.Peek(c.in.Buffered()); c.target.port == 80 || requestStart().Match(start) {
		if head, err := peekHead(c.in); err != nil || !c.hasOwnHost(head) {
			c.answered.Store(false)
			return refuseMismatch("the Host header", c.target)
		}
	}
	return nil
}

func (c *connection) isHost(authority string) bool {
	t, err := parseTarget(authority, c.target.port)
	return err == nil && (t.host == c.target.host || isLoopback(t) && isLoopback(c.target))
}

func isLoopback(t target) bool { return t.host == localhost || t.addr.IsLoopback() }

// serverName reads a ClientHello with crypto/tls, which also joins one that is split over records.
func serverName(in *bufio.Reader) (name string, ok bool) {
	_ = tls.Server(&peekConn{in: in}, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		name, ok = hello.ServerName, true
		return nil, io.EOF
	}}).Handshake()
	return name, ok
}

// A peekConn reads ahead in a buffer, and drops what is written. A handshake uses no other method.
type peekConn struct {
	net.Conn
	in     *bufio.Reader
	offset int
}

func (c *peekConn) Read(b []byte) (int, error) {
	if _, err := c.in.Peek(c.offset + 1); err != nil {
		return 0, err
	}
	ahead, _ := c.in.Peek(c.in.Buffered())
	n := copy(b, ahead[c.offset:])
	c.offset += n
	return n, nil
}

func (c *peekConn) Write(b []byte) (int, error) { return len(b), nil }

// peekHead returns the lines up to and with the first empty one. The bytes are valid until the next read.
func peekHead(in *bufio.Reader) ([]byte, error) {
	for seen := 0; ; {
		if _, err := in.Peek(seen + 1); err != nil {
			return nil, err
		}
		ahead, _ := in.Peek(in.Buffered())
		for ; seen < len(ahead); seen++ {
			if head := ahead[:seen+1]; ahead[seen] == '\n' && (bytes.HasSuffix(head, []byte("\n\r\n")) || bytes.HasSuffix(head, []byte("\n\n"))) {
				return head, nil
			}
		}
	}
}
