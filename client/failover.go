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
	answerMargin = 100 * time.Millisecond
	firstPause   = 25 * time.Millisecond
	longestPause = 400 * time.Millisecond
)

// An endpoint is a node, and what the client has seen of it.
type endpoint struct {
	url      string
	batcher  batcher
	forwards atomic.Bool // its last answer said that it does not lead
}

// failOver calls try with one endpoint after another until it is done or the
// time is up. A node may hold its answer back for wait without seeming to hang.
func (c *Client) failOver(ctx context.Context, wait time.Duration, try func(ctx context.Context, to *endpoint) (done bool)) {
	ctx, cancel := context.WithTimeout(ctx, c.config.Timeout+wait)
	defer cancel()
	n := int64(len(c.endpoints))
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
			done := try(attempt, c.endpoints[at])
			if attempt.Err() == nil {
				needs[at] = min(time.Since(began), patience) + answerMargin
			}
			cancel()
			if done {
				if at != first { // else a better one may have been found meanwhile
					c.preferred.Store(at)
				}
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
