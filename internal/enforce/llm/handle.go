package llm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/enforce/gateway"
	"github.com/cain42/cain/internal/enforce/llm/provider"
	"github.com/cain42/cain/internal/util/inflight"
)

// The gateway's headers on an answer.
const (
	// HeaderOutputLimit is the output limit that was forwarded, if it is lower than the caller's.
	HeaderOutputLimit = "X-Cain-Output-Limit"
	// HeaderSearchLimit is the most searches that the call may make, if the gateway had to lower that.
	HeaderSearchLimit = "X-Cain-Search-Limit"
	// HeaderAction is the call's authorization id.
	HeaderAction = "X-Cain-Action"
)

// headerCredential leaves the API key's place free for the caller's own login.
const headerCredential = "X-Cain-Credential" //nolint:gosec // the header's name

func (g *Gateway) handle(w http.ResponseWriter, r *http.Request) {
	endpoint := provider.Route(r.Method, r.URL.EscapedPath())
	if err := g.serveCall(w, r, endpoint); err != nil {
		if errors.Is(context.Cause(r.Context()), context.Canceled) {
			panic(http.ErrAbortHandler) // the client has gone, which is no refusal
		}
		g.refuse(w, endpoint.Provider, refusalOf(err))
	}
}

// serveCall returns an error only if it has forwarded and written nothing.
func (g *Gateway) serveCall(w http.ResponseWriter, r *http.Request, endpoint provider.Endpoint) error {
	upstream, known := g.config.Upstreams[endpoint.Provider]
	if upstream.ChatGPT != nil && r.Header.Get("Chatgpt-Account-Id") != "" {
		upstream.URL = upstream.ChatGPT
	}
	switch {
	case g.config.Off != "":
		return refusalf(provider.StatusRefused, codeOff, "%s", g.config.Off)
	case strings.EqualFold(r.Header.Get("Upgrade"), "websocket"):
		return refusalf(http.StatusUpgradeRequired, codeWebSocket, "WebSocket is not served; use HTTP")
	case !known:
		return refusalf(http.StatusNotFound, api.CodeNotFound, "the base URL must end in the name of a provider: /%s", strings.Join(slices.Sorted(maps.Keys(g.config.Upstreams)), ", /"))
	case endpoint.Kind == provider.Unknown:
		return refusalf(http.StatusNotFound, api.CodeNotFound, "the gateway cannot meter this route, so does not serve it; an OpenAI client's base URL ends in /v1, and the others' do not")
	}
	c, err := g.identify(r)
	if err != nil {
		return err
	}
	body, release, err := g.readBody(w, r)
	defer release()
	if err != nil {
		return err
	}
	if !g.begin() {
		return gateway.ErrShutdown
	}
	defer g.running.Done()
	x := &exchange{Gateway: g, w: w, r: r, endpoint: endpoint.At(upstream.URL), upstream: upstream, releaseBody: release}
	if endpoint.Kind == provider.Billed {
		return x.serveBilled(c, body)
	}
	if err := c.requireLive(r.Context()); err != nil {
		return err
	}
	x.forward(g.forwarding, body)
	x.finish()
	return nil
}

func (x *exchange) serveBilled(c *caller, body []byte) (err error) {
	x.limits.Decode(len(body), func() { x.quote, err = x.newQuote(x.endpoint, x.r.Header, body) })
	if err != nil {
		return err
	}
	asking, cancel := context.WithCancelCause(x.r.Context())
	defer cancel(nil)
	defer context.AfterFunc(x.admitting, func() { cancel(gateway.ErrShutdown) })()
	lease, limit, err := x.admit(asking, c, x.quote)
	if err != nil {
		return err
	}
	if err := cmp.Or(x.r.Context().Err(), lease.Fresh(x.r.Context())); err != nil {
		x.settle(c, lease.ID, outcome{api.NotRun, noCost()})
		return err
	}
	x.w.Header().Set(HeaderAction, lease.ID)
	if limit < x.quote.wanted || x.quote.assumed {
		x.w.Header().Set(HeaderOutputLimit, strconv.FormatInt(limit, 10))
	}
	if x.quote.fewerSearches {
		x.w.Header().Set(HeaderSearchLimit, strconv.FormatInt(x.quote.request.Bound(x.quote.entry, limit).Searches, 10))
	}
	if limit < x.quote.wanted {
		x.metrics.lowered.Add(1)
	}
	ctx, release := c.leases.Keep(x.forwarding, lease)
	hold := x.quote.hold(limit)
	x.forward(ctx, x.quote.takeBody(limit))
	release()
	x.settle(c, lease.ID, x.outcome(hold))
	x.finish()
	return nil
}

// identify finds whose budget a request draws on.
func (g *Gateway) identify(r *http.Request) (*caller, error) {
	keys := append([]string{r.Header.Get(headerCredential)}, provider.Keys(r)...)
	var credential string
	if i := slices.IndexFunc(keys, isCredential); i >= 0 {
		credential = keys[i]
	}
	if g.agent != nil {
		if refusal := gateway.RefuseCredential(credential); refusal != nil {
			return nil, refusal
		}
		return g.agent, nil
	}
	holder, refusal := g.credentials.Get(r, credential)
	if refusal != nil {
		return nil, refusal
	}
	id := holder.ID + " " + holder.Mission // the holder of a key can rewrite the mission beside it
	c, ok := g.callers.Get(id)
	if !ok {
		c = newCaller(holder.Client, holder.Mission)
		if earlier, ok, _ := g.callers.PeekOrAdd(id, c); ok {
			c = earlier
		}
	}
	return c, nil
}

func isCredential(key string) bool { return strings.HasPrefix(key, client.CredentialPrefix) }

// readBody returns the body decompressed. It counts against the bytes in flight until release, which may be called twice.
func (g *Gateway) readBody(w http.ResponseWriter, r *http.Request) (body []byte, release func(), err error) {
	body, releaseSent, err := g.limits.Bodies.Read(w, r, provider.MaxBody)
	var size int64
	if err == nil && r.Header.Get("Content-Encoding") != "" {
		g.limits.Decode(provider.MaxBody, func() {
			body, err = provider.ReadBody(r.Header, bytes.NewReader(body))
			if size = int64(len(body)); g.decompressed.Add(size) > maxBytesInFlight {
				body, err = nil, inflight.ErrFull
			}
		})
		r.Header.Del("Content-Encoding")
	}
	release = sync.OnceFunc(func() {
		releaseSent()
		g.decompressed.Add(-size)
	})
	switch {
	case errors.Is(err, inflight.ErrTooLarge), errors.Is(err, provider.ErrTooLarge):
		err = refusalf(http.StatusRequestEntityTooLarge, api.CodeTooLarge, "the request is over %d MiB", provider.MaxBody>>20)
	case errors.Is(err, inflight.ErrFull):
		err = refusalf(http.StatusServiceUnavailable, api.CodeUnavailable, "the gateway has too many large requests in flight; try again")
	case err != nil:
		err = refusalf(provider.StatusRefused, api.CodeMalformed, "%v", err)
	}
	return body, release, err
}
