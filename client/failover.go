package client

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/cain42/cain/api"
)

const (
	replyMargin = 100 * time.Millisecond
	minBackoff  = 25 * time.Millisecond
	maxBackoff  = 400 * time.Millisecond
)

// An endpoint is a node, and what the client has seen of it.
type endpoint struct {
	url      string
	batcher  batcher
	forwards atomic.Bool // its last reply said that it is not the leader
}

// failOver calls try with one endpoint after another until it is done or the time is up.
// wait extends the timeouts, for a long poll in which the node delays its reply.
func (c *Client) failOver(ctx context.Context, wait time.Duration, try func(ctx context.Context, to *endpoint) (done bool)) {
	ctx, cancel := context.WithTimeout(ctx, c.config.Timeout+wait)
	defer cancel()
	n := int64(len(c.endpoints))
	attemptTimeout, backoff := c.config.AttemptTimeout, minBackoff
	deadline, _ := ctx.Deadline()
	// A node without a quorum takes seconds to say so. Retrying it with less time left would
	// only turn "not applied" into "unknown", so timeNeeded records how long each node took.
	timeNeeded := make([]time.Duration, n)
	for first := c.preferred.Load(); ctx.Err() == nil; {
		for i := range n {
			at, began := (first+i)%n, time.Now()
			if ctx.Err() != nil || deadline.Sub(began) < timeNeeded[at] {
				continue
			}
			attempt, cancel := context.WithTimeout(ctx, attemptTimeout+wait)
			done := try(attempt, c.endpoints[at])
			if attempt.Err() == nil {
				timeNeeded[at] = min(time.Since(began), attemptTimeout) + replyMargin
			}
			cancel()
			if done {
				if at != first { // else a better one may have been found meanwhile
					c.preferred.Store(at)
				}
				return
			}
			// A caller whose deadline is shorter than one attempt must still get past a hung node.
			c.preferred.CompareAndSwap(at, (at+1)%n)
		}
		select {
		case <-ctx.Done():
		case <-time.After(backoff/2 + rand.N(backoff)):
		}
		attemptTimeout, backoff = min(2*attemptTimeout, c.config.Timeout), min(2*backoff, maxBackoff)
	}
}

// transient reports whether another attempt, or another node, may answer otherwise.
func transient(code api.Code) bool {
	return code == api.CodeUnavailable || code == api.CodeOutcomeUnknown || code == api.CodeRateLimited
}

// moreInformative picks which of two failures to report. A node's reply says more than a
// failure to connect to another node, or an attempt that the deadline cut short.
func moreInformative(earlier, latest error) error {
	if earlier != nil && (errors.Is(latest, errNotSent) || errors.Is(latest, context.DeadlineExceeded)) {
		return earlier
	}
	return latest
}

// unavailableError is the error of a call that ran out of time with nothing applied.
func unavailableError(ctx context.Context, last error) *Error {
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
