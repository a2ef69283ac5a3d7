package llm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/cain42/cain/internal/enforce/llm/provider"
	"github.com/cain42/cain/internal/enforce/llm/usage"
)

const (
	chunkBytes    = 16 << 10
	maxErrorBytes = 64 << 10
	// lastWriteTimeout replaces the listener's longer timeout once a call has been cut.
	lastWriteTimeout = time.Second
	// A key shorter than minSecretBytes is a placeholder such as "none", which an answer may well contain.
	minSecretBytes = 8
	typeEvents     = "text/event-stream"
)

var chunks = sync.Pool{New: func() any { return new([chunkBytes]byte) }}

// relay passes the provider's answer to the client, and to the meter.
func (x *exchange) relay(answer *http.Response) error {
	header := x.w.Header()
	provider.CopyResponseHeader(header, answer.Header)
	for _, values := range header {
		for i, value := range values {
			values[i] = string(x.maskKey([]byte(value)))
		}
	}
	if answer.StatusCode/100 != 2 {
		x.relayError(answer)
		return nil
	}
	streamed := x.quote != nil && x.quote.stream
	if x.quote != nil {
		x.meter = usage.NewMeter(x.endpoint.API, streamed)
	}
	write := x.write
	if kind, _, _ := mime.ParseMediaType(header.Get("Content-Type")); kind == typeEvents || kind == "" && streamed {
		header.Set("Content-Type", cmp.Or(header.Get("Content-Type"), typeEvents))
		header.Set("X-Accel-Buffering", "no")
		x.events = &eventWriter{write: func(p []byte) { x.write(x.maskKey(p)) }}
		if x.quote != nil {
			x.events.omit = x.quote.omit
		}
		write, streamed = x.events.Write, true
	}
	x.w.WriteHeader(answer.StatusCode)
	x.replied = true
	chunk := chunks.Get().(*[chunkBytes]byte)
	defer chunks.Put(chunk)
	for buffer := chunk[:]; ; x.noteProgress() {
		if streamed {
			x.flush()
		}
		n, err := answer.Body.Read(buffer)
		if x.meter != nil {
			_, _ = x.meter.Write(buffer[:n]) // it never fails
		}
		write(buffer[:n])
		if errors.Is(err, io.EOF) {
			if x.events != nil {
				x.events.end()
			}
			return nil
		} else if err != nil {
			return err
		}
	}
}

// relayError passes on a provider's error, unless it is about the gateway's own key or would send the client elsewhere.
func (x *exchange) relayError(answer *http.Response) {
	x.replied = true
	name := x.endpoint.Provider
	body, err := io.ReadAll(io.LimitReader(answer.Body, maxErrorBytes+1))
	switch status := answer.StatusCode; {
	case status < http.StatusBadRequest:
		provider.WriteError(x.w, name, provider.StatusRefused, string(codeUpstream), "CAIN: the provider redirects the call; give --upstream its final address")
	case status == http.StatusUnauthorized && x.upstream.Key != "": // its text may have the start and end of the key
		x.logf("%s does not accept the gateway's API key", name)
		provider.WriteError(x.w, name, status, string(codeUpstream), "CAIN: the provider does not accept the gateway's API key; yours is not at fault")
	case err != nil || len(body) > maxErrorBytes || answer.Header.Get("Content-Encoding") != "":
		provider.WriteError(x.w, name, status, string(codeUpstream), "CAIN: the provider's error could not be read")
	default:
		x.w.WriteHeader(status)
		x.write(x.maskKey(body))
	}
}

func (x *exchange) maskKey(text []byte) []byte {
	if key := x.upstream.Key; len(key) >= minSecretBytes && bytes.Contains(text, []byte(key)) {
		return bytes.ReplaceAll(text, []byte(key), []byte(strings.Repeat("*", minSecretBytes)))
	}
	return text
}

func (x *exchange) write(p []byte) {
	if !x.clientGone && len(p) > 0 {
		_, err := x.w.Write(p)
		x.clientGone = err != nil
	}
}

func (x *exchange) flush() {
	x.clientGone = x.clientGone || http.NewResponseController(x.w).Flush() != nil
}

func (x *exchange) hurryWrites() {
	_ = http.NewResponseController(x.w).SetWriteDeadline(time.Now().Add(lastWriteTimeout)) // it fails only on a closed connection
}

// interruptWrites keeps a client that does not read from delaying a cut, until stop is called.
func (x *exchange) interruptWrites(ctx context.Context) (stop func()) {
	done := make(chan struct{})
	cancel := context.AfterFunc(ctx, func() {
		defer close(done)
		x.hurryWrites()
	})
	return func() {
		if !cancel() {
			<-done // the writer must not be used after the handler has returned
		}
	}
}

// finish tells the client of a failure, so that it does not take half an answer for a whole one.
func (x *exchange) finish() {
	if x.failure == nil {
		return
	}
	x.hurryWrites()
	refusal := refusalOf(x.failure)
	message := "CAIN ended the call: " + refusal.Message
	switch {
	case !x.replied:
		provider.WriteError(x.w, x.endpoint.Provider, refusal.Status, string(refusal.Code), message)
	case x.events != nil:
		x.events.cut(provider.ErrorEvent(x.endpoint.API, string(refusal.Code), message))
	default:
		panic(http.ErrAbortHandler)
	}
}
