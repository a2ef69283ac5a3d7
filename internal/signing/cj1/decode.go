package cj1

import (
	"bytes"
	"reflect"
	"unicode/utf8"
)

// Every node decodes every command, and nearly all of them were written by the encoders. The decoders
// here read such text, which has no spaces and no \u escapes, into the same plain types in one pass.
// They too are only a fast path: on anything else, and on any error, they leave the text to the library.

// A source is the text that is being decoded.
type source struct {
	text []byte
	// skipsUnknown allows members that a struct has no field for.
	skipsUnknown bool
}

// A decoder sets the zero value v from what begins at i, nested at most depth deep.
// It returns the offset after that, or inconclusive.
type decoder func(s *source, i int, v reflect.Value, depth int) int

// unmarshalPlain reports whether it has decoded the text. If not, v is unchanged.
func unmarshalPlain(s source, v any, depth int) bool {
	pointer := reflect.ValueOf(v)
	if pointer.Kind() != reflect.Pointer || pointer.IsNil() || !pointer.Elem().IsZero() { // the library merges
		return false
	}
	s.text = bytes.TrimSuffix(s.text, []byte("\n"))
	if codecOf(pointer.Type().Elem()).decode(&s, 0, pointer.Elem(), depth) == len(s.text) {
		return true
	}
	pointer.Elem().SetZero()
	return false
}

func newDecoder(t reflect.Type) decoder {
	switch kind := t.Kind(); {
	case t == rawType:
		return decodeRaw
	case special(t) || decodesItself(t):
	case kind == reflect.String:
		return decodeString
	case kind == reflect.Bool:
		return decodeBool
	case kind == reflect.Int, kind == reflect.Int64:
		return decodeInt
	case kind == reflect.Pointer:
		return pointerDecoder(t.Elem())
	case kind == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		return sliceDecoder(t)
	case kind == reflect.Map && t.Key().Kind() == reflect.String && !special(t.Key()) && !decodesItself(t.Key()):
		return mapDecoder(t)
	case kind == reflect.Struct:
		if fields, ok := fieldsOf(t); ok && len(fields) <= maxDecodedFields {
			return structDecoder(fields)
		}
	}
	return func(*source, int, reflect.Value, int) int { return inconclusive }
}

// at returns the byte at i, or 0 if there is none.
func (s *source) at(i int) byte {
	if i < 0 || i >= len(s.text) {
		return 0
	}
	return s.text[i]
}

func (s *source) has(i int, literal string) bool {
	return i+len(literal) <= len(s.text) && string(s.text[i:i+len(literal)]) == literal
}

func decodeRaw(s *source, i int, v reflect.Value, depth int) int {
	end := skipValue(s.text, i, depth)
	if end != inconclusive {
		v.SetBytes(bytes.Clone(s.text[i:end]))
	}
	return end
}

func decodeString(s *source, i int, v reflect.Value, _ int) int {
	if s.at(i) != '"' {
		return inconclusive
	}
	if end := skipPlain(s.text, i+1); s.at(end) == '"' {
		v.SetString(string(s.text[i+1 : end]))
		return end + 1
	}
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	for out, start := *buffer, i+1; ; {
		i = skipPlain(s.text, start)
		out = append(out, s.text[start:i]...)
		switch c := s.at(i); {
		case c == '"':
			v.SetString(string(out))
			return i + 1
		case c == '\\' && unescaped[s.at(i+1)] != 0:
			out, start = append(out, unescaped[s.text[i+1]]), i+2
		case c >= utf8.RuneSelf:
			r, size := utf8.DecodeRune(s.text[i:])
			if r == utf8.RuneError {
				return inconclusive
			}
			out, start = append(out, s.text[i:i+size]...), i+size
		default:
			return inconclusive
		}
	}
}

func decodeBool(s *source, i int, v reflect.Value, _ int) int {
	switch {
	case s.has(i, "true"):
		v.SetBool(true)
		return i + len("true")
	case s.has(i, "false"):
		return i + len("false")
	}
	return inconclusive
}

func decodeInt(s *source, i int, v reflect.Value, _ int) int {
	if i >= len(s.text) {
		return inconclusive
	}
	end := skipNumber(s.text, i)
	if end == inconclusive {
		return inconclusive
	}
	digits, negative := bytes.CutPrefix(s.text[i:end], []byte("-"))
	var n int64
	for _, digit := range digits {
		n = 10*n + int64(digit-'0')
	}
	if negative {
		n = -n
	}
	if v.OverflowInt(n) {
		return inconclusive
	}
	v.SetInt(n)
	return end
}

func pointerDecoder(to reflect.Type) decoder {
	elem := codecOf(to)
	return func(s *source, i int, v reflect.Value, depth int) int {
		if s.has(i, "null") {
			return i + len("null")
		}
		v.Set(reflect.New(to))
		return elem.decode(s, i, v.Elem(), depth)
	}
}

// members reads the array or object at i. It calls read with the offset of each member, and takes the offset after it.
func (s *source) members(i int, opener, closer byte, depth int, read func(i int) int) int {
	switch {
	case s.at(i) != opener || depth == 0:
		return inconclusive
	case s.at(i+1) == closer:
		return i + 2
	}
	for {
		switch i = read(i + 1); s.at(i) {
		case closer:
			return i + 1
		case ',':
		default:
			return inconclusive
		}
	}
}

// name returns the plain name at i and the offset of its value, or nil.
func (s *source) name(i int) (name []byte, value int) {
	if s.at(i) != '"' {
		return nil, inconclusive
	}
	end := skipPlain(s.text, i+1)
	if !s.has(end, `":`) {
		return nil, inconclusive
	}
	return s.text[i+1 : end], end + 2
}

// follows reports whether name comes after last, if there is one. Names in ascending order have no repeats.
func follows(last, name []byte) bool {
	return name != nil && (last == nil || bytes.Compare(last, name) < 0)
}

func sliceDecoder(t reflect.Type) decoder {
	elem, empty := codecOf(t.Elem()), reflect.MakeSlice(t, 0, 0)
	return func(s *source, i int, v reflect.Value, depth int) int {
		v.Set(empty)
		return s.members(i, '[', ']', depth, func(i int) int {
			v.Grow(1)
			v.SetLen(v.Len() + 1)
			return elem.decode(s, i, v.Index(v.Len()-1), depth-1)
		})
	}
}

func mapDecoder(t reflect.Type) decoder {
	elem := codecOf(t.Elem())
	return func(s *source, i int, v reflect.Value, depth int) int {
		v.Set(reflect.MakeMap(t))
		key, value := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
		var last []byte
		return s.members(i, '{', '}', depth, func(i int) int {
			name, i := s.name(i)
			if !follows(last, name) {
				return inconclusive
			}
			last = name
			key.SetString(string(name))
			value.SetZero()
			i = elem.decode(s, i, value, depth-1)
			v.SetMapIndex(key, value)
			return i
		})
	}
}
