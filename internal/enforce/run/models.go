package run

import (
	"context"
	"net"
	"net/netip"
	"sync"

	"github.com/cain42/cain/internal/enforce/confine"
	"github.com/cain42/cain/internal/enforce/gateway"
	"github.com/cain42/cain/internal/enforce/llm"
	"github.com/cain42/cain/internal/enforce/run/files"
)

const (
	// modelsPort is the same in each run, since Codex keeps the address in its settings.
	modelsPort          = 27420
	maxModelConnections = 512
)

// Models is the model gateway of a run.
type Models struct {
	Config llm.Config
	// Notes are for the user, before the run starts.
	Notes []string
	// Log, if set, gets the gateway's messages, from many goroutines.
	Log func(line string)

	stop    context.CancelFunc
	serving sync.WaitGroup
	totals  llm.Totals
}

// Hosts returns the addresses that the proxy must refuse, so that the gateway is the only way to a model.
func (m *Models) Hosts() []string { return llm.Hosts(m.Config.Upstreams) }

// Serve answers on the private loopback, and returns the variables that point clients at it. Calls are cut when ctx ends.
func (m *Models) Serve(ctx context.Context, listen func(netip.AddrPort) (net.Listener, error), policy *confine.Policy) (env []string, err error) {
	port, err := listen(loopbackPort(modelsPort))
	if err != nil { // the scope forwards that port
		if port, err = listen(loopbackPort(0)); err != nil {
			return nil, err
		}
	}
	base := "http://" + port.Addr().String()
	if policy.Isolation != nil && policy.Isolation.Home != "" {
		if err := files.PointCodex(policy.Isolation.Home, base+"/openai/v1"); err != nil && m.Log != nil {
			m.Log("Codex will not find the model gateway: " + err.Error())
		}
	}
	ctx, m.stop = context.WithCancel(ctx)
	m.serving.Go(func() { m.serve(ctx, port) })
	return llm.Environment(base, m.Config.Upstreams), nil
}

// serve waits for a first connection, so that a run which calls no model does not load the prices.
func (m *Models) serve(ctx context.Context, port net.Listener) {
	defer port.Close()
	keepOpen := context.AfterFunc(ctx, func() { port.Close() })
	first, err := port.Accept()
	if keepOpen(); err != nil {
		return
	}
	defer first.Close()
	config := m.Config
	config.Log = m.Log
	g := llm.New(config)
	_ = g.Serve(ctx, gateway.Adopt(&acceptedListener{port, first}, maxModelConnections)) // if it fails, no call is forwarded
	m.totals = g.Totals()
}

// An acceptedListener returns first before it accepts any other.
type acceptedListener struct {
	net.Listener
	first net.Conn
}

func (l *acceptedListener) Accept() (net.Conn, error) {
	if first := l.first; first != nil {
		l.first = nil
		return first, nil
	}
	return l.Listener.Accept()
}

// Close cuts the running calls, and returns when all are settled.
func (m *Models) Close() {
	if m.stop != nil {
		m.stop()
	}
	m.serving.Wait()
}

// Report is for after Close.
func (m *Models) Report() llm.Totals { return m.totals }
