package cj1

import "reflect"

// maxDecodedFields lets one word say which fields an object has set.
const maxDecodedFields = 64

func structDecoder(fields []field) decoder {
	return func(s *source, i int, v reflect.Value, depth int) int {
		var (
			set         uint64
			next        int // members are mostly in the order of the fields
			lastUnknown []byte
		)
		return s.members(i, '{', '}', depth, func(i int) int {
			name, i := s.name(i)
			n := findField(fields, name, next)
			switch {
			case n >= 0 && set&(1<<n) == 0:
				set, next = set|1<<n, n+1
				return fields[n].decode(s, i, fields[n].allocateIn(v), depth-1)
			case n < 0 && s.skipsUnknown && follows(lastUnknown, name):
				lastUnknown = name
				return skipValue(s.text, i, depth-1)
			}
			return inconclusive
		})
	}
}

// findField looks from first on, and then before it. It returns -1 if no field has the name.
func findField(fields []field, name []byte, first int) int {
	for n := first; n < len(fields); n++ {
		if fields[n].name == string(name) {
			return n
		}
	}
	for n := range first {
		if fields[n].name == string(name) {
			return n
		}
	}
	return -1
}

// allocateIn returns the field of a struct, and makes the embedded structs that it lies behind.
func (f *field) allocateIn(v reflect.Value) reflect.Value {
	for _, i := range f.index {
		if v.Kind() == reflect.Pointer {
			if v.IsNil() {
				v.Set(reflect.New(v.Type().Elem()))
			}
			v = v.Elem()
		}
		v = v.Field(i)
	}
	return v
}
