package client

import (
	"bytes"
	"context"
	"iter"
	"strconv"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/signing/cj1"
)

const reconnectPause = 100 * time.Millisecond

// Follow yields records as they are journaled, each once and in order. It
// starts from now, or from the filter's After or Since if one is set, and ends
// at its Until if that is.
//
// Once it has been connected it survives any loss of nodes, until ctx ends. An
// error is the last thing that it yields: the context's, or a refusal such as
// that of a revoked key.
func (c *Client) Follow(ctx context.Context, filter api.JournalFilter) iter.Seq2[api.JournalEntry, error] {
	return c.FollowWithPosition(ctx, filter, func(int64) {})
}

// FollowWithPosition is Follow for a caller that saves its place. It calls reached with an After from
// which to resume: once the loop's body has taken a record, and every few seconds while none matches.
func (c *Client) FollowWithPosition(ctx context.Context, filter api.JournalFilter, reached func(after int64)) iter.Seq2[api.JournalEntry, error] {
	return func(yield func(api.JournalEntry, error) bool) {
		f := filter
		if err := f.Validate(); err != nil {
			yield(api.JournalEntry{}, errorf(api.CodeMalformed, "%w", err))
			return
		}
		for connected := false; ctx.Err() == nil; {
			s, err := c.openStream(ctx, filterTarget(api.PathEvents, f), "text/event-stream")
			if err == nil {
				connected = true
				if readEvents(s, &f.After, reached, yield) {
					return
				}
				c.skipEndpoint(s)
			} else if ctx.Err() == nil && (!connected || !transient(CodeOf(err))) {
				yield(api.JournalEntry{}, err)
				return
			}
			select {
			case <-ctx.Done():
			case <-time.After(reconnectPause):
			}
		}
		yield(api.JournalEntry{}, ctx.Err())
	}
}

// readEvents yields a stream's records and moves after past each whole event.
// It reports whether there is no more to follow.
func readEvents(s *stream, after *int64, reached func(int64), yield func(api.JournalEntry, error) bool) (done bool) {
	defer s.close()
	var id int64
	var event string
	var data []byte
	for lines := s.lines(); lines.Scan(); {
		if len(lines.Bytes()) > 0 {
			switch name, value, _ := bytes.Cut(lines.Bytes(), []byte(": ")); string(name) {
			case "id":
				id, _ = strconv.ParseInt(string(value), 10, 64)
			case "event":
				event = string(value)
			case "data":
				data = bytes.Clone(value)
			}
			continue
		}
		switch {
		case event == "end":
			// After a refusal, reconnect: if it is permanent, the next connection reports it.
			var reply api.Reply
			return cj1.UnmarshalLoose(data, &reply) == nil && reply.Code == api.CodeOK
		case event == "record" && id > *after:
			var entry api.JournalEntry
			if err := cj1.UnmarshalLoose(data, &entry); err != nil {
				yield(api.JournalEntry{}, errorf(api.CodeMalformed, "decode record %d from %s: %w", id, s.endpoint.url, err))
				return true
			}
			if !yield(entry, nil) {
				return true
			}
		}
		*after, event, data = max(*after, id), "", nil
		reached(*after)
	}
	return false
}
