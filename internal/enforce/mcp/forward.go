package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/enforce/gateway"
)

// forward sends the request upstream, and relays the reply.
func (x *exchange) forward(body []byte) {
	ctx, abort := context.WithCancel(context.Background())
	defer abort()
	r := x.request
	wanted := x.req.Context()
	if x.from.caller != nil && !r.isCall() {
		var stop func()
		wanted, stop = x.whileLive(wanted, x.from.caller)
		defer stop()
	}
	defer context.AfterFunc(wanted, func() { x.clientGone(abort) })()
	if r.isCall() {
		defer context.AfterFunc(r.ended, func() {
			if !r.ending().byServer {
				abort()
			}
		})()
	}
	err := x.relayReply(ctx, body)
	if r != nil && !x.suspend(r, x.streaming) {
		if r.isCall() {
			x.finishCall(err)
		}
		x.forget(r)
	}
	if cut, ok := errors.AsType[*gateway.Refusal](context.Cause(wanted)); ok && !x.replied {
		writeRefusal(x.w, x.req, cut)
		return
	}
	if err == nil || ctx.Err() != nil {
		return
	}
	f := &rpcError{code: codeInternal, why: err}
	if r != nil {
		f.id = r.id
	}
	if x.replied {
		x.logf("%v", err)
	} else {
		x.refuse(x.w, http.StatusBadGateway, f)
	}
}

func (x *exchange) clientGone(abort func()) {
	switch r := x.request; {
	case !r.isCall() || x.resumable(r):
		abort() // the server offers a stream again only once it is free
	case isStateless(x.req.Header):
		x.endUnanswered(r, ending{status: api.Interrupted})
	default:
		// Before 2026-07-28 the call goes on, so keep reading for its outcome.
	}
}

// finishCall deals with a call whose stream has ended and cannot be resumed.
func (x *exchange) finishCall(err error) {
	e := ending{status: api.Interrupted, stop: true}
	if err != nil {
		e.why = err.Error()
	} else if x.streaming {
		e.why = "the server closed its stream without an answer"
	}
	if x.endUnanswered(x.request, e) {
		<-x.request.settled
		x.answer()
	}
}

// answer gives the gateway's own answer to a settled call, if it has one.
func (x *exchange) answer() {
	response := x.request.response()
	if !x.replied && (response == nil || x.req.Method == http.MethodGet) {
		x.w.Header().Set("Content-Type", typeEvents) // only a stream can end with no answer
		x.streaming = true
	}
	switch {
	case response == nil:
	case x.streaming:
		x.writeEvent(response)
	case !x.replied:
		writeJSON(x.w, http.StatusOK, response)
	}
	x.replied = true
}

func (x *exchange) relayReply(ctx context.Context, body []byte) error {
	if r := x.request; r.isCall() && r.ended.Err() != nil {
		return nil
	}
	reply, err := x.send(ctx, x.req.Method, x.req.Header, body)
	if err != nil {
		return fmt.Errorf("the server did not answer: %w", err)
	}
	defer reply.Body.Close()
	status := reply.StatusCode
	if session := x.from.session; session != "" && (status == http.StatusNotFound || x.req.Method == http.MethodDelete && status < 300) {
		x.endWhere(func(r *request) bool { return r.session == session && r != x.request },
			ending{status: api.Interrupted, stop: true, why: "its session ended"})
	}
	switch kind, _, _ := mime.ParseMediaType(reply.Header.Get("Content-Type")); {
	case status >= 300 && status < 400:
		// A client that followed it would bypass the gateway.
		return errors.New("the server redirects; give --upstream its final address")
	case status == http.StatusUnauthorized:
		return errors.New("the server wants a valid credential, which the gateway takes from CAIN_MCP_AUTHORIZATION or --header")
	case kind == typeEvents:
		x.begin(reply)
		x.streaming = true
		x.write(nil)
		return x.relayEvents(reply.Body)
	}
	return x.relayBody(reply)
}

func (x *exchange) relayBody(reply *http.Response) error {
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxServerBytes+1))
	switch {
	case err != nil:
		return fmt.Errorf("the server's reply was interrupted: %w", err)
	case len(body) > maxServerBytes:
		return fmt.Errorf("the server's reply is over the limit of %d MiB", maxServerBytes>>20)
	}
	if x.replied { // with progress notices, so only a message can follow
		if id, ok := idKey(objectOf(body)["id"]); !ok || id != x.request.key.id {
			return fmt.Errorf("the server replied with HTTP status %d, and no answer to the call", reply.StatusCode)
		}
	}
	switch {
	case !x.passes(body):
	case x.replied:
		x.writeEvent(body)
	default:
		x.begin(reply)
		_, _ = x.w.Write(body) // the client may be gone
	}
	return nil
}

// passes reports whether a server's message is for the client, once it may go.
func (x *exchange) passes(raw []byte) bool {
	settled, drop := x.observe(x.from, raw)
	if settled != nil {
		<-settled
	}
	return !drop
}

func (x *exchange) begin(reply *http.Response) {
	if x.replied {
		return
	}
	copyHeaders(x.w.Header(), reply.Header, "Content-Type", "Cache-Control", "Retry-After", "Allow", "X-Accel-Buffering")
	for i, session := range x.w.Header()[headerSession] {
		x.w.Header()[headerSession][i] = x.seal(x.from.caller, headerSession, session)
	}
	x.w.WriteHeader(reply.StatusCode)
	x.replied = true
}

// writeEvent sends one message. A line end in JSON is only space, but would end the event's data.
func (x *exchange) writeEvent(message []byte) {
	line := bytes.Join(bytes.FieldsFunc(message, func(r rune) bool { return r == '\r' || r == '\n' }), []byte(" "))
	x.write(fmt.Appendf(nil, "event: message\ndata: %s\n\n", line))
}

// write leaves it to clientGone to deal with a client that has left.
func (x *exchange) write(data []byte) {
	_, _ = x.w.Write(data)
	_ = http.NewResponseController(x.w).Flush()
}
