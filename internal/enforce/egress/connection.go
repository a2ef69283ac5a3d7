package egress

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// maxHeadBytes bounds the head of a request or a response, and a TLS ClientHello.
	maxHeadBytes = 64 << 10
	headTimeout  = 30 * time.Second
	// A connection is cut after this long without a byte. One to a forwarded port may be a database session.
	idleTimeout, forwardIdleTimeout = 15 * time.Minute, 24 * time.Hour
	bufferBytes                     = 32 << 10
	// spliceTime is how long a download stays in the kernel before it is counted.
	spliceTime = 50 * time.Millisecond
	// drainTime lets a client read a refusal, which closing on unread input would discard.
	drainTime = 500 * time.Millisecond
)

// A connection is one from the sandbox, and the one to its server.
type connection struct {
	proxy          *Proxy
	client, server net.Conn
	in             *bufio.Reader
	target         target
	ctx            context.Context
	// cut resets both sides.
	cut       context.CancelFunc
	idle      *time.Timer
	idleAfter time.Duration
	// answered is set once an HTTP refusal would no longer be understood.
	answered atomic.Bool

	// These are set under proxy.mu.
	site *site
	host *Host
	// stillOpen reports whether new rules allow the server's address.
	stillOpen func(*rules) bool
}

func (p *Proxy) handle(client net.Conn, serve func(*connection) error) {
	p.startWatching()
	c := &connection{proxy: p, client: client, in: bufio.NewReaderSize(client, maxHeadBytes), idleAfter: idleTimeout}
	c.ctx, c.cut = context.WithCancel(p.ctx)
	defer c.cut()
	defer c.closeOnCut(client)()
	c.idle = time.AfterFunc(headTimeout, c.cut)
	defer c.idle.Stop()
	p.mu.Lock()
	p.connections[c] = true
	p.mu.Unlock()

	err := serve(c)

	p.mu.Lock()
	if delete(p.connections, c); c.site != nil {
		c.site.users--
	}
	p.mu.Unlock()
	refused, ok := errors.AsType[*refusal](err)
	if ok {
		p.record(c.target, refused)
	}
	switch {
	case ok && !c.answered.Load():
		_ = client.SetDeadline(time.Now().Add(drainTime))
		refused.writeTo(client)
		closeWrite(client)
		_, _ = io.Copy(io.Discard, client)
	case err != nil:
		reset(client)
	}
}

// closeOnCut resets conn when c is cut. The function that it returns closes conn in the ordinary way.
func (c *connection) closeOnCut(conn net.Conn) func() {
	forget := context.AfterFunc(c.ctx, func() { reset(conn) })
	return func() {
		if forget() {
			_ = conn.Close()
		}
	}
}

// reset drops what the kernel has yet to send, and keeps the other side from taking the end for a complete answer.
func reset(conn net.Conn) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}

func closeWrite(conn net.Conn) {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
}

// open asks for c.target, and only then looks it up and connects. choose says what to ask for, given all of the host.
// The caller must call the function that it returns.
func (c *connection) open(choose func(r *rules, host place) (place, error)) (closeServer func(), err error) {
	p, t := c.proxy, c.target
	c.idle.Stop() // a person may take long
	if refused := p.dialer.forbidsName(t); refused != nil {
		return nil, refused
	}
	own, err := p.dialer.own()
	if err != nil {
		return nil, unreachable("this machine's addresses cannot be listed: %v", err)
	}
	r, err := p.readRules()
	if err != nil {
		return nil, refusalOf(err)
	}
	private := false
	if addrs := t.addresses(); addrs != nil && kindOf(addrs[0], own) != "" {
		if refused := p.dialer.forbidsAddresses(c.ctx, t, addrs, own); refused != nil {
			return nil, refused
		}
		if private = true; !r.hasLiteral(t) {
			return nil, refusePrivate(t, "is "+kindOf(addrs[0], own), t)
		}
	}
	at, err := choose(r, r.hostPlace(t, private))
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	c.site = p.siteOf(at)
	c.site.users++
	waitsForPerson := p.config.Wait > 0 && c.site.action == nil && r.asksFor(at)
	p.mu.Unlock()
	stopWatching := func() {}
	if waitsForPerson {
		stopWatching = c.cutIfClientLeaves()
	}
	// Asking for a byte makes a spent budget a refusal that the client can read.
	a, n, err := c.site.take(c.ctx, 1)
	if stopWatching(); err != nil {
		return nil, err
	}
	p.mu.Lock()
	a.sent -= int64(n)
	p.mu.Unlock()
	defer a.done(0)
	if err := c.ctx.Err(); err != nil {
		return nil, err
	}
	if err := c.dial(own, private); err != nil {
		return nil, err
	}
	c.idle.Reset(c.idleAfter)
	return c.closeOnCut(c.server), nil
}

// cutIfClientLeaves keeps an approval from sending every request that a client gave up while it waited.
// Nothing else may read from the client until stop has returned.
func (c *connection) cutIfClientLeaves() (stop func()) {
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if _, err := c.in.Peek(c.in.Size()); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			c.cut()
		}
	}()
	return func() {
		_ = c.client.SetReadDeadline(time.Now())
		<-stopped
		_ = c.client.SetReadDeadline(time.Time{})
	}
}

// dial connects to one of the addresses that it has checked. named says that the cluster has judged the address itself.
func (c *connection) dial(own []netip.Addr, named bool) error {
	p, t := c.proxy, c.target
	ctx, cancel := context.WithTimeout(c.ctx, dialTimeout)
	defer cancel()
	found, err := p.dialer.resolve(ctx, t)
	if err != nil || len(found) == 0 {
		return unreachable("the name %s could not be resolved", t.host)
	}
	if refused := p.dialer.forbidsAddresses(ctx, t, found, own); refused != nil {
		return refused
	}
	opens := func(r *rules, addr netip.Addr) bool { return named || r.opens(addr, t.port, kindOf(addr, own) != "") }
	p.mu.Lock()
	r := p.rules
	p.mu.Unlock()
	addrs := slices.DeleteFunc(slices.Clone(found), func(addr netip.Addr) bool { return !opens(r, addr) })
	if first := targetAt(found[0], t.port); len(addrs) == 0 {
		if kind := kindOf(first.addr, own); kind != "" {
			return refusePrivate(t, "resolves to "+first.host+", "+kind, first)
		}
		return refuseOwn(classPrivate, "PROHIBITED_ADDRESS", "%s resolves to %s, which the mission prohibits", t.host, first.host)
	}
	for i, addr := range addrs {
		addrs[i] = addr.Unmap()
	}
	server, addr, err := p.dialer.connect(ctx, t, addrs[:min(len(addrs), maxAddresses)], own)
	if err != nil {
		return unreachable("cannot connect to %s: %v", t, err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	c.server, c.host, c.stillOpen = server, p.hostNamed(t.name()), func(r *rules) bool { return opens(r, addr) }
	if c.host.Connections++; !c.stillOpen(p.rules) {
		c.cut()
	}
	return nil
}

// Write sends to the server what has been paid for.
func (c *connection) Write(b []byte) (written int, err error) {
	for written < len(b) && err == nil {
		a, paid, refused := c.site.take(c.ctx, len(b)-written)
		if refused != nil {
			return written, refused
		}
		var n int
		n, err = c.server.Write(b[written : written+paid])
		written += n
		a.done(paid - n)
		c.count(int64(n), 0)
	}
	return written, err
}

func (c *connection) count(sent, received int64) {
	c.idle.Reset(c.idleAfter)
	c.proxy.mu.Lock()
	defer c.proxy.mu.Unlock()
	c.host.Sent += sent
	c.host.Received += received
}

// upload sends all that the client does.
func (c *connection) upload() error {
	// Hiding WriteTo keeps the buffer's size.
	if _, err := io.CopyBuffer(c, struct{ io.Reader }{c.in}, make([]byte, bufferBytes)); err != nil {
		return err
	}
	closeWrite(c.server)
	return nil
}

// download passes on all that the server sends.
func (c *connection) download() error {
	buffer := make([]byte, bufferBytes)
	for {
		n, err := c.server.Read(buffer)
		if n > 0 {
			if err := c.deliver(buffer[:n], n == len(buffer)); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			closeWrite(c.client)
			return nil
		} else if err != nil {
			return err
		}
	}
}

// deliver writes b to the client. If more is waiting, it goes on for spliceTime with io.Copy, which on Linux
// moves bytes between sockets inside the kernel.
func (c *connection) deliver(b []byte, more bool) error {
	a, _, err := c.site.take(c.ctx, 0)
	if err != nil {
		return err
	}
	defer a.done(0)
	n, err := c.client.Write(b)
	var spliced int64
	if err == nil && more {
		_ = c.server.SetReadDeadline(time.Now().Add(spliceTime))
		if spliced, err = io.Copy(c.client, c.server); errors.Is(err, os.ErrDeadlineExceeded) {
			err = nil
		}
		_ = c.server.SetReadDeadline(time.Time{})
	}
	c.count(0, int64(n)+spliced)
	return err
}

// relay runs both directions until both have ended. If one fails, it stops the other.
func (c *connection) relay(up, down func() error) error {
	ended := make(chan error, 2)
	go func() { ended <- up() }()
	go func() { ended <- down() }()
	err := <-ended
	if err == nil {
		return <-ended
	}
	reset(c.server)
	_ = c.client.SetDeadline(time.Now())
	return cmp.Or(err, <-ended)
}
