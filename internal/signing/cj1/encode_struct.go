package cj1

import (
	"cmp"
	"encoding"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

type field struct {
	name  string
	index []int
	*codec
	omitZero, omitEmpty bool
}

// fieldsOf lists a struct's fields by name, those of embedded structs included,
// unless it needs any of the library's special cases.
func fieldsOf(t reflect.Type) (fields []field, ok bool) {
	for f := range t.Fields() {
		name, option, hasOption := strings.Cut(f.Tag.Get("json"), ",")
		inner := f.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		switch {
		case !f.IsExported() && !f.Anonymous && f.Tag == "":
		case !f.IsExported():
			return nil, false
		case f.Anonymous && f.Tag == "" && inner.Kind() == reflect.Struct && inner != t && !special(inner) && !decodesItself(inner):
			embedded, ok := fieldsOf(inner)
			if !ok {
				return nil, false
			}
			for _, e := range embedded {
				e.index = slices.Concat(f.Index, e.index)
				fields = append(fields, e)
			}
		case name == "" || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") != "",
			hasOption && (option != "omitzero" && option != "omitempty" || special(inner) && inner != rawType):
			return nil, false
		default:
			fields = append(fields, field{name, f.Index, codecOf(f.Type), option == "omitzero", option == "omitempty"})
		}
	}
	slices.SortFunc(fields, func(a, b field) int { return cmp.Or(strings.Compare(a.name, b.name), len(a.index)-len(b.index)) })
	for i := len(fields) - 1; i > 0; i-- {
		if a, b := fields[i-1], fields[i]; a.name == b.name && len(a.index) == len(b.index) {
			return nil, false
		} else if a.name == b.name { // the outer one hides the other
			fields = slices.Delete(fields, i, i+1)
		}
	}
	return fields, len(fields) > 0
}

// decodesItself reports whether a type has its own unmarshal method, in which case the library
// refuses to embed it.
func decodesItself(t reflect.Type) bool {
	return slices.ContainsFunc([]reflect.Type{reflect.TypeFor[json.Unmarshaler](), reflect.TypeFor[json.UnmarshalerFrom](),
		reflect.TypeFor[encoding.TextUnmarshaler]()}, reflect.PointerTo(t).Implements)
}

func structEncoder(fields []field) encoder {
	labels := make([]string, len(fields))
	for i, f := range fields {
		labels[i] = `"` + f.name + `":`
	}
	return func(out []byte, v reflect.Value, depth int) []byte {
		if depth == 0 {
			return nil
		}
		out = append(out, '{')
		for i := range fields {
			f, start := &fields[i], len(out)
			value := f.in(v)
			if !value.IsValid() || f.omitZero && value.IsZero() || f.omitEmpty && hasNoMembers(value) {
				continue
			}
			out = append(out, labels[i]...)
			valueAt := len(out)
			if out = f.encode(out, value, depth-1); out == nil {
				return nil
			}
			if out = append(out, ','); f.omitEmpty && empty(out[valueAt:len(out)-1]) {
				out = out[:start]
			}
		}
		return closeWith(out, '}')
	}
}

// in returns the field of a struct, or no value if it lies behind a nil pointer.
func (f *field) in(v reflect.Value) reflect.Value {
	for _, i := range f.index {
		if v.Kind() == reflect.Pointer {
			if v = v.Elem(); !v.IsValid() {
				break
			}
		}
		v = v.Field(i)
	}
	return v
}

// hasNoMembers saves encoding a map or a list only to find that it is empty.
func hasNoMembers(v reflect.Value) bool {
	return (v.Kind() == reflect.Map || v.Kind() == reflect.Slice && v.Type() != rawType) && v.Len() == 0
}

func empty(text []byte) bool {
	switch string(text) {
	case `null`, `""`, `{}`, `[]`:
		return true
	}
	return false
}
