package client

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/signing/cj1"
)

const (
	// streamIdleTimeout is how long a node may send nothing, not even a keep-alive, before it
	// is treated as hung.
	streamIdleTimeout = 15 * time.Second
	// maxLineBytes fits the largest record with every byte escaped, and its proof.
	maxLineBytes      = 9 << 20
	streamBufferBytes = 64 << 10
)

// A stream is a long answer from one node.
type stream struct {
	endpoint *endpoint
	body     io.ReadCloser
	cancel   context.CancelFunc
}

// Read applies the idle timeout only while it waits for the node, so that a slow caller
// does not trigger it.
func (s *stream) Read(p []byte) (int, error) {
	defer time.AfterFunc(streamIdleTimeout, s.cancel).Stop()
	return s.body.Read(p)
}

// lines never yields a last line that the connection cut short.
func (s *stream) lines() *bufio.Scanner {
	scanner := bufio.NewScanner(s)
	scanner.Buffer(make([]byte, streamBufferBytes), maxLineBytes)
	scanner.Split(func(data []byte, _ bool) (int, []byte, error) { return bufio.ScanLines(data, false) })
	return scanner
}

func (s *stream) close() {
	s.cancel()
	s.body.Close()
}

// openStream finds a node that will stream target, as the media type given.
func (c *Client) openStream(ctx context.Context, target, mediaType string) (s *stream, err error) {
	token, err := c.readToken()
	if err != nil {
		return nil, err
	}
	var done bool
	var failure error
	failOver(ctx, c, call[*stream]{
		try: func(attempt context.Context, to *endpoint) (*stream, error) {
			streamCtx, cancel := context.WithCancel(ctx)
			defer context.AfterFunc(attempt, cancel)() // the attempt's deadline covers only the opening
			body, err := c.requestStream(streamCtx, to.url+target, token, mediaType)
			if err != nil {
				cancel()
				return nil, err
			}
			return &stream{to, body, cancel}, nil
		},
		judge: func(_ context.Context, _ *endpoint, got *stream, gotErr error) verdict {
			v := readVerdict(gotErr)
			s, err, done, failure = got, gotErr, v == finish, moreInformative(failure, gotErr)
			return v
		},
		discard: (*stream).close,
	})
	if !done {
		return nil, unavailableError(ctx, failure)
	}
	return s, err
}

func (c *Client) requestStream(ctx context.Context, url, token, mediaType string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Accept": {mediaType}}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNotSent, err)
	}
	if response.StatusCode == http.StatusOK && response.Header.Get("Content-Type") == mediaType {
		return response.Body, nil
	}
	defer response.Body.Close()
	var reply api.Reply
	text, err := io.ReadAll(io.LimitReader(response.Body, maxLineBytes))
	if err != nil || cj1.UnmarshalLoose(text, &reply) != nil || reply.Code == "" || reply.Code == api.CodeOK {
		return nil, fmt.Errorf("%s answered HTTP %d, with a body that is not a CAIN reply", request.URL.Host, response.StatusCode)
	}
	return nil, c.refusal(reply)
}

// skipEndpoint makes the next call start at the node after the one whose stream broke.
func (c *Client) skipEndpoint(s *stream) {
	c.preferred.Store(int64((slices.Index(c.endpoints, s.endpoint) + 1) % len(c.endpoints)))
}
