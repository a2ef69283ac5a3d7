package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/signing/cj1"
)

const (
	// With two calls in flight, the node has the next batch while it replicates one.
	maxCallsInFlight = 2
	// A larger command goes alone, so that a batch stays far below the limit on a body.
	maxSharedBytes = 16 << 10
	// maxWait sends a batch though earlier calls hang. It is within answerMargin, or
	// the wait would leave no time for a slow node's certain "not applied".
	maxWait = 80 * time.Millisecond
)

// shares reports whether a command may wait for a place in a batch. Only an
// action's own ops do: a cancellation must never queue behind them.
func (cmd *Command) shares() bool {
	switch cmd.op {
	case api.OpAdmit, api.OpInvoke, api.OpDispatch, api.OpOutcome:
		return len(cmd.body) <= maxSharedBytes
	}
	return false
}

// A batcher sends the commands that are waiting for one node together. A
// command waits only while earlier calls are in flight, and for maxWait at most.
type batcher struct {
	maxWait time.Duration

	mu       sync.Mutex
	inFlight int
	aboard   int // commands in those calls
	callers  int // aboard or waiting, when the last call ended
	waiting  []*rider
	overdue  *time.Timer // of the first that waits
}

// worthACall has the callers travel in two halves. Each call costs the cluster an
// entry, whatever its size.
func (b *batcher) worthACall(commands int) bool {
	return b.inFlight == 0 || b.inFlight < maxCallsInFlight && commands >= min(b.callers/2, api.MaxBatchCommands)
}

// A rider is one command's try.
type rider struct {
	body []byte
	trip *trip // nil while it waits
	done chan struct{}

	reply api.Reply
	err   error
}

// A trip is one call, which ends early once all its riders have given up.
type trip struct {
	riders int
	end    context.CancelFunc
}

// submit delivers a command to one node, at most once.
func (c *Client) submit(ctx context.Context, to *endpoint, cmd *Command) (api.Reply, error) {
	if !cmd.shares() {
		return c.exchange(ctx, to, pathCommands, "", cmd.body)
	}
	b := &to.batcher
	b.mu.Lock()
	if len(b.waiting) == 0 && b.worthACall(1) {
		b.inFlight, b.aboard = b.inFlight+1, b.aboard+1
		b.mu.Unlock()
		defer c.passOn(to, 1)
		return c.exchange(ctx, to, pathCommands, "", cmd.body)
	}
	r := &rider{body: cmd.body, done: make(chan struct{})}
	if b.waiting = append(b.waiting, r); len(b.waiting) == 1 {
		if b.overdue == nil {
			b.overdue = time.AfterFunc(b.maxWait, func() { c.hurry(to) })
		}
		b.overdue.Reset(b.maxWait)
	}
	if b.worthACall(len(b.waiting)) {
		c.depart(to)
	}
	b.mu.Unlock()
	select {
	case <-r.done:
		return r.reply, r.err
	case <-ctx.Done():
		return api.Reply{}, b.abandon(r, ctx.Err())
	}
}

func (b *batcher) abandon(r *rider, cause error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if r.trip == nil {
		b.waiting = slices.DeleteFunc(b.waiting, func(other *rider) bool { return other == r })
		return fmt.Errorf("%w: %w", errNotSent, cause)
	}
	if r.trip.riders--; r.trip.riders == 0 {
		r.trip.end()
	}
	return cause
}

// passOn gives the place of a call that has ended to those that wait.
func (c *Client) passOn(to *endpoint, landed int) {
	b := &to.batcher
	b.mu.Lock()
	defer b.mu.Unlock()
	b.callers = b.aboard + len(b.waiting)
	b.inFlight, b.aboard = b.inFlight-1, b.aboard-landed
	if len(b.waiting) > 0 && b.worthACall(len(b.waiting)) {
		c.depart(to)
	}
}

// hurry sends all that wait.
func (c *Client) hurry(to *endpoint) {
	to.batcher.mu.Lock()
	defer to.batcher.mu.Unlock()
	for len(to.batcher.waiting) > 0 {
		c.depart(to)
	}
}

// depart starts a batch. The caller holds the batcher's lock.
func (c *Client) depart(to *endpoint) {
	b := &to.batcher
	riders := slices.Clone(b.waiting[:min(len(b.waiting), api.MaxBatchCommands)])
	if b.waiting = slices.Delete(b.waiting, 0, len(riders)); len(b.waiting) == 0 {
		b.overdue.Stop()
	}
	b.inFlight, b.aboard = b.inFlight+1, b.aboard+len(riders)
	ctx, end := context.WithCancel(context.Background())
	t := &trip{len(riders), end}
	for _, r := range riders {
		r.trip = t
	}
	go func() {
		replies, err := c.exchangeBatch(ctx, to, riders)
		end()
		c.passOn(to, len(riders))
		for i, r := range riders {
			if r.err = err; err == nil {
				r.reply = replies[i]
			}
			close(r.done)
		}
	}()
}

func (c *Client) exchangeBatch(ctx context.Context, to *endpoint, riders []*rider) ([]api.Reply, error) {
	size := 0
	for _, r := range riders {
		size += len(r.body) + 1
	}
	body := append(make([]byte, 0, size+16), `{"commands":[`...)
	for _, r := range riders {
		body = append(append(body, r.body...), ',')
	}
	body = append(body[:len(body)-1], "]}"...)
	var answer struct {
		Code    api.Code        `json:"code"`
		Message string          `json:"message"`
		Result  api.BatchResult `json:"result"`
	}
	if err := c.roundTrip(ctx, to, pathCommands+"/batch", "", body, func(text []byte) bool {
		return cj1.UnmarshalLoose(text, &answer) == nil && answer.Code != ""
	}); err != nil {
		return nil, err
	}
	switch {
	case answer.Code != api.CodeOK: // of the whole batch, so of each
		return slices.Repeat([]api.Reply{{Code: answer.Code, Message: answer.Message}}, len(riders)), nil
	case len(answer.Result.Replies) != len(riders) || slices.ContainsFunc(answer.Result.Replies, func(r api.Reply) bool { return r.Code == "" }):
		return nil, errors.New(to.url + " did not answer each command of a batch")
	}
	return answer.Result.Replies, nil
}
