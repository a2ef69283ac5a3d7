package client

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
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

	probeMu   sync.Mutex
	lastProbe *probe
}

// A verdict says what a call does after an attempt.
type verdict int

const (
	tryAnother   verdict = iota
	tryLater             // a rate limit refused it, and most apply at every node: pause before the next
	awaitPending         // start no more attempts, but one that is pending may still know better
	finish
)

// A call is one request, which any node can answer.
type call[T any] struct {
	// wait extends the timeouts, for a long poll in which the node delays its reply.
	wait time.Duration
	// try makes one attempt. Attempts at different nodes may overlap.
	try func(ctx context.Context, to *endpoint) (T, error)
	// judge is given the result of one attempt at a time, until it says finish.
	judge func(ctx context.Context, from *endpoint, result T, err error) verdict
	// discard, if set, releases a successful result that came after that.
	discard func(T)
}

type attempt[T any] struct {
	at     int // indexes the endpoint
	result T
	err    error
	// took is how long the node needed, or 0 if the attempt ran out of time.
	took time.Duration
}

// A failover is the state of a call.
type failover[T any] struct {
	call[T]
	client   *Client
	first    int // the node that was preferred at the start
	deadline time.Time
	ended    chan *attempt[T]
	pending  []bool

	// A node without a quorum takes seconds to say so. Retrying it with less time left would
	// only turn "not applied" into "unknown", so timeNeeded records how long each node took.
	timeNeeded     []time.Duration
	attemptTimeout time.Duration
	limited        bool // the last verdict was tryLater
	over, finished bool // a verdict has ruled out more attempts; it was finish
}

// failOver tries one node after another until the call has a verdict or the time is up. While a
// node does not respond, another is tried beside it. No attempt is running when failOver returns.
func failOver[T any](ctx context.Context, c *Client, request call[T]) {
	ctx, cancel := context.WithTimeout(ctx, c.config.Timeout+request.wait)
	defer cancel()
	n := len(c.endpoints)
	f := &failover[T]{call: request, client: c, first: int(c.preferred.Load()), ended: make(chan *attempt[T], n), pending: make([]bool, n),
		timeNeeded: make([]time.Duration, n), attemptTimeout: c.config.AttemptTimeout}
	if f.deadline, _ = ctx.Deadline(); ctx.Err() != nil || !f.usable(f.first) {
		<-ctx.Done()
		return
	}
	// Nearly every call ends with its first attempt. So that one runs here, and another goroutine directs the call only if it is slow.
	f.pending[f.first] = true
	var directed sync.WaitGroup
	directed.Add(1)
	slow := time.AfterFunc(probeDelay, func() {
		defer directed.Done()
		f.direct(ctx, cancel)
	})
	if f.makeAttempt(ctx, f.first, c.config.AttemptTimeout); slow.Stop() {
		f.collect(ctx, <-f.ended)
		f.direct(ctx, cancel)
	} else {
		directed.Wait()
	}
}

// direct does the rest of a call whose first attempt has ended, or has taken probeDelay.
func (f *failover[T]) direct(ctx context.Context, cancel context.CancelFunc) {
	c, n, next := f.client, len(f.client.endpoints), 1
	if f.pending[f.first] {
		f.run(ctx, f.await(ctx, f.first, 0))
	}
	for backoff := minBackoff; !f.over && ctx.Err() == nil; backoff = min(2*backoff, maxBackoff) {
		for ; next < n; next++ {
			if f.limited && next > 0 {
				f.limited = false
				f.pause(ctx, backoff/2+rand.N(backoff))
			}
			if at := (f.first + next) % n; !f.over && ctx.Err() == nil && f.usable(at) {
				f.run(ctx, at)
			}
		}
		f.limited, next = false, 0
		f.pause(ctx, backoff/2+rand.N(backoff))
		f.attemptTimeout = min(2*f.attemptTimeout, c.config.Timeout)
	}
	for slices.Contains(f.pending, true) {
		if f.finished {
			cancel()
		}
		f.collect(ctx, <-f.ended)
	}
	if f.over {
		c.rememberPreferred()
	}
}

func (f *failover[T]) usable(at int) bool {
	return !f.pending[at] && time.Until(f.deadline) >= f.timeNeeded[at]
}

func (f *failover[T]) makeAttempt(ctx context.Context, at int, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, timeout+f.wait)
	defer cancel()
	a, began := &attempt[T]{at: at}, time.Now()
	if a.result, a.err = f.try(ctx, f.client.endpoints[at]); ctx.Err() == nil {
		a.took = min(time.Since(began), timeout)
	}
	f.ended <- a
}

// run starts an attempt, and one more each time that the newest is at a node that has stopped
// serving. It returns when the newest has ended, or the call is over.
func (f *failover[T]) run(ctx context.Context, at int) {
	for at >= 0 {
		f.pending[at] = true
		go f.makeAttempt(ctx, at, f.attemptTimeout)
		at = f.await(ctx, at, probeDelay)
	}
}

// await returns the node to try beside the attempt at newest, or -1 if none is needed any more.
// It starts to look for one after wait.
func (f *failover[T]) await(ctx context.Context, newest int, wait time.Duration) int {
	delay := time.NewTimer(wait)
	defer delay.Stop()
	var found chan int
	for f.pending[newest] && !f.over {
		select {
		case a := <-f.ended:
			f.collect(ctx, a)
		case <-delay.C:
			var others []int
			for at := range f.client.endpoints {
				if f.usable(at) {
					others = append(others, at)
				}
			}
			if len(others) > 0 {
				search, cancel := context.WithCancel(ctx)
				defer cancel()
				found = make(chan int, 1)
				go f.client.findStandIn(search, newest, others, found)
			}
		case at := <-found:
			if f.usable(at) && ctx.Err() == nil {
				// Other calls need not find this out for themselves.
				f.client.preferred.CompareAndSwap(int64(newest), int64(at))
				return at
			}
		}
	}
	return -1
}

// pause waits between rounds, unless an attempt that is still pending ends the call.
func (f *failover[T]) pause(ctx context.Context, d time.Duration) {
	if f.over {
		return
	}
	for end := time.After(d); !f.over; {
		select {
		case a := <-f.ended:
			f.collect(ctx, a)
		case <-end:
			return
		case <-ctx.Done():
			return
		}
	}
}

func (f *failover[T]) collect(ctx context.Context, a *attempt[T]) {
	f.pending[a.at] = false
	if f.finished {
		if f.discard != nil && a.err == nil {
			f.discard(a.result)
		}
		return
	}
	if a.took > 0 {
		f.timeNeeded[a.at] = a.took + replyMargin
	}
	c := f.client
	v := f.judge(ctx, c.endpoints[a.at], a.result, a.err)
	if f.limited = v == tryLater; f.limited {
		return
	}
	if v == tryAnother {
		// A caller whose deadline is shorter than one attempt must still get past a hung node.
		// But a caller that cancels, or leaves a long poll, has learnt nothing about the node.
		if ctx.Err() == nil || f.wait == 0 && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			c.preferred.CompareAndSwap(int64(a.at), int64((a.at+1)%len(c.endpoints)))
		}
		return
	}
	f.over, f.finished = true, v == finish
	if a.at != f.first { // else a better one may have been found meanwhile
		c.preferred.Store(int64(a.at))
	}
}

// readVerdict ends a read at a result or a final refusal.
func readVerdict(err error) verdict {
	if refusal, refused := errors.AsType[*Error](err); err == nil || refused && !transient(refusal.Code) {
		return finish
	}
	return retryAfter(err)
}

func retryAfter(err error) verdict {
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Code == api.CodeRateLimited {
		return tryLater
	}
	return tryAnother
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
