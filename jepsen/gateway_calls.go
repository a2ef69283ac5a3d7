package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/enforce/llm/mock"
)

// Every model has these prices, in dollars per million tokens, and so in micros per token.
const inputPrice, outputPrice = 1, 20

// maxOutput is every model's. A hold is then at most a 200th of the cap, so all callers can run at once.
const maxOutput = 1024

var providerNames = []string{"openai", "anthropic", "gemini"}

func priceTable() []byte {
	text := []byte("models:\n")
	for _, name := range providerNames {
		text = fmt.Appendf(text, "  %s/chaos: {input: $%d.00, output: $%d.00, context: 128000, max_output: %d}\n", name, inputPrice, outputPrice, maxOutput)
	}
	return text
}

// A format is one billed route. Its body takes the prompt, the field for the output limit, and whether to stream.
type format struct {
	name, path, streamPath string
	keyHeader, keyPrefix   string
	limitField, body       string
	needsLimit             bool
}

var formats = []format{
	{name: "chat", path: "/openai/v1/chat/completions", keyHeader: "Authorization", keyPrefix: "Bearer ", limitField: `"max_completion_tokens":%d,`,
		body: `{"model":"chaos","messages":[{"role":"user","content":%q}],%s"stream":%t}`},
	{name: "responses", path: "/openai/v1/responses", keyHeader: "Authorization", keyPrefix: "Bearer ", limitField: `"max_output_tokens":%d,`,
		body: `{"model":"chaos","input":%q,%s"stream":%t}`},
	{name: "messages", path: "/anthropic/v1/messages", keyHeader: "X-Api-Key", limitField: `"max_tokens":%d,`, needsLimit: true,
		body: `{"model":"chaos","messages":[{"role":"user","content":%q}],%s"stream":%t}`},
	{name: "gemini", path: "/gemini/v1beta/models/chaos:generateContent", streamPath: "/gemini/v1beta/models/chaos:streamGenerateContent?alt=sse",
		keyHeader: "X-Goog-Api-Key", limitField: `"generationConfig":{"maxOutputTokens":%d},`,
		body: `{%[2]s"contents":[{"role":"user","parts":[{"text":%[1]q}]}]}`},
}

// An ending is how a call ended for its caller.
type ending string

const (
	answered      ending = "answered"
	hungUp        ending = "hung-up"
	broken        ending = "broken" // the connection was refused or cut
	unavailable   ending = "unavailable"
	providerError ending = "provider-error"
	exhausted     ending = "exhausted"
	refused       ending = "refused" // for anything but the budget
)

// A call is one request, as its caller and the provider saw it.
type call struct {
	ID      int           `json:"id"`
	Mission string        `json:"mission"`
	Gateway string        `json:"gateway"`
	Format  string        `json:"format"`
	Stream  bool          `json:"stream"`
	Sent    time.Duration `json:"sent_ns"`
	Ended   time.Duration `json:"ended_ns"`
	Ending  ending        `json:"ending"`
	Refusal string        `json:"refusal,omitzero"`
	// Action is the authorization id, if the answer's header arrived.
	Action string `json:"action,omitzero"`

	// Arrivals counts how often it reached the provider, which had it from Arrived to Left.
	Arrivals int           `json:"arrivals"`
	Arrived  time.Duration `json:"arrived_ns,omitzero"`
	Left     time.Duration `json:"left_ns,omitzero"`
	Billed   int64         `json:"billed_micros"`
}

// A script is what the caller and the provider are to do in one call.
type script struct {
	format  format
	stream  bool
	limit   int64 // 0 for none
	padding int
	answer  mock.Answer
	// hangUp makes the caller leave: a stream after its first bytes, and any other call halfway through the delay.
	hangUp bool
}

func newScript(random *rand.Rand, faulty bool) script {
	s := script{format: pick(random, formats...), stream: random.IntN(2) == 0, padding: random.IntN(200)}
	if s.format.needsLimit || random.IntN(4) > 0 {
		s.limit = maxOutput/4 + random.Int64N(maxOutput*3/4)
	}
	// Many answers reach their limit, so that the bill comes close to the holds.
	length := between(random, 300*time.Millisecond, 2*time.Second)
	s.answer = mock.Answer{InputTokens: 20 + int64(s.padding), OutputTokens: 1 + random.Int64N(maxOutput), Delay: length}
	if s.stream && random.IntN(20) > 0 { // each token is an event, so few streams are long
		tokens := 5 + random.Int64N(30)
		s.answer.OutputTokens, s.answer.Delay, s.answer.Interval = tokens, 0, length/time.Duration(tokens)
	}
	switch draw := random.IntN(100); {
	case !faulty:
	case draw < 15:
		s.hangUp = true
	case draw < 17:
		s.answer.Disconnect = true
	case draw < 20:
		s.answer.Status = pick(random, http.StatusTooManyRequests, http.StatusInternalServerError)
	}
	return s
}

func (s script) request(ctx context.Context, id int, address, credential string) *http.Request {
	f, limit := s.format, ""
	if s.limit > 0 {
		limit = fmt.Sprintf(f.limitField, s.limit)
	}
	if s.stream && f.streamPath != "" {
		f.path = f.streamPath
	}
	body := fmt.Sprintf(f.body, fmt.Sprintf("This is call number %d.%s", id, strings.Repeat(" more", s.padding)), limit, s.stream)
	request := must(http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address+f.path, strings.NewReader(body)))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(f.keyHeader, f.keyPrefix+credential)
	return request
}

// A liveCall is a call with what the provider needs to answer it. The workload's mutex guards the call.
type liveCall struct {
	call
	script  script
	round   *round
	gateway *gateway
}

// send makes one call, and records it.
func (w *gatewayWorkload) send(ctx context.Context, r *round, g *gateway, credential string, s script) call {
	w.mu.Lock()
	c := &liveCall{script: s, round: r, gateway: g,
		call: call{ID: len(w.calls), Mission: r.mission, Gateway: g.id, Format: s.format.name, Stream: s.stream, Sent: w.now()}}
	w.calls = append(w.calls, c)
	w.mu.Unlock()

	timeout := gatewayWait + waitTimeout
	if s.hangUp && !s.stream {
		timeout = s.answer.Delay / 2
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var body []byte
	var action string
	var status int
	answer, err := w.transport.RoundTrip(s.request(ctx, c.ID, g.address, credential))
	if err == nil {
		defer answer.Body.Close()
		if status, action = answer.StatusCode, answer.Header.Get("X-Cain-Action"); status == http.StatusOK && s.hangUp && s.stream {
			_, err = io.CopyN(io.Discard, answer.Body, 1)
		} else {
			body, err = io.ReadAll(answer.Body)
		}
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	switch c.Action, c.Ended = action, w.now(); {
	case s.hangUp && (ctx.Err() != nil || s.stream && err == nil && status == http.StatusOK):
		c.Ending = hungUp
	case err != nil:
		c.Ending = broken
	case status == http.StatusOK:
		c.Ending = answered
	case c.Arrivals > 0 && (status == s.answer.Status || s.answer.Disconnect):
		c.Ending = providerError
	case status == http.StatusServiceUnavailable:
		c.Ending = unavailable
	case bytes.Contains(body, []byte(api.CodeBudgetExhausted)):
		c.Ending = exhausted
	default:
		c.Ending, c.Refusal = refused, fmt.Sprintf("%d %.400s", status, bytes.TrimSpace(body))
	}
	return c.call
}

var callNumber = regexp.MustCompile(`call number (\d+)\.`)

// callIn finds a request's call by its prompt, or returns nil.
func (w *gatewayWorkload) callIn(body []byte) *liveCall {
	w.mu.Lock()
	defer w.mu.Unlock()
	if match := callNumber.FindSubmatch(body); match != nil {
		if id, err := strconv.Atoi(string(match[1])); err == nil && id < len(w.calls) {
			return w.calls[id]
		}
	}
	return nil
}

// ServeHTTP is the gateways' upstream. It passes each call to the mock that keeps its round's bill.
func (w *gatewayWorkload) ServeHTTP(out http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	c := w.callIn(body)
	if err != nil || c == nil {
		panic(http.ErrAbortHandler)
	}
	c.gateway.forwarded.Add(1)
	defer func() {
		c.gateway.forwarded.Add(-1)
		w.mu.Lock()
		defer w.mu.Unlock()
		c.Left = w.now()
	}()
	request.Body = io.NopCloser(bytes.NewReader(body))
	c.round.provider.ServeHTTP(out, request)
}

// plan gives the mock a call's answer, and notes the call's share of the bill.
func (w *gatewayWorkload) plan(asked mock.Call) mock.Answer {
	c := w.callIn(asked.Body)
	answer, output := c.script.answer, c.script.answer.OutputTokens
	if asked.OutputLimit > 0 {
		output = min(output, asked.OutputLimit)
	}
	// The last cents go one call at a time, which at the usual pace would take most of a round.
	const few, speedUp = 10, 8
	if w.forwarded() < few {
		answer.Delay, answer.Interval = answer.Delay/speedUp, answer.Interval/speedUp
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if c.Arrivals, c.Arrived = c.Arrivals+1, w.now(); answer.Status == 0 {
		c.Billed += answer.InputTokens*inputPrice + output*outputPrice
	}
	return answer
}

// forwarded counts the calls that the provider is answering.
func (w *gatewayWorkload) forwarded() (calls int64) {
	for _, g := range w.gateways {
		calls += g.forwarded.Load()
	}
	return calls
}
