package egress

import (
	"bufio"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	dialTimeout = 30 * time.Second
	// nextAddressAfter is how long an address may be silent before the next is tried too (RFC 8305).
	nextAddressAfter = 250 * time.Millisecond
	maxAddresses     = 16
)

// A dialer is the proxy's access to the network.
type dialer struct {
	lookup           func(context.Context, string) ([]netip.Addr, error)
	dial             func(context.Context, netip.AddrPort) (net.Conn, error)
	own              func() ([]netip.Addr, error)
	parent           func(*http.Request) (*url.URL, error)
	nodes, providers []target
}

func newDialer(config Config) *dialer {
	d := &dialer{lookup: config.Lookup, dial: config.Dial, own: interfaceAddresses,
		nodes: parseEndpoints(config.Nodes), providers: parseEndpoints(config.Providers)}
	if d.lookup == nil {
		d.lookup = func(ctx context.Context, name string) ([]netip.Addr, error) {
			if strings.Contains(name, ".") {
				name += "." // a search domain would make it another host than the one that was allowed
			}
			return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
		}
	}
	if d.dial == nil {
		d.parent = http.ProxyFromEnvironment
		d.dial = func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", to.String())
		}
	}
	return d
}

func (d *dialer) resolve(ctx context.Context, t target) ([]netip.Addr, error) {
	if addrs := t.addresses(); addrs != nil {
		return addrs, nil
	}
	return d.lookup(ctx, t.host)
}

func refuseNode(t target) *refusal {
	return refuseOwn(classCluster, "CLUSTER_NODE", "%s is a node of the cluster, which no scope opens", t)
}

func refuseProvider(t target) *refusal {
	return refuseOwn(classProvider, "MODEL_PROVIDER", "%s is a model provider, which no scope opens; use the base URL in the environment, which leads to the model gateway", t.name())
}

// forbidsName needs no lookup. A provider's name is closed on every port, but an address may have other servers.
func (d *dialer) forbidsName(t target) *refusal {
	switch {
	case slices.Contains(d.nodes, t):
		return refuseNode(t)
	case slices.ContainsFunc(d.providers, func(p target) bool { return p == t || p.host == t.host && t.addresses() == nil }):
		return refuseProvider(t)
	}
	return nil
}

// forbidsAddresses finds a node or a provider under another name.
func (d *dialer) forbidsAddresses(ctx context.Context, t target, addrs, own []netip.Addr) *refusal {
	reaches := func(server target) bool {
		if server.port != t.port {
			return false
		}
		theirs, _ := d.resolve(ctx, server) // the supervisor cannot reach it by that name either
		return slices.ContainsFunc(theirs, func(a netip.Addr) bool {
			return slices.ContainsFunc(addrs, func(b netip.Addr) bool { return sameMachine(a, b, own) })
		})
	}
	// Unrelated sites share a provider's public addresses, and the server name tells them apart.
	shared := t.addresses() == nil && !slices.ContainsFunc(addrs, func(a netip.Addr) bool { return kindOf(a, own) != "" })
	switch {
	case slices.ContainsFunc(d.nodes, reaches):
		return refuseNode(t)
	case slices.ContainsFunc(d.providers, func(p target) bool { return (!shared || p.addresses() != nil) && reaches(p) }):
		return refuseProvider(t)
	}
	return nil
}

// connect returns the first of addrs that answers.
func (d *dialer) connect(ctx context.Context, t target, addrs, own []netip.Addr) (net.Conn, netip.Addr, error) {
	type attempt struct {
		conn net.Conn
		addr netip.Addr
		err  error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan attempt)
	var last attempt
	for started, failed := 0, 0; failed < len(addrs); {
		if started < len(addrs) {
			addr := addrs[started]
			started++
			go func() {
				conn, err := d.connectTo(ctx, t, addr, kindOf(addr, own) == "")
				select {
				case results <- attempt{conn, addr, err}:
				case <-ctx.Done():
					if err == nil {
						_ = conn.Close()
					}
				}
			}()
		}
		select {
		case last = <-results:
			if failed++; last.err == nil {
				return last.conn, last.addr, nil
			}
		case <-time.After(nextAddressAfter):
		case <-ctx.Done():
			return nil, netip.Addr{}, ctx.Err()
		}
	}
	return nil, netip.Addr{}, last.err
}

// connectTo goes through the supervisor's own proxy, if it has one. That proxy is given the address
// that was checked, since it might resolve the name to another.
func (d *dialer) connectTo(ctx context.Context, t target, addr netip.Addr, public bool) (net.Conn, error) {
	to := netip.AddrPortFrom(addr, t.port)
	if d.parent == nil || !public {
		return d.dial(ctx, to)
	}
	parent, err := d.parent(&http.Request{URL: &url.URL{Scheme: "https", Host: t.String()}})
	if err == nil && parent == nil {
		return d.dial(ctx, to)
	}
	if err != nil || parent.Scheme != "http" {
		return nil, errors.New("the supervisor's HTTPS_PROXY is not an http:// URL")
	}
	conn, err := d.dialParent(ctx, parent)
	if err != nil {
		return nil, errors.New("the supervisor's HTTPS_PROXY cannot be reached")
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: to.String()}, Host: to.String(), Header: http.Header{}}
	if password, _ := parent.User.Password(); parent.User != nil {
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(parent.User.Username()+":"+password)))
	}
	_ = request.Write(conn)                                                                                         // the read fails too
	response, err := http.ReadResponse(bufio.NewReader(oneByteReader{io.LimitReader(conn, maxHeadBytes)}), request) //nolint:bodyclose // the body is the tunnel
	if err != nil || response.StatusCode != http.StatusOK {
		_ = conn.Close()
		return nil, fmt.Errorf("the supervisor's HTTPS_PROXY opened no tunnel to %s", to)
	}
	return conn, nil
}

func (d *dialer) dialParent(ctx context.Context, parent *url.URL) (conn net.Conn, err error) {
	t, err := parseTarget(parent.Host, 80)
	if err != nil {
		return nil, err
	}
	addrs, err := d.resolve(ctx, t)
	if len(addrs) == 0 {
		return nil, errors.Join(errHost, err)
	}
	conn, _, err = (&dialer{dial: d.dial}).connect(ctx, t, addrs, nil)
	return conn, err
}

// A oneByteReader keeps a bufio.Reader from reading past the end of a head.
type oneByteReader struct{ io.Reader }

func (r oneByteReader) Read(b []byte) (int, error) { return r.Reader.Read(b[:min(len(b), 1)]) }
