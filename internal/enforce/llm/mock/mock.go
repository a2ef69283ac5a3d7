// Package mock stands in for the APIs of OpenAI, Anthropic and Gemini, in the
// demo and in tests. It answers for any model, and keeps a bill.
//
// It imports nothing of the gateway, so that its bill is an independent check of the ledger.
//
//	provider := &mock.Provider{InputPrice: 1_000_000, OutputPrice: 4_000_000} // $1 and $4
//	server := httptest.NewServer(provider)                                    // the upstream URL of all three
package mock

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/cain42/cain/internal/util/watch"
)

// DefaultOutputTokens is the length of an answer that no plan or limit changes.
const DefaultOutputTokens = 16

// A Provider is an http.Handler. Set its fields before it serves.
type Provider struct {
	// Key, if set, is the only API key that it accepts.
	Key string
	// InputPrice and OutputPrice are in micro-dollars per million tokens, for every model.
	InputPrice, OutputPrice int64
	// Plan, if set, chooses the answer to each billed call. It is called concurrently.
	Plan func(Call) Answer

	mu   sync.Mutex
	bill Bill
}

// A Call is what a request asks for.
type Call struct {
	// Provider is "openai", "anthropic" or "gemini".
	Provider, Model string
	Stream          bool
	// OutputLimit is the limit of each choice, or 0 if the request has none.
	OutputLimit int64
	Header      http.Header
	Body        []byte
}

// An Answer says how to answer a call. The zero value is a short answer, sent at once.
type Answer struct {
	// InputTokens defaults to one for every four bytes of the request.
	InputTokens int64
	// OutputTokens is the length of each choice, unless the request's limit is lower.
	// A stream has an event for each token.
	OutputTokens int64
	// Delay comes before the first byte, and Interval after each token of a stream.
	Delay, Interval time.Duration
	// Status, if set, makes the answer an error, which is not billed.
	Status int
	// Disconnect drops the connection before the final usage is sent. The call is billed.
	Disconnect bool
}

// A Bill is what the provider has charged so far. A call is billed in full when it is
// accepted, whether or not its client stays, and is rounded up to a whole micro-dollar.
type Bill struct {
	// Requests counts all requests, and Calls those that were billed.
	Requests, Calls           int64
	InputTokens, OutputTokens int64
	Micros                    int64
}

// Bill returns the totals so far.
func (p *Provider) Bill() Bill {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.bill
}

func (p *Provider) charge(input, output int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.bill.Calls++
	p.bill.InputTokens += input
	p.bill.OutputTokens += output
	p.bill.Micros += (input*p.InputPrice + output*p.OutputPrice + 999_999) / 1_000_000
}

func (p *Provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	p.bill.Requests++
	p.mu.Unlock()

	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	req, err := parse(r, body)
	switch {
	case p.Key != "" && req.key != p.Key:
		writeError(w, req.Provider, http.StatusUnauthorized, "the API key is not valid")
	case err != nil:
		writeError(w, req.Provider, http.StatusBadRequest, err.Error())
	case req.format != nil:
		p.answer(r.Context(), w, req)
	case req.free != nil:
		writeJSON(w, http.StatusOK, req.free)
	default:
		writeError(w, req.Provider, http.StatusNotFound, "no such route")
	}
}

func (p *Provider) answer(ctx context.Context, w http.ResponseWriter, req request) {
	var plan Answer
	if p.Plan != nil {
		plan = p.Plan(req.Call)
	}
	if plan.Status != 0 {
		sleep(ctx, plan.Delay)
		writeError(w, req.Provider, plan.Status, "the mock provider was told to fail")
		return
	}
	reply := &reply{ctx: ctx, w: w, request: req, plan: plan,
		input: cmp.Or(plan.InputTokens, countTokens(req.Body)), length: cmp.Or(plan.OutputTokens, DefaultOutputTokens)}
	if req.OutputLimit > 0 && reply.length > req.OutputLimit {
		reply.length, reply.truncated = req.OutputLimit, true
	}
	p.charge(reply.input, reply.output())
	sleep(ctx, plan.Delay)
	if plan.Disconnect && !req.Stream {
		panic(http.ErrAbortHandler)
	}
	req.format(reply)
}

func countTokens(body []byte) int64 { return int64(len(body)+3) / 4 }

// sleep ends the handler if the client has gone.
func sleep(ctx context.Context, d time.Duration) {
	if d > 0 && !watch.Sleep(ctx, d) || ctx.Err() != nil {
		panic(http.ErrAbortHandler)
	}
}
