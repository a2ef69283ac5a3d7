package cj1

import (
	"encoding"
	stdjson "encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
)

// Every node encodes every record, and the library takes two passes to do it: one to write
// JSON, and one to sort it. The encoders here write plain structs, maps, slices, strings and
// integers in sorted order in one pass. They are only a fast path: on any other value, and on
// any error, they give up and the caller falls back to the library.

// An encoder appends a value, nested at most depth deep, or returns nil.
type encoder func(out []byte, v reflect.Value, depth int) []byte

var rawType = reflect.TypeFor[stdjson.RawMessage]()

var withMethods = []reflect.Type{reflect.TypeFor[json.Marshaler](), reflect.TypeFor[json.MarshalerTo](),
	reflect.TypeFor[encoding.TextMarshaler](), reflect.TypeFor[encoding.TextAppender](), reflect.TypeFor[interface{ IsZero() bool }]()}

// special reports whether the library has rules of its own for a type.
func special(t reflect.Type) bool {
	return t.PkgPath() == "time" || slices.ContainsFunc(withMethods, reflect.PointerTo(t).Implements)
}

func newEncoder(t reflect.Type) encoder {
	switch kind := t.Kind(); {
	case t == rawType:
		return encodeRaw
	case special(t):
	case kind == reflect.String:
		return func(out []byte, v reflect.Value, _ int) []byte { return appendString(out, v.String()) }
	case kind == reflect.Bool:
		return func(out []byte, v reflect.Value, _ int) []byte { return strconv.AppendBool(out, v.Bool()) }
	case kind == reflect.Int, kind == reflect.Int64:
		return encodeInt
	case kind == reflect.Pointer:
		return pointerEncoder(codecOf(t.Elem()))
	case kind == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		return sliceEncoder(codecOf(t.Elem()))
	case kind == reflect.Map && t.Key().Kind() == reflect.String && !special(t.Key()):
		return mapEncoder(t)
	case kind == reflect.Struct:
		if fields, ok := fieldsOf(t); ok {
			return structEncoder(fields)
		}
	}
	return func([]byte, reflect.Value, int) []byte { return nil }
}

func encodeRaw(out []byte, v reflect.Value, depth int) []byte {
	if !surelyCanonical(v.Bytes(), depth) {
		return nil
	}
	return append(out, v.Bytes()...)
}

func encodeInt(out []byte, v reflect.Value, _ int) []byte {
	if n := v.Int(); -MaxInt <= n && n <= MaxInt {
		return strconv.AppendInt(out, n, 10)
	}
	return nil
}

func appendString(out []byte, text string) []byte {
	out = append(out, '"')
	for start := 0; ; {
		i := skipPlain(text, start)
		if out = append(out, text[start:i]...); i == len(text) {
			return append(out, '"')
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		switch start = i + size; {
		case r < utf8.RuneSelf:
			out = append(out, escapes[r]...)
		case r == utf8.RuneError:
			return nil
		default:
			out = append(out, text[i:start]...)
		}
	}
}

func pointerEncoder(elem *codec) encoder {
	return func(out []byte, v reflect.Value, depth int) []byte {
		if v.IsNil() {
			return append(out, "null"...)
		}
		return elem.encode(out, v.Elem(), depth)
	}
}

// closeWith ends a list whose members are each followed by a comma.
func closeWith(out []byte, closer byte) []byte {
	if last := len(out) - 1; out[last] == ',' {
		out = out[:last]
	}
	return append(out, closer)
}

func sliceEncoder(elem *codec) encoder {
	return func(out []byte, v reflect.Value, depth int) []byte {
		if depth == 0 {
			return nil
		}
		out = append(out, '[')
		for i := range v.Len() {
			if out = elem.encode(out, v.Index(i), depth-1); out == nil {
				return nil
			}
			out = append(out, ',')
		}
		return closeWith(out, ']')
	}
}

// A sorter holds a map's members while they are put in order.
type sorter struct {
	key, values reflect.Value
	members     []member
}

type member struct {
	key   string
	value int // in values
}

func mapEncoder(t reflect.Type) encoder {
	elem := codecOf(t.Elem())
	sorters := sync.Pool{New: func() any {
		return &sorter{key: reflect.New(t.Key()).Elem(), values: reflect.New(reflect.SliceOf(t.Elem())).Elem()}
	}}
	return func(out []byte, v reflect.Value, depth int) []byte {
		if depth == 0 {
			return nil
		}
		s := sorters.Get().(*sorter)
		defer sorters.Put(s)
		s.sort(v)
		out = append(out, '{')
		for _, m := range s.members {
			if skipPlain(m.key, 0) < len(m.key) { // other keys sort by UTF-16
				return nil
			}
			out = append(append(append(out, '"'), m.key...), `":`...)
			if out = elem.encode(out, s.values.Index(m.value), depth-1); out == nil {
				return nil
			}
			out = append(out, ',')
		}
		return closeWith(out, '}')
	}
}

func (s *sorter) sort(v reflect.Value) {
	s.members = s.members[:0]
	s.values.SetLen(0)
	s.values.Grow(v.Len())
	s.values.SetLen(v.Len())
	for it := v.MapRange(); it.Next(); {
		s.key.SetIterKey(it)
		s.values.Index(len(s.members)).SetIterValue(it)
		s.members = append(s.members, member{s.key.String(), len(s.members)})
	}
	slices.SortFunc(s.members, func(a, b member) int { return strings.Compare(a.key, b.key) })
}
