package usage

import "bytes"

const dataPrefix = "data:"

// events passes the data of server-sent events to a scanner, one document for each event.
// Every API repeats an event's name in its data, so the other lines are skipped.
type events struct {
	scanner *scanner

	matched int  // bytes of dataPrefix at the start of this line
	other   bool // this line is not data
	afterCR bool
	bare    bool // this event is JSON with no prefix, which is how Gemini sends an error
}

func (e *events) write(p []byte) {
	for len(p) > 0 {
		c, n := p[0], 1
		switch {
		case c == '\n' && e.afterCR:
		case c == '\n' || c == '\r':
			e.endLine()
		case e.other:
			n = lineLength(p)
		case e.matched == len(dataPrefix):
			n = lineLength(p)
			e.scanner.write(p[:n])
		case e.matched == 0 && (e.bare || c == '{'):
			e.bare, e.matched, n = true, len(dataPrefix), 0
		case c == dataPrefix[e.matched]:
			e.matched++
		default:
			e.other = true
		}
		p, e.afterCR = p[n:], c == '\r'
	}
}

func (e *events) endLine() {
	if e.matched == 0 && !e.other {
		e.scanner.reset()
		e.bare = false
	}
	e.matched, e.other = 0, false
}

// lineLength looks only so far ahead, so that a stream that lacks one kind of line end is not searched over and over.
func lineLength(p []byte) int {
	p = p[:min(len(p), 1024)]
	p, _, _ = bytes.Cut(p, []byte{'\n'})
	p, _, _ = bytes.Cut(p, []byte{'\r'})
	return len(p)
}
