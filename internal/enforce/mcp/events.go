package mcp

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

// An event is one of a server-sent event stream, with the bytes that it came in.
type event struct {
	raw, data []byte
	name, id  string
}

// relayEvents passes each event on as soon as it is complete.
func (x *exchange) relayEvents(body io.Reader) error {
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxServerBytes)
	lines.Split(splitEventLines)
	var e event
	afterCR := false
	for lines.Scan() {
		raw := lines.Bytes()
		line := bytes.TrimRight(raw, "\r\n")
		endsCRLF := afterCR && string(raw) == "\n"
		afterCR = raw[len(raw)-1] == '\r'
		if len(e.raw) == 0 && (endsCRLF || raw[0] == ':') {
			x.write(raw) // a keep-alive has no event to wait for
			continue
		}
		if e.raw = append(e.raw, x.sealEventID(raw, line)...); len(e.raw) > maxServerBytes {
			return fmt.Errorf("the server sent an event over the limit of %d MiB", maxServerBytes>>20)
		}
		if len(line) > 0 || endsCRLF {
			e.add(line)
			continue
		}
		if err := x.relayEvent(e); err != nil {
			return err
		}
		e = event{}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("the server's stream was interrupted: %w", err)
	}
	return nil
}

func (x *exchange) relayEvent(e event) error {
	if e.name == "endpoint" {
		// It names another address for the client to send its calls to.
		return errors.New("the server speaks the HTTP+SSE transport of 2024-11-05, which the gateway does not")
	}
	if e.id != "" && x.request != nil {
		x.noteEvent(x.request, e.id)
	}
	if x.passes(e.data) {
		x.write(e.raw)
	}
	return nil
}

// sealEventID returns a line of an event as the caller gets it. raw is line with its end.
func (x *exchange) sealEventID(raw, line []byte) []byte {
	field, value := splitField(line)
	if x.from.caller == nil || field != "id" {
		return raw
	}
	return fmt.Appendf(nil, "id: %s%s", x.seal(x.from.caller, headerLastEvent, string(bytes.TrimSpace(value))), raw[len(line):])
}

func splitField(line []byte) (field string, value []byte) {
	name, value, _ := bytes.Cut(bytes.TrimPrefix(line, []byte("\ufeff")), []byte(":"))
	return string(name), bytes.TrimPrefix(value, []byte(" "))
}

func (e *event) add(line []byte) {
	switch field, value := splitField(line); field {
	case "data":
		e.data = append(append(e.data, value...), '\n')
	case "event":
		e.name = string(bytes.TrimSpace(value))
	case "id":
		e.id = string(bytes.TrimSpace(value))
	}
}

// splitEventLines keeps each line's end. It does not wait to see whether a LF
// follows a CR, which would hold an event back; that LF then comes by itself.
func splitEventLines(data []byte, _ bool) (advance int, line []byte, err error) {
	end := bytes.IndexAny(data, "\r\n") + 1
	if end == 0 {
		return 0, nil, nil
	}
	if bytes.HasPrefix(data[end-1:], []byte("\r\n")) {
		end++
	}
	return end, data[:end], nil
}
