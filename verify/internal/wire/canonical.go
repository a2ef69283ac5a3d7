package wire

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const maxDepth = 32

// IsCanonical reports whether text is exactly one value in CJ1.
func IsCanonical(text []byte) bool {
	s := scanner{text}
	return utf8.Valid(text) && s.value(0) && len(s.rest) == 0
}

// A scanner's methods consume what they accept.
type scanner struct{ rest []byte }

func (s *scanner) take(token string) bool {
	if len(s.rest) < len(token) || string(s.rest[:len(token)]) != token {
		return false
	}
	s.rest = s.rest[len(token):]
	return true
}

func (s *scanner) value(depth int) bool {
	switch {
	case s.take(`"`):
		_, ok := s.stringTail()
		return ok
	case s.take("{"):
		return depth < maxDepth && (s.take("}") || s.members(depth+1))
	case s.take("["):
		return depth < maxDepth && (s.take("]") || s.elements(depth+1))
	}
	return s.take("true") || s.take("false") || s.take("null") || s.integer()
}

func (s *scanner) elements(depth int) bool {
	for s.value(depth) {
		if !s.take(",") {
			return s.take("]")
		}
	}
	return false
}

func (s *scanner) members(depth int) bool {
	var previous []byte
	for first := true; s.take(`"`); first = false {
		key, ok := s.stringTail()
		if !ok || !first && !before(previous, key) || !s.take(":") || !s.value(depth) {
			return false
		}
		if !s.take(",") {
			return s.take("}")
		}
		previous = key
	}
	return false
}

// stringTail reads up to and including a closing quote, and returns the text still escaped.
func (s *scanner) stringTail() ([]byte, bool) {
	text := s.rest
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			s.rest = text[i+1:]
			return text[:i], true
		case c < ' ':
			return nil, false
		case c == '\\':
			n := escapeLength(text[i+1:])
			if n == 0 {
				return nil, false
			}
			i += n
		}
	}
	return nil, false
}

// escapeLength measures what follows a backslash, and is 0 if CJ1 spells it otherwise.
func escapeLength(text []byte) int {
	if len(text) > 0 && strings.IndexByte(`"\btnfr`, text[0]) >= 0 {
		return 1
	}
	if len(text) >= 5 && (string(text[:4]) == "u000" && strings.IndexByte("01234567bef", text[4]) >= 0 ||
		string(text[:4]) == "u001" && strings.IndexByte("0123456789abcdef", text[4]) >= 0) {
		return 5
	}
	return 0
}

func (s *scanner) integer() bool {
	negative := s.take("-")
	if s.take("0") {
		return !negative
	}
	var n int64
	for len(s.rest) > 0 && '0' <= s.rest[0] && s.rest[0] <= '9' && n <= Max {
		n, s.rest = n*10+int64(s.rest[0]-'0'), s.rest[1:]
	}
	return 0 < n && n <= Max
}

// before orders two escaped keys by their UTF-16 units.
func before(a, b []byte) bool {
	if plain(a) && plain(b) {
		return bytes.Compare(a, b) < 0
	}
	return slices.Compare(units(a), units(b)) < 0
}

func plain(key []byte) bool {
	return !slices.ContainsFunc(key, func(c byte) bool { return c == '\\' || c >= utf8.RuneSelf })
}

func units(key []byte) []uint16 {
	text, _ := strconv.Unquote(`"` + string(key) + `"`) // every escape of CJ1 is one of Go's
	return utf16.Encode([]rune(text))
}
