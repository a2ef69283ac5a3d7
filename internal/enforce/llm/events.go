package llm

import "bytes"

// maxHeldBack is how much of an unfinished event is kept from the client. A longer one passes in pieces.
const maxHeldBack = 64 << 10

// An eventWriter passes server-sent events on whole, so that an event of the gateway's own can follow at any time.
type eventWriter struct {
	// write gets whole events, apart from the pieces of a long one.
	write func([]byte)
	// omit, if set, says which events the client is not to see.
	omit func(event []byte) bool

	held     []byte
	scanned  int  // how much of held has been searched for an event's end
	inLine   bool // the current line is not empty
	midEvent bool // the client has part of an event
}

func (e *eventWriter) Write(p []byte) {
	e.held = append(e.held, p...)
	sent, start := 0, 0
	for end := e.nextEnd(); end >= 0; end = e.nextEnd() {
		if !e.midEvent && e.omit != nil && e.omit(e.held[start:end]) {
			e.write(e.held[sent:start])
			sent = end
		}
		start, e.midEvent = end, false
	}
	if len(e.held)-start > maxHeldBack {
		start, e.midEvent = len(e.held), true
	}
	e.write(e.held[sent:start])
	e.held, e.scanned = e.held[:copy(e.held, e.held[start:])], e.scanned-start
}

// nextEnd returns the index after the next empty line, or -1. Lines end in LF or CRLF.
func (e *eventWriter) nextEnd() int {
	for e.scanned < len(e.held) {
		line, _, ended := bytes.Cut(e.held[e.scanned:], []byte("\n"))
		e.inLine = e.inLine || len(bytes.TrimSuffix(line, []byte("\r"))) > 0
		if e.scanned += len(line); !ended {
			break
		}
		if e.scanned++; !e.inLine {
			return e.scanned
		}
		e.inLine = false
	}
	return -1
}

// end passes on a last event that has no empty line after it.
func (e *eventWriter) end() { e.write(e.held) }

// cut drops the unfinished event, and sends last in its place.
func (e *eventWriter) cut(last []byte) {
	if e.midEvent {
		e.write([]byte("\n\n"))
	}
	e.write(last)
}
