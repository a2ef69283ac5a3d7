// Package llm is the model gateway: a proxy for the providers' APIs that keeps their bill within a mission's budget.
//
// For each call it has the cluster hold the worst case, forwards the call, and settles the real usage as the
// executor. It keeps no account of its own, so any number of gateways share one cap. docs/guides/llm.md is the manual.
package llm

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/enforce/gateway"
	"github.com/cain42/cain/internal/enforce/llm/price"
	"github.com/cain42/cain/internal/enforce/llm/provider"
	"github.com/cain42/cain/internal/enforce/permit"
	"github.com/cain42/cain/internal/util/inflight"
)

// DefaultWait is well below the ten minutes after which the providers' SDKs give up.
const DefaultWait = 2 * time.Minute

const (
	// maxBytesInFlight bounds the requests' bodies as sent, and again those that were decompressed.
	maxBytesInFlight = 256 << 20
	maxCallers       = 10_000
	// lastSettlements is how long a gateway that is stopping keeps trying to settle.
	lastSettlements = 8 * time.Second
)

// An Upstream is where one provider's calls go.
type Upstream struct {
	// URL stands for the part before /v1.
	URL *url.URL
	// Key is the provider's. Without one, each caller's own login is forwarded.
	Key string
	// ChatGPT, if set, replaces URL for a caller that has a ChatGPT login.
	ChatGPT *url.URL
}

// Config sets up a Gateway.
type Config struct {
	// Agent makes every call, in Mission. If it is nil, each caller brings a credential.
	Agent   *client.Client
	Mission string
	Tenant  string

	Executor     *client.Client
	ExecutorName string
	// Off, if set, is why every call is refused. No Executor is needed then.
	Off string
	// Context is journaled with each call.
	Context map[string]string

	// Upstreams are by the first segment of their routes, such as "openai".
	Upstreams map[string]Upstream
	// Prices is the built-in table by default.
	Prices *price.Table
	// Lease is permit.DefaultLease by default. Wait, by default DefaultWait, is how long
	// a call waits for other calls to settle and for an approval.
	Lease, Wait time.Duration
	// Log, if set, is called from many goroutines. It gets no key, prompt or answer.
	Log func(line string)
}

// A Gateway serves model calls.
type Gateway struct {
	config         Config
	journalContext map[string]string
	transport      *http.Transport
	limits         *inflight.Limits
	decompressed   atomic.Int64
	metrics        *metrics
	queues         queues

	// Either agent is set, or the other two are.
	agent       *caller
	credentials *gateway.Callers
	callers     *lru.Cache[string, *caller]

	// These end one after the other as the gateway stops: no more calls
	// are admitted, running ones are cut, and settlements are given up.
	admitting, forwarding, background           context.Context
	stopAdmitting, stopForwarding, stopSettling context.CancelCauseFunc

	mu                sync.Mutex // orders the start of a call and of the wait for all
	running, settling sync.WaitGroup
}

// New returns a Gateway. The cluster must be at rules version 2 or later.
func New(config Config) *Gateway {
	config.Lease, config.Wait = cmp.Or(config.Lease, permit.DefaultLease), cmp.Or(config.Wait, DefaultWait)
	if config.Prices == nil {
		config.Prices = price.Builtin()
	}
	g := &Gateway{config: config, journalContext: map[string]string{}, transport: newTransport(),
		limits: inflight.New(inflight.Config{Bytes: maxBytesInFlight, Exceeded: func(string) {}}), metrics: newMetrics()}
	maps.Copy(g.journalContext, config.Context)
	g.journalContext["prices"] = config.Prices.Digest()
	g.queues.byKey = map[budgetKey]*queue{}
	g.metrics.page.Gauge("cain_llm_calls_waiting", "Calls that are waiting for others to settle.", g.queues.waiting)
	g.admitting, g.stopAdmitting = context.WithCancelCause(context.Background())
	g.forwarding, g.stopForwarding = context.WithCancelCause(context.Background())
	g.background, g.stopSettling = context.WithCancelCause(context.Background())
	if config.Agent != nil {
		g.agent = newCaller(config.Agent, config.Mission)
	} else {
		g.credentials = gateway.NewCallers(config.Executor, config.Tenant, config.ExecutorName, g.metrics.page)
		g.callers, _ = lru.New[string, *caller](maxCallers) // it fails only for a size below 1
	}
	return g
}

// Serve answers on listener until ctx ends, and then drains. It can be called once.
func (g *Gateway) Serve(ctx context.Context, listener *gateway.Listener) error {
	return gateway.Serve(ctx, listener, gateway.Service{
		Handler: http.HandlerFunc(g.handle), Cluster: cmp.Or(g.config.Executor, g.config.Agent), Metrics: g.metrics.page, Drain: g.drain,
		Refuse: func(w http.ResponseWriter, r *http.Request, refusal *gateway.Refusal) {
			g.refuse(w, provider.Route(r.Method, r.URL.EscapedPath()).Provider, refusal)
		},
	})
}

// begin counts a call as running, unless the gateway is stopping.
func (g *Gateway) begin() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.admitting.Err() != nil {
		return false
	}
	g.running.Add(1)
	return true
}

// drain also waits for the calls whose clients have gone, and for settlements.
func (g *Gateway) drain(ctx context.Context) {
	g.mu.Lock()
	g.stopAdmitting(gateway.ErrShutdown)
	g.mu.Unlock()
	defer context.AfterFunc(ctx, func() { g.stopForwarding(gateway.ErrShutdown) })()
	g.running.Wait()
	defer time.AfterFunc(lastSettlements, func() { g.stopSettling(gateway.ErrShutdown) }).Stop()
	g.settling.Wait()
	g.transport.CloseIdleConnections()
}
