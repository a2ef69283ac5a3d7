// Package egress is a sandbox's only way to the network: an HTTP proxy that asks the cluster about
// each host before it looks the name up, and charges the bytes that are sent before they leave.
//
// Each host has one running action, which its connections share. No byte moves without one. When the mission
// runs short of concurrency, a quiet host's action is settled, and its next byte waits for a new one.
package egress

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/enforce/permit"
	"github.com/cain42/cain/internal/util/watch"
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
	// OnWait and OnOpen are as in permit.Asker. OnRefusal is called once for each distinct refusal. All may be nil,
	// and may be called from several goroutines at once.
	OnWait, OnOpen func(*permit.Pending)
	OnRefusal      func(Refusal)
	// Lookup and Dial replace the system's resolver and dialer. With a Dial, HTTPS_PROXY is ignored.
	Lookup func(ctx context.Context, name string) ([]netip.Addr, error)
	Dial   func(context.Context, netip.AddrPort) (net.Conn, error)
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

const (
	// maxConnections is how many are served at once. More wait to be accepted.
	maxConnections = 1024
	// maxSites bounds the hosts and URLs that are remembered, and maxHosts those that a Report names.
	maxSites, maxHosts = 2 * maxConnections, 1024
	otherHosts         = "other hosts"
	acceptPause        = 50 * time.Millisecond
)

// A Proxy serves one sandbox.
type Proxy struct {
	config Config
	dialer *dialer
	leases *permit.Group
	ctx    context.Context
	stop   context.CancelFunc
	tasks  sync.WaitGroup
	slots  chan struct{}
	// Once refusalRate is used up, new hosts are asked for at slowRate.
	refusalRate, slowRate *rate.Limiter
	reader                reader
	watching              sync.Once

	mu        sync.Mutex
	rules     *rules
	freeSlots int64 // of the mission's concurrency, when it was last read
	sites     map[place]*site
	// actions has those that are not yet settled.
	actions     map[*action]bool
	connections map[*connection]bool
	hosts       []*Host
	refusals    []Refusal
	journaled   map[string]memory
	// changed is closed and replaced when the rules change.
	changed chan struct{}
}

// New returns a Proxy, which must be closed.
func New(config Config) *Proxy {
	p := &Proxy{config: config, dialer: newDialer(config), leases: permit.NewGroup(), slots: make(chan struct{}, maxConnections),
		refusalRate: rate.NewLimiter(rate.Every(refusalInterval), refusalBurst), slowRate: rate.NewLimiter(1, 1),
		sites: map[place]*site{}, actions: map[*action]bool{}, connections: map[*connection]bool{}, journaled: map[string]memory{},
		changed: make(chan struct{})}
	p.ctx, p.stop = context.WithCancel(context.Background())
	return p
}

// Serve starts to answer proxy requests on l, and returns. When ctx ends, l is closed and every connection is cut.
func (p *Proxy) Serve(ctx context.Context, l net.Listener) {
	context.AfterFunc(ctx, p.stop)
	p.accept(l, (*connection).serveProxy)
}

// accept serves l in the background, until it or the proxy is closed.
func (p *Proxy) accept(l net.Listener, serve func(*connection) error) {
	forget := context.AfterFunc(p.ctx, func() { _ = l.Close() })
	p.tasks.Go(func() {
		defer forget()
		defer func() { _ = l.Close() }()
		for {
			client, err := l.Accept()
			if err != nil {
				// Other errors, such as a lack of descriptors, pass.
				if errors.Is(err, net.ErrClosed) || !watch.Sleep(p.ctx, acceptPause) {
					return
				}
				continue
			}
			p.slots <- struct{}{}
			p.tasks.Go(func() {
				defer func() { <-p.slots }()
				p.handle(client, serve)
			})
		}
	})
}

// Close cuts every connection and settles what was sent.
func (p *Proxy) Close() {
	p.stop()
	p.tasks.Wait()
}

// Report may be called at any time.
func (p *Proxy) Report() Report {
	p.mu.Lock()
	defer p.mu.Unlock()
	report := Report{Refusals: slices.Clone(p.refusals)}
	for _, h := range p.hosts {
		report.Hosts = append(report.Hosts, *h)
	}
	return report
}

// hostNamed needs p.mu.
func (p *Proxy) hostNamed(name string) *Host {
	if i := slices.IndexFunc(p.hosts, func(h *Host) bool { return h.Name == name }); i >= 0 {
		return p.hosts[i]
	}
	if len(p.hosts) >= maxHosts && name != otherHosts {
		return p.hostNamed(otherHosts)
	}
	p.hosts = append(p.hosts, &Host{Name: name})
	return p.hosts[len(p.hosts)-1]
}
