// Package usage reads what a model call used from the provider's answer, as the answer passes by.
// It keeps only the fields that bear on the price, so its memory does not grow with the answer.
package usage

import (
	"encoding/json"

	"github.com/cain42/cain/internal/enforce/llm/price"
)

// An API is a format of answer that is billed.
type API int

// The billed formats. The zero API is none of them.
const (
	Chat       API = iota + 1 // OpenAI's Chat Completions
	Responses                 // OpenAI's Responses
	Embeddings                // OpenAI's embeddings
	Messages                  // Anthropic's Messages
	Gemini                    // generateContent and streamGenerateContent
)

// A reader knows one API. The meter shows it each document: a whole answer, or one event of a stream.
type reader interface {
	// fields names what to pick out of a document.
	fields() object
	// end follows each whole document.
	end()
	// usage reports false if the final usage has not arrived, or makes no sense.
	usage() (price.Usage, bool)
}

// A Meter reads one answer. It is not safe for concurrent use.
type Meter struct {
	reader  reader
	scanner scanner
	events  events

	started  bool // a byte other than space has arrived
	streamed bool // as the request asked
	isEvents bool
	failed   bool
	done     bool // the stream ended with [DONE]
}

// NewMeter returns a meter for the body of a successful answer, which must not be compressed.
// Some servers ignore a request to stream, so the body itself decides whether it is read as JSON
// or as server-sent events.
func NewMeter(api API, streamed bool) *Meter {
	m := &Meter{streamed: streamed}
	switch api {
	case Chat, Embeddings:
		m.reader = &chat{meter: m, embeddings: api == Embeddings}
	case Responses:
		m.reader = &responses{meter: m}
	case Messages:
		m.reader = &messages{meter: m}
	case Gemini:
		m.reader = &gemini{meter: m}
	default:
		panic("usage: unknown API")
	}
	fields := m.reader.fields()
	fields["error"] = &field{start: func(first byte) { m.failed = m.failed || first != 'n' }}
	document := &field{object: fields, end: m.reader.end}
	document.value = func(raw []byte) { m.done = string(raw) == "[DONE]" }
	m.scanner.root = document
	if api == Gemini { // without alt=sse, its stream is one array of documents
		m.scanner.root = &field{object: fields, end: m.reader.end, each: document}
	}
	m.events.scanner = &m.scanner
	return m
}

// Write takes the next bytes of the answer, which may be split anywhere. It never fails.
func (m *Meter) Write(p []byte) (int, error) {
	n := len(p)
	for ; !m.started && len(p) > 0; p = p[1:] {
		if c := p[0]; !isSpace(c) && c != 0xef && c != 0xbb && c != 0xbf { // nor a byte order mark
			m.started, m.isEvents = true, c != '{' && c != '['
			break
		}
	}
	if m.isEvents {
		m.events.write(p)
	} else {
		m.scanner.write(p)
	}
	return n, nil
}

// Usage returns what the call used. It reports false unless the final usage has arrived and nothing
// that could change it was cut off or unreadable; the caller must then keep its hold. A usage of
// zero is a usage.
func (m *Meter) Usage() (price.Usage, bool) {
	if m.scanner.damaged || m.scanner.unfinished() {
		return price.Usage{}, false
	}
	if u, ok := m.reader.usage(); ok {
		return u, true
	}
	return price.Usage{}, false
}

// Failed reports whether the provider sent an error in the body, as it does once a stream has begun.
// The final usage may have arrived all the same.
func (m *Meter) Failed() bool { return m.failed }

// A count is a number of tokens or searches. A negative or absurd one makes the usage unreadable,
// and sums of counts cannot overflow.
type count uint32

// decode reports whether raw is an object that fits into v.
func decode(raw []byte, v any) bool {
	return len(raw) > 0 && raw[0] == '{' && json.Unmarshal(raw, v) == nil
}

// unquote returns a JSON string's text, and "" for any other value.
func unquote(raw []byte) (text string) {
	if json.Unmarshal(raw, &text) != nil {
		return ""
	}
	return text
}

// keep returns a field that stores its latest value, unless that is null.
func keep(into *[]byte) *field {
	return &field{value: func(raw []byte) {
		if string(raw) != "null" {
			*into = append((*into)[:0], raw...)
		}
	}}
}

// take moves up to n tokens out of a total that includes them.
func take(total *int64, n int64) int64 {
	n = max(min(n, *total), 0)
	*total -= n
	return n
}
