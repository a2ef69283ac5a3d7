package llm

import (
	"context"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cain42/cain/internal/enforce/llm/provider"
	"github.com/cain42/cain/internal/enforce/llm/usage"
)

const (
	connectTimeout = 10 * time.Second
	// silenceTimeout is how long a provider may send nothing. A model may think for long before it answers.
	silenceTimeout = 30 * time.Minute
	// abandonedTimeout replaces it once the client has gone, and only the usage is still wanted.
	abandonedTimeout = 2 * time.Minute
)

func newTransport() *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: connectTimeout,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 256,
		// A call on a connection that the provider is closing fails, and keeps its hold, so this side closes first.
		IdleConnTimeout:        4 * time.Second,
		MaxResponseHeaderBytes: 1 << 20,
	}
}

// An exchange is one request on its way to a provider, and the answer on its way back.
type exchange struct {
	*Gateway
	w           http.ResponseWriter
	r           *http.Request
	endpoint    provider.Endpoint
	upstream    Upstream
	releaseBody func()
	// quote is nil for a free route.
	quote *quote

	// connected is false only if nothing can have been sent.
	connected atomic.Bool
	silence   *time.Timer
	// status is the provider's, and meter is set once a successful answer begins.
	status int
	meter  *usage.Meter
	// failure is why the answer did not arrive whole.
	failure error

	replied bool
	// events is set if the answer is a stream of events.
	events     *eventWriter
	clientGone bool
}

// forward sends the request once, and relays the answer until it ends or ctx does. It goes on reading after
// the client has gone: the provider may bill the whole answer anyway, and only its end says how much that is.
func (x *exchange) forward(ctx context.Context, body []byte) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	x.silence = time.AfterFunc(silenceTimeout, func() {
		cancel(refusalf(http.StatusGatewayTimeout, codeUpstream, "the provider has sent nothing for too long"))
	})
	defer x.silence.Stop()
	defer context.AfterFunc(x.r.Context(), func() {
		if x.quote == nil {
			cancel(nil)
		}
		x.noteProgress()
	})()
	defer x.interruptWrites(ctx)()

	// RoundTrip follows no redirect. Without GetBody it repeats no request that has a body.
	answer, err := x.transport.RoundTrip(x.upstreamRequest(ctx, body))
	x.releaseBody()
	if err == nil {
		defer answer.Body.Close()
		x.status = answer.StatusCode
		err = x.relay(answer)
	}
	switch {
	case err == nil:
	case ctx.Err() != nil:
		x.failure = context.Cause(ctx)
	case !x.connected.Load():
		x.logf("cannot reach %s: %v", x.endpoint.Provider, err)
		x.failure = refusalf(http.StatusBadGateway, codeUpstream, "the provider cannot be reached, and nothing was sent")
	default: // err may quote the answer
		x.failure = refusalf(http.StatusBadGateway, codeUpstream, "the connection to the provider broke")
	}
}

func (x *exchange) noteProgress() {
	if x.r.Context().Err() != nil {
		x.silence.Reset(abandonedTimeout)
	} else {
		x.silence.Reset(silenceTimeout)
	}
}

func (x *exchange) upstreamRequest(ctx context.Context, body []byte) *http.Request {
	header := provider.RequestHeader(x.r.Header)
	if x.upstream.Key != "" {
		provider.SetKey(header, x.endpoint.Provider, x.upstream.Key)
	} else {
		provider.SetLogin(header, x.r)
	}
	query := x.r.URL.Query()
	maps.DeleteFunc(header, holdsCredential)
	maps.DeleteFunc(query, holdsCredential)
	request := &http.Request{Method: x.r.Method, URL: x.endpoint.URL(x.upstream.URL, query), Header: header}
	if x.r.Method == http.MethodPost && len(body) > 0 {
		request.Body, request.ContentLength = io.NopCloser(&onceReader{body}), int64(len(body))
	}
	return request.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { x.connected.Store(true) }}))
}

func holdsCredential(_ string, values []string) bool {
	return slices.ContainsFunc(values, func(value string) bool {
		return slices.ContainsFunc(strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(" \t,;=\"'", r) }), isCredential)
	})
}

// A onceReader lets go of its bytes when they have been read, so that a long answer does not keep its prompt in memory.
type onceReader struct{ rest []byte }

func (r *onceReader) Read(p []byte) (int, error) {
	n := copy(p, r.rest)
	if r.rest = r.rest[n:]; len(r.rest) == 0 {
		r.rest = nil
		return n, io.EOF
	}
	return n, nil
}
