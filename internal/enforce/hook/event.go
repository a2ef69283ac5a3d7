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
	"github.com/cain42/cain/internal/assess/table"
	"github.com/cain42/cain/internal/enforce/stakes"
)

// MaxEventBytes is the size of the largest event.
const MaxEventBytes = 32 << 20

// An Event is one message from a host.
type Event struct {
	// host sent the event to the hook that was installed for hook.
	host, hook *Host
	phase      phase
	fields     *object
	text       []byte
	// view is set while the event of an isolated agent is judged.
	view *stakes.View

	name, session, dir, tool, callID string
	input                            jsontext.Value
}

// Host returns the host that sent the event, and that reads the answer.
func (e *Event) Host() *Host { return e.host }

// Before reports whether the host is waiting for authorization to run a tool.
func (e *Event) Before() bool { return e.phase == before }

// Preload starts to index the assessor's table if the call seems to have a command line, so that
// the caller can read its profile and key meanwhile.
func (e *Event) Preload() {
	if e.Before() && bytes.Contains(e.input, []byte(`"command"`)) {
		go table.Find("")
	}
}

// Read reads one event from r.
func (h *Host) Read(r io.Reader) (*Event, error) {
	text, err := io.ReadAll(io.LimitReader(r, MaxEventBytes+1))
	if err != nil {
		return nil, fmt.Errorf("read the event: %w", err)
	}
	if len(text) > MaxEventBytes {
		return nil, errors.New("the event is larger than 32 MiB; do the work in smaller pieces")
	}
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	f := parseObject("the event", text)
	e := &Event{host: h.sender(f), hook: h, fields: f, text: text, name: f.optional("hook_event_name"), session: f.optional("session_id"),
		dir: f.optional("cwd"), tool: f.optional("tool_name"), callID: f.optional("tool_use_id"), input: f.raw("tool_input")}
	if e.host.read != nil {
		e.host.read(e)
	}
	if e.name == "" {
		f.failf("the event lacks hook_event_name")
	}
	if f.err != nil {
		return nil, f.err
	}
	if e.phase = e.host.phaseOf(e.name); e.phase == 0 {
		return nil, fmt.Errorf("%.60q is not an event of %s that CAIN handles; ask the user to run 'cainctl hook install'", e.name, h.Title)
	}
	// A tool's output may be cut inside a character, but a call must be unambiguous.
	if e.Before() && !jsontext.Value(text).IsValid() {
		return nil, errors.New("the call is not valid Unicode text")
	}
	return e, nil
}

// sender returns the host that sent an event to h's hook. Some hosts also run the hooks in Claude Code's settings.
func (h *Host) sender(f *object) *Host {
	if h != Claude {
		return h
	}
	name := f.optional("hook_event_name")
	for _, other := range Hosts {
		if other.recognizes != nil && other.recognizes(f) && (name == "" || other.phaseOf(name) != 0) {
			return other
		}
	}
	return h
}

// phaseOf returns 0 for an event that CAIN does not handle.
func (h *Host) phaseOf(name string) phase {
	for _, known := range h.events {
		// A host that reads Claude Code's settings may spell an event either way.
		if known.name == name || h.recognizes != nil && strings.EqualFold(known.name, name) {
			return known.phase
		}
	}
	return 0
}

// unquoteInput returns the object that a string holds as JSON. Any other text becomes the argument "input".
func unquoteInput(input jsontext.Value) jsontext.Value {
	var text string
	if input.Kind() != '"' || json.Unmarshal(input, &text, jsontext.AllowInvalidUTF8(true)) != nil {
		return input
	}
	if inner := jsontext.Value(text); inner.Kind() == '{' {
		return inner
	}
	return slices.Concat([]byte(`{"input":`), input, []byte("}"))
}

func (e *Event) canonicalInput() string {
	input := e.input.Clone()
	_ = input.Canonicalize(jsontext.AllowInvalidUTF8(true)) // if it is not JSON, its text will do
	return string(input)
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
