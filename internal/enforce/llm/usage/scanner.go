package usage

import "bytes"

// Limits on what a scanner keeps. A wanted value that is longer makes the usage unreadable.
const (
	maxKeyBytes   = 32
	maxValueBytes = 256 << 10
)

// A field says what is wanted of a JSON value. What it does not name is skipped.
type field struct {
	object object           // if it is an object, these members
	each   *field           // if it is an array, this of each element
	value  func(raw []byte) // otherwise all of its text, valid only during the call
	start  func(first byte) // its first byte
	end    func()           // the end of the object
}

type object map[string]*field

// A scanner picks fields out of JSON that arrives in pieces. encoding/json's decoders hold each string
// whole, and one string can be an image or a whole answer. The scanner follows strings and nesting,
// which is what tells a field from text that looks like one, and checks no other syntax. It matches
// keys as they are written: no provider escapes a letter.
type scanner struct {
	root    *field
	damaged bool // a document was cut off, or a wanted value was too long

	open []frame // the containers that hold wanted fields; no deeper than the fields are

	inString, escaped bool
	inKey             bool
	key               []byte

	// A value that is being passed over, or copied for wanted.
	passing bool
	depth   int
	wanted  *field
	raw     []byte
}

type frame struct {
	field    *field
	isObject bool
	atValue  bool   // in an object, between a key and its value
	next     *field // what is wanted of the next value
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

func (s *scanner) unfinished() bool {
	return len(s.open) > 0 || s.passing && (s.depth > 0 || s.inString)
}

// reset prepares for another document.
func (s *scanner) reset() {
	*s = scanner{root: s.root, damaged: s.damaged || s.unfinished(), open: s.open[:0], key: s.key, raw: s.raw}
}

func (s *scanner) write(p []byte) {
	for len(p) > 0 {
		switch {
		case s.inKey:
			n := s.passString(p)
			s.key = append(s.key, p[:min(n, maxKeyBytes-len(s.key))]...)
			if !s.inString {
				top := &s.open[len(s.open)-1]
				s.inKey, top.atValue, top.next = false, true, top.field.object[string(s.key[:len(s.key)-1])]
			}
			p = p[n:]
		case s.passing:
			p = p[s.pass(p):]
		default:
			if s.step(p[0]) {
				p = p[1:]
			}
		}
	}
}

// step handles a byte between values, and reports false if it begins one that is to be passed over.
func (s *scanner) step(c byte) (used bool) {
	if isSpace(c) || c == ',' || c == ':' {
		return true
	}
	if c == '}' || c == ']' {
		s.close(c == '}')
		return true
	}
	f := s.root
	if len(s.open) > 0 {
		top := &s.open[len(s.open)-1]
		if top.isObject && !top.atValue {
			s.inKey, s.inString, s.key = c == '"', c == '"', s.key[:0]
			s.damaged = s.damaged || c != '"'
			return true
		}
		f, top.atValue = top.next, false
	}
	if f != nil && f.start != nil {
		f.start(c)
	}
	if f != nil && (c == '{' && f.object != nil || c == '[' && f.each != nil) {
		s.open = append(s.open, frame{field: f, isObject: c == '{', next: f.each})
		return true
	}
	s.passing, s.wanted, s.raw = true, nil, s.raw[:0]
	if f != nil && f.value != nil {
		s.wanted = f
	}
	return false
}

func (s *scanner) close(isObject bool) {
	last := len(s.open) - 1
	if last < 0 || s.open[last].isObject != isObject {
		s.damaged = true
		return
	}
	f := s.open[last].field
	s.open = s.open[:last]
	if isObject && f.end != nil {
		f.end()
	}
}

// pass returns how much of p belongs to the current value.
func (s *scanner) pass(p []byte) (n int) {
	for n < len(p) && s.passing {
		if s.inString {
			n += s.passString(p[n:])
			s.passing = s.inString || s.depth > 0
			continue
		}
		switch c := p[n]; {
		case s.depth == 0 && (c == ',' || c == '}' || c == ']' || isSpace(c)): // after a number, true, false or null
			s.passing = false
			continue
		case c == '"':
			s.inString = true
		case c == '{' || c == '[':
			s.depth++
		case c == '}' || c == ']':
			s.depth--
			s.passing = s.depth > 0
		}
		n++
	}
	switch {
	case s.wanted == nil:
	case len(s.raw)+n > maxValueBytes:
		s.damaged, s.wanted = true, nil
	default:
		if s.raw = append(s.raw, p[:n]...); !s.passing {
			s.wanted.value(s.raw)
		}
	}
	return n
}

// passString returns how much of p belongs to the current string, with its closing quote.
func (s *scanner) passString(p []byte) (n int) {
	for n < len(p) {
		if s.escaped {
			s.escaped = false
			n++
			continue
		}
		text, _, found := bytes.Cut(p[n:], []byte{'"'})
		backslashes := len(text) - len(bytes.TrimRight(text, `\`))
		n, s.escaped = n+len(text), backslashes%2 == 1
		if found && !s.escaped {
			s.inString = false
			return n + 1
		}
	}
	return n
}
