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
	// With two requests in flight, the node already has the next batch while it replicates the
	// current one.
	maxRequestsInFlight = 2
	// A larger command is sent by itself, so that a batch stays far below the body size limit.
	maxBatchedCommandBytes = 16 << 10
	// maxBatchDelay is how long a command waits for a batch when earlier requests hang. It
	// must be less than replyMargin, or the wait would leave no time for a slow node's
	// definite "not applied" to arrive.
	maxBatchDelay = 80 * time.Millisecond
)

// batchable reports whether a command may be queued for a batch. Only the ops that run an
// action are: a cancellation must never queue behind them.
func (cmd *Command) batchable() bool {
	switch cmd.op {
	case api.OpAdmit, api.OpInvoke, api.OpDispatch, api.OpActionExtend, api.OpActionCharge, api.OpOutcome:
		return len(cmd.body) <= maxBatchedCommandBytes
	}
	return false
}

// A batcher combines the commands that are queued for one node into batch requests. A
// command is queued only while earlier requests are in flight, and for maxDelay at most.
type batcher struct {
	maxDelay time.Duration

	mu               sync.Mutex
	requestsInFlight int
	commandsInFlight int // commands in those requests
	concurrency      int // commands in flight or queued when the last request ended
	queue            []*batchItem
	flushTimer       *time.Timer // fires when the oldest queued command has waited maxDelay
}

// shouldSend reports whether this many commands justify a new request now. Each request
// costs the cluster one log entry, whatever its size, so a second request waits until it
// has half of the concurrent callers.
func (b *batcher) shouldSend(commands int) bool {
	return b.requestsInFlight == 0 || b.requestsInFlight < maxRequestsInFlight && commands >= min(b.concurrency/2, api.MaxBatchCommands)
}

// A batchItem is one attempt to send one command.
type batchItem struct {
	body    []byte
	request *batchRequest // nil while the item is queued
	done    chan struct{}

	reply api.Reply
	err   error
}

// A batchRequest is one HTTP request. It is cancelled once the callers of all its items
// have given up.
type batchRequest struct {
	waiters int
	cancel  context.CancelFunc
}

// submit delivers a command to one node, at most once.
func (c *Client) submit(ctx context.Context, to *endpoint, cmd *Command) (api.Reply, error) {
	if !cmd.batchable() {
		return c.exchange(ctx, to, pathCommands, "", cmd.body)
	}
	b := &to.batcher
	b.mu.Lock()
	if len(b.queue) == 0 && b.shouldSend(1) {
		b.requestsInFlight, b.commandsInFlight = b.requestsInFlight+1, b.commandsInFlight+1
		b.mu.Unlock()
		defer c.finishRequest(to, 1)
		return c.exchange(ctx, to, pathCommands, "", cmd.body)
	}
	item := &batchItem{body: cmd.body, done: make(chan struct{})}
	if b.queue = append(b.queue, item); len(b.queue) == 1 {
		if b.flushTimer == nil {
			b.flushTimer = time.AfterFunc(b.maxDelay, func() { c.flushQueue(to) })
		}
		b.flushTimer.Reset(b.maxDelay)
	}
	if b.shouldSend(len(b.queue)) {
		c.sendBatch(to)
	}
	b.mu.Unlock()
	select {
	case <-item.done:
		return item.reply, item.err
	case <-ctx.Done():
		return api.Reply{}, b.abandon(item, ctx.Err())
	}
}

func (b *batcher) abandon(item *batchItem, cause error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if item.request == nil {
		b.queue = slices.DeleteFunc(b.queue, func(other *batchItem) bool { return other == item })
		return fmt.Errorf("%w: %w", errNotSent, cause)
	}
	if item.request.waiters--; item.request.waiters == 0 {
		item.request.cancel()
	}
	return cause
}

// finishRequest accounts for a request that has ended, and sends the next batch if one is ready.
func (c *Client) finishRequest(to *endpoint, commands int) {
	b := &to.batcher
	b.mu.Lock()
	defer b.mu.Unlock()
	b.concurrency = b.commandsInFlight + len(b.queue)
	b.requestsInFlight, b.commandsInFlight = b.requestsInFlight-1, b.commandsInFlight-commands
	if len(b.queue) > 0 && b.shouldSend(len(b.queue)) {
		c.sendBatch(to)
	}
}

// flushQueue sends every queued command.
func (c *Client) flushQueue(to *endpoint) {
	to.batcher.mu.Lock()
	defer to.batcher.mu.Unlock()
	for len(to.batcher.queue) > 0 {
		c.sendBatch(to)
	}
}

// sendBatch starts a batch request. The caller holds the batcher's lock.
func (c *Client) sendBatch(to *endpoint) {
	b := &to.batcher
	items := slices.Clone(b.queue[:min(len(b.queue), api.MaxBatchCommands)])
	if b.queue = slices.Delete(b.queue, 0, len(items)); len(b.queue) == 0 {
		b.flushTimer.Stop()
	}
	b.requestsInFlight, b.commandsInFlight = b.requestsInFlight+1, b.commandsInFlight+len(items)
	ctx, cancel := context.WithCancel(context.Background())
	request := &batchRequest{len(items), cancel}
	for _, item := range items {
		item.request = request
	}
	go func() {
		replies, err := c.exchangeBatch(ctx, to, items)
		cancel()
		c.finishRequest(to, len(items))
		for i, item := range items {
			if item.err = err; err == nil {
				item.reply = replies[i]
			}
			close(item.done)
		}
	}()
}

func (c *Client) exchangeBatch(ctx context.Context, to *endpoint, items []*batchItem) ([]api.Reply, error) {
	size := 0
	for _, item := range items {
		size += len(item.body) + 1
	}
	body := append(make([]byte, 0, size+16), `{"commands":[`...)
	for _, item := range items {
		body = append(append(body, item.body...), ',')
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
	case answer.Code != api.CodeOK: // the whole batch was refused, so each command was
		return slices.Repeat([]api.Reply{{Code: answer.Code, Message: answer.Message}}, len(items)), nil
	case len(answer.Result.Replies) != len(items) || slices.ContainsFunc(answer.Result.Replies, func(reply api.Reply) bool { return reply.Code == "" }):
		return nil, errors.New(to.url + " did not answer each command of a batch")
	}
	return answer.Result.Replies, nil
}
