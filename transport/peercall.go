package transport

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cain42/cain/internal/util/inflight"
)

// A call is an HTTP POST to /<method> on the calls channel.
const (
	maxPeerCallBytes    = 128 << 20
	maxIdlePeerCalls    = 256
	peerCallReadTimeout = 2 * time.Minute
	// The caller drops an idle connection well before the server would, so
	// that no call is sent on one that is just being closed.
	peerCallIdleTimeout = time.Minute
)

// ErrPeerUnreached reports a call that was certainly not delivered. After any
// other error, the peer may have acted on it.
var ErrPeerUnreached = errors.New("the peer was not reached")

// LimitCalls counts the requests of one method against a budget. It must come before Serve.
func (p *PeerNetwork) LimitCalls(method string, budget *inflight.Bodies) { p.budgets[method] = budget }

func (p *PeerNetwork) readCall(w http.ResponseWriter, r *http.Request, method string) (request []byte, release func(), err error) {
	if budget := p.budgets[method]; budget != nil {
		return budget.Read(w, r, maxPeerCallBytes)
	}
	request, err = io.ReadAll(http.MaxBytesReader(w, r.Body, maxPeerCallBytes))
	return request, func() {}, err
}

// Serve answers other nodes' calls with handle, until Close.
func (p *PeerNetwork) Serve(handle func(ctx context.Context, method string, request []byte) ([]byte, error)) {
	p.server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		method := strings.TrimPrefix(r.URL.Path, "/")
		request, release, err := p.readCall(w, r, method)
		defer release()
		if errors.Is(err, inflight.ErrFull) {
			http.Error(w, err.Error(), http.StatusTooManyRequests)
			return
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		response, err := handle(r.Context(), method, request)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		_, _ = w.Write(response)
	})
	_ = p.server.Serve(p.channels[peerChannelCalls]) // it ends only by Close
}

// Call sends request to the node at address, at most once, and returns its response.
func (p *PeerNetwork) Call(ctx context.Context, address, method string, request []byte) ([]byte, error) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address+"/"+method, bytes.NewReader(request))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrPeerUnreached, err)
	}
	answer, err := p.caller.RoundTrip(post)
	if err != nil {
		if !connected.Load() {
			return nil, fmt.Errorf("%w: %w", ErrPeerUnreached, err)
		}
		return nil, err
	}
	defer answer.Body.Close()
	response, err := io.ReadAll(http.MaxBytesReader(nil, answer.Body, maxPeerCallBytes))
	if err != nil {
		return nil, err
	}
	if answer.StatusCode == http.StatusTooManyRequests {
		return nil, fmt.Errorf("peer %s: %w", address, inflight.ErrFull)
	}
	if answer.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("peer %s: %.300q", address, bytes.TrimSpace(response))
	}
	return response, nil
}

func (p *PeerNetwork) newCaller() *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			return p.open(ctx, address, peerChannelCalls)
		},
		MaxIdleConnsPerHost: maxIdlePeerCalls,
		IdleConnTimeout:     peerCallIdleTimeout,
		DisableCompression:  true,
	}
}
