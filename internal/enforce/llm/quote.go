package llm

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"sort"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/enforce/llm/price"
	"github.com/cain42/cain/internal/enforce/llm/provider"
	"github.com/cain42/cain/internal/failpoint"
)

// OutputFloor is the lowest that the gateway sets an output limit. A call that would need less is refused.
const OutputFloor = 256

// outputBeforeSearches is the output limit that the gateway would rather keep than a call's searches.
const outputBeforeSearches = 4096

// What is assumed of a model that the price table does not have.
const (
	unpricedContext   = 1 << 20
	unpricedMaxOutput = 128_000
	// unpricedOutput is the limit for a request that has none. Providers refuse one above the model's maximum.
	unpricedOutput = 16_384
)

const (
	costName   = "cost_micros"
	tokensName = "tokens"
	// noFit stands for an output limit when not even the lowest fits.
	noFit = -1
)

// A quote gives the worst case of one call, at each output limit that it can be sent with.
type quote struct {
	// request is dropped once it is sent.
	request *provider.Request
	stream  bool
	// omit, if set, finds the events that the caller did not ask for.
	omit func(event []byte) bool

	// model is PROVIDER/MODEL as the caller named it, and label its name in metrics.
	model, label string
	class        string
	// unbounded says why the class is model.unbounded.
	unbounded string
	entry     *price.Model
	priced    bool
	// The output limit can go from floor to wanted. assumed says that wanted is the gateway's guess.
	floor, wanted int64
	assumed       bool
	// fewerSearches says that the limit on searches has been lowered.
	fewerSearches bool
}

func (g *Gateway) newQuote(endpoint provider.Endpoint, header http.Header, body []byte) (*quote, error) {
	request, err := provider.Parse(endpoint, header, bytes.NewReader(body))
	if errors.Is(err, provider.ErrTooLarge) {
		return nil, refusalf(http.StatusRequestEntityTooLarge, api.CodeTooLarge, "%v", err)
	} else if err != nil {
		return nil, refusalf(provider.StatusRefused, api.CodeMalformed, "%v", err)
	}
	q := &quote{request: request, stream: request.Stream, model: endpoint.Provider + "/" + request.Model,
		class: contract.ClassModelCall, unbounded: request.Unbounded}
	if request.Unbounded != "" {
		q.class = contract.ClassModelUnbounded
	}
	if request.AddsUsage {
		q.omit = onlyUsage
	}
	if q.entry, q.priced = g.config.Prices.Lookup(q.model); !q.priced {
		q.assumeEntry(endpoint.Provider)
	}
	q.label = q.entry.Name
	q.floor, q.wanted = request.OutputLimits(q.entry)
	q.floor = min(max(q.floor, OutputFloor), q.wanted)
	if err := q.entry.Check(request.Bound(q.entry, q.wanted)); err != nil && q.priced {
		return nil, refusalf(provider.StatusRefused, codeUnpriced, "%v", err)
	}
	return q, nil
}

func (q *quote) assumeEntry(providerName string) {
	const beyondAnyModel = 1 << 30
	q.entry = &price.Model{Name: providerName + "/unpriced", Context: unpricedContext, MaxOutput: beyondAnyModel}
	switch least, most := q.request.OutputLimits(q.entry); {
	case most < beyondAnyModel: // the caller's own limit
		q.entry.MaxOutput = max(most, 1)
	case least == most:
		q.entry.MaxOutput = unpricedMaxOutput
	default:
		q.entry.MaxOutput, q.assumed = unpricedOutput, true
	}
}

func (q *quote) hold(limit int64) contract.Cost {
	if failpoint.Planted(failpoint.SmallHold) {
		limit = 1
	}
	micros, tokens := q.entry.Worst(q.request.Bound(q.entry, limit))
	if !q.priced {
		return contract.Cost{tokensName: tokens}
	}
	return contract.Cost{costName: micros, tokensName: tokens}
}

// lowerSearches allows fewer searches, and reports false if that is not possible or leaves the cost unbounded.
func (q *quote) lowerSearches() bool {
	fewer, ok := q.request.FewerSearches()
	if !ok || fewer.Unbounded != "" {
		return false
	}
	q.request, q.class, q.unbounded, q.fewerSearches = fewer, contract.ClassModelCall, "", true
	return true
}

// largestWithin returns the largest output limit, up to limit, whose hold in one dimension is at most room.
func (q *quote) largestWithin(dimension string, room, limit int64) int64 {
	fitting := sort.Search(int(limit-q.floor+1), func(i int) bool { return q.hold(q.floor + int64(i))[dimension] > room })
	if fitting == 0 {
		return noFit
	}
	return q.floor + int64(fitting) - 1
}

// takeBody returns what to forward. The quote gives no more holds after it.
func (q *quote) takeBody(limit int64) []byte {
	body := q.request.Body(limit)
	q.request = nil
	return body
}

// onlyUsage recognises the last chunk of a Chat stream, which breaks a caller that reads choices[0] of each.
func onlyUsage(event []byte) bool {
	data, isData := bytes.CutPrefix(event, []byte("data:"))
	if !isData || !bytes.Contains(data, []byte(`"prompt_tokens"`)) {
		return false
	}
	var chunk struct {
		Choices []json.RawMessage
		Usage   *struct{}
		Error   any
	}
	return json.Unmarshal(data, &chunk) == nil && len(chunk.Choices) == 0 && chunk.Usage != nil && chunk.Error == nil
}
