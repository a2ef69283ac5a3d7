package provider

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"

	"github.com/cain42/cain/internal/enforce/llm/price"
	"github.com/cain42/cain/internal/enforce/llm/usage"
)

const (
	// promptOverhead is for the tokens that a provider adds, mostly to introduce the caller's tools.
	promptOverhead = 1024
	// toolOverhead is for the text of a tool that the provider defines and the caller runs.
	toolOverhead = 4096
	// defaultSearches is the limit for a request that allows searches and sets none.
	defaultSearches = 3
	// noLimit is the output limit of a request that has none.
	noLimit = maxCount
)

// A Request is a billed call that has been read. It never changes.
type Request struct {
	Model  string // without the provider
	Stream bool
	// AddsUsage is set for a Chat stream whose caller did not ask for usage. Body asks for it,
	// so the stream has one more chunk, with no choices, that the caller does not expect.
	AddsUsage bool
	// Unbounded says why the cost has no bound, or is empty. It has no text from the prompt.
	// Bound is then only an estimate: the context window, once.
	Unbounded string

	body  []byte
	edits []edit // made whatever the limits

	bound     price.Bound // all but the numbers of tokens
	input     int64       // tokens, unless wholeWindow
	minWindow int64
	// wholeWindow is set if the body's size says nothing of the input's.
	wholeWindow bool
	batch       bool // each input has a window of its own

	choices     int64
	extraOutput int64 // billed for each choice beyond the limit
	asked       int64 // the caller's output limit
	minOutput   int64
	setOutput   func(limit int64) []edit // nil if the request can carry no limit

	search search
}

// Parse reads the request for a billed endpoint. Its errors can be shown to the caller, and quote no prompt.
func Parse(e Endpoint, header http.Header, body io.Reader) (*Request, error) {
	if e.Kind != Billed {
		return nil, errors.New("the route is not a model call")
	}
	data, err := ReadBody(header, body)
	if err != nil {
		return nil, err
	}
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	root, err := parseJSON(data)
	if err != nil {
		return nil, err
	}
	r := reader{endpoint: e, root: root, Request: &Request{
		body: data, input: int64(len(data)) + promptOverhead, choices: 1, asked: noLimit, minOutput: 1,
	}}
	r.Model = r.text(root, "model")
	switch e.API {
	case usage.Chat:
		r.chat()
	case usage.Responses:
		r.responses()
	case usage.Embeddings:
		r.embeddings()
	case usage.Messages:
		r.messages(header)
	case usage.Gemini:
		r.gemini()
	}
	if !validModel(r.Model) {
		r.fail("the request needs a model's name: up to %d letters, digits and the marks - _ . : @ /", maxModelName)
	}
	if r.err != nil {
		return nil, r.err
	}
	root.prune()
	return r.Request, nil
}

// OutputLimits returns the range of output limits, for one choice, that the request can be sent with.
// The most is the caller's own, or the model's maximum. The two are equal if the limit cannot be lowered.
func (r *Request) OutputLimits(m *price.Model) (least, most int64) {
	switch {
	case r.choices == 0:
		return 0, 0
	case r.setOutput == nil:
		return m.MaxOutput, m.MaxOutput
	}
	return r.limit(0), r.limit(m.MaxOutput)
}

// limit is the nearest output limit that is valid and no higher than the caller's.
func (r *Request) limit(wanted int64) int64 { return min(max(wanted, r.minOutput), r.asked) }

// Bound returns the most that Body(limit) can use of a model, which must have a Context and a MaxOutput.
func (r *Request) Bound(m *price.Model, limit int64) price.Bound {
	b := r.bound
	window := max(m.Context, r.minWindow)
	switch {
	case r.batch:
		b.Input = r.input
	case r.wholeWindow || r.search.limit > 0 || r.search.unlimited:
		b.Input = window
	default:
		b.Input = min(r.input, window)
	}
	b.Output = m.MaxOutput
	if r.setOutput != nil {
		b.Output = r.limit(limit)
	}
	b.Output = (b.Output + r.extraOutput) * r.choices
	// The model runs once, and again after each search.
	b.Searches, b.Rounds = r.search.limit, r.search.limit+1
	return b
}

// Body returns what to forward: the caller's bytes, decompressed, with the limits that Bound(m, limit)
// relies on. The result must not be changed.
func (r *Request) Body(limit int64) []byte {
	edits := slices.Concat(r.edits, r.search.edits())
	if r.setOutput != nil {
		edits = append(edits, r.setOutput(r.limit(limit))...)
	}
	return applyEdits(r.body, edits)
}
