package inflight

import (
	"container/list"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
)

const (
	maxHeaderBytes = 16 << 10
	// maxHeaderLines is needed too, since a short line takes twenty times its size once parsed.
	maxHeaderLines = 128
)

var errTooManyHeaders = errors.New("too many header lines")

// Connections bounds a server's connections. Refusing new ones would let idle clients
// keep everyone out, so one more closes the one that has waited longest for its client.
type Connections struct {
	limit    int
	exceeded func(string)

	mu            sync.Mutex
	waiting, busy list.List // of *conn, oldest first
}

// Open returns how many there are.
func (c *Connections) Open() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.waiting.Len() + c.busy.Len()
}

type connKey struct{}

// Limit applies the limits to a server that has not started, and returns the listener that it must serve.
func (c *Connections) Limit(server *http.Server, from net.Listener) net.Listener {
	server.MaxHeaderBytes = maxHeaderBytes
	server.ConnContext = func(ctx context.Context, accepted net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, accepted)
	}
	server.ConnState = func(accepted net.Conn, state http.ConnState) {
		if state == http.StateIdle || state == http.StateActive { // the server reads nothing meanwhile
			accepted.(*conn).header = lineCounter{ended: state == http.StateActive}
		}
	}
	return listener{from, c}
}

// Busy says that the request's connection waits for the server and not for its client, until done.
func (c *Connections) Busy(request context.Context) (done func()) {
	own, ok := request.Value(connKey{}).(*conn)
	if !ok {
		return func() {}
	}
	c.move(own, &c.busy)
	return func() { c.move(own, &c.waiting) }
}

// move puts an open connection at the end of a list, or in none.
func (c *Connections) move(moved *conn, to *list.List) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if moved.list != nil {
		moved.list.Remove(moved.element)
		if moved.list = to; to != nil {
			moved.element = to.PushBack(moved)
		}
	}
}

// add returns the connection that must make room for added, if one must.
func (c *Connections) add(added *conn) (evicted *conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting.Len()+c.busy.Len() >= c.limit {
		from := &c.waiting
		if c.busy.Len() > c.limit*3/4 { // or long polls would leave new connections no time to send
			from = &c.busy
		}
		evicted = from.Remove(from.Front()).(*conn)
		evicted.list = nil
	}
	added.list, added.element = &c.waiting, c.waiting.PushBack(added)
	return evicted
}

type listener struct {
	net.Listener
	all *Connections
}

func (l listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	added := &conn{Conn: accepted, all: l.all}
	if evicted := l.all.add(added); evicted != nil {
		raw := evicted.Conn
		if secure, ok := raw.(*tls.Conn); ok { // whose own Close waits for the client
			raw = secure.NetConn()
		}
		raw.Close()
		l.all.exceeded(LimitConnections)
	}
	return added, nil
}

type conn struct {
	net.Conn
	all     *Connections
	list    *list.List // nil once closed
	element *list.Element
	header  lineCounter
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil {
		// As net/http does, which cannot see that this connection is TLS.
		_, _ = io.WriteString(plain.Conn, "HTTP/1.0 400 Bad Request\r\n\r\nClient sent an HTTP request to an HTTPS server.\n")
	}
	if c.header.count(p[:n]) > maxHeaderLines {
		c.all.exceeded(LimitHeaders)
		return 0, errTooManyHeaders
	}
	return n, err
}

// CloseWrite lets net/http end its side first, so that a reset does not overtake its last reply.
func (c *conn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}

func (c *conn) Close() error {
	c.all.move(c, nil)
	return c.Conn.Close()
}

// A lineCounter counts the lines of a header, up to the empty one that ends it.
type lineCounter struct {
	lines         int
	inLine, ended bool
}

func (l *lineCounter) count(text []byte) int {
	for i := 0; i < len(text) && !l.ended; i++ {
		switch b := text[i]; {
		case b == '\n' && l.inLine:
			l.lines, l.inLine = l.lines+1, false
		case b == '\n':
			l.ended = l.lines > 0
		case b != '\r':
			l.inLine = true
		}
	}
	return l.lines
}
