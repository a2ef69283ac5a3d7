package hook

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/assess"
	"github.com/cain42/cain/internal/util/lazy"
)

const maxEventBytes = 32 << 20

// An Event is one message from a host.
type Event struct {
	host   *Host
	phase  phase
	fields *object

	session, tool, callID string
	input                 jsontext.Value
}

// Before reports whether the host is waiting for authorization to run a tool.
func (e *Event) Before() bool { return e.phase == before }

// Read reads one event from r.
func (h *Host) Read(r io.Reader) (*Event, error) {
	text, err := io.ReadAll(io.LimitReader(r, maxEventBytes+1))
	if err != nil {
		return nil, fmt.Errorf("read the event: %w", err)
	}
	if len(text) > maxEventBytes {
		return nil, errors.New("the event is larger than 32 MiB; do the work in smaller pieces")
	}
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	f := parseObject("the event", text)
	e := &Event{host: h, fields: f, session: f.optional("session_id"), tool: f.optional("tool_name"),
		callID: f.optional("tool_use_id"), input: f.raw("tool_input")}
	name := f.text("hook_event_name")
	if f.err != nil {
		return nil, f.err
	}
	i := slices.IndexFunc(h.events, func(known hostEvent) bool { return known.name == name })
	if i < 0 {
		return nil, fmt.Errorf("%.60q is not an event of %s that CAIN handles; ask the user to run 'cainctl hook install'", name, h.Title)
	}
	// A tool's output may be cut inside a character, but a call must be unambiguous.
	if e.phase = h.events[i].phase; e.Before() && !jsontext.Value(text).IsValid() {
		return nil, errors.New("the call is not valid Unicode text")
	}
	return e, nil
}

// Gemini CLI gives a command's exit code only in the text for the model.
var geminiFailure = lazy.Regexp(`(?m)^Exit Code: -?[1-9]`)

func (e *Event) status() api.OutcomeStatus {
	response := parseObject("tool_response", e.fields.raw("tool_response"))
	switch {
	case e.fields.isTrue("is_interrupt"), response.isTrue("interrupted"):
		return api.Interrupted
	case e.phase == afterFailure, response.isTrue("isError"), e.host == Gemini && response.raw("error") != nil,
		e.tool == geminiShell && geminiFailure().MatchString(response.optional("llmContent")):
		return api.Failed
	}
	return api.Succeeded
}

// inBackground reports whether a command may go on after the event that reports its end.
func (e *Event) inBackground() bool {
	input, response := parseObject("tool_input", e.input), parseObject("tool_response", e.fields.raw("tool_response"))
	if input.isTrue("run_in_background") || input.isTrue("is_background") || response.optional("backgroundTaskId") != "" {
		return true
	}
	line := input.optional("command")
	return strings.Contains(line, "&") && assess.TraceLine(assess.Request{Class: contract.ClassExec, Resource: "file:/", Input: &line}).Background
}

// An object is a JSON object whose accessors record the first error in err.
type object struct {
	name    string
	members map[string]jsontext.Value
	err     error
}

func parseObject(name string, text []byte) *object {
	o := &object{name: name}
	switch err := json.Unmarshal(text, &o.members, jsontext.AllowInvalidUTF8(true)); {
	case errors.Is(err, jsontext.ErrDuplicateName):
		o.failf("%s has a key twice", name)
	case err != nil || o.members == nil:
		o.failf("%s is not one JSON object", name)
	}
	return o
}

func (o *object) fail(err error) { o.err = cmp.Or(o.err, err) }

func (o *object) failf(format string, args ...any) { o.fail(fmt.Errorf(format, args...)) }

// raw returns nil for a member that is absent or null.
func (o *object) raw(key string) jsontext.Value {
	for other := range o.members {
		if other != key && strings.EqualFold(other, key) {
			o.failf("%s has the key %q, which could be taken for %q", o.name, other, key)
		}
	}
	if value := o.members[key]; value.Kind() != 'n' {
		return value
	}
	return nil
}

func (o *object) decode(key, kind string, into any) (present bool) {
	value := o.raw(key)
	if value != nil && json.Unmarshal(value, into) != nil {
		o.failf("%s in %s must be %s", key, o.name, kind)
	}
	return value != nil
}

func (o *object) require(key, kind string, into any) {
	if !o.decode(key, kind, into) {
		o.failf("%s lacks %s", o.name, key)
	}
}

func (o *object) text(key string) (s string) {
	o.require(key, "a string", &s)
	return s
}

func (o *object) optional(key string) (s string) {
	o.decode(key, "a string", &s)
	return s
}

// oneOf reads an optional string that versions of a host name differently.
func (o *object) oneOf(keys ...string) (s string) {
	for _, key := range keys {
		value := o.optional(key)
		if s != "" && value != "" && value != s {
			o.failf("%s must have only one of %s", o.name, strings.Join(keys, " and "))
		}
		s = cmp.Or(s, value)
	}
	return s
}

func (o *object) isTrue(key string) bool { return o.raw(key).Kind() == 't' }

// millis reads an optional length of time, rounded up and at most a day.
func (o *object) millis(key string) int64 {
	var ms float64
	o.decode(key, "a number", &ms)
	return int64(math.Ceil(min(max(ms, 0), api.MaxLeaseMS)))
}
