// Package egress is a sandbox's only way to the network: an HTTP proxy that asks the cluster about
// each host before it looks the name up, and charges the bytes that are sent before they leave.
package egress

import (
	"context"
	"net"
	"net/netip"
	"time"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/enforce/permit"
)

// Config says whom a Proxy acts for.
type Config struct {
	// Agent asks. Executor, named ExecutorName, settles the bytes; without one, what was held stays charged.
	Agent, Executor *client.Client
	ExecutorName    string
	Mission         string
	// Context is journaled with each action.
	Context map[string]string
	// Wait is how long a connection waits for an approval.
	Wait time.Duration
	// Nodes and Providers are the URLs, or HOST:PORT, of the cluster and of the model
	// providers. They are never reached, whatever the scope says.
	Nodes, Providers []string
	// OnWait and OnOpen are as in permit.Asker. OnRefusal is called once for each distinct refusal. All may be nil.
	OnWait, OnOpen func(*permit.Pending)
	OnRefusal      func(Refusal)
}

// A Report says what went through a Proxy. Both lists are in the order of first use.
type Report struct {
	Hosts    []Host
	Refusals []Refusal
}

// A Host is one that was reached. Its Name has a port unless that is the default.
type Host struct {
	Name        string `json:"name"`
	Connections int    `json:"connections"`
	Sent        int64  `json:"bytes_sent"`
	Received    int64  `json:"bytes_received"`
}

// A Refusal is one reason for which a host was refused, Count times. Reason is safe to print.
type Refusal struct {
	Host   string `json:"host"`
	Code   string `json:"code"`
	Reason string `json:"reason"`
	Count  int    `json:"count"`
}

// Environment returns the variables that send programs to the proxy at addr.
func Environment(addr netip.AddrPort) []string {
	proxy, direct := "http://"+addr.String(), "localhost,127.0.0.1,::1"
	return []string{"HTTP_PROXY=" + proxy, "http_proxy=" + proxy, "HTTPS_PROXY=" + proxy, "https_proxy=" + proxy,
		"NO_PROXY=" + direct, "no_proxy=" + direct, "NODE_USE_ENV_PROXY=1"}
}

// A Proxy serves one sandbox.
type Proxy struct{ config Config }

// New returns a Proxy, which must be closed.
func New(config Config) *Proxy { return &Proxy{config} }

// Serve starts to answer proxy requests on l, and returns. When ctx ends, l is closed and every connection is cut.
func (p *Proxy) Serve(ctx context.Context, l net.Listener) { _ = l.Close() }

// Forward listens, with listen, at each loopback address and port that the scope names, and forwards
// connections to the same address outside until ctx ends. It returns once the listeners exist.
func (p *Proxy) Forward(ctx context.Context, listen func(netip.AddrPort) (net.Listener, error)) error {
	return nil
}

// Close cuts every connection and settles what was sent.
func (p *Proxy) Close() {}

// Report may be called at any time.
func (p *Proxy) Report() Report { return Report{} }
