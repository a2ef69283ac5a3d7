package cj1

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
)

// An Object appends a JSON object member by member, for the few types that are
// written too often to afford reflection. The caller gives plain names, in order.
// Like MustMarshal, it is for values that are CJ1 by construction.
type Object struct{ out []byte }

// Begin opens an object at the end of out.
func Begin(out []byte) Object { return Object{append(out, '{')} }

// End closes the object, and returns all of out.
func (o *Object) End() []byte { return closeWith(o.out, '}') }

// Nest lets write append a member's value.
func (o *Object) Nest(name string, write func(out []byte) []byte) {
	o.name(name)
	o.out = append(write(o.out), ',')
}

func (o *Object) name(name string) { o.out = append(append(append(o.out, '"'), name...), `":`...) }

// Raw adds text that is known to be CJ1, unless it is empty.
func (o *Object) Raw(name string, text []byte) {
	if len(text) > 0 {
		o.name(name)
		o.out = append(append(o.out, text...), ',')
	}
}

// Value adds anything.
func (o *Object) Value(name string, v any) {
	o.name(name)
	out := codecOf(reflect.TypeOf(v)).encode(o.out, reflect.ValueOf(v), MaxDepth-1)
	if out == nil {
		out = append(o.out, MustMarshal(v)...)
	}
	o.out = append(out, ',')
}

// Text adds a string.
func (o *Object) Text(name, text string) {
	o.name(name)
	o.text(text)
}

func (o *Object) text(text string) {
	out := appendString(o.out, text)
	if out == nil {
		out = append(o.out, MustMarshal(text)...)
	}
	o.out = append(out, ',')
}

// Int adds a number.
func (o *Object) Int(name string, n int64) {
	if n < -MaxInt || n > MaxInt {
		panic(fmt.Sprintf("cj1: %s is %d", name, n))
	}
	o.name(name)
	o.out = append(strconv.AppendInt(o.out, n, 10), ',')
}

// Texts adds a list of strings.
func (o *Object) Texts(name string, list []string) {
	o.name(name)
	o.out = append(o.out, '[')
	for _, text := range list {
		o.text(text)
	}
	o.out = append(closeWith(o.out, ']'), ',')
}

// Map adds a small map, whose members write adds to an object of their own.
func Map[V any](o *Object, name string, m map[string]V, write func(o Object, name string, value V) Object) {
	names := make([]string, 0, 16)
	for key := range m {
		if skipPlain(key, 0) < len(key) {
			o.Value(name, m)
			return
		}
		names = append(names, key)
	}
	slices.Sort(names)
	o.name(name)
	members := Begin(o.out)
	for _, key := range names {
		members = write(members, key, m[key])
	}
	o.out = append(members.End(), ',')
}

// Ints adds a small map of numbers.
func (o *Object) Ints(name string, m map[string]int64) {
	Map(o, name, m, func(o Object, name string, n int64) Object { o.Int(name, n); return o })
}

// TextIfAny is Text for a field that is left out when empty.
func (o *Object) TextIfAny(name, text string) {
	if text != "" {
		o.Text(name, text)
	}
}

// IntIfAny is Int for a field that is left out when zero.
func (o *Object) IntIfAny(name string, n int64) {
	if n != 0 {
		o.Int(name, n)
	}
}

// FirstMember returns the value of a canonical object's first member, if it has
// that name and is simple enough to find without a decoder.
func FirstMember(object []byte, name string) (value []byte, ok bool) {
	start := len(`{"":`) + len(name)
	if len(object) < start || string(object[:start]) != `{"`+name+`":` {
		return nil, false
	}
	end := skipValue(object, start, MaxDepth)
	if end == inconclusive {
		return nil, false
	}
	return object[start:end], true
}
