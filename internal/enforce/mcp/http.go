package mcp

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/enforce/gateway"
	"github.com/cain42/cain/internal/util/inflight"
)

// Path is where the gateway serves streamable HTTP.
const Path = "/mcp"

const (
	listTimeout = 30 * time.Second
	// maxBytesInFlight bounds the clients' messages that await a decision or an answer.
	maxBytesInFlight = 4 * maxClientBytes
)

// An Upstream is a streamable-HTTP server, and how it is offered.
type Upstream struct {
	URL *url.URL
	// Header is added to each request. It has the gateway's own credentials; a client's are never relayed.
	Header http.Header
}

type proxy struct {
	relay
	Upstream
	transport *http.Transport
	bodies    *inflight.Bodies
	// callers is nil if the gateway acts as the agent.
	callers *gateway.Callers
}

// ServeHTTPOn relays between the clients of listener and upstream until ctx ends, and then drains.
func (g *Gateway) ServeHTTPOn(ctx context.Context, listener *gateway.Listener, upstream Upstream) error {
	closing, stopWaiting := context.WithCancel(context.Background())
	defer stopWaiting()
	p := &proxy{relay: relay{Gateway: g, table: newTable(), closing: closing}, Upstream: upstream, transport: http.DefaultTransport.(*http.Transport).Clone()}
	p.bodies = inflight.New(inflight.Config{Bytes: maxBytesInFlight, Exceeded: func(string) {}}).Bodies
	p.transport.DisableCompression = true // a compressor would hold events back
	defer p.transport.CloseIdleConnections()
	service := gateway.Service{Handler: p, Refuse: writeRefusal, Cluster: cmp.Or(g.Executor, g.Agent), Metrics: &gateway.Metrics{}}
	p.results = service.Metrics.Counter("cain_mcp_calls_total", "Tool calls that have ended, by outcome.", "outcome")
	p.unreported = service.Metrics.Counter("cain_mcp_unreported_total", "Tool calls whose outcome the cluster did not take.")
	if c := g.Credentials; c != nil {
		p.callers = gateway.NewCallers(c.Cluster, c.Tenant, g.ExecutorName, service.Metrics)
		service.Cluster, service.Keyless = cmp.Or(g.Executor, c.Cluster), g.Executor == nil
	}
	service.Drain = func(ctx context.Context) {
		shutdown := ending{status: api.Interrupted, stop: true, why: gateway.ErrShutdown.Message}
		settled := p.drain(shutdown)
		stopWaiting()
		select {
		case <-settled:
		case <-ctx.Done():
		}
		p.close(shutdown)
	}
	return gateway.Serve(ctx, listener, service)
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	caller, denied := p.identify(req)
	if denied != nil {
		writeRefusal(w, req, denied)
		return
	}
	status, err := checkRequest(req)
	if err == nil {
		status, err = p.unseal(caller, req)
	}
	if err != nil {
		p.refuse(w, status, refusal(codeInvalid, nil, err))
		return
	}
	x := &exchange{proxy: p, w: w, req: req, from: origin{caller: caller}}
	if session := req.Header.Get(headerSession); session != "" {
		x.from.session = x.from.callerID() + " " + session // in case the server gives two callers the same one
		x.from.scope = x.from.session
	} else {
		x.from.scope = "\x00" + rand.Text() // no header contains a NUL
	}
	if req.Method == http.MethodPost {
		x.post()
		return
	}
	x.request = p.resumed(x.from.session, req.Header.Get(headerLastEvent))
	x.forward(nil)
}

// writeRefusal logs nothing, since anyone can cause one.
func writeRefusal(w http.ResponseWriter, _ *http.Request, r *gateway.Refusal) {
	if r.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	writeJSON(w, r.Status, refusal(codeInvalid, nil, r).response())
}

func (p *proxy) refuse(w http.ResponseWriter, status int, f *rpcError) {
	p.logf("%v", f.why)
	writeJSON(w, status, f.response())
}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", typeJSON)
	w.WriteHeader(status)
	_, _ = w.Write(body) // the client may be gone
}

// An exchange is one HTTP request, and the reply to it.
type exchange struct {
	*proxy
	w    http.ResponseWriter
	req  *http.Request
	from origin
	// request is the one that this reply should answer, if any.
	request *request
	// replied says that the status line has gone out, and streaming that events follow it.
	replied, streaming bool
}

func (x *exchange) post() {
	body, release, err := x.bodies.Read(x.w, x.req, maxClientBytes)
	defer release()
	switch {
	case errors.Is(err, inflight.ErrTooLarge):
		x.refuse(x.w, http.StatusRequestEntityTooLarge, tooLarge())
		return
	case errors.Is(err, inflight.ErrFull):
		x.refuse(x.w, http.StatusServiceUnavailable, refusal(codeInternal, nil, errors.New("too many large messages are in flight; try again")))
		return
	case err != nil:
		x.refuse(x.w, http.StatusBadRequest, refusal(codeParse, nil, errors.New("its body was cut short")))
		return
	}
	m, f := parseMessage(body)
	if f == nil {
		f = checkHeadersMatchBody(x.req.Header, m)
	}
	if f == nil {
		x.request, f = x.accept(x.from, m)
	}
	switch {
	case f != nil && errors.Is(f.why, gateway.ErrShutdown):
		x.refuse(x.w, http.StatusServiceUnavailable, f)
	case f != nil:
		x.refuse(x.w, http.StatusBadRequest, f)
	case x.request == nil && x.cancelsAnother(x.from, m):
		x.w.WriteHeader(http.StatusAccepted)
	case !x.request.isCall() || x.admitted(m):
		x.forward(body)
	}
}

// admitted answers the client itself unless the call may go on.
func (x *exchange) admitted(m *message) bool {
	r, started, notices := x.request, make(chan struct{}), make(chan []byte, 1)
	go x.govern(r, m, func(start func() bool) {
		if start() {
			close(started)
		}
	}, x.notifier(x.from, x.req.Header.Clone()), func(notice []byte) {
		select {
		case notices <- notice:
		default: // the client has yet to read the last one
		}
	})
	for {
		select {
		case notice := <-notices:
			x.sendProgress(notice)
			continue
		case <-started:
			return true
		case <-x.req.Context().Done(): // there is no stream yet that it could resume
			x.end(r, ending{status: api.Interrupted})
			<-r.settled
			x.answer() // at a shutdown the client is still there
		case <-r.settled:
			x.answer()
		}
		x.forget(r)
		return false
	}
}

// sendProgress starts the reply as a stream, which the server's answer will then continue.
func (x *exchange) sendProgress(notice []byte) {
	if !x.replied {
		if !strings.Contains(strings.ToLower(strings.Join(x.req.Header["Accept"], ",")), typeEvents) {
			return
		}
		x.w.Header().Set("Content-Type", typeEvents)
		x.w.Header().Set("Cache-Control", "no-cache")
		x.w.Header().Set("X-Accel-Buffering", "no")
		x.replied, x.streaming = true, true
	}
	x.writeEvent(notice)
}

// isStateless says that closing a call's stream cancels it.
func isStateless(header http.Header) bool { return header.Get(headerVersion) >= firstStateless }

// notifier sends notices as the client of a call with these headers would.
func (p *proxy) notifier(from origin, call http.Header) func(notice) {
	return func(n notice) {
		header := http.Header{"Accept": {typeJSON + ", " + typeEvents}, headerSession: call[headerSession], headerVersion: call[headerVersion]}
		if isStateless(call) {
			if n.method == methodCancelled {
				return
			}
			header.Set(headerMethod, n.method)
			if n.task != "" {
				header.Set(headerName, encodeName(n.task))
			}
		}
		if m, f := parseMessage(n.raw); f == nil && n.method == methodCancelled && p.cancelsAnother(from, m) {
			return
		}
		if n.method == methodList {
			p.fetchList(from, header, n.raw)
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), notifyTimeout)
		defer cancel()
		reply, err := p.send(ctx, http.MethodPost, header, n.raw)
		if err != nil {
			p.logf("the server was not told to stop a call: %v", err)
			return
		}
		defer reply.Body.Close()
		_, _ = io.Copy(io.Discard, reply.Body) // closing early would cancel the cancellation
	}
}

// fetchList sends a tools/list of the gateway's own, and observes the reply for no client.
func (p *proxy) fetchList(from origin, header http.Header, body []byte) {
	ctx, cancel := context.WithTimeout(p.closing, listTimeout)
	defer cancel()
	x := &exchange{proxy: p, w: noClient{}, req: &http.Request{Method: http.MethodPost, Header: header}, from: from}
	if err := x.relayReply(ctx, body); err != nil && p.closing.Err() == nil {
		p.logf("the map was not compared with the server's tools: %v", err)
	}
}

// noClient discards a reply.
type noClient struct{}

func (noClient) Header() http.Header            { return http.Header{} }
func (noClient) Write(data []byte) (int, error) { return len(data), nil }
func (noClient) WriteHeader(int)                {}

// send always asks the one URL, and follows no redirect.
func (p *proxy) send(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, p.URL.String(), bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("its URL is not valid") // it may contain a secret
	}
	copyHeaders(req.Header, header, "Accept", "User-Agent", headerLastEvent, "Traceparent", "Tracestate")
	if method == http.MethodPost {
		req.Header.Set("Content-Type", typeJSON)
	}
	maps.Copy(req.Header, p.Header)
	return p.transport.RoundTrip(req)
}
