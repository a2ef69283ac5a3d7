package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
)

// Forward listens, with listen, at each loopback address and port that the scope names, and forwards connections to the
// same address outside until ctx ends. It returns once the listeners exist, and then follows the mission's versions.
func (p *Proxy) Forward(ctx context.Context, listen func(netip.AddrPort) (net.Listener, error)) error {
	context.AfterFunc(ctx, p.stop)
	if _, err := p.readRules(); err != nil {
		return err
	}
	f := forwarder{p, listen, map[netip.AddrPort]forwardedPort{}}
	changed, err := f.update()
	if err != nil {
		return err
	}
	p.startWatching()
	p.tasks.Go(func() {
		for {
			select {
			case <-p.ctx.Done():
				return
			case <-changed:
				changed, _ = f.update() // one of the agent's own servers has the port, and keeps it
			}
		}
	})
	return nil
}

type forwarder struct {
	proxy  *Proxy
	listen func(netip.AddrPort) (net.Listener, error)
	ports  map[netip.AddrPort]forwardedPort
}

type forwardedPort struct {
	net.Listener
	to target
}

// update makes the listeners match the rules, and returns a channel that is closed when those change.
func (f *forwarder) update() (changed <-chan struct{}, err error) {
	f.proxy.mu.Lock()
	r, changed := f.proxy.rules, f.proxy.changed
	f.proxy.mu.Unlock()
	wanted := map[netip.AddrPort]target{}
	for t := range r.literals {
		for _, addr := range t.addresses() {
			// An address comes before localhost.
			if at := netip.AddrPortFrom(addr, t.port); isLoopback(t) && !wanted[at].addr.IsValid() {
				wanted[at] = t
			}
		}
	}
	for at, port := range f.ports {
		if wanted[at] != port.to {
			_ = port.Close()
			delete(f.ports, at)
		}
	}
	for at, t := range wanted {
		if _, exists := f.ports[at]; exists {
			continue
		}
		l, listenErr := f.listen(at)
		if listenErr == nil {
			f.ports[at] = forwardedPort{l, t}
			f.proxy.accept(l, func(c *connection) error { return c.serveForwarded(t) })
		} else if at.Addr().Is4() { // a kernel may have no IPv6
			err = errors.Join(err, fmt.Errorf("cannot forward %s, which the scope names: %w", t, listenErr))
		}
	}
	return changed, err
}

var errByPath = errors.New("only some paths are open")

// serveForwarded makes a tunnel of any protocol. If only some paths are open, it takes plain HTTP instead.
func (c *connection) serveForwarded(t target) error {
	c.target, c.idleAfter = t, forwardIdleTimeout
	var objection *refusal
	closeServer, err := c.open(func(r *rules, host place) (place, error) {
		if objection = r.objection(host); objection == nil && r.standing(host) == outside && r.hasPathsOf(host.resource) {
			objection = refuseTunnel("the scope has only some paths of %s; ask the mission's principal to add %s", host.resource, scopeLine(t.String()))
		}
		if objection != nil {
			return host, errByPath
		}
		return host, nil
	})
	if errors.Is(err, errByPath) {
		c.idle.Reset(headTimeout)
		if first, err := c.in.Peek(1); err != nil || first[0] < 'A' || first[0] > 'Z' {
			return objection
		}
		request, head, err := c.readRequest()
		if err != nil || request.Method == http.MethodConnect {
			return objection
		}
		return c.serveRequest(request, head)
	}
	if refused, ok := errors.AsType[*refusal](err); ok && refused.status == http.StatusBadGateway {
		c.answered.Store(true) // as outside, a port without a server gives no answer
	}
	if err != nil {
		return err
	}
	defer closeServer()
	c.answered.Store(true)
	return c.relay(c.send, c.download)
}
