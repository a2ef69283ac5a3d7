package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/cj1"
)

const (
	maxReplyBytes = 64 << 20
	answerMargin  = 100 * time.Millisecond
	firstPause    = 25 * time.Millisecond
	longestPause  = 400 * time.Millisecond
)

// failOver calls try with one endpoint after another until it is done or the
// time is up. A node may hold its answer back for wait without seeming to hang.
func (c *Client) failOver(ctx context.Context, wait time.Duration, try func(ctx context.Context, endpoint string) (done bool)) {
	ctx, cancel := context.WithTimeout(ctx, c.config.Timeout+wait)
	defer cancel()
	n := int64(len(c.config.Endpoints))
	patience, pause := c.config.AttemptTimeout, firstPause
	deadline, _ := ctx.Deadline()
	// A node without a quorum takes seconds to say so. Asking it again with less
	// time left would only turn "not applied" into "unknown".
	needs := make([]time.Duration, n)
	for first := c.preferred.Load(); ctx.Err() == nil; {
		for i := range n {
			at, began := (first+i)%n, time.Now()
			if ctx.Err() != nil || deadline.Sub(began) < needs[at] {
				continue
			}
			attempt, cancel := context.WithTimeout(ctx, patience+wait)
			done := try(attempt, c.config.Endpoints[at])
			if attempt.Err() == nil {
				needs[at] = min(time.Since(began), patience) + answerMargin
			}
			cancel()
			if done {
				c.preferred.Store(at)
				return
			}
			// A caller with less patience than one attempt must still get past a hung node.
			c.preferred.CompareAndSwap(at, (at+1)%n)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause/2 + rand.N(pause)):
		}
		patience, pause = min(2*patience, c.config.Timeout), min(2*pause, longestPause)
	}
}

// transient reports whether another try, or another node, may answer otherwise.
func transient(code api.Code) bool {
	return code == api.CodeUnavailable || code == api.CodeOutcomeUnknown || code == api.CodeRateLimited
}

// errNotSent marks a failure that came before there was a connection to write to.
var errNotSent = errors.New("no connection")

// exchange makes one request: a POST of body, or a GET with token.
func (c *Client) exchange(ctx context.Context, url, token string, body []byte) (api.Reply, error) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	method, header := http.MethodPost, http.Header{"Content-Type": {"application/json"}}
	if body == nil {
		method, header = http.MethodGet, http.Header{"Authorization": {"Bearer " + token}}
	}
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return api.Reply{}, fmt.Errorf("%w: %w", errNotSent, err)
	}
	request.Header = header
	response, err := c.http.Do(request)
	if err != nil {
		if !connected.Load() {
			err = fmt.Errorf("%w: %w", errNotSent, err)
		}
		return api.Reply{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err != nil {
		return api.Reply{}, fmt.Errorf("read the answer of %s: %w", request.URL.Host, err)
	}
	var reply api.Reply
	if cj1.UnmarshalLoose(text, &reply) != nil || reply.Code == "" {
		return api.Reply{}, fmt.Errorf("%s answered HTTP %d, and not as a CAIN node does", request.URL.Host, response.StatusCode)
	}
	return reply, nil
}

// moreTelling picks which of two failures to report. A node's own words say
// more than a dead neighbour does, or a try that the deadline cut short.
func moreTelling(earlier, latest error) error {
	if earlier != nil && (errors.Is(latest, errNotSent) || errors.Is(latest, context.DeadlineExceeded)) {
		return earlier
	}
	return latest
}

// gaveUp is the error of a call that ran out of time with nothing applied.
func gaveUp(ctx context.Context, last error) *Error {
	if refusal, ok := errors.AsType[*Error](last); ok && refusal.Code == api.CodeRateLimited {
		return refusal
	}
	return withContext(ctx, api.CodeUnavailable, "no node could serve the request; check that a majority is running and reachable", last)
}

// withContext lets errors.Is find both the last failure and the caller's cancellation.
func withContext(ctx context.Context, code api.Code, message string, last error) *Error {
	if last == nil {
		last = context.Cause(ctx)
	}
	e := errorf(code, "%s (%v)", message, last)
	e.cause = errors.Join(last, ctx.Err())
	return e
}
