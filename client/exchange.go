package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/signing/cj1"
)

const maxReplyBytes = 64 << 20

// errNotSent marks a failure that came before there was a connection to write to.
var errNotSent = errors.New("no connection")

// exchange makes one request: a POST of body, or a GET with token.
func (c *Client) exchange(ctx context.Context, to *endpoint, target, token string, body []byte) (api.Reply, error) {
	var reply api.Reply
	if err := c.roundTrip(ctx, to, target, token, body, func(text []byte) bool {
		return cj1.UnmarshalLoose(text, &reply) == nil && reply.Code != ""
	}); err != nil {
		return api.Reply{}, err
	}
	return reply, nil
}

var replyBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// roundTrip is exchange for any reply type. decode must not keep the text.
func (c *Client) roundTrip(ctx context.Context, to *endpoint, target, token string, body []byte, decode func(text []byte) bool) error {
	var shown *seenCheckpoint
	if strings.HasPrefix(target, pathCommands) {
		shown = c.checkpoints.last.Load()
	}
	proof, err := c.request(ctx, to, target, token, body, shown, decode)
	if proof != "" && shown != nil {
		c.acceptFork(ctx, shown.history, shown.note, proof)
	}
	return err
}

// request sends a checkpoint too, unless shown is nil, and returns the reply's api.HeaderFork.
func (c *Client) request(ctx context.Context, to *endpoint, target, token string, body []byte, shown *seenCheckpoint, decode func(text []byte) bool) (string, error) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	method, header := http.MethodPost, http.Header{"Content-Type": {"application/json"}}
	if body == nil {
		method, header = http.MethodGet, http.Header{}
	}
	if shown != nil && shown.note != "" {
		header[api.HeaderCheckpoint] = shown.header
	}
	if token != "" {
		header.Set("Authorization", "Bearer "+token)
	}
	request, err := http.NewRequestWithContext(ctx, method, to.url+target, bytes.NewReader(body))
	if err != nil {
		return "", fmt.Errorf("%w: %w", errNotSent, err)
	}
	request.Header = header
	response, err := c.http.Do(request)
	if err != nil {
		if !connected.Load() {
			err = fmt.Errorf("%w: %w", errNotSent, err)
		}
		return "", err
	}
	defer response.Body.Close()
	to.forwards.Store(response.Header.Get(api.HeaderForwards) != "")
	text := replyBuffers.Get().(*bytes.Buffer)
	defer replyBuffers.Put(text)
	text.Reset()
	text.Grow(int(min(max(response.ContentLength, 0), 1<<20)) + bytes.MinRead)
	if _, err := text.ReadFrom(io.LimitReader(response.Body, maxReplyBytes)); err != nil {
		return "", fmt.Errorf("read the answer of %s: %w", request.URL.Host, err)
	}
	if !decode(text.Bytes()) {
		return "", fmt.Errorf("%s answered HTTP %d, with a body that is not a CAIN reply", request.URL.Host, response.StatusCode)
	}
	return response.Header.Get(api.HeaderFork), nil
}
